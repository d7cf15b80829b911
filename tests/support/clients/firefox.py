"""Drives the system's Firefox through WebDriver BiDi. Playwright needs a build of its own."""

import json
import subprocess
from contextlib import contextmanager, suppress

import websocket

from support.stack import free_port
from support.waiting import eventually

KEYS = {"\n": "\ue007", "\t": "\ue004", "\x1b": "\ue00c"}
# Without DNS, Firefox cannot call its makers' services.
PREFERENCES = {
    "network.dns.disabled": True,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
# Gives the last visible element that matches and has the text, in the page or the terminal's frame.
FIND = """(selector, text) => [document, document.querySelector("iframe")?.contentDocument]
    .flatMap((root) => [...root?.querySelectorAll(selector) ?? []])
    .filter((each) => each.checkVisibility())
    .findLast((each) => each.textContent.replaceAll("\\xa0", " ").includes(text))"""


class Firefox:
    def __init__(self, connection):
        self.connection = connection
        self.events = []
        self.last_id = 0
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded", "network.responseStarted"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.last_id += 1
        self.connection.send(json.dumps({"id": self.last_id, "method": method, "params": params}))
        while (message := json.loads(self.connection.recv()))["type"] == "event":
            self.events.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]

    def go(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self.context}
        reply = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def find(self, selector, text=""):
        """Waits for the element, and returns a reference to it."""
        expression = f"({FIND})({json.dumps(selector)}, {json.dumps(text)})"

        def probe():
            found = self.evaluate(expression).get("sharedId")
            assert found, (selector, text, self.evaluate("document.body.innerText"), self.errors())
            return {"sharedId": found}

        return eventually(probe, 120)

    def act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def press(self, label):
        """Presses a button by keyboard, which still works if the page draws it again meanwhile."""
        self.find("button", label)
        self.evaluate(f'({FIND})("button", {json.dumps(label)}).focus()')
        self.type("\n")

    def type(self, text):
        keys = [KEYS.get(character, character) for character in text]
        self.act("key", [{"type": t, "value": key} for key in keys for t in ("keyDown", "keyUp")])

    def choose_files(self, *paths):
        element = self.evaluate('document.querySelector("input[type=file]")')
        files, element = list(map(str, paths)), {"sharedId": element["sharedId"]}
        self.send("input.setFiles", context=self.context, element=element, files=files)

    @contextmanager
    def holding(self, path):
        """Withholds the replies for a path. Gives a function that waits for one to a method."""
        pattern = {"type": "pattern", "pathname": path}
        added = self.send("network.addIntercept", phases=["responseStarted"], urlPatterns=[pattern])

        def take(method):
            self.evaluate("null")  # receives the events
            for event in self.events:
                if event.get("isBlocked") and event["request"]["method"] == method:
                    self.events.remove(event)
                    return event["request"]["request"]

        yield lambda method: eventually(lambda: take(method), 120)
        self.send("network.removeIntercept", **added)
        while request := take("GET"):
            # The page may have given up on it.
            with suppress(AssertionError):
                self.send("network.continueResponse", request=request)

    def errors(self):
        return [event["text"] for event in self.events if event.get("level") == "error"]


@contextmanager
def running_firefox(profile):
    profile.mkdir()
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    port = free_port()

    def connect():
        with suppress(OSError, websocket.WebSocketException):
            return websocket.create_connection(
                f"ws://127.0.0.1:{port}/session", 180, suppress_origin=True
            )

    command = ["firefox-esr", "--headless", "--profile", profile, f"--remote-debugging-port={port}"]
    with subprocess.Popen(command, env={"HOME": profile, "PATH": "/usr/bin:/bin"}) as process:
        try:
            yield Firefox(eventually(connect, 180))
        finally:
            process.terminate()
