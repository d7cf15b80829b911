"""A session's WebSocket."""

import base64
import json

import websocket

from support import contract
from support.api import b64


class AttachedSession:
    def __init__(self, api, session, transport="authorization_header", first=None):
        attach = session["attach"]
        options = {
            "authorization_header": {"header": {"Authorization": f"Bearer {attach['token']}"}},
            "sec_websocket_protocol": {"subprotocols": [attach["token"]]},
            "first_frame": {},
        }[transport]
        url = api.url.replace("http", "ws", 1) + attach["url"]
        self.socket = websocket.create_connection(url, timeout=300, **options)
        contract.media_types_for("GET", url, self.socket.status)
        self.output = b""
        if transport == "first_frame":
            self.send(**(first or {"type": "attach", "token": attach["token"]}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, **frame):
        self.socket.send(json.dumps(frame))

    def type(self, text, seq=0):
        self.send(type="input", seq=seq, data_base64=b64(text))

    def receive(self):
        frame = json.loads(self.socket.recv())
        self.output += base64.b64decode(frame.get("data_base64", ""))
        return frame

    def until(self, kind):
        while (frame := self.receive())["type"] != kind:
            assert frame["type"] not in ("error", "closed"), frame
        return frame

    def until_output(self, text):
        while text not in self.output:
            assert self.receive()["type"] not in ("error", "closed"), self.output
