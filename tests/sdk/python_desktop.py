"""What a program does with E2B's desktop SDK. tests/e2e/machine/test_desktop.py runs this."""

import io
import time
from urllib.parse import urlsplit

import httpx
import pytest
from e2b import CommandExitException
from e2b_desktop import Sandbox
from PIL import Image


def eventually(condition):
    deadline = time.monotonic() + 600
    while True:
        try:
            if outcome := condition():
                return outcome
        except CommandExitException:
            pass
        assert time.monotonic() < deadline
        time.sleep(2)


@pytest.fixture(scope="module")
def desktop():
    with Sandbox.create(resolution=(1000, 700), timeout=1800) as made:
        yield made


def screenshot(desktop):
    return Image.open(io.BytesIO(desktop.screenshot())).convert("RGB")


def test_the_screen_and_the_mouse(desktop):
    assert desktop.get_screen_size() == screenshot(desktop).size == (1000, 700)
    desktop.move_mouse(300, 200)
    assert desktop.get_cursor_position() == (300, 200)


def test_a_launched_program_gets_a_click_and_keys(desktop):
    desktop.launch("xfce4-terminal")
    (window,) = eventually(lambda: desktop.get_application_windows("xfce4-terminal"))
    place = desktop.commands.run(f"xdotool getwindowgeometry --shell {window}").stdout
    x, y = (int(line[2:]) for line in place.splitlines() if line.startswith(("X=", "Y=")))
    desktop.left_click(x + 200, y + 200)
    eventually(lambda: desktop.get_current_window_id() == window)
    desktop.write("echo Typed! > typed; exit")
    desktop.press("enter")
    assert eventually(lambda: desktop.commands.run("cat typed").stdout) == "Typed!\n"


def test_chromium_shows_a_page_and_gets_a_click(desktop):
    def title():
        return desktop.get_window_title(desktop.get_current_window_id())

    page = """<html style="background: #0f0; height: 100%" onclick="document.title = 'Clicked'">"""
    desktop.files.write("page.html", page)
    desktop.launch("google-chrome", "file:///home/user/page.html")
    eventually(lambda: "page.html" in title())
    eventually(lambda: screenshot(desktop).getpixel((400, 450)) == (0, 255, 0))
    desktop.left_click(400, 450)
    eventually(lambda: "Clicked" in title())


def test_the_stream_serves_its_viewer(desktop):
    desktop.stream.start(require_auth=True)
    url = desktop.stream.get_url(auth_key=desktop.stream.get_auth_key())
    assert urlsplit(url).path == "/vnc.html"
    assert "noVNC" in httpx.get(url, timeout=120).text
    desktop.stream.stop()
    eventually(lambda: not desktop.commands.run("ss -Hlt sport = 6080 or sport = 5900").stdout)
