"""The console in Chromium, watched for any error that the browser reports."""

import re
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from support.waiting import eventually

HOSTILE = "<img src=x onerror=alert(1)>\"'\x1b[2J\u202egnp.exe"
ESCAPED = "<img src=x onerror=alert(1)>\"'\\x1b[2J\\u202egnp.exe"
PAGE = "<script>alert(1)</script><img src=http://example.com/x>"
TIMEOUT_MS = 120_000
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`violation of ${event.violatedDirective} by ${event.blockedURI}`))"""

expect.set_options(timeout=TIMEOUT_MS)


class HeldRequests:
    """Requests that go nowhere until a test continues, answers or aborts them."""

    def __init__(self, page):
        self.page = page
        self.routes = []

    def next(self):
        # Playwright delivers events only during a call.
        eventually(lambda: self.page.evaluate("true") and self.routes, TIMEOUT_MS / 1000)
        return self.routes.pop(0)

    def lose_reply(self):
        route = self.next()
        route.fetch(timeout=TIMEOUT_MS)
        route.abort("connectionreset")


class Console:
    def __init__(self, browser, url, **options):
        self.url = url
        self.errors = []
        self.requested = []
        # Chromium logs each refusal as an error; a test adds those that it provokes.
        self.expected = ["status of 404.*/network-policy$"]
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(TIMEOUT_MS)
        self.context.add_init_script(REPORT_VIOLATIONS)
        self.context.on("request", lambda request: self.requested.append(request.url))
        self.page = self.context.new_page()
        self.page.on("websocket", lambda socket: self.requested.append(socket.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: self.errors.append(f"dialog {dialog.message}"))
        self.page.on("console", self.on_message)

    def on_message(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} at {message.location['url']}")

    def close(self):
        self.context.close()
        hosts = {urlsplit(url.removeprefix("blob:")).netloc for url in self.requested}
        assert hosts == {urlsplit(self.url).netloc}
        unexpected = [c for c in self.errors if not any(re.search(e, c) for e in self.expected)]
        assert not unexpected, unexpected

    def sign_in(self, api):
        self.page.goto(f"{self.url}/#code={api.post('/sign-ins', status=201)['code']}")
        expect(self.page.get_by_text("live", exact=True)).to_be_visible()

    @contextmanager
    def holding(self, pattern, method=None):
        """Holds the requests whose URL matches. Those that are left at the end go on."""
        held, pattern = HeldRequests(self.page), re.compile(pattern)

        def hold(route):
            if method in (None, route.request.method):
                held.routes.append(route)
            else:
                route.continue_()

        self.page.route(pattern, hold)
        yield held
        while held.routes:
            held.routes.pop().continue_()
        self.page.unroute(pattern)

    def go(self, path):
        self.page.goto(f"{self.url}/#{path}")

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    @property
    def dialog(self):
        return self.page.get_by_role("dialog").last

    def confirm(self, verb):
        """Submits the dialog on top, and waits for its action to succeed."""
        form = self.page.locator("dialog:has(form)")
        self.press(verb, form)
        expect(form).to_have_count(0)

    def confirm_with_lost_reply(self, verb, pattern, before_retry=lambda: None):
        with self.holding(pattern) as held:
            self.press(verb, self.dialog)
            held.lose_reply()
        expect(self.dialog.get_by_role("alert")).to_have_text("Berth cannot be reached.")
        before_retry()
        self.confirm(verb)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    @property
    def screen(self):
        return self.page.frame_locator("iframe").locator(".xterm-rows")

    def shell(self, line):
        expect(self.page.get_by_text("Connected.")).to_be_visible()
        self.page.keyboard.type(line + "\n")
