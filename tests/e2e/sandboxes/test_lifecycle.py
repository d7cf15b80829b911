"""Pause, suspend, stop and back; idle clocks; changing and watching a sandbox."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import pytest
from support.api import WAIT, Api, Sandbox, details, output_of, read_events
from support.guest import (
    act,
    await_state,
    change_word_in_memory,
    put_word_in_memory,
    word_in_memory,
)
from support.stack import cpu_ticks_during
from support.waiting import eventually

TRUE = {"command": ["true"]}


def refusal(sandbox):
    return details(sandbox.api.request("POST", f"{sandbox.path}:exec", 409, json=TRUE))


def stages(*rows, **rest):
    return {
        "stages": [
            {"condition_set": clock, "at": at, "action": action} for clock, at, action in rows
        ],
        **rest,
    }


def set_policy(sandbox, policy):
    sandbox.api.operate(
        "PATCH", sandbox.path, {"auto_lifecycle": {"mode": "set", "policy": policy}}
    )


def set_clocks_back(stack, sandbox, **clocks):
    """Waits until the API has recorded the last use, and then moves the given times back."""
    eventually(
        lambda: stack.sql(
            f"SELECT accessed_at < now() - '1s'::interval FROM sandboxes WHERE id = '{sandbox.id}'"
        )
        == "t"
    )
    changes = ", ".join(
        f"{clock}_at = now() - '{span}'::interval" for clock, span in clocks.items()
    )
    stack.sql(f"UPDATE sandboxes SET {changes} WHERE id = '{sandbox.id}'")


def assert_clock_is_right(sandbox):
    before = time.time()
    guest_time = float(sandbox.sh("date +%s.%N"))
    assert before - 1 < guest_time < time.time() + 1


@pytest.mark.slow
def test_ten_rounds_of_suspend_and_wake_keep_files_and_processes(stack, sandbox):
    put_word_in_memory(sandbox, "first")
    for number in range(10):
        sandbox.sh(f"echo {number} > file-{number}")
        change_word_in_memory(sandbox, f"word-{number}")
        vmm = stack.vmm_of(sandbox)
        snapshot = act(sandbox, "suspend")["snapshot_id"]
        assert not Path(f"/proc/{vmm}").exists()
        assert sandbox.record()["node_id"] is None
        eventually(lambda s=snapshot: stack.api.get(f"/snapshots/{s}")["durable"])
        act(sandbox, "wake")
        assert word_in_memory(sandbox) == f"word-{number}"
    assert sandbox.sh("cat file-*").split() == [str(number) for number in range(10)]


def test_a_stream_outlasts_a_pause_and_the_clock_is_set(stack, sandbox):
    events = sandbox.command(
        "bash", "-c", "for i in $(seq 40); do echo $i; sleep 0.05; done"
    ).events()
    seen = [next(event for event in events if event.name == "stdout")]
    act(sandbox, "pause")
    assert act(sandbox, "pause")["state"] == "paused"
    assert refusal(sandbox) == {
        "reason": "sandbox_not_running",
        "state": "paused",
        "wake": f"POST /v1{sandbox.path}:wake",
    }
    time.sleep(2)  # for the guest's clock to fall behind
    act(sandbox, "resume")
    assert_clock_is_right(sandbox)
    assert output_of(seen + list(events)).split() == [str(i).encode() for i in range(1, 41)]

    vmm = stack.vmm_of(sandbox)
    eventually(lambda: cpu_ticks_during(vmm, 0.5) < 15)


def test_output_is_reattached_after_a_wake(sandbox):
    command = sandbox.command(
        "bash", "-c", "echo before; until test -e go; do sleep 0.1; done; echo after; exit 7"
    )
    events = command.events()
    first = next(event for event in events if event.name == "stdout")
    act(sandbox, "pause")
    act(sandbox, "suspend")
    assert [event.name for event in events] == ["error", "closed"]
    assert sandbox.record()["state"] == "suspended"
    assert act(sandbox, "pause", "failed")["code"] == "conflict"
    act(sandbox, "restore")
    sandbox.sh("touch go")
    rest = list(command.events(first.id))
    assert output_of(rest) == b"after\n"
    assert [event.data["exit_code"] for event in rest if event.name == "process_exited"] == [7]


def test_stop_and_kill_keep_the_disk_only(api, sandbox):
    put_word_in_memory(sandbox, "word")
    sandbox.sh("echo stopped > kept; echo x > /dev/shm/lost")
    resize = {"resources": {"memory_mib": 640}}
    assert api.operate("PATCH", sandbox.path, resize, "failed")["terminal_error_code"] == "conflict"
    snapshot = act(sandbox, "stop")["snapshot_id"]
    assert api.get(f"/snapshots/{snapshot}")["snapshot_type"] == "disk"
    assert refusal(sandbox)["wake"].endswith(":start")
    assert act(sandbox, "wake", "failed")["code"] == "conflict"
    api.operate("PATCH", sandbox.path, resize)

    act(sandbox, "start")
    assert (
        sandbox.sh("cat kept; ls /dev/shm; grep -ls 'word[=]' /proc/*/cmdline || true") == "stopped"
    )
    assert int(sandbox.sh("awk '/MemTotal/ {print $2}' /proc/meminfo")) > 512 * 1024
    put_word_in_memory(sandbox, "booted")
    act(sandbox, "suspend")
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "booted"
    assert act(sandbox, "kill")["state"] == "stopped"


def test_conflicting_actions_run_in_the_order_given(api, sandbox):
    put_word_in_memory(sandbox, "word")
    verbs = [
        "pause",
        "checkpoint",
        "suspend",
        "pause",
        "wake",
        "checkpoint",
        "suspend",
        "suspend",
        "wake",
    ]
    accepted = [api.post(f"{sandbox.path}:{verb}", status=202) for verb in verbs]
    ended = [api.get(f"/operations/{each['operation_id']}", headers=WAIT) for each in accepted]
    states = [
        "paused",
        "paused",
        "suspended",
        None,
        "running",
        "running",
        "suspended",
        "suspended",
        "running",
    ]
    assert [(each["result"] or {}).get("state") for each in ended] == states
    assert word_in_memory(sandbox) == "word"


def test_an_idle_sandbox_is_suspended_and_wakes_on_its_next_use(stack, sandbox):
    put_word_in_memory(sandbox, "word")
    assert (sandbox.record()["idle_timeout"], sandbox.record()["idle_action"]) == (
        "21600s",
        "suspend",
    )
    set_clocks_back(stack, sandbox, accessed="6 hours")
    await_state(sandbox, "suspended")
    assert sandbox.api.request("GET", f"{sandbox.path}/stats").status_code == 409

    def use(_):
        return Sandbox(Api(stack.api.url, stack.api.token), sandbox.id).sh("echo awake")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(4))) == ["awake"] * 4
    assert word_in_memory(sandbox) == "word"
    act(sandbox, "suspend")
    assert refusal(sandbox)["state"] == "suspended"


def test_setting_the_idle_timeout_restarts_its_timer(stack, api, sandbox):
    set_clocks_back(stack, sandbox, accessed="5 hours")
    reply = api.post(f"{sandbox.path}:set_timeout", {"timeout": "2h"})
    assert reply["idle_timeout"] == sandbox.record()["idle_timeout"] == "7200s"
    assert datetime.fromisoformat(reply["expires_at"]) > datetime.now(UTC) + timedelta(hours=1)
    set_clocks_back(stack, sandbox, accessed="2 hours")
    await_state(sandbox, "suspended")


@pytest.mark.slow
def test_an_attached_command_is_activity(api):
    with api.create(idle_timeout="1h") as sandbox:
        events = sandbox.command("sleep", "5").events()
        next(events)
        reply = api.post(f"{sandbox.path}:set_timeout", {"timeout": "2s"})
        assert reply["idle_timeout"] == "2s"
        assert [event.name for event in events][-2:] == ["process_exited", "closed"]
        await_state(sandbox, "suspended")
        api.post(f"{sandbox.path}:set_timeout", {"timeout": 3600})
        act(sandbox, "suspend")
        assert sandbox.sh("echo woken by policy") == "woken by policy"


def test_the_first_attach_is_a_command_and_a_later_one_is_access(stack, sandbox):
    set_policy(sandbox, stages(("access_idle", "1h", "pause"), wake={"on": ["command"]}))
    started, pending = sandbox.command("sleep", "999").start(), sandbox.command("true")
    eventually(
        lambda: set_clocks_back(stack, sandbox, accessed="1h")
        or sandbox.record()["state"] == "paused"
    )
    with started.open(status=None) as reply:
        assert reply.status_code == 409 and details(reply)["reason"] == "sandbox_not_running"
    pending.start()


def test_stages_follow_their_own_clocks(stack, sandbox):
    rows = (
        ("command_idle", "1h", "pause"),
        ("access_idle", "2h", "suspend"),
        ("access_idle", "3h", "stop"),
    )
    set_policy(sandbox, stages(*rows, ("access_idle", "4h", "delete"), wake={"on": ["command"]}))
    sandbox.api.post(f"{sandbox.path}:set_timeout", {"timeout": "1h"}, 412)
    act(sandbox, "pause")
    sandbox.files("stat", 409, path="/")
    sandbox.sh("true")

    for clock, span, state in (
        ("commanded", "1h", "paused"),
        ("accessed", "2h", "suspended"),
        ("accessed", "3h", "stopped"),
    ):
        set_clocks_back(stack, sandbox, **{clock: span})
        await_state(sandbox, state)
    set_clocks_back(stack, sandbox, accessed="4h")
    eventually(lambda: sandbox.api.request("GET", sandbox.path).status_code == 404)


@pytest.mark.slow
def test_a_busy_guest_postpones_its_idle_stage_up_to_a_limit(stack, sandbox):
    sandbox.sh("(while :; do :; done) &> /dev/null &")
    set_clocks_back(stack, sandbox, accessed="90m", busy="90m")
    eventually(
        lambda: stack.sql(f"SELECT busy_at > accessed_at FROM sandboxes WHERE id = '{sandbox.id}'")
        == "t"
    )
    limit = {"guest_activity": {"kind": "guest_activity", "max_guest_idle_extension": "1h"}}
    set_policy(sandbox, stages(("guest_activity", "1h", "pause"), condition_sets=limit))
    expiry = sandbox.record()["expires_at"]
    assert stack.sql(f"SELECT '{expiry}' BETWEEN now() + '20m' AND now() + '31m'") == "t"
    set_clocks_back(stack, sandbox, accessed="2h")
    await_state(sandbox, "paused")


def test_a_lifetime_ends_even_a_sandbox_in_use(stack, api):
    with api.create(max_lifetime="1h", auto_lifecycle={}) as sandbox:
        assert sandbox.record()["idle_timeout"] is None
        sandbox.command("sleep", "1000").start()
        stack.sql(
            f"UPDATE sandboxes SET created_at = now() - '1h'::interval WHERE id = '{sandbox.id}'"
        )
        eventually(lambda: api.request("GET", sandbox.path).status_code == 404)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"idle_action": "delete"}, "idle_timeout"),
        ({"idle_timeout": "1h", "idle_action": "nap"}, "idle_action"),
        ({"idle_timeout": "1h", "auto_lifecycle": {}}, "idle_timeout"),
        ({"max_lifetime": "soon"}, "max_lifetime"),
        (
            {"auto_lifecycle": stages(("moon", "1h", "pause"))},
            "auto_lifecycle.stages.0.condition_set",
        ),
        ({"auto_lifecycle": {"wake": {"on": ["tuesday"]}}}, "auto_lifecycle.wake.on.0"),
        ({"auto_lifecycle": {"stage": []}}, "auto_lifecycle.stage"),
        ({"auto_lifecycle": {"wake": {"when": []}}}, "auto_lifecycle.wake.when"),
        ({"auto_lifecycle": {"stages": [{"after": "1h"}]}}, "auto_lifecycle.stages.0.after"),
        ({"auto_lifecycle": {"condition_sets": {"x": {}}}}, "auto_lifecycle.condition_sets.x"),
        (
            {"auto_lifecycle": {"condition_sets": {"guest_activity": {"max": "1h"}}}},
            "auto_lifecycle.condition_sets.guest_activity.max",
        ),
        ({"snapshot_id": "snap_1", "template": "seed"}, "snapshot_id"),
    ],
)
def test_a_wrong_create_names_its_field(api, body, field):
    assert details(api.request("POST", "/sandboxes", 400, json=body)) == {"field": field}


def test_patch_replaces_what_it_names(api, shared):
    set_policy(shared, {})
    api.operate("PATCH", shared.path, {"metadata": {"old": "", "berth.kept": 1}})
    api.operate("PATCH", shared.path, {"metadata": {"empty": ""}})
    assert shared.record()["metadata"] == {"empty": "", "berth.kept": 1}
    api.operate("PATCH", shared.path, {"metadata": {"it's": "new", "berth.kept": ""}})
    assert (shared.record()["metadata"], shared.record()["expires_at"]) == ({"it's": "new"}, None)
    api.operate("PATCH", shared.path, {"auto_lifecycle": {"mode": "inherit_template_default"}})
    assert (shared.record()["metadata"], shared.record()["idle_timeout"]) == (
        {"it's": "new"},
        "21600s",
    )
    for body, field in [
        ({"resources": {"disk_mib": 9000}}, "resources.disk_mib"),
        ({"network_policy": {"mode": "set"}}, "network_policy.policy"),
        ({"auto_lifecycle": {"mode": "merge"}}, "auto_lifecycle.mode"),
    ]:
        assert details(api.request("PATCH", shared.path, 400, json=body)) == {"field": field}


def test_stats_follow_what_the_guest_does(stack, api, shared):
    before = api.get(f"{shared.path}/stats")
    shared.sh(
        "head -c 40M /dev/zero > /dev/shm/ballast;"
        "for i in $(seq 5); do (sleep 600 &> /dev/null &); done"
    )
    shared.put("sent", b"x" * 1_000_000)
    with api.request("GET", f"{shared.path}/metrics-stream", 200, stream=True) as response:
        events = list(islice(read_events(response), 2))
    assert [event.name for event in events] == ["metrics"] * 2
    after = events[-1].data
    assert (after["cpu_max"], after["memory_max"]) == ("100000 100000", 512 << 20)
    assert after["memory_current"] - before["memory_current"] > 30 << 20
    assert after["network_rx_bytes"] - before["network_rx_bytes"] > 1_000_000
    assert after["cpu_usage_usec"] > before["cpu_usage_usec"]
    assert 5 < after["pids_current"] < after["pids_max"]
    assert json.loads(stack.cli("stats", "--json", shared.id).stdout)["sandbox_id"] == shared.id
