"""What a guest has freed or deleted is given back to the host, and left out of its snapshots."""

from pathlib import Path

import pytest
from support.guest import act, checkpoint, put_word_in_memory, word_in_memory
from support.store import durable
from support.waiting import eventually

MIB = 1 << 20
SIZE_MIB = 160
# The pieces are too far apart to be compressed within a chunk.
FILL = f"""
head -c 8M /dev/urandom > /dev/shm/piece
for i in $(seq {SIZE_MIB // 8}); do cat /dev/shm/piece; done > {{}}; rm /dev/shm/piece
"""


@pytest.fixture
def sandbox(api):
    with api.create() as created:
        api.operate("POST", f"{created.path}:disable_snapshots")
        yield created


def private_mib(vmm):
    lines = Path(f"/proc/{vmm}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) / 1024


def allocated_mib(path):
    return path.stat().st_blocks * 512 / MIB


def stored_mib(sandbox):
    return durable(sandbox.api, checkpoint(sandbox))["stored_bytes"] / MIB


def test_freed_memory_is_given_back_and_not_stored(stack, sandbox):
    put_word_in_memory(sandbox, "live")
    vmm = stack.vmm_of(sandbox)
    sandbox.sh(FILL.format("/dev/shm/data"), timeout="5m")
    full = private_mib(vmm)
    sandbox.sh("rm /dev/shm/data")
    eventually(lambda: private_mib(vmm) < full - SIZE_MIB * 3 / 4, 180)
    assert stored_mib(sandbox) < SIZE_MIB / 2
    act(sandbox, "suspend")
    act(sandbox, "wake")
    assert word_in_memory(sandbox) == "live"


@pytest.mark.slow
def test_freeing_memory_changes_no_snapshot_and_no_other_guest(stack, api, sandbox):
    sandbox.sh(FILL.format("/dev/shm/data"), timeout="5m")
    total = sandbox.sh("md5sum /dev/shm/data", timeout="5m")
    shared = checkpoint(sandbox)
    size = allocated_mib(stack.store / "snapshots" / shared / "memory")
    with api.create(snapshot_id=shared) as freeing, api.create(snapshot_id=shared) as keeping:
        vmm = stack.vmm_of(freeing)
        freeing.sh("rm /dev/shm/data")
        # Each range that it frees becomes a mapping of its own.
        eventually(lambda: Path(f"/proc/{vmm}/maps").read_text().count("/memory") > 1, 180)
        if freeing.record()["runtime"] == "qemu":
            snapshots = stack.store / "snapshots"
            eventually(
                lambda: allocated_mib(snapshots / checkpoint(freeing) / "memory")
                < size - SIZE_MIB * 3 / 4,
                180,
                2,
            )
        assert keeping.sh("md5sum /dev/shm/data", timeout="5m") == total
    assert allocated_mib(stack.store / "snapshots" / shared / "memory") == size


@pytest.mark.slow
def test_deleted_files_are_given_back_and_not_stored(stack, sandbox):
    if sandbox.record()["runtime"] != "qemu":
        pytest.skip("Firecracker's disks have no discard")
    disk = stack.store / "vms" / stack.vm_of(sandbox) / "shared/disk"
    vmm = stack.vmm_of(sandbox)
    sandbox.sh(FILL.format("data") + "echo kept > note; sync", timeout="5m")
    on_disk, in_memory = allocated_mib(disk), private_mib(vmm)
    sandbox.sh("rm data; sync")
    eventually(lambda: allocated_mib(disk) < on_disk - SIZE_MIB * 0.9, 180)
    eventually(lambda: private_mib(vmm) < in_memory - SIZE_MIB * 3 / 4, 180)
    assert stored_mib(sandbox) < SIZE_MIB / 2
    act(sandbox, "stop")
    act(sandbox, "start")
    assert sandbox.sh("cat note") == "kept"
