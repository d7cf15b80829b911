"""The lifecycle on a stack that is stopped, killed, full, or given snapshots that it cannot use."""

import os
import signal
from contextlib import contextmanager

import msgpack
import pytest
from support.api import WAIT, Sandbox
from support.guest import (
    act,
    ask_keeper,
    await_recovery,
    await_state,
    checkpoint,
    kill_vmm,
    start_keeper,
)
from support.prepared import PreparedStack
from support.stack import VIEW, stalled
from support.store import run_inside
from support.waiting import eventually


@pytest.fixture(scope="module")
def own():
    """Has room for three sandboxes, and no pool."""
    with PreparedStack(
        "--pool", "0", "--cpu-overcommit", str(3.5 / os.cpu_count()), "--queue-timeout", "3s"
    ) as stack:
        yield stack


@pytest.fixture
def kept(own):
    with own.api.create() as sandbox:
        start_keeper(sandbox, "word")
        yield sandbox


def unseal(own, snapshot):
    """Returns the snapshot's directory, for a test to damage."""
    subvolume = f"/{VIEW}/store/snapshots/{snapshot}"
    run_inside(own, "btrfs", "property", "set", "-ts", subvolume, "ro", "false")
    return own.store / "snapshots" / snapshot


@contextmanager
def unwritable(directory):
    mode = directory.stat().st_mode
    directory.chmod(0o500)
    try:
        yield
    finally:
        directory.chmod(mode)


def test_down_and_up_lose_nothing(own, kept):
    with own.api.create(idle_timeout="1h") as paused:
        start_keeper(paused, "paused")
        act(paused, "pause")
        last_use = own.sql(f"SELECT accessed_at FROM sandboxes WHERE id = '{kept.id}'")
        own.down()
        own.up()
        assert [each.record()["state"] for each in (kept, paused)] == ["running", "suspended"]
        assert (
            own.sql(
                f"SELECT accessed_at < '{last_use}'::timestamptz + '3s'"
                f" FROM sandboxes WHERE id = '{kept.id}'"
            )
            == "t"
        )
        assert (ask_keeper(kept), ask_keeper(paused)) == ("word", "paused")
        assert kept.record()["recovery"] is None


def test_up_undoes_a_down_that_was_interrupted(own, kept):
    eventually(lambda: own.api.post("/nodes/local:close") == {"remaining": 0, "failures": []})
    assert kept.record()["state"] == "suspended"
    own.up()
    assert kept.record()["state"] == "running"


def test_down_by_force_keeps_what_was_synced(own, kept):
    checkpoint(kept)
    kept.sh("echo newer > file; sync")
    own.cli("down", "--force")
    own.up()
    assert await_recovery(kept)["source"] == "disk"
    assert kept.sh("cat file") == "newer"


@pytest.mark.slow
def test_a_failed_snapshot_leaves_the_sandbox_running_and_the_stack_up(own, kept):
    checkpoint(kept)
    ask_keeper(kept, "before")
    # The first fails before the guest is touched, and the second after its memory was taken.
    for area in "incoming", "snapshots":
        with unwritable(own.store / area):
            for verb in "checkpoint", "suspend", "stop", "fork":
                assert "Permission denied" in act(kept, verb, "failed")["message"]
                assert ask_keeper(kept) == "before"
            assert kept.id.encode() in own.cli("down", status=125).stderr
    assert [snapshot["state"] for snapshot in own.api.all_of(f"{kept.path}/snapshots")] == [
        "failed"
    ] * 10 + ["ready"]
    act(kept, "suspend")
    act(kept, "wake")
    assert ask_keeper(kept) == "before"


@pytest.mark.parametrize(
    ("field", "cause"), [("cpu", "CPU"), ("accelerator", "accelerator"), ("build", "VMM build")]
)
def test_a_snapshot_from_another_machine_is_refused_by_name(own, kept, field, cause):
    snapshot = act(kept, "suspend")["snapshot_id"]
    act(kept, "wake")
    path = unseal(own, snapshot) / "manifest"
    manifest = msgpack.unpackb(path.read_bytes())
    manifest["machine"][field] = "alien"
    path.write_bytes(msgpack.packb(manifest))
    ask_keeper(kept, "newer")

    for verb, body in (
        ("rollback", {"snapshot_name": snapshot}),
        ("fork", {"snapshot_id": snapshot, "count": 2}),
    ):
        message = act(kept, verb, "failed", **body)["message"]
        assert cause in message and "alien" in message
        assert ask_keeper(kept) == "newer"
    assert [record["id"] for record in own.api.all_of("/sandboxes")] == [kept.id]


def test_a_fork_that_does_not_fit_leaves_no_child(own, kept):
    assert act(kept, "fork", "failed", count=3)["code"] == "capacity_unavailable"
    assert [record["id"] for record in own.api.all_of("/sandboxes")] == [kept.id]
    assert ask_keeper(kept) == "word"


def test_a_wake_that_fails_leaves_the_sandbox_suspended(own, kept):
    kept.sh("echo on disk > file")
    (unseal(own, act(kept, "suspend")["snapshot_id"]) / "state").write_bytes(b"garbage")
    act(kept, "wake", "failed")
    assert kept.record()["state"] == "suspended"
    act(kept, "start")
    assert kept.sh("cat file") == "on disk"


def test_a_capture_needs_no_earlier_snapshot(own, kept):
    (unseal(own, checkpoint(kept)) / "memory").unlink()
    act(kept, "suspend")
    act(kept, "wake")
    assert ask_keeper(kept) == "word"


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["checkpoint", "suspend"])
@pytest.mark.parametrize("moment", ["memory", "manifest"])
def test_an_action_is_redone_when_the_node_is_killed_in_it(own, kept, verb, moment):
    """With the snapshot service held still, a capture stays in `incoming` for the test to see."""
    snapshots = own.pid_of("berth-snapshots")
    os.kill(snapshots, signal.SIGSTOP)
    try:
        accepted = own.api.post(f"{kept.path}:{verb}", status=202)
        eventually(lambda: list(own.store.glob(f"incoming/*/{moment}")), interval=0.001)
        own.kill("berth-node")
    finally:
        os.kill(snapshots, signal.SIGCONT)
    operation = own.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)
    assert operation["state"] == "succeeded", operation
    act(kept, "wake")
    assert ask_keeper(kept) == "word"
    ask_keeper(kept, "later")
    later = checkpoint(kept)
    for snapshot, word in (operation["result"]["snapshot_id"], "word"), (later, "later"):
        act(kept, "rollback", snapshot_name=snapshot)
        assert ask_keeper(kept) == word
    assert kept.record()["recovery"] is None


def test_a_pause_and_a_fork_outlast_their_services(own, kept):
    act(kept, "pause")
    own.kill("berth-node")
    accepted = own.api.post(f"{kept.path}:fork", {"count": 2}, 202)
    eventually(lambda: len(list(own.api.all_of("/sandboxes"))) == 3, interval=0.005)
    own.kill("berth-scheduler")
    for child in own.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)["result"][
        "sandbox_ids"
    ]:
        with Sandbox(own.api, child) as copy:
            assert ask_keeper(copy) == "word"
    await_state(kept, "paused")
    act(kept, "wake")
    assert ask_keeper(kept) == "word"


@pytest.mark.slow
def test_an_operation_waits_for_a_stalled_node_however_long_that_takes(own, kept):
    with stalled(own, "berth-node"):
        operation = own.api.post(f"{kept.path}:suspend", status=202)["operation_id"]
        await_state(kept, "suspending")
        own.sql(f"UPDATE operations SET started_at = now() + '-1 day' WHERE id = '{operation}'")
        path = f"/operations/{operation}"
        eventually(lambda: "does not answer" in own.api.get(path)["progress_message"])
    assert own.api.get(path, headers=WAIT)["state"] == "succeeded"
    act(kept, "wake")
    assert ask_keeper(kept) == "word"


@pytest.mark.parametrize(
    ("verb", "member"), [("suspend", "berth-snapshots"), ("fork", "berth-gateway")]
)
def test_a_delete_interrupts_what_it_waits_behind(own, kept, verb, member):
    with stalled(own, member):
        operation = own.api.post(f"{kept.path}:{verb}", status=202)["operation_id"]
        if verb == "suspend":
            eventually(lambda: list(own.store.glob("incoming/*/manifest")))
        else:
            eventually(lambda: len(list(own.api.all_of("/sandboxes"))) == 2)
        kept.delete()
        assert own.api.get(f"/operations/{operation}")["state"] == "canceled"
        eventually(lambda: not list(own.api.all_of("/sandboxes")) and not own.vms(), 30)


def test_a_delete_interrupts_a_start_script_that_never_ends(own, kept):
    script = "#!/bin/sh\nexec sleep infinity\n"
    kept.sh(f"install -D /dev/stdin /etc/berth/start <<< '{script}'", user="root")
    act(kept, "stop")
    operation = own.api.post(f"{kept.path}:start", status=202)["operation_id"]
    eventually(own.vms)
    kept.delete()
    assert own.api.get(f"/operations/{operation}")["state"] == "canceled"
    assert not own.vms()


def test_a_rollback_whose_new_vm_dies_after_answering_keeps_the_old_one(own, kept):
    """With the gateway held still, the new VM waits for its network."""
    snapshot, old, gateway = checkpoint(kept), own.vm_of(kept), own.pid_of("berth-gateway")
    ask_keeper(kept, "newer")
    os.kill(gateway, signal.SIGSTOP)
    try:
        accepted = own.api.post(f"{kept.path}:rollback", {"snapshot_name": snapshot}, 202)
        eventually(lambda: own.vm_of(kept) != old, 180)
        kill_vmm(own, kept)
    finally:
        os.kill(gateway, signal.SIGCONT)
    operation = own.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)
    assert "SIGKILL" in operation["terminal_error"]["message"]
    assert (ask_keeper(kept), kept.record()["recovery"]) == ("newer", None)


@pytest.mark.slow
def test_a_vm_that_is_lost_during_down_is_woken_by_up(own, kept):
    kept.sh("echo synced > file; sync")
    vmm, node = own.vmm_of(kept), own.pid_of("berth-node")
    os.kill(node, signal.SIGSTOP)
    try:
        own.api.post("/nodes/local:close")
        await_state(kept, "suspending")
        os.kill(vmm, signal.SIGKILL)
    finally:
        os.kill(node, signal.SIGCONT)
    own.down()
    own.up()
    assert kept.record()["state"] == "running"
    assert kept.sh("cat file") == "synced"
