"""A small internet for sandboxes to reach: origins and a resolver, in a namespace of their own."""

import base64
import ctypes
import gzip
import hashlib
import json
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from support.templates import tar
from support.waiting import eventually

HOST = "203.0.113.1"  # the stack's own end of the wire
SHARED = "203.0.113.10"  # where most names lead
ELSEWHERE = "203.0.113.11"
RESOLVER = "203.0.113.53"
PROXY = "203.0.113.12"
PRIVATE = "10.8.0.1"
OPENED = "10.9.0.1"  # private too, but the operator has opened it

ADDRESSES = {
    "elsewhere.test": ELSEWHERE,
    "private.test": PRIVATE,
    "opened.test": OPENED,
    "loopback.test": "127.0.0.1",
    "host.test": HOST,
    "proxy.test": PROXY,
    "missing.test": None,
}
A, CNAME, MX, TXT, SRV = 1, 5, 15, 16, 33
LONG_TEXT = [b"x" * 250] * 8  # too long for a datagram


def encode_strings(strings):
    return b"".join(bytes([len(string)]) + string for string in strings)


def encode_name(name):
    return encode_strings([*name.encode().split(b"."), b""])


RECORDS = {
    ("_mongodb._tcp.db.test", SRV): struct.pack("!3H", 0, 0, 27017) + encode_name("one.db.test"),
    ("_http._tcp.a.wild.test", SRV): struct.pack("!3H", 0, 0, 80) + encode_name("other.test"),
    ("db.test", TXT): encode_strings([b"authSource=admin"]),
    ("db.test", MX): struct.pack("!H", 10) + encode_name("mail.db.test"),
    ("db.test", A): None,
    ("alias.wild.test", CNAME): encode_name("allowed.test"),
    ("long.wild.test", TXT): encode_strings(LONG_TEXT),
}
CERTIFIED = (
    "allowed.test other.test api.test git.test proxy.test *.wild.test xn--bcher-kva.test".split()
)
BANNER_PORT, ECHO_PORT, SILENT_PORT = 2222, 7, 9
NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t; ssl_certificate %s/site.pem; ssl_certificate_key %s/site.key;
  server { listen %d ssl http2; root .; keepalive_requests 100;
    location /br { add_header Content-Encoding br; } } }"""


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def compress(encoding, data):
    if encoding in ("br", "zstd"):
        return run({"br": "brotli"}.get(encoding, encoding), "-c", input=data)
    return zlib.compress(data) if encoding == "deflate" else gzip.compress(data)


class Site(BaseHTTPRequestHandler):
    """Echoes each request as JSON, unless a method here is named for the path's first part."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def body_parts(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers["Content-Length"] or 0))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer_in_parts(self, parts):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in parts:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def serve(self):
        self.internet.requests.append((self.command, self.path, self.headers))
        self.url = urlsplit(self.path)
        self.query = {name: values[0] for name, values in parse_qs(self.url.query).items()}
        self.credential = (self.headers["Authorization"] or "").encode()
        getattr(self, "serve_" + self.url.path.split("/")[1], self.echo)()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def echo(self):
        body = b"".join(self.body_parts())
        report = {
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "peer": self.client_address[0],
            "sha256": hashlib.sha256(body).hexdigest(),
        }
        self.answer(json.dumps(report).encode(), X_Echo=self.credential.decode())

    def serve_hello(self):
        self.answer(b"hello from " + self.headers["Host"].encode())

    def serve_big(self):
        self.answer(self.internet.big)

    def serve_dribble(self):
        self.answer_in_parts(bytes([byte]) for byte in b"<" + self.credential + b">")

    def serve_compressed(self):
        """Ignores what the client accepts."""
        body = compress(self.query["as"], b"<" + self.credential + b">" + b"." * 200_000)
        self.answer(
            body[: int(self.query.get("cut", len(body)))], Content_Encoding=self.query["as"]
        )

    def serve_slice(self):
        """Takes its range from the query, where the gateway cannot widen it."""
        first, last = int(self.query["first"]), int(self.query["last"])
        described = f"bytes {first}-{last}/{len(self.credential)}"
        self.answer(self.credential[first : last + 1], 206, Content_Range=described)

    def serve_duplex(self):
        self.answer_in_parts(self.body_parts())

    def serve_socket(self):
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.end_headers()
        length = self.rfile.read(2)[1] & 0x7F
        mask = self.rfile.read(4)
        message = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(length)))
        first, second = message + self.credential[:12], self.credential[12:]
        self.wfile.write(bytes([0x01, len(first)]) + first + bytes([0x80, len(second)]) + second)
        self.close_connection = True

    def serve_static(self):
        path = self.internet.home / self.url.path.strip("/")
        if path.is_dir():
            return self.answer((path / "index.html").read_bytes(), Content_Type="text/html")
        return self.answer(path.read_bytes()) if path.exists() else self.answer(b"", 404)

    def serve_packages(self):
        if self.credential != self.internet.expected:
            return self.answer(b"", 401)
        return self.answer((self.internet.home / self.url.path.split("/")[2]).read_bytes())

    def serve_git(self):
        if self.credential != self.internet.expected:
            return self.answer(b"", 401, WWW_Authenticate='Basic realm="git"')
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.internet.home),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": self.url.path.removeprefix("/git"),
            "QUERY_STRING": self.url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        output = run("git", "http-backend", env=variables, input=b"".join(self.body_parts()))
        head, _, body = output.partition(b"\r\n\r\n")
        return self.answer(body, **dict(line.split(": ") for line in head.decode().splitlines()))


class SecureSite(Site):
    def setup(self):
        self.request = self.internet.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.server_address[1] == BANNER_PORT:
            self.request.sendall(b"SSH-2.0-test\r\n")
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)


class Silent(socketserver.BaseRequestHandler):
    """Answers once the client has finished, and never closes its own side."""

    def handle(self):
        self.internet.unclosed.append(self.request.dup())
        while self.request.recv(1 << 16):
            pass
        self.request.sendall(b"" if self.internet.is_silent else b"late")


class DatagramEcho(socketserver.BaseRequestHandler):
    def handle(self):
        data, server_socket = self.request
        self.internet.datagrams.append(data)
        server_socket.sendto(data, self.client_address)


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        if isinstance(self.request, tuple):
            query, server_socket = self.request
            server_socket.sendto(self.respond(query, 512), self.client_address)
            return
        while prefix := self.request.recv(2, socket.MSG_WAITALL):
            query = self.request.recv(int.from_bytes(prefix, "big"), socket.MSG_WAITALL)
            response = self.respond(query, 65535)
            self.request.sendall(struct.pack("!H", len(response)) + response)

    def respond(self, query, max_length):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += length + 1
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3], "big")
        self.internet.lookups.append(name)
        address = ADDRESSES.get(name, SHARED)
        data = RECORDS.get(
            (name, kind), socket.inet_aton(address) if address and kind == A else None
        )
        answer = struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(data)) + data if data else b""
        flags = 0x8180 if address else 0x8183
        if at + 5 + len(answer) > max_length:
            flags, answer = flags | 0x200, b""
        head = struct.pack("!5H", flags, 1, bool(answer), 0, 0)
        return query[:2] + head + query[12 : at + 5] + answer


class QuietServer:
    daemon_threads = allow_reuse_address = True
    block_on_close = False
    request_queue_size = 1024
    max_packet_size = 1 << 16

    def handle_error(self, *_):
        """Connections are cut on purpose all the time."""


class Streams(QuietServer, socketserver.ThreadingTCPServer):
    pass


class UnclosedStreams(Streams):
    def shutdown_request(self, request):
        request.close()


class Datagrams(QuietServer, socketserver.UDPServer):
    pass


class Internet:
    def __init__(self, home):
        self.home = home
        self.roots = home / "ca.pem"
        self.requests, self.lookups, self.datagrams, self.servers = [], [], [], []
        self.unclosed, self.is_silent = [], False
        self.big = os.urandom(3 << 20)
        self.expected = None  # the Authorization that private things need

    def __enter__(self):
        self.make_certificates()
        self.namespace_owner = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        self.namespace = f"/proc/{self.namespace_owner.pid}/ns/net"
        eventually(lambda: os.readlink(self.namespace) != os.readlink("/proc/self/ns/net"))
        host_commands = f"""link add wire type veth peer name wire netns {self.namespace_owner.pid}
            address add {HOST}/24 dev wire
            link set wire up
            route add 10.8.0.0/15 dev wire"""
        internet_commands = [
            f"address add {a}/24 dev wire"
            for a in (SHARED, ELSEWHERE, RESOLVER, PROXY, PRIVATE, OPENED)
        ]
        run("ip", "-batch", "-", input=host_commands.encode())
        internet_commands = "\n".join(
            [*internet_commands, "link set wire up", "link set lo up"]
        ).encode()
        run("nsenter", f"--net={self.namespace}", "ip", "-batch", "-", input=internet_commands)
        self.inside(self.listen_as_origins)
        self.own_port = self.listen(Streams, "0.0.0.0", 0, Site)
        return self

    def __exit__(self, *_):
        with ThreadPoolExecutor(len(self.servers)) as threads:
            list(
                threads.map(lambda server: (server.shutdown(), server.server_close()), self.servers)
            )
        run("ip", "link", "delete", "wire")
        self.namespace_owner.communicate()

    def make_certificates(self):
        def make(name, subject, *more):
            new = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec"]
            curve = ["-pkeyopt", "ec_paramgen_curve:P-256"]
            files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
            run(*new, *curve, *files, "-subj", subject, *more, cwd=self.home)

        names = ",".join([f"IP:{SHARED}", *(f"DNS:{name}" for name in CERTIFIED)])
        # Python 3.13 holds certificates to RFC 5280, which wants these two extensions.
        make("ca", "/CN=Test root", "-addext=keyUsage=critical,keyCertSign")
        leaf = "-addext=basicConstraints=CA:FALSE", f"-addext=subjectAltName={names}"
        make("site", "/CN=Site", "-CA=ca.pem", "-CAkey=ca.key", *leaf)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.home / "site.pem", self.home / "site.key")

    def listen(self, kind, address, port, handler):
        server = kind((address, port), type(handler.__name__, (handler,), {"internet": self}))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.servers.append(server)
        return server.server_address[1]

    def inside(self, function, *arguments):
        """Calls it on a thread in the internet's namespace."""

        def enter():
            with open(self.namespace) as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0

        with ThreadPoolExecutor(1, initializer=enter) as thread:
            return thread.submit(function, *arguments).result()

    def listen_as_origins(self):
        handlers = {80: Site, 8080: Site, 443: SecureSite, 8443: SecureSite}
        for port, handler in {**handlers, BANNER_PORT: Echo, ECHO_PORT: Echo}.items():
            self.listen(Streams, "0.0.0.0", port, handler)
        self.listen(UnclosedStreams, "0.0.0.0", SILENT_PORT, Silent)
        for kind in (Datagrams, Streams):
            self.listen(kind, RESOLVER, 53, Resolver)
        for port in (ECHO_PORT, 443):
            self.listen(Datagrams, SHARED, port, DatagramEcho)

    @contextmanager
    def running(self, command, address, port):
        """Runs a server program here, from when it accepts connections until the block ends."""

        def accepts():
            assert program.poll() is None
            with socket.socket() as client:
                return client.connect_ex((address, port)) == 0

        with subprocess.Popen(["nsenter", f"--net={self.namespace}", *command]) as program:
            try:
                eventually(accepts)
                yield program
            finally:
                program.terminate()

    def serving_files(self, directory, port):
        """Runs nginx, with TLS and HTTP/2. It says that files named br are in Brotli."""
        (directory / "nginx.conf").write_text(NGINX % (self.home, self.home, port))
        command = ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "log"]
        return self.running(command, SHARED, port)

    def requests_for(self, marker):
        """The headers of each request whose path holds the marker."""
        return [headers for _, path, headers in self.requests if marker in path]


def basic(user, password):
    return b"Basic " + base64.b64encode(f"{user}:{password}".encode())


def make_wheel(directory, name):
    """Returns the file's name. Its one module has `word`."""
    file_name, about = f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    with zipfile.ZipFile(directory / file_name, "w") as wheel:
        wheel.writestr(f"{name}.py", "word = 'installed'")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{about}/RECORD", "")
    return file_name


def make_npm_package(home, name):
    """Returns the URL of the registry that has it. Its one module has `n`."""
    index, url = home / "static", "http://allowed.test/static"
    release = {"name": name, "version": "1.0.0"}
    files = {
        "package/package.json": json.dumps(release).encode(),
        "package/index.js": b"exports.n = 42",
    }
    versions = {"1.0.0": {**release, "dist": {"tarball": f"{url}/{name}.tgz"}}}
    index.mkdir(exist_ok=True)
    (index / f"{name}.tgz").write_bytes(gzip.compress(tar(files)))
    (index / name).write_text(
        json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions})
    )
    return url
