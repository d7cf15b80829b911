"""Greedy, slow and vanished clients take few of the API's resources, and none for long."""

import ctypes
import json
import re
import select
import socket
import ssl
import struct
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest
from support.api import Api, Sandbox
from support.clients.sessions import AttachedSession
from support.guest import serve_any_method
from support.limits import limit
from support.prepared import PreparedStack
from support.stack import SANITIZED
from support.waiting import eventually

MIB = 1 << 20
MEMORY = 128 * MIB
CONNECTIONS = 128
SO_ATTACH_FILTER = 26
EPOLL = "anon_inode:[eventpoll]"
UPGRADE = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
UPGRADE += "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"


def without_keep_alive(api):
    """A client that never meets a connection that the API is just closing."""
    client = Api(api.url, api.token)
    client.session.headers["Connection"] = "close"
    return client


@pytest.fixture(scope="module")
def stack():
    shares = ("--api-memory", f"{MEMORY // MIB}M", "--api-connections", str(CONNECTIONS))
    with PreparedStack("--pool", "0", "--client-timeout", "5s", *shares) as stack:
        stack.idle_epolls = min(stack.descriptors_of("berth-api").count(EPOLL) for _ in range(9))
        stack.api = without_keep_alive(stack.api)
        stack.neighbour = without_keep_alive(stack.new_organization("neighbours"))
        stack.sandbox = stack.api.create()
        yield stack


class Clients(ExitStack):
    """Raw connections to a stack, which last to the end of the test."""

    def __init__(self, stack):
        super().__init__()
        self.stack = stack
        self.pid = stack.pid_of("berth-api")
        eventually(lambda: self.requests() == 0)
        self.memory_at_first = self.memory("VmRSS")
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def memory(self, name):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{name}:\s*(\d+)", status)[1]) << 10

    def has_grown_by_less_than(self, size, name="VmHWM"):
        print(name, "has grown by", (self.memory(name) - self.memory_at_first) // MIB, "MiB")
        return SANITIZED or self.memory(name) - self.memory_at_first < size

    def requests(self):
        """Counts the requests in progress. Each has an epoll until it becomes a WebSocket."""
        return self.stack.descriptors_of("berth-api").count(EPOLL) - self.stack.idle_epolls

    def connect(self, data=b"", secure=False):
        peer = self.enter_context(socket.socket())
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        peer.settimeout(300)
        peer.connect(("127.0.0.1", self.stack.port))
        if secure:
            peer = self.enter_context(ssl._create_unverified_context().wrap_socket(peer))
        peer.sendall(data)
        return peer

    def send_request(self, line, body=b"", length=None, token=None, more="", secure=False):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"{line.replace(' ', ' /v1', 1)} HTTP/1.1\r\nHost: localhost\r\n{more}"
        head += f"Authorization: Bearer {token or self.stack.api.token}\r\n"
        head += f"Content-Length: {length or len(body)}\r\n\r\n"
        return self.connect(head.encode() + body, secure)

    def attach(self, kind, **body):
        attach = self.stack.api.post(f"{self.stack.sandbox.path}/{kind}-sessions", body, 201)
        path, token = f"/sessions/{attach['id']}/attach", attach["attach"]["token"]
        peer = self.send_request(f"GET {path}", token=token, more=UPGRADE)
        assert peer.recv(12) == b"HTTP/1.1 101"
        return peer

    def other_end(self, peer):
        """What the API's descriptor for a connection is, once that has been accepted."""
        ends = rf":{self.stack.port:04X} \w+:{peer.getsockname()[1]:04X} (?:\S+ +){{6}}([1-9]\d*)"
        return (
            f"socket:[{eventually(lambda: re.search(ends, Path('/proc/net/tcp').read_text()))[1]}]"
        )

    def await_release(self, ends, meanwhile=lambda: None):
        def check():
            meanwhile()
            descriptors = self.stack.descriptors_of("berth-api")
            assert [name for name, end in ends.items() if end in descriptors] == []
            return self.requests() == 0

        eventually(check, 120, 0.3)


@pytest.fixture
def clients(stack):
    with Clients(stack) as opened:
        yield opened
    assert stack.pid_of("berth-api") == opened.pid


def read_response(peer):
    response = HTTPResponse(peer)
    response.begin()
    return response.status, json.load(response)


def vanish(peer):
    """The socket drops every packet from now on, and so sends neither FIN nor RST nor ACK."""
    drop = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    peer.setsockopt(
        socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(drop))
    )


def test_slow_clients_are_disconnected(stack, clients):
    execute = f"POST {stack.sandbox.path}:exec"
    upload = f"PUT {stack.sandbox.path}/files?path=x"
    page = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"
    large_output = {"command": ["head", "-c", str(12 * MIB), "/dev/zero"]}
    ends, dripping = {}, []
    for name, drips, begin in (
        ("silent", False, lambda: clients.connect()),
        ("half a ClientHello", True, lambda: clients.connect(b"\x16\x03\x01\x20\x00")),
        ("half a head", True, lambda: clients.connect(b"GET / HTTP/1.1\r\nX: ")),
        ("half a head by TLS", True, lambda: clients.connect(b"GET / HTTP/1.1\r\nX: ", True)),
        ("a second head", True, lambda: clients.connect(page + b"GET /")),
        ("a body", True, lambda: clients.send_request(execute, b"{", 1000)),
        ("a body with no key", True, lambda: clients.send_request(execute, b"{", 1000, "wrong")),
        (
            "a body that nothing reads",
            True,
            lambda: clients.send_request("GET /sandboxes", b"{", 1000),
        ),
        ("half an upload", False, lambda: clients.send_request(upload, b"x", 9)),
        ("an unread answer", False, lambda: clients.send_request(execute, large_output)),
        ("unread pages", False, lambda: clients.connect(page * 200)),
    ):
        peer = begin()
        ends[name] = clients.other_end(peer)
        dripping += [peer] * drips

    def drip():
        for peer in dripping:
            with suppress(OSError):
                peer.send(b"x")

    clients.await_release(ends, drip)
    stack.sandbox.fetch("x", 404)


@pytest.mark.slow
def test_vanished_clients_are_disconnected_and_quiet_ones_are_not(stack, clients):
    sandbox, stream = stack.sandbox, "Accept: text/event-stream\r\n"
    sleeper = {"command": ["sleep", "1d"]}
    slow_output = {"command": ["sh", "-c", "for i in $(seq 100); do echo; sleep 1; done"]}
    quiet = stack.api.post(
        f"{sandbox.path}/process-sessions", {"command": ["cat"], "stdin": True}, 201
    )
    with AttachedSession(stack.api, quiet) as quiet_session:
        peers = {
            "a waiter": clients.send_request(f"POST {sandbox.path}:exec", sleeper),
            "a waiter by TLS": clients.send_request(
                f"POST {sandbox.path}:exec", sleeper, secure=True
            ),
            "a stream": clients.send_request(
                f"POST {sandbox.path}/commands", slow_output, more=stream
            ),
            "events": clients.send_request("GET /events"),
            "a terminal": clients.attach("terminal"),
            "a watch": clients.attach("file-watch", path="/tmp"),
            "a tunnel": clients.attach("port", port=serve_any_method(sandbox), protocol="tcp"),
        }
        ends = {name: clients.other_end(peer) for name, peer in peers.items()}
        for peer in peers.values():
            vanish(peer)
        clients.await_release(ends)
        quiet_session.type("still here\n")
        quiet_session.until_output(b"still here")


def test_idle_connections_are_closed_to_admit_new_ones(stack, clients):
    before = len(stack.descriptors_of("berth-api"))
    for number in range(3 * CONNECTIONS):
        clients.connect(b"GET / HTTP/1.1\r\n" * (number % 2))
    stack.neighbour.get("/sandboxes")
    eventually(lambda: len(stack.descriptors_of("berth-api")) <= before + CONNECTIONS + 8)


def test_one_organization_has_half_of_the_requests(stack, clients):
    for _ in range(CONNECTIONS // 2):
        assert (
            clients.send_request(f"GET {stack.sandbox.path}/lifecycle-events").recv(12)
            == b"HTTP/1.1 200"
        )
    refusal = stack.api.request("GET", "/sandboxes", 429)
    assert "--api-connections" in refusal.json()["message"] and refusal.headers["Retry-After"]
    stack.neighbour.get("/sandboxes")
    clients.close()
    eventually(lambda: stack.api.get("/sandboxes"))


@pytest.mark.heavy
def test_visitors_to_a_port_leave_the_interpreter_its_share(stack, clients):
    def call(method, path, headers, **arguments):
        return stack.api.session.request(method, stack.api.url + path, headers=headers, **arguments)

    key = {"X-API-Key": stack.api.token}
    made = call("POST", "/v2/sandboxes", key, json={"templateID": "seed"}).json()
    port, interpreter = (f"{number}-{made['sandboxID']}.example.com" for number in (8000, 49999))
    silent_server = (
        "import socket, signal; s = socket.create_server(('', 8000)); print(); signal.pause()"
    )
    with Sandbox(stack.api, f"sbx_{uuid.UUID(made['sandboxID'])}") as sandbox:
        next(
            e
            for e in sandbox.command("python3", "-uc", silent_server).events()
            if e.name == "stdout"
        )
        eventually(lambda: clients.requests() == 0)
        visitors = [
            clients.connect(f"GET / HTTP/1.1\r\nHost: {port}\r\n\r\n".encode())
            for _ in range(CONNECTIONS // 2 + 1)
        ]
        assert read_response(select.select(visitors, [], [], 300)[0][0])[0] == 429
        owner = {"Host": interpreter, "X-Access-Token": made["envdAccessToken"]}
        assert "port is not open" in call("POST", "/execute", owner, json={}).text
        clients.close()


@pytest.mark.slow
def test_output_beyond_a_share_of_memory_is_cut(stack, clients):
    sandbox, maximum, count = stack.sandbox, limit("Output of `:exec`"), 8
    script = (
        f"head -c {maximum} /dev/zero; touch /tmp/said.$$; until [ -e /tmp/go ]; do sleep 1; done"
    )
    with ThreadPoolExecutor(count) as threads:
        callers = [Sandbox(without_keep_alive(stack.api), sandbox.id) for _ in range(count)]
        calls = [threads.submit(caller.exec, "sh", "-c", script) for caller in callers]
        try:
            eventually(lambda: int(sandbox.sh("ls /tmp | grep -c said")) == count, 400, 0.5)
            stack.neighbour.get("/sandboxes")
        finally:
            sandbox.put("/tmp/go", b"")
        results = [call.result() for call in calls]
    for result in results:
        assert result.exit_code == 0
        assert result.reply["output_truncated"] == (len(result.stdout) < maximum)
    assert MEMORY / 4 < sum(len(result.stdout) for result in results) < MEMORY * 3 / 4
    assert clients.has_grown_by_less_than(MEMORY)
    eventually(lambda: clients.has_grown_by_less_than(16 * MIB, "VmRSS"), interval=1)
    assert len(sandbox.exec("head", "-c", str(maximum), "/dev/zero").stdout) == maximum


def test_bodies_beyond_a_share_of_memory_are_refused(stack, clients):
    size = 12 * MIB
    line = f"POST {stack.sandbox.path}/files:write"
    peers = [clients.send_request(line, b" " * (size - 2), size) for _ in range(16)]
    stack.api.get("/sandboxes")
    for peer in peers:
        peer.sendall(b"{}")
    answers = [read_response(peer) for peer in peers]
    assert sum(status == 400 for status, _ in answers) >= 1
    assert sum(status == 429 and "--api-memory" in body["message"] for status, body in answers) >= 8
    assert clients.has_grown_by_less_than(MEMORY)


def test_websockets_with_no_token_count_against_the_memory_limit(stack, clients):
    head = f"GET /v1/sessions/any/attach HTTP/1.1\r\nHost: localhost\r\n{UPGRADE}\r\n".encode()
    size = limit("WebSocket message")
    for _ in range(2 * CONNECTIONS // 3):
        peer = clients.connect(head)
        if peer.recv(12) == b"HTTP/1.1 101":
            with suppress(OSError):
                peer.sendall(struct.pack("!BBQI", 0x81, 0xFF, size, 0) + b" " * (size - 1))
    assert stack.sandbox.sh("echo served") == "served"
    assert clients.has_grown_by_less_than(MEMORY)


def test_a_body_that_is_far_too_large_is_refused_before_it_is_sent(clients):
    assert read_response(clients.send_request("POST /sandboxes", b"{", 1 << 40))[0] == 413


@pytest.mark.slow
def test_a_client_that_reads_nothing_is_disconnected(stack):
    """Comes last, because it restarts the stack."""
    stack.down()
    stack.up("--stall-timeout", "5s")
    stack.api = without_keep_alive(stack.api)
    sandbox = stack.sandbox = Sandbox(stack.api, stack.sandbox.id)
    endless, stream = {"command": ["cat", "/dev/zero"]}, "Accept: text/event-stream\r\n"
    with Clients(stack) as clients:
        peers = {
            "a stream": clients.send_request(f"POST {sandbox.path}/commands", endless, more=stream),
            "by TLS": clients.send_request(
                f"POST {sandbox.path}/commands", endless, more=stream, secure=True
            ),
            "a WebSocket": clients.attach("process", **endless),
        }
        clients.await_release({name: clients.other_end(peer) for name, peer in peers.items()})
        assert clients.has_grown_by_less_than(16 * MIB)
