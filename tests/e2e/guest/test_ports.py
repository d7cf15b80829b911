"""Reaching a guest's ports: by a session, by a URL of their own, and with berth forward."""

import hashlib
import io
import re
import shutil
import socket
import subprocess
import tarfile
from pathlib import Path
from urllib.parse import urlsplit

import livereload
import pytest
import requests
import tornado
import websocket
from playwright.sync_api import expect, sync_playwright
from support.api import details, output_of
from support.clients.sessions import AttachedSession
from support.waiting import eventually

HTTP_PORT, DIGEST_PORT = 8000, 8001

SERVER = """
import asyncio, hashlib
from tornado import web, websocket

class Echo(web.RequestHandler):
    def get(self):
        self.set_cookie("a", "1")
        self.set_cookie("b", "2")
        request = self.request
        self.write({"method": request.method, "uri": request.uri, "headers": dict(request.headers),
                    "digest": hashlib.sha256(request.body).hexdigest()})
    post = put = head = get

class Drip(web.RequestHandler):
    tap = asyncio.Event()
    async def get(self):
        self.write("first")
        await self.flush()
        await self.tap.wait()
        self.write("second")
    def post(self):
        self.tap.set()

class Socket(websocket.WebSocketHandler):
    def on_message(self, message):
        self.write_message(message[::-1])

async def digest(reader, writer):
    writer.write(b"hello\\n")
    writer.write(hashlib.sha256(await reader.read()).digest())
    writer.close()

async def main():
    web.Application([("/drip", Drip), ("/socket", Socket), ("/.*", Echo)]).listen(8000, "127.0.0.1")
    await asyncio.start_server(digest, "::1", 8001)
    print("listening", flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def web_sandbox(api):
    """A sandbox whose servers listen on loopback only."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as packages:
        for package in (tornado, livereload):
            packages.add(
                Path(package.__file__).parent,
                package.__name__,
                filter=lambda f: None if "/test" in f.name else f,
            )
    with api.create() as sandbox:
        sandbox.put("packages.tar", archive.getvalue())
        sandbox.sh("tar xf packages.tar")
        assert any(
            event.name == "stdout" for event in sandbox.command("python3", "-c", SERVER).events()
        )
        yield sandbox


def port_session(sandbox, port=HTTP_PORT, protocol="http"):
    return sandbox.api.post(
        f"{sandbox.path}/port-sessions", {"port": port, "protocol": protocol}, 201
    )


def through(sandbox, session, method, rest, headers=None, **arguments):
    headers = {"Authorization": f"Bearer {session['attach']['token']}", **(headers or {})}
    return requests.request(
        method, sandbox.api.url + session["attach"]["url"] + rest, headers=headers, **arguments
    )


def expose(sandbox, port=HTTP_PORT, **body):
    return sandbox.api.post(f"{sandbox.path}/ports/{port}/open", body)["exposure"]["url"]


def visit(url, headers=None, **arguments):
    """As a resolver that sends *.localhost to loopback would."""
    host = urlsplit(url).netloc
    local = url.replace(urlsplit(url).hostname, "127.0.0.1")
    return requests.get(
        local, headers={"Host": host, **(headers or {})}, allow_redirects=False, **arguments
    )


def test_a_session_proxies_http_and_keeps_the_apis_origin_safe(web_sandbox):
    session, body = port_session(web_sandbox), hashlib.shake_128().digest(1 << 20)
    response = through(
        web_sandbox,
        session,
        "POST",
        "/a%2Fb/c?x=1&x=%26+y",
        {"Cookie": "console=1", "X-Mine": "kept"},
        data=body,
    )
    seen = response.json()
    assert (seen["method"], seen["uri"], seen["digest"]) == (
        "POST",
        "/a%2Fb/c?x=1&x=%26+y",
        hashlib.sha256(body).hexdigest(),
    )
    assert seen["headers"]["X-Mine"] == "kept" and not {"Authorization", "Cookie"} & set(
        seen["headers"]
    )
    assert (
        response.headers["Content-Security-Policy"] == "sandbox"
        and "Set-Cookie" not in response.headers
    )

    assert (
        through(web_sandbox, session, "PUT", "", data=iter([body[:9], body[9:]])).json()["digest"]
        == seen["digest"]
    )
    assert int(through(web_sandbox, session, "HEAD", "/").headers["Content-Length"]) > 0
    assert through(web_sandbox, session, "DELETE", "/").status_code == 405
    assert requests.get(web_sandbox.api.url + session["attach"]["url"]).status_code == 401


def test_an_answer_streams_as_it_comes(web_sandbox):
    session = port_session(web_sandbox)
    parts = through(web_sandbox, session, "GET", "/drip", stream=True).iter_content(None)
    assert next(parts) == b"first"
    through(web_sandbox, session, "POST", "/drip")
    assert b"".join(parts) == b"second"


def test_a_websocket_passes_through(web_sandbox):
    session = port_session(web_sandbox)
    session["attach"]["url"] += "/socket"
    for transport in session["attach"]["token_transport"]:
        url = web_sandbox.api.url.replace("http", "ws") + session["attach"]["url"]
        token = session["attach"]["token"]
        options = (
            {"subprotocols": [token]}
            if "protocol" in transport
            else {"header": {"Authorization": f"Bearer {token}"}}
        )
        connection = websocket.create_connection(url, suppress_origin=True, **options)
        connection.send("live")
        assert connection.recv() == "evil"
        connection.close()


def test_raw_tcp_with_a_half_close(web_sandbox):
    with AttachedSession(web_sandbox.api, port_session(web_sandbox, DIGEST_PORT, "tcp")) as tunnel:
        assert tunnel.socket.recv() == b"hello\n"
        tunnel.socket.send_binary(b"\0\xff")
        tunnel.send(type="eof")
        assert tunnel.socket.recv() == hashlib.sha256(b"\0\xff").digest()


def test_ports_that_cannot_be_reached(web_sandbox):
    closed = through(web_sandbox, port_session(web_sandbox, 9), "GET", "/")
    assert closed.status_code == 502 and "port 9 is not open" in closed.json()["error"]["message"]
    assert (
        "does not answer in HTTP"
        in through(web_sandbox, port_session(web_sandbox, DIGEST_PORT), "GET", "/").text
    )
    for port in (0, 1023, 65536):
        assert details(
            web_sandbox.api.request(
                "POST", f"{web_sandbox.path}/port-sessions", 400, json={"port": port}
            )
        ) == {"field": "port"}
        assert details(
            web_sandbox.api.request("POST", f"{web_sandbox.path}/ports/{port}/open", 400)
        ) == {"field": "port"}


def test_an_open_port_is_private_until_it_is_made_public(web_sandbox):
    link = expose(web_sandbox)
    origin, key = re.fullmatch(
        r"(http://8000-sbx-[-0-9a-f]+\.localhost:\d+)/\?berth_key=(\w+)", link
    ).groups()
    assert expose(web_sandbox) == link
    assert [
        visit(url).status_code
        for url in (origin, f"{origin}/?berth_key={'0' * 64}", f"{origin}/v1/sandboxes")
    ] == [401] * 3

    response = visit(f"{origin}/v1/sandboxes?a=1&berth_key={key}&b=2")
    assert response.json()["uri"] == "/v1/sandboxes?a=1&b=2" and set(response.cookies.keys()) == {
        "a",
        "b",
    }
    assert "Content-Security-Policy" not in response.headers
    assert visit(origin, {"Berth-Key": key}).status_code == 200

    signed_in = visit(link, {"Accept": "text/html"})
    assert signed_in.status_code == 303 and key not in signed_in.headers["Location"]
    cookie = {"Cookie": f"mine=1; berth_key={key}"}
    assert visit(origin, cookie).json()["headers"]["Cookie"] == "mine=1"
    assert visit(origin, {**cookie, "Origin": "http://80-other.localhost"}).status_code == 401

    assert (
        expose(web_sandbox, visibility="public") == f"{origin}/"
        and visit(origin).status_code == 200
    )
    assert expose(web_sandbox) != link and visit(link).status_code == 401


def test_closing_a_port_cuts_its_connections(stack, web_sandbox):
    link = stack.cli("expose", web_sandbox.id, str(HTTP_PORT)).stdout.decode().strip()
    url = urlsplit(link)
    connection = websocket.create_connection(
        f"ws://127.0.0.1:{url.port}/socket?{url.query}", host=url.netloc, suppress_origin=True
    )
    connection.send("ab")
    assert connection.recv() == "ba"
    assert link in stack.cli("expose", web_sandbox.id).stdout.decode()

    stack.cli("expose", "--close", web_sandbox.id, str(HTTP_PORT))
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        connection.recv()
    assert visit(link).status_code == 404
    assert [
        (e["desired_state"], e["url"])
        for e in web_sandbox.api.get(f"{web_sandbox.path}/ports")["exposures"]
    ] == [("closed", None)]


def test_berth_forward(stack, web_sandbox):
    data = hashlib.shake_128().digest(3 << 20)
    with stack.popen(
        "forward", web_sandbox.id, f"0:{DIGEST_PORT}", stdout=subprocess.PIPE
    ) as forwarder:
        try:
            port = int(re.search(rb":(\d+)", forwarder.stdout.readline())[1])
            connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(2)]
            for connection in connections:
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
                assert (
                    connection.makefile("rb").read() == b"hello\n" + hashlib.sha256(data).digest()
                )
            assert (
                b"choose another"
                in stack.cli("forward", web_sandbox.id, f"{port}:80", status=125).stderr
            )
        finally:
            forwarder.terminate()


def test_a_visit_wakes_a_sandbox_whose_policy_says_so(api):
    with api.create(auto_lifecycle={"wake": {"on": ["access"]}}) as sandbox:
        server = sandbox.command(
            "python3", "-um", "http.server", "--bind", "127.0.0.1", "--directory", "/etc", "8000"
        )
        assert any(event.name == "stdout" for event in server.events())
        link = expose(sandbox).replace("/?", "/passwd?")
        api.operate("POST", f"{sandbox.path}:suspend")
        assert (
            visit(link.split("?")[0]).status_code == 401
            and sandbox.record()["state"] == "suspended"
        )
        assert visit(link).text.startswith("root:")


@pytest.mark.heavy
@pytest.mark.slow
def test_a_dev_server_reloads_a_page_in_chromium(web_sandbox):
    page_of = "<html><head></head><body><h1>{}</h1></body></html>".format
    web_sandbox.put("site/index.html", page_of("Before"))
    script = "import livereload as l; s = l.Server(); s.watch('site'); s.serve(5500, root='site')"
    log = web_sandbox.command("python3", "-c", script).start()
    link = expose(web_sandbox, 5500)
    eventually(lambda: visit(link).status_code == 200)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        with page.expect_websocket(timeout=120000) as reloader:
            page.goto(link)
        assert (
            "berth_key" not in page.url + page.evaluate("document.cookie")
            and page.inner_text("h1") == "Before"
        )
        assert urlsplit(reloader.value.url).netloc == urlsplit(link).netloc

        def edit_shows():
            web_sandbox.put("site/index.html", page_of("After"))
            expect(page.locator("h1")).to_have_text("After", timeout=5000)
            return True

        eventually(edit_shows, timeout=120)
        browser.close()
    web_sandbox.api.post(f"{log.path}:kill")


def test_a_service_that_has_finished_writing_still_gets_its_input(stack, web_sandbox):
    script = """import socket
connection, _ = socket.create_server(("127.0.0.1", 8002)).accept()
connection.shutdown(socket.SHUT_WR)
print(len(connection.makefile("rb").read()))"""
    service = web_sandbox.command("python3", "-c", script).start()
    eventually(lambda: web_sandbox.sh("ss -Hltn sport = 8002"))
    with stack.popen("forward", web_sandbox.id, "0:8002", stdout=subprocess.PIPE) as forwarder:
        try:
            port = int(re.search(rb":(\d+)", forwarder.stdout.readline())[1])
            with socket.create_connection(("127.0.0.1", port)) as connection:
                assert connection.recv(1) == b""
                connection.sendall(bytes(1_000_000))
            assert output_of(list(service.events())) == b"1000000\n"
        finally:
            forwarder.terminate()
