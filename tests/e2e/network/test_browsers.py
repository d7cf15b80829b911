"""Browsers in a guest, against nginx: under a domain rule, and with a secret.

Nothing tells them about the root of the tests' internet, so they must trust the gateway's.
"""

import os
import platform
from contextlib import contextmanager

import pytest
from support.api import output_of
from support.waiting import eventually

from .guests import policy, set_policy
from .internet import run
from .origin import DOWNLOADS, install_directory, serve_origin

pytestmark = [
    pytest.mark.slow,
    pytest.mark.heavy,
    pytest.mark.timeout(2400),
    pytest.mark.skipif(platform.freedesktop_os_release()["ID"] != "debian", reason="needs Debian"),
]
takes_minutes = pytest.mark.skipif(
    not os.environ.get("BERTH_TEST_BROWSERS"), reason="takes minutes; run scripts/test --browsers"
)

# Calls both routes again and again, because the test changes the policy meanwhile.
SCRIPT = """
const call = url => fetch(`${url}/hello${location.search}`, {mode: "no-cors", cache: "no-store"});
const repeat = url => call(url).catch(() => {}).then(() => setTimeout(repeat, 2000, url));
%s.forEach(repeat);
"""
PLAYWRIGHT = """
import sys
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    page = playwright.chromium.launch(timeout=0, args=["--disable-gpu"]).new_page()
    page.goto(sys.argv[1], timeout=0)
    page.wait_for_timeout(3_600_000)
"""
FLAGS = "--disable-gpu --remote-debugging-port=0 --ipc-connection-timeout=300"
CHROMIUM = f"chromium --headless {FLAGS}"
# Playwright itself takes long to start, so it is used only once.
HEADLESS_SHELLS = {
    "user": ["python3", "-c", PLAYWRIGHT],
    "root": ["chromium-headless-shell", "--no-sandbox", *FLAGS.split()],
}

# Firefox's welcome pages and spare processes would take an emulated guest minutes.
FIREFOX_SETTINGS = """
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("browser.preonboarding.enabled", false);
user_pref("browser.aboutwelcome.enabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
"""


@pytest.fixture(scope="module")
def origin(api, internet, tmp_path_factory):
    with serve_origin(api, internet, tmp_path_factory.mktemp("origin")) as running:
        running.write("index.html", '<script src="calls.js"></script>')
        running.write("calls.js", SCRIPT % [route.url for route in running.routes.values()])
        yield running


@pytest.fixture(scope="module")
def desktop(stack, api):
    # Unlike a request, the command waits for the template's first boot however long it takes.
    stack.cli("run", "--template", "desktop", "--", "true")
    with api.create(template="desktop", network_policy=policy(default="allow")) as sandbox:
        yield sandbox


@contextmanager
def running(sandbox, *command, **fields):
    browser = sandbox.command(*command, **fields).start()
    try:
        yield
    finally:
        sandbox.api.request("POST", f"{browser.path}:kill")
        print(output_of(browser.events(), "stderr").decode(errors="replace")[-3000:])


def expect_calls(sandbox, origin, marker):
    """Waits for a successful call by the page's script, under each policy in turn."""
    for route in origin.routes.values():
        set_policy(sandbox, route.policy)
        call = f"{route.host} HTTP/2.0 /hello?{marker} 200"
        eventually(lambda call=call: call in origin.requests(), 1200, 0.5)


def test_a_chromium_with_another_home_that_was_running_before_any_domain_rule(
    desktop, origin, internet
):
    desktop.put("page.html", f"""<img src="http://allowed.test/hello?browser-is-up">
        <script>{(origin.files / "calls.js").read_text()}</script>""")  # fmt: skip
    page = "file:///home/user/page.html?running"
    with running(desktop, "sh", "-c", f"HOME=$(mktemp -d) exec {CHROMIUM} {page}"):
        eventually(lambda: internet.requests_for("browser-is-up"), 600, 0.5)
        expect_calls(desktop, origin, "running")


@takes_minutes
@pytest.mark.parametrize("user", HEADLESS_SHELLS)
def test_the_headless_shell(desktop, origin, user):
    route = origin.routes["domain"]
    set_policy(desktop, route.policy)
    with running(desktop, *HEADLESS_SHELLS[user], f"{route.url}/?{user}", user=user):
        expect_calls(desktop, origin, user)


@takes_minutes
def test_a_firefox_that_is_installed_later(desktop, origin, tmp_path):
    route = origin.routes["domain"]
    set_policy(desktop, route.policy)
    for package in (DOWNLOADS / "firefox").glob("*.deb"):
        run("dpkg-deb", "--extract", package, tmp_path)
    install_directory(desktop, tmp_path, "firefox-esr")
    desktop.sh("mkdir profile")
    desktop.put("profile/user.js", FIREFOX_SETTINGS.encode())
    firefox = "/opt/firefox-esr/usr/lib/firefox-esr/firefox-esr --headless --profile profile"
    script = f"""export LD_LIBRARY_PATH=$(echo /opt/firefox-esr/usr/lib/*-linux-gnu); unset DISPLAY
        exec {firefox} {route.url}/?firefox"""
    with running(desktop, "sh", "-c", script):
        expect_calls(desktop, origin, "firefox")
