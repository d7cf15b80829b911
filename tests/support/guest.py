"""Things to put into a guest, by which a test can tell what a snapshot has kept."""

import os
import signal

from support.api import output_of
from support.waiting import eventually

# Holds a word in its memory alone, and answers each line with it. A line with a word replaces it.
KEEPER = (
    'word=; while read -r new < /tmp/ask; do word=${new:-$word}; echo "$word" > /tmp/answer; done'
)
# Answers any request with its method, its path and its body.
MIRROR = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Mirror(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        return self.answer if name.startswith("do_") else object.__getattribute__(self, name)
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Type: text/plain\\r\\n\\r\\n")
        self.wfile.write(f"{self.command} {self.path} ".encode() + body)
server = HTTPServer(("127.0.0.1", 0), Mirror)
print(server.server_port, flush=True)
server.serve_forever()
"""


def serve_any_method(sandbox):
    """Starts MIRROR, and returns its port."""
    events = sandbox.command("python3", "-c", MIRROR).events()
    return int(output_of([next(event for event in events if event.name == "stdout")]))


def start_keeper(sandbox, word):
    fifos = "/tmp/ask /tmp/answer"
    sandbox.sh(f"rm -f {fifos}; mkfifo {fifos}; (bash -c '{KEEPER}' &> /dev/null &)")
    assert ask_keeper(sandbox, word) == word


def ask_keeper(sandbox, new_word=""):
    return sandbox.sh(f"echo {new_word} > /tmp/ask; cat /tmp/answer", timeout="120s")


def act(sandbox, verb, outcome="succeeded", **body):
    """Returns the operation's result, or its error."""
    operation = sandbox.api.operate("POST", f"{sandbox.path}:{verb}", body, outcome)
    return operation["result"] or {
        "code": operation["terminal_error_code"],
        **operation["terminal_error"],
    }


def checkpoint(sandbox, **body):
    return act(sandbox, "checkpoint", **body)["snapshot_id"]


def await_state(sandbox, state):
    eventually(lambda: sandbox.record()["state"] == state, 180)


def await_recovery(sandbox, before=None):
    """Returns the first recovery that is not `before`, once the sandbox runs again."""
    eventually(lambda: sandbox.record()["recovery"] != before, 180)
    await_state(sandbox, "running")
    return sandbox.record()["recovery"]


def kill_vmm(stack, sandbox):
    os.kill(stack.vmm_of(sandbox), signal.SIGKILL)
