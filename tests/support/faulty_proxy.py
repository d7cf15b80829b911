"""A proxy on loopback in front of the API, which spoils the requests that it is told to."""

import re
import select
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass, field

REQUEST_LINE = re.compile(rb"([A-Z]+ /v1/\S*) HTTP/1\.1\r\n")
BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 6\r\nConnection: close\r\n\r\n<html>"


@dataclass
class Fault:
    pattern: str
    action: str
    size: int
    happened: threading.Event = field(default_factory=threading.Event)


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            self.fault = None
            while True:
                [source, *_], _, _ = select.select([self.request, upstream], [], [])
                data = source.recv(1 << 16)
                forward = self.forward_response if source is upstream else self.forward_request
                if not data or not forward(data, upstream):
                    return

    def forward_request(self, data, upstream):
        """This and the next return whether the connection goes on."""
        if line := REQUEST_LINE.match(data):
            self.fault, self.passed = self.server.take_fault(line[1].decode()), 0
        action = self.fault and self.fault.action
        if action == "bad gateway":
            self.request.sendall(BAD_GATEWAY)
            return False
        return self.send(upstream, data, limited=action == "cut request")

    def forward_response(self, data, upstream):
        action = self.fault and self.fault.action
        if action == "withhold response":
            self.fault.happened.set()
            return True
        if action == "cut after headers":
            self.request.sendall(data[: data.index(b"\r\n\r\n") + 4])
            self.fault.happened.set()
            self.server.resume.wait(60)
            return False
        return self.send(self.request, data, limited=action == "cut response")

    def send(self, destination, data, limited):
        if not limited:
            destination.sendall(data)
            return True
        destination.sendall(data[: self.fault.size - self.passed])
        self.passed += len(data)
        if self.passed > self.fault.size:
            self.fault.happened.set()
        return self.passed <= self.fault.size


class FaultyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream = ("127.0.0.1", port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.faults = []
        self.requests = []
        self.resume = threading.Event()
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def spoil(self, pattern, action, size=0):
        """Spoils the next request whose method and target match.

        "cut request" and "cut response" close the connection after `size` bytes, and "cut after
        headers" does once `resume` is set. The others are "bad gateway" and "withhold response".
        """
        self.faults.append(fault := Fault(pattern, action, size))
        return fault

    def take_fault(self, request):
        with self.lock:
            self.requests.append(request)
            for fault in self.faults:
                if re.search(fault.pattern, request):
                    self.faults.remove(fault)
                    return fault
        return None
