"""A day's work in the console, in Firefox. test_faults.py has the finer points, in Chromium."""

import shutil

import pytest
from support.clients.browser import ESCAPED, HOSTILE, PAGE
from support.clients.firefox import running_firefox
from support.guest import act

from e2e.console.test_abilities import CUT_OFF, policy_of
from e2e.console.test_faults import named

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("firefox-esr"), reason="needs Debian's firefox-esr"),
]


@pytest.fixture(scope="module")
def firefox(api, tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("firefox") / "profile") as browser:
        browser.go(f"{api.url}/#code={api.post('/sign-ins', status=201)['code']}")
        browser.find(".bar .badge", "live")
        yield browser
        assert browser.errors() == []


def test_a_reply_is_lost_and_a_list_hangs_and_fails(api, firefox):
    firefox.find("main :is(table, .empty)")
    with firefox.holding("/v1/sandboxes") as next_reply:
        hanging = next_reply("GET")
        firefox.find(".bar .badge", "stale")
        firefox.send("network.failRequest", request=hanging)
        firefox.find("[role=alert]", "Berth cannot be reached.")

        firefox.type("n")
        firefox.type("from-firefox\n")
        firefox.send("network.failRequest", request=next_reply("POST"))
        firefox.find("dialog [role=alert]", "Berth cannot be reached.")
    firefox.type("\n")
    firefox.find("h1", "from-firefox")
    [created] = named(api, "from-firefox")
    firefox.go(f"{api.url}/#/sandboxes")
    created.delete()


def test_each_page_works_and_fits_a_narrow_window(api, firefox, hostile, tmp_path):
    def visit(path, selector, text=""):
        firefox.go(f"{api.url}/#{path}")
        firefox.find(selector, text)
        assert firefox.evaluate(f"{CUT_OFF}.join()")["value"] == "", path

    viewport = {"width": 380, "height": 640}
    firefox.send("browsingContext.setViewport", context=firefox.context, viewport=viewport)
    sandbox = f"/sandboxes/{hostile.id}"
    hostile.put(HOSTILE, f"{PAGE}\n")
    act(hostile, "checkpoint")
    visit("/sandboxes", "td", ESCAPED)

    visit(f"{sandbox}/terminal", "[role=status]", "Connected.")
    firefox.type("rm ./*exe; getent hosts fox.example.com; echo done-$((6 * 7))\n")
    firefox.find(".xterm-rows", "done-42")
    visit(f"{sandbox}/processes", "td", "SHELL")

    visit(f"{sandbox}/files", "nav", "/home/user")
    (tmp_path / "é.txt").write_text(PAGE)
    firefox.choose_files(tmp_path / "é.txt")
    firefox.press("é.txt")
    firefox.find("dialog pre", PAGE)
    firefox.type("\x1b")

    act(hostile, "checkpoint", label=HOSTILE)
    visit(f"{sandbox}/checkpoints", "summary", ESCAPED)
    visit(f"{sandbox}/egress", "td", "fox.example.com")
    firefox.press("Allow")
    firefox.find("dialog", "Allow fox.example.com?")
    firefox.type("\t\n")
    firefox.find(".policy code", "fox.example.com")
    assert policy_of(hostile)["egress"]["allow"] == [{"domain": "fox.example.com"}]

    visit(f"{sandbox}/ports", "h2", "No port is open")
    firefox.press("Open a port")
    firefox.type("8000\n")
    firefox.find("td", "private")
    visit(f"{sandbox}/desktop", "h2", "has no desktop")
    visit(f"{sandbox}/events", "summary", "fox.example.com")
    visit(sandbox, ".graph", "CPU")
    visit("/secrets", "h1", "Secrets")
    visit("/templates", "td", "seed")
    visit("/snapshots", "td", ESCAPED)
    assert firefox.evaluate('document.querySelector("main img, body script")')["type"] == "null"
