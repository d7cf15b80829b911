"""A sandbox whose VM ends unasked boots again from its own disk."""

import os
import signal

import pytest
from support.api import WAIT, Sandbox
from support.disks import DiskStack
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
from support.stack import stalled
from support.waiting import eventually

POLICY = {"version": "v1", "egress": {"default_action": "deny", "allow": [{"domain": "a.test"}]}}


def write_and_sync(sandbox, name):
    sandbox.sh(f"echo {name} > {name}; sync {name} .")


def run_as_root(sandbox, script):
    """Without waiting for it, since it ends the guest."""
    sandbox.sh(f"(sleep 1; {script}) &> /dev/null &", user="root")


def read_from_snapshot(api, snapshot, path):
    body = {"path": path, "length": 99}
    return api.request("POST", f"/snapshots/{snapshot}/files:read", 200, json=body).content


def test_reboot_ends_programs_in_order_and_keeps_all_else(api):
    with api.create(name="rebooted", env={"WORD": "kept"}, network_policy=POLICY) as sandbox:
        earlier = checkpoint(sandbox)
        script = "trap 'echo goodbye > said; exit' TERM; touch ready; sleep 999 & wait"
        sandbox.command("bash", "-c", script).start()
        sandbox.sh("until test -e ready; do sleep 0.1; done; echo unsynced > file")
        assert b"Permission denied" in sandbox.exec("bash", "-c", "/usr/local/sbin/reboot").stderr
        assert b"unknown argument" in sandbox.exec("sudo", "reboot", "--soon").stderr
        sandbox.sh("(sleep 1; sudo reboot) &> /dev/null &")

        recovery = await_recovery(sandbox)
        assert (recovery["cause"], recovery["source"]) == ("the guest rebooted", "disk")
        assert "processes" in recovery["lost"]
        assert sandbox.sh("cat file said; echo $WORD; hostname").split() == [
            "unsynced",
            "goodbye",
            "kept",
            sandbox.id.replace("_", "-"),
        ]
        assert sandbox.record()["name"] == "rebooted"
        newest_first = [each["id"] for each in api.all_of(f"{sandbox.path}/snapshots")]
        assert newest_first == [recovery["snapshot_id"], earlier]
        assert api.get(f"{sandbox.path}/network-policy") == POLICY
        (event,) = eventually(lambda: api.history(type="sandbox.recovered", sandbox_id=sandbox.id))
        assert event["body"]["snapshot_id"] == recovery["snapshot_id"]


@pytest.mark.parametrize("command", ["poweroff", "echo o > /proc/sysrq-trigger"])
def test_a_guest_that_powers_off_stops_its_sandbox(sandbox, command):
    write_and_sync(sandbox, "file")
    run_as_root(sandbox, command)
    await_state(sandbox, "stopped")
    assert sandbox.record()["conditions"][0]["message"] == "the guest powered off"
    act(sandbox, "start")
    assert sandbox.sh("cat file") == "file"


@pytest.mark.slow
def test_a_guest_that_keeps_crashing_fails_with_its_disk_kept(stack, api, sandbox):
    older = checkpoint(sandbox)
    recovery = None
    for name, end, cause in (
        ("reset", lambda: run_as_root(sandbox, "echo b > /proc/sysrq-trigger"), "rebooted"),
        ("panic", lambda: run_as_root(sandbox, "echo c > /proc/sysrq-trigger"), "Kernel panic"),
        ("first", lambda: kill_vmm(stack, sandbox), "SIGKILL"),
        ("second", lambda: kill_vmm(stack, sandbox), "SIGKILL"),
    ):
        write_and_sync(sandbox, name)
        end()
        recovery = await_recovery(sandbox, recovery)
        assert cause in recovery["cause"] and recovery["source"] == "disk"

    write_and_sync(sandbox, "last")
    kill_vmm(stack, sandbox)
    await_state(sandbox, "failed")
    record = sandbox.record()
    assert record["latest_snapshot_id"] in record["conditions"][0]["message"]
    assert read_from_snapshot(api, record["latest_snapshot_id"], "last") == b"last\n"
    act(sandbox, "start")
    assert sandbox.sh("ls").split() == ["first", "last", "panic", "reset", "second"]
    act(sandbox, "rollback", snapshot_name=older)
    assert sandbox.sh("ls") == ""


def test_a_paused_sandbox_keeps_its_disk_and_does_not_run_until_it_is_woken(stack, sandbox):
    write_and_sync(sandbox, "file")
    act(sandbox, "pause")
    kill_vmm(stack, sandbox)
    await_state(sandbox, "suspended")
    act(sandbox, "wake")
    assert sandbox.sh("cat file") == "file"


def test_only_a_sandbox_whose_disk_is_gone_goes_back_to_a_snapshot(stack, sandbox):
    put_word_in_memory(sandbox, "older")
    older = checkpoint(sandbox)
    change_word_in_memory(sandbox, "abandoned")
    checkpoint(sandbox)
    act(sandbox, "rollback", snapshot_name=older)
    change_word_in_memory(sandbox, "lost")

    (stack.store / "vms" / stack.vm_of(sandbox) / "shared/disk").unlink()
    kill_vmm(stack, sandbox)
    recovery = await_recovery(sandbox)
    assert (recovery["source"], recovery["snapshot_id"]) == ("snapshot", older)
    assert "SIGKILL" in recovery["cause"] and "no longer in the node's store" in recovery["cause"]
    assert word_in_memory(sandbox) == "older"


@pytest.fixture(scope="module")
def disk_stack():
    with DiskStack("--pool", "0") as stack:
        yield stack


@pytest.fixture(scope="module")
def disk_sandbox(disk_stack):
    with disk_stack.api.create() as sandbox:
        yield sandbox


@pytest.mark.parametrize("disaster", ["cut_power", "kill_all"])
def test_a_synced_file_outlives_its_host(disk_stack, disk_sandbox, disaster):
    before = disk_sandbox.record()["recovery"]
    write_and_sync(disk_sandbox, disaster)
    getattr(disk_stack, disaster)()
    disk_stack.up()
    assert await_recovery(disk_sandbox, before)["source"] == "disk"
    assert disk_sandbox.sh(f"cat {disaster}") == disaster


@pytest.mark.slow
def test_a_disk_is_salvaged_although_the_node_is_killed_meanwhile(disk_stack, disk_sandbox):
    before = disk_sandbox.record()["recovery"]
    write_and_sync(disk_sandbox, "twice")
    vm = disk_stack.vm_of(disk_sandbox)
    with stalled(disk_stack, "berth-scheduler"):
        os.kill(disk_stack.vmm_named(vm), signal.SIGKILL)
        named = disk_stack.store / "vms" / vm / "salvage-id"
        eventually(
            lambda: named.exists() and (disk_stack.store / "snapshots" / named.read_text()).exists()
        )
        disk_stack.kill("berth-node")
    assert await_recovery(disk_sandbox, before)["source"] == "disk"
    assert disk_sandbox.sh("cat twice") == "twice"


@pytest.mark.slow
def test_a_suspend_succeeds_although_a_power_cut_loses_its_report(disk_stack):
    with disk_stack.api.create() as sandbox:
        put_word_in_memory(sandbox, "word")
        with stalled(disk_stack, "berth-snapshots"):
            operation = disk_stack.api.post(f"{sandbox.path}:suspend", status=202)["operation_id"]
            (manifest,) = eventually(lambda: list(disk_stack.store.glob("incoming/*/manifest")))
            disk_stack.sql(
                "UPDATE operations SET started_at = now() + '-1 day' WHERE completed_at IS NULL"
            )
            os.kill(disk_stack.pid_of("berth-scheduler"), signal.SIGSTOP)
        eventually((disk_stack.state / "objects/snapshots" / manifest.parent.name).exists, 180)
        disk_stack.cut_power()
        disk_stack.up()
        assert disk_stack.api.get(f"/operations/{operation}", headers=WAIT)["state"] == "succeeded"
        woken = Sandbox(disk_stack.api, sandbox.id)
        act(woken, "wake")
        assert word_in_memory(woken) == "word"
