"""Terminal, process and file-watch sessions, and berth shell."""

import fcntl
import os
import pty
import struct
import termios
import uuid

import pytest
import websocket
from support.api import details, read_events
from support.clients.sessions import AttachedSession
from support.waiting import eventually


def open_session(sandbox, kind, **body):
    return sandbox.api.post(f"{sandbox.path}/{kind}-sessions", body, 201)


@pytest.mark.parametrize(
    "transport", ["authorization_header", "sec_websocket_protocol", "first_frame"]
)
def test_a_process_takes_input_with_each_token_transport(shared, transport):
    session = open_session(shared, "process", command=["rev"], stdin=True)
    assert transport in session["attach"]["token_transport"]
    with AttachedSession(shared.api, session, transport) as process:
        assert [process.receive()["type"] for _ in range(2)] == ["attached", "process_started"]
        process.type("desserts\n", seq=5)
        assert process.until("input_accepted")["seq"] == 5
        process.send(type="close_stdin", seq=6)
        assert process.until("process_exited")["exit_code"] == 0
        assert process.until("closed")["reason"] == "backend_closed"
    assert process.output == b"stressed\n"
    assert shared.api.get(f"{shared.path}/sessions/{session['id']}")["state"] == "closed"


def test_read_as_events_the_same_process_gets_no_input(shared):
    assert [
        e.data["exit_code"]
        for e in shared.command("cat", stdin=True).events()
        if e.name == "process_exited"
    ] == [0]


@pytest.mark.parametrize(
    "first, code",
    [
        ({"type": "heartbeat"}, "attach_required"),
        ({"type": "attach", "token": "dpt_" + "0" * 64}, "invalid_token"),
    ],
)
def test_a_socket_with_no_good_token_starts_nothing(shared, first, code):
    session = open_session(shared, "process", command=["true"])
    with AttachedSession(shared.api, session, "first_frame", first) as refused:
        assert (refused.receive()["code"], refused.receive()["type"]) == (code, "closed")
    shared.api.request("GET", f"{shared.path}/processes/{session['id']}", 404)


def test_a_terminal_resizes_interrupts_and_outlives_its_socket(shared):
    session = open_session(
        shared, "terminal", command=["bash", "--norc"], size={"cols": 90, "rows": 20}
    )
    with AttachedSession(shared.api, session) as terminal:
        terminal.type("kept=forty; stty size\n")
        terminal.until_output(b"20 90")
        with pytest.raises(websocket.WebSocketBadStatusException, match="409"):
            AttachedSession(shared.api, session)

        terminal.send(type="resize", cols=0, rows=1)
        while (frame := terminal.receive())["type"] != "error":
            pass
        assert frame["code"] == "invalid_resize"
        terminal.send(type="resize", cols=120, rows=40)
        terminal.type("stty size; sh -c 'echo asleep$((1+1)); exec sleep 600'\n")
        terminal.until_output(b"asleep2")
        assert b"40 120" in terminal.output
        terminal.type("\x03")
        terminal.send(type="close")
        assert terminal.until("closed")["reason"] == "client_closed"

    with AttachedSession(shared.api, session) as terminal:
        terminal.type("echo $kept-two; exit 4\n")
        assert terminal.until("process_exited")["exit_code"] == 4
    assert b"20 90" in terminal.output and b"forty-two" in terminal.output
    assert shared.api.get(f"{shared.path}/sessions/{session['id']}")["reconnect_count"] == 1


def test_signals_heartbeats_and_wrong_frames(shared):
    with AttachedSession(
        shared.api, open_session(shared, "process", command=["sleep", "600"])
    ) as process:
        process.until("process_started")
        process.socket.send("not JSON")
        process.send(type="dance")
        process.send(type="heartbeat", seq=1)
        assert [process.receive()["type"] for _ in range(3)] == [
            "error",
            "error",
            "control_accepted",
        ]
        process.send(type="signal", seq=2, signal=15)
        assert process.until("process_exited")["exit_code"] == 143


def test_revoking_a_terminal_cuts_its_socket_and_ends_its_shell(shared):
    session = open_session(shared, "terminal")
    path = f"{shared.path}/sessions"
    with AttachedSession(shared.api, session) as terminal:
        pid = terminal.until("process_started")["pid"]
        assert session["id"] in [
            each["id"] for each in shared.api.all_of(path, kind="terminal", limit=1)
        ]
        assert (
            shared.api.request("DELETE", f"{path}/{session['id']}", 200).json()["state"]
            == "revoked"
        )
        terminal.until("closed")
    eventually(lambda: shared.exec("test", "-e", f"/proc/{pid}").exit_code == 1)
    with pytest.raises(websocket.WebSocketBadStatusException, match="401"):
        AttachedSession(shared.api, session)
    shared.api.request("GET", f"{path}/term_nonesuch", 404)


def test_a_watch_reports_changes_in_new_directories_too(shared):
    shared.sh("mkdir watched")
    session = open_session(shared, "file-watch", path="watched", recursive=True)
    stream = shared.api.request(
        "GET",
        f"/sessions/{session['id']}/events",
        200,
        token=session["attach"]["token"],
        stream=True,
    )
    events = read_events(stream)
    assert next(events).name == "attached"

    def after(script, kind, path):
        shared.sh(script, cwd="watched")
        return any(
            (e.data["kind"], e.data["path"]) == (kind, f"/home/user/watched/{path}") for e in events
        )

    assert after("mkdir -p a/b; touch a/b/file", "created", "a/b/file")
    assert after("echo x > a/b/file", "modified", "a/b/file")
    assert after("mv a c", "renamed", "a")
    assert after("chmod 600 c/b/file", "chmod", "c/b/file")
    assert after("rm c/b/file", "removed", "c/b/file")
    shared.api.request("DELETE", f"{shared.path}/sessions/{session['id']}", 200)
    assert list(events)[-1].data == {"type": "closed", "reason": "revoked"}


def test_a_watch_by_socket_and_of_what_is_not_there(shared):
    with AttachedSession(shared.api, open_session(shared, "file-watch", path="/tmp")) as watch:
        watch.until("attached")
        shared.sh("touch /tmp/seen")
        assert watch.until("file_event")["path"] == "/tmp/seen"
    session = open_session(shared, "file-watch", path="/nonesuch")
    refusal = shared.api.request(
        "GET", f"/sessions/{session['id']}/events", 404, token=session["attach"]["token"]
    )
    assert details(refusal)["field"] == "path"


def test_berth_shell_is_raw_follows_the_size_and_restores_the_terminal(stack, shared):
    keyboard, terminal = pty.openpty()
    screen = bytearray()

    def resize(rows, columns):
        fcntl.ioctl(keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def until_output(text):
        while text not in screen:
            screen.extend(os.read(keyboard, 4096))

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    resize(31, 101)
    cooked = termios.tcgetattr(terminal)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with stack.popen(
        "shell", shared.id, **streams, start_new_session=True, preexec_fn=take_terminal
    ) as shell:
        until_output(b"$ ")
        # A Ctrl-C that finds the loop between two commands would be lost, so it is kept for cat.
        loop = b"until stty size | tee /dev/tty | grep -q ^42; do sleep 0.2; done"
        os.write(keyboard, loop + b"; cat /proc/version -\r")
        until_output(b"31 101")
        resize(42, 132)
        until_output(b"42 132")
        until_output(b"Linux version")
        screen.clear()
        os.write(keyboard, b"\x03")
        until_output(b"$ ")
        os.write(keyboard, b"exit 9\r")
        assert shell.wait() == 9
    assert termios.tcgetattr(terminal) == cooked
    assert b"needs a terminal" in stack.cli("shell", shared.id, status=2).stderr


def test_a_signal_overtakes_input_that_nothing_reads(shared):
    with AttachedSession(
        shared.api, open_session(shared, "process", command=["sleep", "600"], stdin=True)
    ) as process:
        process.type(bytes(100_000))
        process.send(type="signal", seq=1, signal=9)
        while (frame := process.receive())["type"] != "process_exited":
            assert frame["type"] != "closed"
        assert frame["exit_code"] == 137


def test_a_running_terminal_gets_a_new_token(shared, other_org):
    first = open_session(shared, "terminal", command=["cat"])
    with AttachedSession(shared.api, first) as terminal:
        path = f"{shared.path}/processes/{terminal.until('process_started')['process_id']}:attach"
        terminal.type("before\n")
        terminal.until_output(b"before")
    other_org.post(path, status=404)
    shared.api.post(f"{shared.path}/processes/proc_{uuid.uuid4()}:attach", status=404)

    second = shared.api.post(path, status=201)
    assert second["id"] == first["id"]
    with pytest.raises(websocket.WebSocketBadStatusException, match="401"):
        AttachedSession(shared.api, first)
    with AttachedSession(shared.api, second) as terminal:
        terminal.until_output(b"before")
        terminal.type("\x04")
        assert terminal.until("process_exited")["exit_code"] == 0
