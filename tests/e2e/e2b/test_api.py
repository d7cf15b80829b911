"""The E2B surface where its SDKs do not lead: guards, odd bodies, names and TLS."""

import gzip
import json
import socket
import ssl
import struct
import subprocess
import sys
import threading
import uuid

import pytest
import requests
from support.api import Sandbox
from support.clients.e2b import USES_NAMES, call, create, envd
from support.clients.programs import run_with_env
from support.prepared import PreparedStack
from support.waiting import eventually

NAME_SERVER = "127.0.0.53"


@pytest.fixture(scope="module")
def e2b_sandbox(api):
    e2b_sandbox = create(api, timeout=900)
    yield e2b_sandbox
    assert call(api, "DELETE", f"/sandboxes/{e2b_sandbox['sandboxID']}").status_code == 204


@pytest.fixture(scope="module")
def loopback_resolver(tmp_path_factory):
    """Shell that gives a mount namespace a resolver for which every name is loopback."""

    def answer(udp):
        while query := (received := udp.recvfrom(512))[0]:
            question = query[12 : query.index(b"\0", 12) + 5]
            is_address = question[-4:-2] == b"\0\1"
            record = struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1) * is_address
            head = query[:2] + struct.pack("!5H", 0x8180, 1, is_address, 0, 0)
            udp.sendto(head + question + record, received[1])

    configuration = tmp_path_factory.mktemp("resolver") / "resolv.conf"
    configuration.write_text(f"nameserver {NAME_SERVER}\n")
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((NAME_SERVER, 53))
        thread = threading.Thread(target=answer, args=[udp])
        thread.start()
        yield f"mount --bind {configuration} /etc/resolv.conf"
        udp.sendto(b"", (NAME_SERVER, 53))
        thread.join()


def test_a_token_opens_only_its_own_sandbox(stack, api, e2b_sandbox, sandbox):
    other = call(api, "POST", f"/sandboxes/{sandbox.id}/connect", json={"timeout": 1}).json()
    address = {"E2b-Sandbox-Id": other["sandboxID"], "E2b-Sandbox-Port": "49983"}
    assert envd(api, e2b_sandbox, "/process.Process/List", address, json={}).status_code == 401
    assert envd(api, other, "/process.Process/List", address, json={}).json() == {"processes": []}
    assert stack.sql(f"SELECT term_ends_at FROM sandboxes WHERE id = '{sandbox.id}'") == ""

    # A sandbox that was made natively is not public, and no interpreter or agent ever is.
    for who, port, status in (
        (other, 80, 403),
        (e2b_sandbox, 49999, 401),
        (e2b_sandbox, 1023, 400),
        (e2b_sandbox, 80, 502),
    ):
        reply = call(api, "GET", "/", {"Host": f"{port}-{who['sandboxID']}.example.com"})
        assert reply.status_code == status, reply.text


@pytest.mark.parametrize(
    "body, status, cause",
    [
        ({"timeout": -1}, 400, "timeout"),
        ({"network": {"allowOut": ["https://example.com"]}}, 400, "network.allowOut.0"),
        ({"network": {"maskRequestHost": "a\r\nb: c"}}, 400, "network.maskRequestHost"),
        ({"network": {"rules": {"a.*.example.com": []}}}, 400, "must be a domain"),
        ({"network": {"egressProxy": {"address": "example.com"}}}, 400, "must be HOST:PORT"),
        ({"network": {"rules": {"example.com": [{"x": "\0"}]}}}, 400, "rules.example.com.0.x"),
        ({"volumeMounts": [{"name": "a", "path": "/a"}]}, 501, "volumeMounts is not supported"),
        (
            {"autoPause": True, "autoPauseMemory": False, "autoResume": {"enabled": True}},
            400,
            "autoResume",
        ),
    ],
)
def test_an_invalid_create_names_the_cause(api, body, status, cause):
    reply = call(api, "POST", "/sandboxes", json={"templateID": "seed", **body})
    assert (reply.status_code, reply.json()["code"]) == (status, status) and cause in reply.text


def test_a_repeated_create_makes_one_sandbox_which_its_retention_ends(api, stack):
    headers = {"X-API-Key": api.token, "Idempotency-Key": "once"}
    body = {"templateID": "seed", "pausedRetentionSeconds": 3600}
    first, second = (call(api, "POST", "/v2/sandboxes", headers, json=body).json() for _ in "12")
    assert first == second
    path = f"/sandboxes/{first['sandboxID']}"
    assert [call(api, "POST", f"{path}/pause").status_code for _ in "12"] == [204, 409]
    assert call(api, "GET", path).json()["expiresAt"]
    stack.sql("UPDATE sandboxes SET rested_at = now() - interval '1h' WHERE retention_ms > 0")
    eventually(lambda: call(api, "GET", path).status_code == 404)


def test_a_star_denies_every_port_and_a_native_pause_stops_the_timeout(api):
    e2b_sandbox = create(api, network={"denyOut": ["*"]})
    path = f"/sandboxes/sbx_{uuid.UUID(e2b_sandbox['sandboxID'])}"
    assert api.get(f"{path}/network-policy")["egress"]["default_action"] == "deny"
    assert api.get(path)["expires_at"]
    api.operate("POST", f"{path}:pause")
    assert api.get(path)["expires_at"] is None
    api.operate("DELETE", path)


def test_a_port_gets_no_credential_and_an_interim_response_has_no_body(api, e2b_sandbox):
    serve = (
        "import socket; s = socket.create_server(('', 8081))\n"
        "while c := s.accept()[0]: asked = c.recv(9999); c.sendall("
        "b'HTTP/1.1 100 Go\\r\\nContent-Length: 99999\\r\\n\\r\\n"
        "HTTP/1.1 200 OK\\r\\n\\r\\n' + asked)"
        "; c.close()"
    )
    Sandbox(api, f"sbx_{uuid.UUID(e2b_sandbox['sandboxID'])}").command(
        "python3", "-c", serve
    ).start()
    headers = {
        "E2b-Sandbox-Id": e2b_sandbox["sandboxID"],
        "E2b-Sandbox-Port": "8081",
        "X-API-Key": api.token,
        "X-Access-Token": e2b_sandbox["envdAccessToken"],
    }
    eventually(lambda: call(api, "GET", "/", headers).ok)
    asked = call(api, "GET", "/", headers).text
    assert asked.startswith("GET / ") and "-Key" not in asked and "-Token" not in asked


def test_a_tls_client_that_never_closes_is_disconnected(stack, api):
    context = ssl.create_default_context(cadata=api.get("/loopback-authority")["certificate"])
    plain = socket.create_connection(("127.0.0.1", stack.port))
    with context.wrap_socket(plain, server_hostname="localhost") as client:
        client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert client.makefile("rb").read().endswith(b'{"ok":true}')
        own = ["ss", "-Htnp", f"sport = {stack.port} and dport = {client.getsockname()[1]}"]
        eventually(lambda: b"berth-api" not in subprocess.check_output(own))


def test_a_form_arrives_whole_however_it_is_cut(api, e2b_sandbox):
    files = {"a": b"", "b/c": b"\r\n--boundar\r\n--", "d": b"last"}
    form = requests.Request(
        "POST", api.url, files=[("file", item) for item in files.items()]
    ).prepare()
    kind = {"Content-Type": form.headers["Content-Type"]}

    def bytewise():
        yield from (bytes([byte]) for byte in form.body)

    reply = envd(api, e2b_sandbox, "/files", kind, data=bytewise())
    assert [entry["path"] for entry in reply.json()] == [f"/home/user/{name}" for name in files]
    for name, content in files.items():
        token = {"X-Access-Token": e2b_sandbox["envdAccessToken"]}
        assert call(api, "GET", "/files", token, params={"path": name}).content == content
    assert envd(api, e2b_sandbox, "/files", kind, data=form.body[:-20]).status_code == 400
    cut = gzip.compress(b"x" * 1000)[:-4]
    assert (
        "gzip"
        in envd(api, e2b_sandbox, "/files?path=z", {"Content-Encoding": "gzip"}, data=cut).text
    )


@pytest.mark.parametrize("body", [b"", b"\0\0\0\0\x09{}", b"\0\x7f\0\0\0", b"\0\0\0\0\x02[]"])
def test_a_broken_stream_ends_with_its_cause(api, e2b_sandbox, body):
    kind = {"Content-Type": "application/connect+json"}
    reply = envd(api, e2b_sandbox, "/process.Process/Start", kind, data=body)
    assert reply.content[0] == 2
    assert json.loads(reply.content[5:])["error"]["code"] == "invalid_argument"


def test_the_exported_roots_include_the_systems_and_add_trust_only_for_loopback(stack, api):
    show = 'import os; print(open(os.environ["SSL_CERT_FILE"]).read())'
    roots = run_with_env(stack, sys.executable, "-c", show)
    assert roots.count("BEGIN CERTIFICATE") > 100
    authority = api.get("/loopback-authority")["certificate"]
    described = subprocess.run(
        ["openssl", "x509", "-noout", "-ext", "nameConstraints"],
        input=authority,
        text=True,
        capture_output=True,
    ).stdout
    assert "critical" in described and "DNS:localhost" in described and "IP:127.0.0.0" in described
    stack.kill("berth-api")
    eventually(lambda: socket.socket().connect_ex(("127.0.0.1", stack.port)) == 0)
    context = ssl.create_default_context(cadata=authority)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with socket.create_connection(("127.0.0.1", stack.port)) as plain:
        context.wrap_socket(plain, server_hostname="80-a.sbx.localhost").close()


@pytest.mark.slow
def test_hosts_have_real_names_where_the_resolver_knows_localhost(stack, loopback_resolver):
    output = run_with_env(stack, sys.executable, "-c", USES_NAMES, before=loopback_resolver)
    assert output == f"https://8000-ID.sbx.localhost:{stack.port}/page served served\n"


@pytest.mark.slow
def test_a_wildcard_domain_with_tls_needs_only_e2bs_own_variables(loopback_resolver, tmp_path):
    certificate, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -noenc -newkey rsa -subj /CN=Test"
    make += " -addext subjectAltName=DNS:*.example.com"
    subprocess.run(
        [*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    tls = ("--tls-cert", certificate, "--tls-key", key, "--listen", "0.0.0.0")
    stack = PreparedStack("--pool", "0", "--domain", "example.com", "--e2b-egress", "closed", *tls)
    stack.port = 443
    stack.environment.setdefault("BERTH_ACCELERATOR", "any")
    with stack:
        alone = [
            "env",
            "-i",
            "E2B_DOMAIN=example.com",
            f"E2B_API_KEY={stack.api.token}",
        ]
        command = [*alone, f"SSL_CERT_FILE={certificate}", sys.executable, "-c", USES_NAMES]
        output = run_with_env(stack, *command, before=loopback_resolver)
        assert output == "https://8000-ID.example.com/page served served\n"

        create(stack.api)
        [sandbox] = stack.api.all_of("/sandboxes")
        policy = stack.api.get(f"/sandboxes/{sandbox['id']}/network-policy")
        assert policy["egress"]["default_action"] == "deny"

        with socket.create_connection(("127.0.0.1", 443), source_address=("127.0.0.2", 0)) as plain:
            plain.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert plain.makefile("rb").read().endswith(b"This port takes HTTPS.\n")
