"""A TCP relay that makes a server on this host seem far away."""

import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

BUFFER_SIZE = 1 << 20


def relay(source, destination, delay):
    with suppress(OSError):
        while data := source.recv(BUFFER_SIZE):
            time.sleep(delay())
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream:
            for each in (upstream, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(
                target=relay, args=(upstream, self.request, lambda: 0), daemon=True
            )
            replies.start()
            relay(self.request, upstream, lambda: self.server.seconds)
            replies.join()


class DelayingRelay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Connection)
        self.upstream, self.seconds = upstream, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def delaying(self, seconds):
        """Delays all that clients send, which adds that much to each round trip."""
        self.seconds = seconds
        yield
        self.seconds = 0
