"""Things to put into a guest, by which a test can tell what a snapshot has kept."""

import os
import signal

from support.waiting import eventually

# Holds a word in its memory alone, and answers each line with it. A line with a word replaces it.
KEEPER = (
    'word=; while read -r new < /tmp/ask; do word=${new:-$word}; echo "$word" > /tmp/answer; done'
)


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
    eventually(lambda: sandbox.record()["state"] == state, 180, 0.1)


def kill_vmm(stack, sandbox):
    os.kill(stack.vmm_of(sandbox), signal.SIGKILL)
