"""Programs to run in a guest, and helpers that drive a sandbox through its lifecycle."""

import os
import signal

from support.api import output_of
from support.waiting import eventually

# Keeps a word only in its memory, and answers each line with it. A line with a word replaces it.
WORD_SCRIPT = (
    'word=; while read -r new < /tmp/ask; do word=${new:-$word}; echo "$word" > /tmp/answer; done'
)
# Answers any request with its method, its path and its body.
ECHO_SERVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Echo(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        return self.answer if name.startswith("do_") else object.__getattribute__(self, name)
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Type: text/plain\\r\\n\\r\\n")
        self.wfile.write(f"{self.command} {self.path} ".encode() + body)
server = HTTPServer(("127.0.0.1", 0), Echo)
print(server.server_port, flush=True)
server.serve_forever()
"""


def serve_any_method(sandbox):
    """Starts ECHO_SERVER, and returns its port."""
    events = sandbox.command("python3", "-c", ECHO_SERVER).events()
    return int(output_of([next(event for event in events if event.name == "stdout")]))


def put_word_in_memory(sandbox, word):
    """Starts a process that remembers the word, to show later that the guest's memory survived."""
    fifos = "/tmp/ask /tmp/answer"
    sandbox.sh(f"rm -f {fifos}; mkfifo {fifos}; (bash -c '{WORD_SCRIPT}' &> /dev/null &)")
    assert change_word_in_memory(sandbox, word) == word


def change_word_in_memory(sandbox, word):
    """Returns the word that the process then has."""
    return sandbox.sh(f"echo {word} > /tmp/ask; cat /tmp/answer", timeout="120s")


def word_in_memory(sandbox):
    return change_word_in_memory(sandbox, "")


def act(sandbox, verb, outcome="succeeded", **body):
    """Runs an action such as "suspend" to its end. Returns its result, or its error."""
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
