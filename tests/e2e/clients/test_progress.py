"""The line of progress that slow commands show. Each test keeps its command waiting for it."""

import signal
import subprocess
from contextlib import ExitStack, suppress

import pytest
from support.clients.terminal import Terminal
from support.prepared import PreparedStack
from support.repositories import Repository
from support.stack import signal_each, stalled
from support.waiting import eventually

ERASE_LINE = b"\r\x1b[K"


def on_terminal(stack, *command, **options):
    return Terminal(stack, *command, env=stack.environment | {"TERM": "xterm"}, **options)


def what_stays(terminal):
    """Waits for the command to succeed, and returns what it printed after erasing its progress."""
    assert terminal.wait() == 0
    printed = terminal.output.rpartition(ERASE_LINE)[2]
    assert b"... " not in printed
    return printed


def test_it_shows_on_a_terminal_and_not_in_a_pipe(stack, shared):
    command = ("update", "-m", "slow=yes", shared.id)
    environment = stack.environment | {"TERM": "xterm"}
    with ExitStack() as running:
        with stalled(stack, "berth-api"):
            piped = running.enter_context(
                stack.popen(*command, stderr=subprocess.PIPE, env=environment)
            )
            terminal = running.enter_context(on_terminal(stack, *command))
            terminal.expect("Waiting for Berth...")
            eventually(lambda: terminal.text.count("Waiting") > 1)
        assert (what_stays(terminal), piped.stderr.read(), piped.wait()) == (b"", b"", 0)


def test_exec_shows_it_while_the_sandbox_wakes(stack, api):
    with api.create() as sandbox, ExitStack() as running:
        api.post(f"{sandbox.path}:set_timeout", {"timeout": "1s"})
        eventually(lambda: sandbox.record()["state"] == "suspended", 300)
        api.post(f"{sandbox.path}:set_timeout", {"timeout": "1h"})
        with stalled(stack, "berth-scheduler"):
            terminal = running.enter_context(on_terminal(stack, "exec", sandbox.id, "echo", "up"))
            terminal.expect("Waiting for the sandbox...")
        assert what_stays(terminal) == b"up\r\n"


def test_cp_push_and_pull_show_it(stack, tmp_path):
    repo = Repository(stack, tmp_path / "project").init().commit({"a": "a\n"})

    def run_slowly(*commands):
        with ExitStack() as running:
            vmm = stack.vmm_of(sandbox)
            signal_each([vmm], signal.SIGSTOP)
            try:
                terminals = [
                    running.enter_context(on_terminal(stack, *command, cwd=repo.path))
                    for _, *command in commands
                ]
                for terminal, (label, *_) in zip(terminals, commands, strict=True):
                    terminal.expect(f"{label}...")
            finally:
                signal_each([vmm], signal.SIGCONT)
            return [what_stays(terminal) for terminal in terminals]

    with repo.sandbox("slow") as sandbox:
        repo.commit({"b": "b\n"})
        run_slowly(("Pushing", "push", "slow"), ("Copying", "cp", "a", "slow:/tmp/a"))
        sandbox.sh("cat b /tmp/a > c")
        summary, _ = run_slowly(
            ("Pulling", "pull", "slow"), ("Copying", "cp", "slow:/tmp/a", tmp_path)
        )
    assert b"berth/slow" in summary and repo.git("show", "berth/slow:c") == "b\na"
    assert (tmp_path / "a").read_text() == "a\n"


def has_node_service(stack):
    with suppress(ProcessLookupError):
        return stack.pid_of("berth-node")
    return None


@pytest.mark.slow
def test_down_and_up_show_it():
    with PreparedStack("--pool", "1") as stack, ExitStack() as running:
        with stalled(stack, "berth-api"):
            down = running.enter_context(on_terminal(stack, "down"))
            down.expect("Stopping Berth...")
        assert what_stays(down) == b""

        up = running.enter_context(on_terminal(stack, "up", "--detach", "--port", str(stack.port)))
        eventually(lambda: has_node_service(stack), interval=0.01)
        with stalled(stack, "berth-node"):
            up.expect("Starting Berth...")
        assert b"Berth is up" in what_stays(up)
