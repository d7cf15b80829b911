"""The built-in template `desktop`."""

import platform
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.api import Sandbox
from support.clients.browser import Console
from support.clients.programs import SDK_TESTS, python_with, run_with_env
from support.guest import act

from e2e.guest.test_ports import visit

pytestmark = [
    pytest.mark.slow,
    pytest.mark.heavy,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(platform.freedesktop_os_release()["ID"] != "debian", reason="needs Debian"),
]

# Opens a page that it serves itself. For each line in a pipe, it clicks and reports the count.
BROWSE = """
import http.server, threading
from playwright.sync_api import sync_playwright
with open("index.html", "w") as page:
    page.write('<button onclick="this.textContent++">0</button>')
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
with sync_playwright() as playwright:
    page = playwright.chromium.launch(timeout=0).new_page()
    page.set_default_timeout(0)
    page.goto("http://localhost:8000/")
    print("open", flush=True)
    while open("/tmp/ask").read():
        page.click("button")
        with open("/tmp/answer", "w") as answer:
            answer.write(page.inner_text("button"))
"""


def test_e2bs_desktop_sdk(stack):
    command = [python_with("newest"), "-m", "pytest", "-p", "no:cacheprovider", "--noconftest"]
    output = run_with_env(stack, *command, "--durations=5", SDK_TESTS / "python_desktop.py")
    print(output)
    assert "4 passed" in output


def test_the_desktop_is_shown_in_a_browser_through_a_protected_port(api):
    with api.create(template="desktop") as sandbox:
        assert b"usage" in sandbox.exec("start-desktop", "large").stderr
        for _ in range(2):
            sandbox.sh("start-desktop 800x600", timeout="5m")
        assert b"at another size" in sandbox.exec("start-desktop", "900x600").stderr

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            console = Console(browser, api.url)
            console.sign_in(api)
            console.go(f"/sandboxes/{sandbox.id}/desktop")
            expect(console.page.get_by_label("The sandbox's screen")).to_have_attribute(
                "width", "800"
            )
            console.press("Watch and control")
            link = console.page.get_by_role("link", name="Open the viewer").get_attribute("href")
            console.close()
            assert visit(link.partition("?")[0]).status_code == 401

            page = browser.new_page()
            page.goto(link, timeout=120_000)
            screen = page.locator("#noVNC_container canvas")
            expect(screen).to_have_attribute("width", "800", timeout=120_000)


def test_a_fork_has_playwrights_page_open(api):
    def click(sandbox):
        return sandbox.sh("echo > /tmp/ask; cat /tmp/answer", timeout="10m")

    with api.create(template="desktop") as sandbox:
        sandbox.sh("mkfifo /tmp/ask /tmp/answer")
        log = []
        for event in sandbox.command("python3", "-c", BROWSE).events():
            log.append(event)
            if event.name == "stdout":
                break
        assert log[-1].name == "stdout", log
        assert click(sandbox) == "1"
        with Sandbox(api, *act(sandbox, "fork")["sandbox_ids"]) as fork:
            assert [click(fork), click(fork), click(sandbox)] == ["2", "3", "2"]
