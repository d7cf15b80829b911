"""E2B's process stream, without an SDK."""

import json
import struct

import requests


def connect(api, key, sandbox):
    """Returns E2B's description of the sandbox, with tokens that belong to that key."""
    url = f"{api.url}/sandboxes/{sandbox.id}/connect"
    reply = api.session.post(url, headers={"X-API-Key": key}, json={"timeout": 900}, timeout=300)
    assert reply.ok, reply.text
    return reply.json()


def start_process(api, key, sandbox, script):
    """Returns once it runs, with an iterator over the further messages of its stream."""
    body = json.dumps({"process": {"cmd": "/bin/sh", "args": ["-c", script]}}).encode()
    headers = {
        "X-Access-Token": connect(api, key, sandbox)["envdAccessToken"],
        "Content-Type": "application/connect+json",
    }
    reply = requests.post(
        f"{api.url}/process.Process/Start",
        struct.pack(">BI", 0, len(body)) + body,
        headers=headers,
        stream=True,
        timeout=300,
    )

    def messages():
        with reply:
            while head := reply.raw.read(5):
                yield json.loads(reply.raw.read(struct.unpack(">BI", head)[1]))

    stream = messages()
    assert "start" in next(stream)["event"]
    return stream
