"""A VMM's confinement and limits, and what becomes of its sandbox when it ends or hangs."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from support.api import WAIT
from support.guest import act
from support.prepared import PreparedStack
from support.waiting import eventually

MIB = 1 << 20
HANG_TIMEOUT = "20s" if os.environ.get("BERTH_TEST_NESTED") else "6s"


def write_to_console(sandbox, command):
    sandbox.sh(f"({command}; stty onlcr <&1) > /dev/ttyS0", user="root")


def await_end(stack, sandbox, vm, vmm):
    """Returns the cause, once nothing is left of the VM."""
    recovery = eventually(lambda: sandbox.record()["recovery"], timeout=120)
    assert not Path(f"/proc/{vmm}").exists()
    assert not stack.cgroups(vm) and not (stack.store / "vms" / vm).exists()
    assert not list(stack.state.glob(f"vmms/*/jails/**/{vm}"))
    return recovery["cause"]


def test_a_vmm_has_its_own_ids_namespaces_and_limits(stack, shared):
    vmm = stack.vmm_of(shared)
    process = Path(f"/proc/{vmm}")
    status = dict(re.findall(r"(\w+):\t(.*)", (process / "status").read_text()))
    assert set(status["Uid"].split() + status["Gid"].split()) == {str(0x70000000 + vmm)}
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Groups"].strip()) == (
        0,
        "1",
        "",
    )
    for kind in ("mnt", "net", "pid", "ipc", "uts"):
        assert os.readlink(process / "ns" / kind) != os.readlink(
            f"/proc/{stack.supervisor()}/ns/{kind}"
        )
    assert re.search(r" rw-p .*/memory\n", (process / "maps").read_text())

    groups = stack.cgroups(stack.vm_of(shared))
    limits = [g / name for g in groups for name in ("memory.max", "memory.limit_in_bytes")]
    assert [int(limit.read_text()) for limit in limits if limit.exists()] == [(512 + 384) * MIB]


def test_a_guest_has_an_entropy_device(shared):
    assert shared.sh("cat /sys/class/misc/hw_random/rng_current").startswith("virtio_rng")
    assert shared.sh("head -c 64 /dev/hwrng | wc -c", user="root") == "64"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT], ids=["killed", "crashed"])
def test_a_vmm_that_ends_is_explained_by_the_end_of_its_console(stack, sandbox, number):
    vm, vmm = stack.vm_of(sandbox), stack.vmm_of(sandbox)
    write_to_console(sandbox, r"seq 1500; printf 'last \377 words\n'")
    os.kill(vmm, number)
    reason = await_end(stack, sandbox, vm, vmm)
    assert f"was killed by {number.name}" in reason and "\n1500\nlast \ufffd words" in reason
    assert "\n1000\n" not in reason


@pytest.fixture(scope="module")
def limited_stack():
    limits = ("--disk-bandwidth", "16M", "--disk-iops", "5000", "--network-bandwidth", "128K")
    with PreparedStack("--pool", "0", "--hang-timeout", HANG_TIMEOUT, *limits) as running:
        yield running


@pytest.fixture(scope="module")
def limited_sandbox(limited_stack):
    with limited_stack.api.create() as created:
        yield created


def test_a_vmm_that_hangs_is_killed_and_a_paused_one_is_not(limited_stack, limited_sandbox):
    act(limited_sandbox, "pause")
    with limited_stack.api.create() as sandbox:
        vm, vmm = limited_stack.vm_of(sandbox), limited_stack.vmm_of(sandbox)
        write_to_console(sandbox, "echo last words")
        os.kill(vmm, signal.SIGSTOP)
        limited_stack.api.post(f"{sandbox.path}:pause", {}, 202)  # which must not hide the hang
        reason = await_end(limited_stack, sandbox, vm, vmm)
    assert f"hung, and was killed after {HANG_TIMEOUT}" in reason and "last words" in reason
    act(limited_sandbox, "resume")
    assert limited_sandbox.sh("echo well") == "well"


@pytest.mark.slow
def test_a_vmm_that_is_still_capturing_for_a_killed_node_is_waited_for(
    limited_stack, limited_sandbox
):
    """A stopped VMM stands in for one that is writing, and answers nothing meanwhile."""
    vmm, snapshots = limited_stack.vmm_of(limited_sandbox), limited_stack.pid_of("berth-snapshots")
    os.kill(snapshots, signal.SIGSTOP)
    try:
        accepted = limited_stack.api.post(f"{limited_sandbox.path}:checkpoint", {}, 202)
        eventually(lambda: list(limited_stack.store.glob("incoming/*/manifest")))
        os.kill(vmm, signal.SIGSTOP)
        limited_stack.kill("berth-node")
        time.sleep(1.5 * float(HANG_TIMEOUT[:-1]))
        os.kill(vmm, signal.SIGCONT)
    finally:
        os.kill(snapshots, signal.SIGCONT)
    limited_stack.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)
    assert (limited_sandbox.sh("echo well"), limited_stack.vmm_of(limited_sandbox)) == ("well", vmm)


def seconds_taken(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


# These are floors, which a busy machine cannot break. A second's worth may pass at once.
def test_a_disk_is_no_faster_than_its_limit(limited_sandbox):
    read = "dd if=/dev/vda of=/dev/null bs=1M count=64 iflag=direct"
    assert seconds_taken(lambda: limited_sandbox.sh(read, user="root")) > 2.5


@pytest.mark.firecracker
def test_a_network_is_no_faster_than_its_limit(limited_sandbox):
    data = os.urandom(MIB)
    assert seconds_taken(lambda: limited_sandbox.put("/tmp/data", data)) > 6
    assert seconds_taken(lambda: limited_sandbox.fetch("/tmp/data")) > 6
