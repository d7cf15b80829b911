"""The end of a key ends all that was opened with it. Requests with no key are held to a rate."""

import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
import requests
import urllib3
import websocket
from support.api import Api, Sandbox, read_events
from support.clients.e2b import connect, start_process
from support.clients.mcp import McpClient
from support.clients.sessions import AttachedSession
from support.guest import serve_any_method
from support.waiting import eventually

CUT = requests.exceptions.ChunkedEncodingError, urllib3.exceptions.ProtocolError


@pytest.fixture(scope="module")
def web_sandbox(api):
    """A sandbox that MCP's tools reach too, with a web server on `port`."""
    with McpClient.by_http(api) as agent, Sandbox(api, agent.call("create_sandbox")) as sandbox:
        sandbox.port = serve_any_method(sandbox)
        yield sandbox


def open_session(sandbox, kind, **body):
    return sandbox.api.post(f"{sandbox.path}/{kind}-sessions", body, 201)


def signed_url(api, handle, path):
    digest = hashlib.sha256(f"{path}:read::{handle['envdAccessToken']}".encode()).digest()
    query = {"path": path, "signature": "v1_" + base64.b64encode(digest).decode().rstrip("=")}
    return requests.Request("GET", f"{api.url}/files", params=query).prepare().url


@pytest.mark.parametrize("end", ["revoked", "revoked elsewhere", "signed out", "expired"])
def test_the_end_of_a_key_ends_its_streams_and_tokens(stack, api, web_sandbox, end):
    made = api.post("/api-keys", {"name": end}, 201)
    key_user = Api(api.url, made["secret"])
    if end != "revoked":
        code = key_user.post("/sign-ins", status=201)["code"]
        key_user = Api(api.url, key_user.post("/sign-ins:redeem", {"code": code})["token"])
    theirs, marker = Sandbox(key_user, web_sandbox.id), f"sleep 999 # {end}"
    call = {"name": "run_command", "arguments": {"sandbox": web_sandbox.id, "command": marker}}
    session = open_session(theirs, "terminal")
    handle = connect(api, key_user.token, web_sandbox)
    signed = signed_url(api, handle, "/etc/hostname")
    port = {
        "Host": f"{web_sandbox.port}-{handle['sandboxID']}",
        "E2B-Traffic-Access-Token": handle["trafficAccessToken"],
    }
    offer = f"{api.url}/templates/any/files/{'0' * 64}"
    upload = requests.get(offer, headers={"X-API-Key": key_user.token}).json()["url"]
    assert requests.put(upload, bytes(1024)).ok
    assert requests.get(signed).ok and requests.get(api.url, headers=port).ok

    with (
        ThreadPoolExecutor(2) as threads,
        AttachedSession(api, open_session(web_sandbox, "terminal")) as bystander,
        AttachedSession(key_user, session) as terminal,
        AttachedSession(key_user, open_session(theirs, "file-watch", path="/etc")) as watch,
        AttachedSession(
            key_user, open_session(theirs, "port", port=web_sandbox.port, protocol="tcp")
        ) as tunnel,
    ):
        output = theirs.command("sleep", "999").events()
        assert next(output).name == "attached"
        events = key_user.request("GET", "/events", 200, stream=True)
        metrics = key_user.request("GET", f"{web_sandbox.path}/metrics-stream", 200, stream=True)
        e2b = start_process(api, key_user.token, web_sandbox, "sleep 999")
        waiters = [
            threads.submit(
                key_user.session.post, api.url + path, json=body, headers=key, timeout=300
            )
            for key in [{"X-API-Key": key_user.token}]
            for path, body in [
                (f"/v1{web_sandbox.path}:exec", {"command": ["sh", "-c", marker]}),
                ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
            ]
        ]
        eventually(lambda: str(api.get(f"{web_sandbox.path}/processes")).count(f"{marker}'") == 2)

        if end == "revoked":
            api.request("DELETE", f"/api-keys/{made['api_key']['id']}", 204)
        elif end == "revoked elsewhere":
            stack.sql(f"DELETE FROM api_keys WHERE id = '{made['api_key']['id']}'")
        elif end == "signed out":
            key_user.request("DELETE", "/sign-ins/current", 204)
        else:
            token_hash = hashlib.sha256(key_user.token.encode()).hexdigest()
            stack.sql(f"UPDATE sign_ins SET expires_at = now() WHERE secret_hash = '{token_hash}'")

        assert terminal.until("closed")["reason"] == watch.until("closed")["reason"] == "revoked"
        assert list(output)[-1].data == {"type": "closed", "reason": "revoked"}
        assert [waiter.result().status_code for waiter in waiters] == [401, 401]
        list(read_events(events))
        for stream in read_events(metrics), e2b:
            with pytest.raises(CUT):
                list(stream)
        with pytest.raises(websocket.WebSocketConnectionClosedException):
            tunnel.socket.recv()
        bystander.type("echo $((6 * 7))\n")
        bystander.until_output(b"42")

    with pytest.raises(websocket.WebSocketBadStatusException, match="401"):
        AttachedSession(key_user, session)
    assert api.get(f"{web_sandbox.path}/sessions/{session['id']}")["state"] == "revoked"
    access = {"X-Access-Token": handle["envdAccessToken"]}
    assert requests.get(f"{api.url}/health", headers=access).status_code == 401
    assert requests.get(signed).status_code == requests.put(upload, bytes(1024)).status_code == 401
    assert requests.get(api.url, headers=port).status_code == 403


class Source:
    """A client at a loopback address of its own, perhaps as a proxy there reports it."""

    def __init__(self, api, address, forwarded_for=None):
        self.connection = HTTPConnection(urlsplit(api.url).netloc, source_address=(address, 0))
        self.headers = {"X-Forwarded-For": forwarded_for} if forwarded_for else {}

    def status(self, target="/v1/sandboxes", **headers):
        self.connection.request("GET", target, headers=self.headers | headers)
        with self.connection.getresponse() as reply:
            reply.read()
            assert reply.status != 429 or reply.headers["Retry-After"]
            return reply.status

    def flood(self, **headers):
        eventually(lambda: self.status(**headers) == 429, 300, 0)


def test_wrong_keys_are_rate_limited_and_lock_nobody_out(api, web_sandbox):
    opened = api.post(f"{web_sandbox.path}/ports/{web_sandbox.port}/open", {"visibility": "public"})
    signed = signed_url(api, connect(api, api.token, web_sandbox), "/etc/hostname")
    guesser = Source(api, "127.0.0.2", "192.0.2.1")
    assert guesser.status() == 401

    guesser.flood(Authorization="Bearer wrong")
    assert Source(api, "127.0.0.3", "192.0.2.1").status() == 401
    assert Source(api, "127.0.0.2", "192.0.2.1, 192.0.2.2").status() == 401
    for target, headers in [
        ("/v1/sandboxes", {"Authorization": f"Bearer {api.token}"}),
        (signed.removeprefix(api.url), {}),
        ("/", {"Host": urlsplit(opened["exposure"]["url"]).netloc}),
        ("/", {}),
        ("/healthz", {}),
        ("/readyz", {}),
    ]:
        guesser.flood()
        assert guesser.status(target, **headers) == 200
