"""The lifecycle on a stack that is stopped, killed, full, or given snapshots that it cannot use."""

import os
import signal
from contextlib import contextmanager

import msgpack
import pytest
from support.api import WAIT, Sandbox
from support.guest import (
    act,
    await_recovery,
    await_state,
    change_word_in_memory,
    checkpoint,
    kill_vmm,
    put_word_in_memory,
    word_in_memory,
)
from support.prepared import PreparedStack
from support.stack import VIEW, cpu_ticks_during, stalled
from support.store import run_inside
from support.waiting import eventually


@pytest.fixture(scope="module")
def stack():
    """Has room for three sandboxes, and no pool."""
    with PreparedStack(
        "--pool", "0", "--cpu-overcommit", str(3.5 / os.cpu_count()), "--queue-timeout", "3s"
    ) as stack:
        yield stack


@pytest.fixture
def sandbox(stack):
    with stack.api.create() as sandbox:
        put_word_in_memory(sandbox, "word")
        yield sandbox


def unseal(stack, snapshot):
    """Returns the snapshot's directory, for a test to damage."""
    subvolume = f"/{VIEW}/store/snapshots/{snapshot}"
    run_inside(stack, "btrfs", "property", "set", "-ts", subvolume, "ro", "false")
    return stack.store / "snapshots" / snapshot


@contextmanager
def unwritable(directory):
    mode = directory.stat().st_mode
    directory.chmod(0o500)
    try:
        yield
    finally:
        directory.chmod(mode)


def test_down_and_up_lose_nothing(stack, sandbox):
    with stack.api.create(idle_timeout="1h") as paused:
        put_word_in_memory(paused, "paused")
        act(paused, "pause")
        last_use = stack.sql(f"SELECT accessed_at FROM sandboxes WHERE id = '{sandbox.id}'")
        stack.down()
        stack.up()
        assert [each.record()["state"] for each in (sandbox, paused)] == ["running", "suspended"]
        assert (
            stack.sql(
                f"SELECT accessed_at < '{last_use}'::timestamptz + '3s'"
                f" FROM sandboxes WHERE id = '{sandbox.id}'"
            )
            == "t"
        )
        assert (word_in_memory(sandbox), word_in_memory(paused)) == ("word", "paused")
        assert sandbox.record()["recovery"] is None


def test_up_undoes_a_down_that_was_interrupted(stack, sandbox):
    eventually(lambda: stack.api.post("/nodes/local:close") == {"remaining": 0, "failures": []})
    assert sandbox.record()["state"] == "suspended"
    stack.up()
    assert sandbox.record()["state"] == "running"


def test_down_by_force_keeps_what_was_synced(stack, sandbox):
    checkpoint(sandbox)
    sandbox.sh("echo newer > file; sync")
    stack.cli("down", "--force")
    stack.up()
    assert await_recovery(sandbox)["source"] == "disk"
    assert sandbox.sh("cat file") == "newer"


@pytest.mark.slow
def test_a_failed_snapshot_leaves_the_sandbox_running_and_the_stack_up(stack, sandbox):
    checkpoint(sandbox)
    change_word_in_memory(sandbox, "before")
    # The first fails before the guest is touched, and the second after its memory was taken.
    for area in "incoming", "snapshots":
        with unwritable(stack.store / area):
            for verb in "checkpoint", "suspend", "stop", "fork":
                assert "Permission denied" in act(sandbox, verb, "failed")["message"]
                assert word_in_memory(sandbox) == "before"
            assert sandbox.id.encode() in stack.cli("down", status=125).stderr
    assert [snapshot["state"] for snapshot in stack.api.all_of(f"{sandbox.path}/snapshots")] == [
        "failed"
    ] * 10 + ["ready"]
    act(sandbox, "suspend")
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "before"


@pytest.mark.parametrize(
    ("field", "cause"), [("cpu", "CPU"), ("accelerator", "accelerator"), ("build", "VMM build")]
)
def test_a_snapshot_from_another_machine_is_refused_by_name(stack, sandbox, field, cause):
    snapshot = act(sandbox, "suspend")["snapshot_id"]
    act(sandbox, "wake")
    path = unseal(stack, snapshot) / "manifest"
    manifest = msgpack.unpackb(path.read_bytes())
    manifest["machine"][field] = "alien"
    path.write_bytes(msgpack.packb(manifest))
    change_word_in_memory(sandbox, "newer")

    for verb, body in (
        ("rollback", {"snapshot_name": snapshot}),
        ("fork", {"snapshot_id": snapshot, "count": 2}),
    ):
        message = act(sandbox, verb, "failed", **body)["message"]
        assert cause in message and "alien" in message
        assert word_in_memory(sandbox) == "newer"
    assert [record["id"] for record in stack.api.all_of("/sandboxes")] == [sandbox.id]


def test_a_fork_that_does_not_fit_leaves_no_child(stack, sandbox):
    assert act(sandbox, "fork", "failed", count=3)["code"] == "capacity_unavailable"
    assert [record["id"] for record in stack.api.all_of("/sandboxes")] == [sandbox.id]
    assert word_in_memory(sandbox) == "word"


def test_a_wake_that_fails_leaves_the_sandbox_suspended(stack, sandbox):
    sandbox.sh("echo on disk > file")
    (unseal(stack, act(sandbox, "suspend")["snapshot_id"]) / "state").write_bytes(b"garbage")
    act(sandbox, "wake", "failed")
    assert sandbox.record()["state"] == "suspended"
    act(sandbox, "start")
    assert sandbox.sh("cat file") == "on disk"


@pytest.mark.slow
def test_a_capture_needs_no_earlier_snapshot(stack, sandbox):
    (unseal(stack, checkpoint(sandbox)) / "memory").unlink()
    act(sandbox, "suspend")
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "word"


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["checkpoint", "suspend"])
@pytest.mark.parametrize("moment", ["memory", "manifest"])
def test_an_action_is_redone_when_the_node_is_killed_in_it(stack, sandbox, verb, moment):
    """With the snapshot service stopped, a capture stays in `incoming` for the test to see."""
    snapshots = stack.pid_of("berth-snapshots")
    os.kill(snapshots, signal.SIGSTOP)
    try:
        accepted = stack.api.post(f"{sandbox.path}:{verb}", status=202)
        eventually(lambda: list(stack.store.glob(f"incoming/*/{moment}")), interval=0.001)
        stack.kill("berth-node")
    finally:
        os.kill(snapshots, signal.SIGCONT)
    operation = stack.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)
    assert operation["state"] == "succeeded", operation
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "word"
    change_word_in_memory(sandbox, "later")
    later = checkpoint(sandbox)
    for snapshot, word in (operation["result"]["snapshot_id"], "word"), (later, "later"):
        act(sandbox, "rollback", snapshot_name=snapshot)
        assert word_in_memory(sandbox) == word
    assert sandbox.record()["recovery"] is None


def test_a_pause_and_a_fork_outlast_their_services(stack, sandbox):
    act(sandbox, "pause")
    stack.kill("berth-node")
    accepted = stack.api.post(f"{sandbox.path}:fork", {"count": 2}, 202)
    eventually(lambda: len(list(stack.api.all_of("/sandboxes"))) == 3, interval=0.005)
    stack.kill("berth-scheduler")
    for child in stack.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)["result"][
        "sandbox_ids"
    ]:
        with Sandbox(stack.api, child) as copy:
            assert word_in_memory(copy) == "word"
    await_state(sandbox, "paused")
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "word"


@pytest.mark.slow
def test_an_operation_waits_for_a_stalled_node_however_long_that_takes(stack, sandbox):
    with stalled(stack, "berth-node"):
        operation = stack.api.post(f"{sandbox.path}:suspend", status=202)["operation_id"]
        await_state(sandbox, "suspending")
        stack.sql(f"UPDATE operations SET started_at = now() + '-1 day' WHERE id = '{operation}'")
        path = f"/operations/{operation}"
        eventually(lambda: "does not answer" in stack.api.get(path)["progress_message"])
    assert stack.api.get(path, headers=WAIT)["state"] == "succeeded"
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "word"


@pytest.mark.parametrize(
    ("verb", "member"), [("suspend", "berth-snapshots"), ("fork", "berth-gateway")]
)
def test_a_delete_interrupts_what_it_waits_behind(stack, sandbox, verb, member):
    with stalled(stack, member):
        operation = stack.api.post(f"{sandbox.path}:{verb}", status=202)["operation_id"]
        if verb == "suspend":
            eventually(lambda: list(stack.store.glob("incoming/*/manifest")))
        else:
            eventually(lambda: len(list(stack.api.all_of("/sandboxes"))) == 2)
        sandbox.delete()
        assert stack.api.get(f"/operations/{operation}")["state"] == "canceled"
        eventually(lambda: not list(stack.api.all_of("/sandboxes")) and not stack.vms(), 30)


def test_a_delete_interrupts_a_start_script_that_never_ends(stack, sandbox):
    script = "#!/bin/sh\nexec sleep infinity\n"
    sandbox.sh(f"install -D /dev/stdin /etc/berth/start <<< '{script}'", user="root")
    act(sandbox, "stop")
    operation = stack.api.post(f"{sandbox.path}:start", status=202)["operation_id"]
    eventually(stack.vms)
    sandbox.delete()
    assert stack.api.get(f"/operations/{operation}")["state"] == "canceled"
    assert not stack.vms()


def test_a_rollback_pauses_the_old_vm_while_the_new_one_starts(stack, sandbox):
    """With the gateway stopped, the new VM waits for its network."""
    snapshot, old = checkpoint(sandbox), stack.vm_of(sandbox)
    old_vmm = stack.vmm_named(old)
    sandbox.sh("yes &> /dev/null &")
    with stalled(stack, "berth-gateway"):
        accepted = stack.api.post(f"{sandbox.path}:rollback", {"snapshot_name": snapshot}, 202)
        eventually(lambda: stack.vm_of(sandbox) != old, 180)
        eventually(lambda: cpu_ticks_during(old_vmm, 1) == 0, 10)
    operation = stack.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)
    assert operation["state"] == "succeeded"


def test_a_rollback_whose_new_vm_dies_after_answering_keeps_the_old_one(stack, sandbox):
    """With the gateway stopped, the new VM waits for its network."""
    snapshot, old, gateway = (
        checkpoint(sandbox),
        stack.vm_of(sandbox),
        stack.pid_of("berth-gateway"),
    )
    change_word_in_memory(sandbox, "newer")
    os.kill(gateway, signal.SIGSTOP)
    try:
        accepted = stack.api.post(f"{sandbox.path}:rollback", {"snapshot_name": snapshot}, 202)
        eventually(lambda: stack.vm_of(sandbox) != old, 180)
        kill_vmm(stack, sandbox)
    finally:
        os.kill(gateway, signal.SIGCONT)
    operation = stack.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)
    assert "SIGKILL" in operation["terminal_error"]["message"]
    assert (word_in_memory(sandbox), sandbox.record()["recovery"]) == ("newer", None)


@pytest.mark.slow
def test_a_vm_that_is_lost_during_down_is_woken_by_up(stack, sandbox):
    sandbox.sh("echo synced > file; sync")
    vmm, node = stack.vmm_of(sandbox), stack.pid_of("berth-node")
    os.kill(node, signal.SIGSTOP)
    try:
        stack.api.post("/nodes/local:close")
        await_state(sandbox, "suspending")
        os.kill(vmm, signal.SIGKILL)
    finally:
        os.kill(node, signal.SIGCONT)
    stack.down()
    stack.up()
    assert sandbox.record()["state"] == "running"
    assert sandbox.sh("cat file") == "synced"
