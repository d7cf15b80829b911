"""A bare NATS client, with the credentials of one of a stack's services."""

import base64
import json
import socket
import ssl
from urllib.parse import urlsplit


class Bus:
    def __init__(self, settings):
        url = urlsplit(settings["BERTH_NATS_URL"])
        self.socket = socket.create_connection((url.hostname, url.port), timeout=60)
        self.reader = self.socket.makefile("rb")
        self.greeting = json.loads(self.reader.readline().removeprefix(b"INFO ") or "{}")
        if url.scheme == "tls":
            roots = base64.b64decode(settings["BERTH_NATS_CA"]).decode()
            self.reader.close()
            self.socket = ssl.create_default_context(cadata=roots).wrap_socket(
                self.socket, server_hostname=url.hostname
            )
            self.reader = self.socket.makefile("rb")
        options = {"jwt": settings.get("BERTH_NATS_CREDENTIAL"), "verbose": False, "echo": False}
        self.send(f"CONNECT {json.dumps({**options, 'protocol': 1})}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def send(self, line):
        self.socket.sendall(f"{line}\r\n".encode())

    def publish(self, subject, payload):
        self.socket.sendall(f"PUB {subject} {len(payload)}\r\n".encode() + payload + b"\r\n")

    def subscribe(self, subject):
        self.send(f"SUB {subject} {abs(hash(subject))}")

    def errors(self):
        """Returns the errors with which the server has answered all that was sent so far."""
        self.send("PING")
        lines = []
        while (line := self.reader.readline()) not in (b"PONG\r\n", b""):
            if line.startswith(b"-ERR"):
                lines.append(line.decode())
        return lines

    def messages(self):
        """Each subject and payload, until the connection ends."""
        while words := self.reader.readline().split():
            if words[0] == b"PING":
                self.send("PONG")
            elif words[0] == b"MSG":
                yield words[1].decode(), self.reader.read(int(words[-1]) + 2)[:-2]
