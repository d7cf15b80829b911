"""Commands, their output and their processes."""

import base64
import hashlib
import itertools
import socket
import struct
import time
import uuid
from urllib.parse import urlsplit

import pytest
from support.api import b64, details, exit_of, output_of, read_events
from support.waiting import eventually


def is_running(sandbox, pattern):
    return sandbox.exec("pgrep", "-fx", pattern).exit_code == 0


def test_streams_status_and_input(shared):
    result = shared.exec(
        "sh", "-c", "cat; echo err > /dev/stderr; exit 3", stdin_base64=b64(bytes(range(256)))
    )
    assert (result.exit_code, result.stdout, result.stderr) == (3, bytes(range(256)), b"err\n")
    assert (result.reply["status"], result.reply["output_truncated"]) == ("exited", False)


def test_bare_cat_exits_and_large_input_arrives(shared):
    assert shared.exec("cat").exit_code == 0
    assert shared.exec("wc", "-c", stdin_base64=b64(bytes(1 << 20))).stdout == b"1048576\n"
    assert shared.exec("true", stdin_base64=b64(bytes(1 << 20))).exit_code == 0


def test_arguments_and_variables_arrive_unchanged(shared):
    texts = ["", " a  b ", "$(id) `id` 'x' \"y\" \\", "line\nbreak\r\t", "naïve 日本 🙂", "-n"]
    assert shared.exec("printf", "%s\\0", *texts).stdout.decode().split("\0")[:-1] == texts
    assert (
        shared.exec("printenv", "V", env={"V": texts[2] + texts[3]}).stdout.decode()
        == texts[2] + texts[3] + "\n"
    )

    raw = bytes(range(1, 256))
    script = ["sh", "-c", 'printf %s%s "$0" "$V"', raw]
    result = shared.exec(command_base64=list(map(b64, script)), env_base64={"V": b64(raw)})
    assert result.stdout == raw * 2


def test_environment_user_and_directory(api):
    with api.create(env={"A": "sandbox", "B": "sandbox"}) as sandbox:
        assert sandbox.sh("echo $A $B", env={"B": "command"}) == "sandbox command"
        assert sandbox.sh("echo $(id -un) $HOME $PWD", user="root", cwd="/tmp") == "root /root /tmp"
        assert sandbox.sh("id -un", user="nobody") == "nobody"
        sandbox.sh("sudo useradd -m -G adm newcomer")
        assert sandbox.sh("id -Gn", user="newcomer") == "newcomer adm"


@pytest.mark.parametrize(
    "body, status, field",
    [
        ({}, 400, "command"),
        ({"command": "ls"}, 400, "command"),
        ({"command": ["ls", 1]}, 400, "command.1"),
        ({"command": ["ls", "a\0b"]}, 400, "command.1"),
        ({"command": ["ls"] + ["x" * 100000] * 3}, 400, "command"),
        ({"command_base64": ["!"]}, 400, "command_base64"),
        ({"command": ["nonesuch"]}, 404, "command"),
        ({"command": ["/etc/passwd"]}, 403, "command"),
        ({"command": ["ls"], "user": "nonesuch"}, 400, "user"),
        ({"command": ["ls"], "cwd": "/nonesuch"}, 400, "cwd"),
        ({"command": ["ls"], "timeout": "soon"}, 400, "timeout"),
        ({"command": ["ls"], "timeout": "0s"}, 400, "timeout"),
        ({"command": ["ls"], "stdin_base64": "abc"}, 400, "stdin_base64"),
        ({"command": ["ls"], "pty": {"cols": 80}}, 400, "pty.rows"),
    ],
)
def test_a_bad_command_names_its_field(shared, body, status, field):
    assert (
        details(shared.api.request("POST", f"{shared.path}:exec", status, json=body))["field"]
        == field
    )


def test_a_failed_spawn_is_an_error_on_attach(shared):
    error = shared.command("nonesuch").open(status=404).json()["error"]
    assert "nonesuch" in error["message"] and not error["retryable"]


def test_a_character_written_byte_by_byte_arrives_whole(shared):
    script = (
        r"for byte in 360 237 231 202 303 251; do printf \\$byte; sleep 0.05; done; printf \\303"
    )
    frames = [
        base64.b64decode(e.data["data_base64"])
        for e in shared.command("bash", "-c", script).events()
        if e.name == "stdout"
    ]
    assert "".join(frame.decode() for frame in frames[:-1]) == "🙂é" and frames[-1] == b"\303"


@pytest.mark.slow
@pytest.mark.heavy
def test_100_mb_reaches_a_slow_reader_and_is_truncated_for_a_late_one(sandbox):
    block = hashlib.shake_128().digest(1_000_000)
    sandbox.put("block", block)
    command = sandbox.command(
        "bash", "-c", "for i in $(seq 100); do cat block; echo $i > progress; done"
    )
    events = command.events()
    next(events)

    def is_held_back():
        before = sandbox.sh("cat progress")
        return before == sandbox.sh("sleep 1; cat progress") and before

    assert int(eventually(is_held_back)) < 100
    rest = list(events)
    assert output_of(rest) == block * 100
    assert exit_of(rest)["output_truncated"] is False

    replay = list(command.events())
    assert [e.data["reason"] for e in replay if e.name == "resync_required"] == [
        "cursor_out_of_window"
    ]
    assert exit_of(replay)["output_truncated"] is True
    retained = output_of(replay)
    assert 40_000_000 < len(retained) < 512 * 2**20 / 8 and (block * 100).endswith(retained)


@pytest.mark.heavy
def test_exec_flags_output_past_its_limit(shared):
    result = shared.exec("head", "-c", str((16 << 20) + 1), "/dev/zero")
    assert (result.exit_code, len(result.stdout), result.reply["output_truncated"]) == (
        0,
        16 << 20,
        True,
    )


def test_a_command_exits_while_its_background_child_runs_on(shared):
    assert (
        shared.sh(
            "(while echo tick; do sleep 0.1; touch ticked; done) & sleep 601 & echo started"
        ).count("started")
        == 1
    )
    shared.sh("rm -f ticked")
    eventually(lambda: shared.exec("test", "-e", "ticked").exit_code == 0)
    assert is_running(shared, "sleep 601")
    shared.exec("pkill", "-f", "touch ticke[d]")


def test_reattaching_gives_no_gap_and_no_repeat(shared):
    command = shared.command(
        "bash", "-c", "for i in $(seq 30); do echo $i; echo $i >&2; sleep 0.02; done"
    )
    seen, cursor = [], None
    while not any(event.name == "process_exited" for event in seen):
        events = (
            event for event in command.events(cursor) if event.id or event.name == "process_exited"
        )
        seen += itertools.islice(events, 5)
        cursor = seen[-1].id
    expected = "".join(f"{i}\n" for i in range(1, 31)).encode()
    assert output_of(seen) == output_of(seen, "stderr") == expected
    assert [event.data["seq"] for event in seen[:-1]] == list(range(1, len(seen)))
    assert output_of(list(command.events())) == expected


def test_the_first_attach_starts_it_and_its_exit_can_be_asked_later(shared):
    command = shared.command("bash", "-c", "until test -e go; do sleep 0.05; done; exit 7")
    shared.api.request("GET", command.path, 404)
    command.start()
    assert command.id in [
        process["process_id"] for process in shared.api.all_of(f"{shared.path}/processes", limit=1)
    ]
    shared.put("go", b"")
    eventually(lambda: shared.api.get(command.path).get("state") == "exited")
    assert shared.api.get(command.path)["exit_code"] == exit_of(command.events())["exit_code"] == 7
    assert command.id not in [
        process["process_id"] for process in shared.api.all_of(f"{shared.path}/processes")
    ]


def test_signals(shared):
    command = shared.command("sleep", "602").start()
    assert details(
        shared.api.request("POST", f"{command.path}:signal", 400, json={"signal": 65})
    ) == {"field": "signal"}
    shared.api.post(f"{command.path}:signal", {"signal": 15})
    assert (exit_of(command.events())["exit_code"], shared.api.get(command.path)["signal"]) == (
        143,
        15,
    )
    shared.api.post(f"{command.path}:signal", {"signal": 15}, 404)


def test_kill_and_timeout_end_the_whole_tree(shared):
    command = shared.command("bash", "-c", "setsid -f sleep 603; sleep 604").start()
    eventually(lambda: is_running(shared, "sleep 603"))
    shared.api.post(f"{command.path}:kill")
    assert exit_of(command.events())["status"] == "signaled"
    assert (
        shared.exec("bash", "-c", "setsid -f sleep 603; sleep 604", timeout="0.5s").reply["status"]
        == "timed_out"
    )
    eventually(lambda: not is_running(shared, "sleep 60[34]"))


def test_input_to_a_running_command(shared):
    command = shared.command("cat", keep_stdin_open=True).start()
    for part, close in [(b"one ", "false"), (b"two", "true")]:
        shared.api.request("POST", f"{command.path}/stdin", 200, data=part, params={"close": close})
    assert output_of(list(command.events())) == b"one two"
    shared.api.request("POST", f"{command.path}/stdin", 409, data=b"late")


def test_exec_with_a_terminal(shared):
    assert shared.exec("stty", "size", pty={"cols": 100, "rows": 30}).stdout == b"30 100\r\n"
    assert details(shared.command("true", pty={"cols": 1, "rows": 1}).open(status=400)) == {
        "field": "pty"
    }


def test_tokens_open_only_their_own_session(shared):
    api, one, other = shared.api, shared.command("true"), shared.command("true")
    path, token = f"/sessions/{one.id}/events", one.reply["attach"]["token"]
    api.request("GET", path, 401)
    api.request("GET", path, 401, token="dpt_" + "0" * 64)
    api.request("GET", path, 400, token="dpt_short")
    api.request("GET", path, 400, token=token, params={"token": token})
    api.request("GET", path, 403, token=other.reply["attach"]["token"])
    api.request("GET", shared.path, 401, token=token)
    one.open(after="soon", status=400)


def test_a_repeated_command_gets_a_new_token_and_runs_once(shared):
    path, body = f"{shared.path}/commands", {"command": ["bash", "-c", "echo x >> once; cat once"]}
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    first = shared.api.post(path, body, 201, headers=headers)
    stream = shared.api.request(
        "POST",
        path,
        201,
        json=body,
        headers={**headers, "Accept": "text/event-stream"},
        stream=True,
    )
    events = list(read_events(stream))
    assert (
        events[0].data["command"]["session_id"] == first["session_id"]
        and output_of(events) == b"x\n"
    )
    shared.api.request(
        "GET", f"/sessions/{first['session_id']}/events", 401, token=first["attach"]["token"]
    )
    assert details(shared.api.request("POST", path, 409, json=body, headers=headers)) == {
        "reason": "session_ended"
    }


def test_the_guests_clock_is_right(sandbox):
    before = time.time()
    guest = float(sandbox.exec("date", "+%s.%N").stdout)
    assert before - 1 < guest < time.time() + 1


@pytest.mark.slow
@pytest.mark.heavy
def test_the_agent_survives_a_guest_out_of_memory_processes_and_disk(api):
    with api.create(resources={"disk_mib": 512}) as sandbox:
        allocator = sandbox.exec(
            "python3", "-c", "hoard = []\nwhile True: hoard.append(b'x' * (8 << 20))"
        )
        assert (allocator.exit_code, allocator.reply["reason"]) == (137, "out_of_memory")
        assert "reason" not in sandbox.exec("false").reply

        limit = "/sys/fs/cgroup/commands/pids.max"
        assert int(sandbox.sh(f"cat {limit}")) < int(sandbox.sh("cat /proc/sys/kernel/threads-max"))
        sandbox.sh(f"echo 40 > {limit}", user="root")
        bomb = sandbox.command("bash", "-c", "bomb() { bomb | bomb & }; bomb; sleep 600")
        assert any(b"fork" in output_of([event], "stderr") for event in bomb.events())
        api.post(f"{bomb.path}:kill")
        eventually(lambda: sandbox.exec("sh", "-c", "ls | cat").exit_code == 0)

        sandbox.put("kept", b"old content")
        sandbox.exec("sh", "-c", "fallocate -l 1G filler; cat /dev/zero > rest")
        assert "No space left" in sandbox.put("kept", bytes(8 << 20), status=412).json()["message"]
        assert sandbox.sh("rm filler rest; cat kept") == "old content"


def test_a_repeated_exec_runs_once(shared):
    body, headers = (
        {"command": ["sh", "-c", "echo x >> ran; cat ran"]},
        {"Idempotency-Key": str(uuid.uuid4())},
    )
    replies = [shared.api.post(f"{shared.path}:exec", body, headers=headers) for _ in range(2)]
    assert [reply["stdout_base64"] for reply in replies] == [b64("x\n")] * 2


def test_a_clients_reset_closes_the_connection_to_the_agent(sandbox):
    def readers():
        return int(sandbox.sh("ls -l /proc/1/fd | grep -c eventpoll", user="root"))

    before, url = readers(), urlsplit(sandbox.api.url)
    with socket.create_connection((url.hostname, url.port)) as connection:
        body = '{"command": ["sleep", "600"]}'
        head = f"POST /v1{sandbox.path}:exec HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(
            f"{head}Authorization: Bearer {sandbox.api.token}\r\n\r\n{body}".encode()
        )
        eventually(lambda: readers() == before + 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    eventually(lambda: readers() == before)


@pytest.mark.slow
def test_the_agent_keeps_no_commands_input(sandbox):
    def resident_mib():
        return int(sandbox.sh("awk '/VmRSS/ {print $2}' /proc/1/status")) / 1024

    before = resident_mib()
    for _ in range(16):
        sandbox.exec("true", stdin_base64=b64(bytes(1_500_000)))
    assert resident_mib() - before < 16
