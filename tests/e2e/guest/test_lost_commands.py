"""Whoever waits for a command is told when a rollback or a recovery takes it away."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import Sandbox
from support.clients.e2b import start_process
from support.clients.mcp import McpClient
from support.guest import act, checkpoint, kill_vmm
from support.waiting import eventually

SILENT = "until test -e go; do sleep 1; done"


def await_processes(sandbox, count):
    eventually(lambda: len(sandbox.api.get(f"{sandbox.path}/processes")["data"]) == count)


def post_exec(sandbox, script, status, key=None):
    body, headers = {"command": ["sh", "-c", script]}, {"Idempotency-Key": key}
    return sandbox.api.post(f"{sandbox.path}:exec", body, status, headers=headers)


@pytest.mark.parametrize("event", ["rollback to before", "rollback to during", "dead VMM", "reset"])
def test_every_way_of_waiting_says_what_became_of_a_silent_command(stack, api, event):
    expected = "was rolled back" if "rollback" in event else "was recovered"
    with (
        McpClient.by_http(api) as agent,
        ThreadPoolExecutor(2) as threads,
        Sandbox(api, agent.call("create_sandbox")) as sandbox,
    ):
        snapshot = checkpoint(sandbox)
        by_exec = threads.submit(post_exec, sandbox, SILENT, 409)
        by_mcp = threads.submit(agent.refusal, "run_command", sandbox=sandbox.id, command=SILENT)
        by_e2b = start_process(api, api.token, sandbox, SILENT)
        command = sandbox.command("sh", "-c", SILENT)
        by_stream = command.events()
        assert [next(by_stream).name for _ in range(2)] == ["attached", "process_started"]
        arguments = "exec", sandbox.id, "--", "sh", "-c", SILENT
        with stack.popen(*arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as cli:
            await_processes(sandbox, 5)
            if event == "rollback to during":
                snapshot = checkpoint(sandbox)
            if event == "dead VMM":
                kill_vmm(stack, sandbox)
            elif event == "reset":
                post_exec(sandbox, "echo b | sudo tee /proc/sysrq-trigger", 409)
            else:
                act(sandbox, "rollback", snapshot_name=snapshot)
            assert expected in cli.communicate(timeout=300)[1].decode()
            assert cli.returncode == 125

        assert expected in by_exec.result()["message"]
        assert expected in by_mcp.result()
        assert expected in list(by_e2b)[-1]["error"]["message"]
        sandbox.put("go", "")
        for events in by_stream, command.events():
            frames = {each.name: each.data for each in events}
            assert frames["resync_required"]["reason"] == "cursor_replay_unavailable"
            if event == "rollback to during":
                assert frames["process_exited"]["exit_code"] == 0
            else:
                assert expected in frames["error"]["message"] and "process_exited" not in frames


def test_a_repeated_exec_does_not_run_again_when_its_process_is_forgotten(sandbox):
    script = "echo once >> log; sync"
    assert post_exec(sandbox, script, 200, sandbox.id) == post_exec(
        sandbox, script, 200, sandbox.id
    )
    act(sandbox, "stop")
    act(sandbox, "start")
    assert "has run" in post_exec(sandbox, script, 409, sandbox.id)["message"]
    assert sandbox.sh("cat log") == "once"


def sandbox_of_run(api, name):
    def running():
        return [s for s in api.all_of("/sandboxes", state="running") if s["name"] == name]

    return Sandbox(api, eventually(running, 300)[0]["id"])


@pytest.mark.slow
def test_berth_runs_sandbox_is_deleted_only_after_the_client_is_killed(stack, api):
    arguments = "run", "--name", "killed", "--idle-timeout", "4s", "--"
    script = "sleep 10; echo outlived; sleep 1000"
    with stack.popen(
        *arguments, "sh", "-c", script, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as cli:
        sandbox = sandbox_of_run(api, "killed")
        assert cli.stdout.readline() == b"outlived\n"
        cli.kill()
    eventually(lambda: api.request("GET", sandbox.path).status_code == 404)


def test_berth_run_sets_an_idle_timeout_by_default(stack, api):
    with stack.popen("run", "--name", "plain", "--", "cat", stdin=subprocess.PIPE) as cli:
        record = sandbox_of_run(api, "plain").record()
        assert (record["idle_timeout"], record["idle_action"]) == ("60s", "delete")
    assert cli.returncode == 0
