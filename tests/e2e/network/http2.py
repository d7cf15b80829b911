"""An HTTP/2 origin, and a client that has a guest send frames which the test chooses."""

import functools
import gzip
import json
import socketserver
import ssl
import struct
from collections import defaultdict
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.settings
import hpack
from hyperframe import frame as frames

from .guests import probe
from .internet import Streams, compress

SECURE_PORT, PLAIN_PORT = 6443, 6080
MAX_STREAMS = 40
MAX_CONCURRENT_STREAMS = h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS


def grpc_message(data, compressed=False):
    data = gzip.compress(data) if compressed else data
    return struct.pack("!BI", compressed, len(data)) + data


class Origin(socketserver.BaseRequestHandler):
    """Echoes each request as JSON, unless a method here is named for the path's first part."""

    def handle(self):
        if self.server.server_address[1] == SECURE_PORT:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(
                self.internet.home / "site.pem", self.internet.home / "site.key"
            )
            context.set_alpn_protocols(["h2"])
            self.request = context.wrap_socket(self.request, server_side=True)
        config = h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
        self.h2 = h2.connection.H2Connection(config)
        self.h2.local_settings = h2.settings.Settings(False, {MAX_CONCURRENT_STREAMS: MAX_STREAMS})
        self.h2.initiate_connection()
        self.streams, self.endless, self.after = {}, set(), b""
        with self.request:
            while data := self.request.recv(1 << 16):
                for event in self.h2.receive_data(data):
                    self.receive(event)
                self.fill_windows()
                self.request.sendall(self.h2.data_to_send() + self.after)
                self.after = b""

    def receive(self, event):
        stream = getattr(event, "stream_id", None)
        if isinstance(event, h2.events.RequestReceived):
            headers = dict(event.headers)
            self.internet.requests.append((headers[":method"], headers[":path"], headers))
            self.streams[stream] = {"headers": headers, "body": "", "trailers": {}}
            self.call("begin", stream)
        elif isinstance(event, h2.events.DataReceived):
            self.h2.acknowledge_received_data(event.flow_controlled_length, stream)
            self.streams[stream]["body"] += event.data.decode("latin-1")
            self.call("data", stream, event.data)
        elif isinstance(event, h2.events.TrailersReceived):
            self.streams[stream]["trailers"] = dict(event.headers)
        elif isinstance(event, h2.events.StreamEnded):
            self.call("end", stream)
        elif isinstance(event, h2.events.PingReceived):
            self.internet.pings.append(event.ping_data)
        elif isinstance(event, h2.events.StreamReset):
            self.endless.discard(stream)
            self.internet.resets.append(self.streams[stream]["headers"][":path"])

    def call(self, moment, stream, *arguments):
        name = self.streams[stream]["headers"][":path"].split("/")[1].split("?")[0]
        if not any(hasattr(self, f"{each}_{name}") for each in ("begin", "data", "end")):
            name = "echo"
        getattr(self, f"{moment}_{name}", lambda *_: None)(stream, *arguments)

    def credential(self, stream):
        return self.streams[stream]["headers"].get("authorization", "")

    def start(self, stream, *headers):
        self.h2.send_headers(stream, [(":status", "200"), *headers])

    def fill_windows(self):
        for stream in self.endless:
            while size := min(self.h2.local_flow_control_window(stream), 1 << 14):
                self.h2.send_data(stream, bytes(size))
                self.internet.endless_bytes += size

    def end_echo(self, stream):
        credential = self.credential(stream)
        self.h2.send_headers(stream, [(":status", "103"), ("x-early", credential)])
        self.start(stream, ("x-echo", credential))
        body = json.dumps(self.streams[stream]).encode()
        for at in range(0, len(body), 7):
            self.h2.send_data(stream, body[at : at + 7])
        self.h2.send_headers(stream, [("x-late", credential)], end_stream=True)

    def end_compressed(self, stream):
        encoding = self.streams[stream]["headers"][":path"].split("=")[1]
        body = compress(encoding, f"<{self.credential(stream)}>".encode())
        self.start(stream, ("content-encoding", encoding), ("content-length", str(len(body))))
        self.h2.send_data(stream, body, end_stream=True)

    def begin_chat(self, stream):
        self.start(stream, ("content-type", "application/grpc"), ("grpc-encoding", "gzip"))

    def data_chat(self, stream, data):
        if data:
            reply = self.credential(stream).encode() + b" " + data[5:]
            self.h2.send_data(stream, grpc_message(reply, compressed=b"zip" in data))

    def end_chat(self, stream):
        self.h2.send_headers(stream, [("grpc-status", "0")], end_stream=True)

    def begin_endless(self, stream):
        self.start(stream)
        self.endless.add(stream)

    def begin_hang(self, stream):
        pass

    def end_refuse(self, stream):
        self.h2.reset_stream(stream, 7)

    def end_leave(self, stream):
        self.start(stream)
        self.h2.end_stream(stream)
        self.after = frames.GoAwayFrame(last_stream_id=stream).serialize()

    def end_unserved(self, stream):
        self.after = frames.GoAwayFrame(last_stream_id=stream - 2).serialize()

    def end_crash(self, stream):
        raise ConnectionError


@functools.cache
def start_origin(internet):
    internet.resets, internet.pings, internet.endless_bytes = [], [], 0
    for port in (SECURE_PORT, PLAIN_PORT):
        internet.inside(internet.listen, Streams, "0.0.0.0", port, Origin)


@dataclass
class Reply:
    fields: dict = field(default_factory=dict)  # of every head, and of the trailers
    body: bytes = b""
    reset: int | None = None


class Client:
    """Queues frames, which the guest sends together when the test waits for a reply."""

    def __init__(self, guest, host, port=SECURE_PORT):
        self.guest, self.authority = guest, f"{host}:{port}"
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder()
        self.replies, self.goaway, self.next_stream = defaultdict(Reply), None, 1
        self.settings, self.pongs, self.last_stream = {}, [], None
        self.queued = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        self.send(frames.SettingsFrame(), frames.SettingsFrame(flags=["ACK"]))
        self.send(frames.WindowUpdateFrame(0, 1 << 30))
        probe(guest, f"http2_open({id(self)}, {host!r}, {port}, {port == PLAIN_PORT})")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        probe(self.guest, f"connections.pop({id(self)}).close()")

    def send(self, *more):
        self.queued += b"".join(frame.serialize() for frame in more)

    def fields(self, stream, fields, end=True):
        block = self.encoder.encode(fields, huffman=False)
        first, *rest = (block[at : at + (1 << 14)] for at in range(0, len(block), 1 << 14))
        parts = [frames.HeadersFrame(stream, first, flags=["END_STREAM"] * end)]
        parts += [frames.ContinuationFrame(stream, part) for part in rest]
        parts[-1].flags.add("END_HEADERS")
        self.send(*parts)

    def start(self, path, *headers, method="GET", authority=None, end=True):
        stream, self.next_stream = self.next_stream, self.next_stream + 2
        pseudo = {":method": method, ":scheme": "https", ":path": path}
        pseudo = {**pseudo, ":authority": authority or self.authority}
        self.fields(stream, [*((n, v) for n, v in pseudo.items() if v), *headers], end)
        return stream

    def data(self, stream, data, end=False):
        self.send(frames.DataFrame(stream, data, flags=["END_STREAM"] * end))

    def wait(self, stream, until_data=False):
        """Returns at the stream's end, or the connection's. A stream of 0 only sends."""
        self.guest.put("/tmp/frames", self.queued)
        self.queued = b""
        asked = f"http2_exchange({id(self)}, '/tmp/frames', {stream}, {until_data})"
        rest = memoryview(bytes.fromhex(probe(self.guest, asked)))
        while rest:
            frame, length = frames.Frame.parse_frame_header(rest[:9])
            frame.parse_body(rest[9 : 9 + length])
            rest = rest[9 + length :]
            self.receive(frame, self.replies[frame.stream_id])
        return self.replies[stream]

    def receive(self, frame, reply):
        if isinstance(frame, frames.HeadersFrame):
            reply.fields |= dict(self.decoder.decode(frame.data))
        elif isinstance(frame, frames.DataFrame):
            reply.body += frame.data
        elif isinstance(frame, frames.RstStreamFrame):
            reply.reset = frame.error_code
        elif isinstance(frame, frames.SettingsFrame):
            self.settings |= frame.settings
        elif isinstance(frame, frames.PingFrame):
            self.pongs.append(frame.opaque_data)
        elif isinstance(frame, frames.GoAwayFrame):
            self.goaway, self.last_stream = frame.error_code, frame.last_stream_id

    def request(self, *arguments, **options):
        return self.wait(self.start(*arguments, **options))
