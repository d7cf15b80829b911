"""Sandboxes that start before their snapshot has been downloaded."""

import hashlib
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from support.api import Sandbox
from support.guest import (
    act,
    await_recovery,
    checkpoint,
    kill_vmm,
    put_word_in_memory,
    word_in_memory,
)
from support.store import EvictingStack, await_collection, file_servers
from support.waiting import eventually

MIB = 1 << 20
PIECE = os.urandom(MIB + 1)
# A file whose middle fills whole chunks with a mark. Direct I/O keeps it out of the guest's memory.
MARK = b"never read by a start\n"
COLD = PIECE * 32 + b"".join(b"%s%d" % (MARK, n) for n in range(1 << 19)) + PIECE * 32
COLD = COLD[: len(COLD) // MIB * MIB]
WRITE_COLD = "dd if=/dev/shm/cold of=cold bs=1M oflag=direct status=none"
READ_COLD = "dd if=cold bs=1M iflag=direct status=none | md5sum"
# One sector, so that the rest of its block must come from the snapshot.
OVERWRITE = "dd if=/dev/zero of=cold bs=512 seek=3 count=1 oflag=direct conv=notrunc,fsync"
OVERWRITTEN = COLD[: 3 * 512] + bytes(512) + COLD[4 * 512 :]
DISCARDED_SECTORS_FIELD = 13


def md5sum(content):
    return f"{hashlib.md5(content).hexdigest()}  -"


def is_full_of_marks(chunk):
    pages = subprocess.run(["zstd", "-dc", chunk], capture_output=True, check=True).stdout
    return pages.count(MARK) * (len(MARK) + 6) > 0.99 * 4 * MIB


@pytest.fixture(scope="module")
def stack():
    with EvictingStack() as running:
        yield running


@pytest.fixture(scope="module")
def snapshot(stack):
    """A snapshot that has the file `cold` and a word in memory, and the chunks of that file."""
    with stack.api.create() as sandbox:
        sandbox.put("/dev/shm/cold", COLD)
        sandbox.sh(WRITE_COLD, timeout="5m")
        sandbox.sh("shred -n 0 -z -u /dev/shm/cold", timeout="5m")
        put_word_in_memory(sandbox, "kept")
        snapshot_id = act(sandbox, "checkpoint", label="cold")["snapshot_id"]
    stack.await_eviction()
    chunks = stack.state.glob("objects/chunks/org*/*")
    return snapshot_id, [chunk for chunk in chunks if is_full_of_marks(chunk)]


@contextmanager
def unreadable(stack, chunks):
    """An eviction would repair them, so that comes first."""
    assert chunks
    stack.await_eviction()
    modes = [chunk.stat().st_mode for chunk in chunks]
    for chunk in chunks:
        chunk.chmod(0)
    try:
        yield
    finally:
        for chunk, mode in zip(chunks, modes, strict=True):
            chunk.chmod(mode)


@pytest.fixture
def start(stack, snapshot):
    """Starts a sandbox from the snapshot, which the node does not have."""
    started = []

    def create():
        started.append(stack.api.create(snapshot_id=snapshot[0]))
        stack.api.operate("POST", f"{started[-1].path}:disable_snapshots")
        assert file_servers(stack)
        return started[-1]

    yield create
    for sandbox in started:
        sandbox.__exit__()
    eventually(lambda: not file_servers(stack))


def start_reading(sandbox):
    sandbox.sh(f"({READ_COLD} > sum.part; mv sum.part sum) &> /dev/null &")


def finish_reading(sandbox):
    return sandbox.sh("until [ -e sum ]; do sleep 0.2; done; cat sum", timeout="5m")


def discarded_mib(sandbox):
    return int(sandbox.sh("cat /sys/block/vda/stat").split()[DISCARDED_SECTORS_FIELD]) * 512 / MIB


def wait_reason(sandbox):
    ready = sandbox.record()["conditions"][0]
    return ready["message"] if ready["reason"] == "waiting_for_storage" else None


def test_a_guest_runs_and_then_waits_for_what_cannot_be_downloaded(stack, snapshot, start):
    with unreadable(stack, snapshot[1]):
        sandbox = start()
        assert word_in_memory(sandbox) == "kept"
        sandbox.sh(OVERWRITE)
        start_reading(sandbox)
        eventually(lambda: "Permission denied" in str(wait_reason(sandbox)), 180)
        eventually(lambda: f"{sandbox.id}: it waits for".encode() in stack.cli("ls").stderr)
        for verb in ("checkpoint", "pause", "suspend"):
            assert "finish downloading" in act(sandbox, verb, "failed")["message"]
        assert sandbox.record()["state"] == "running"
    assert finish_reading(sandbox) == md5sum(OVERWRITTEN)
    eventually(lambda: not wait_reason(sandbox))
    eventually(lambda: list(stack.state.glob("objects/prefetch/org*/base_*")))

    (child,) = act(sandbox, "fork")["sandbox_ids"]
    with Sandbox(stack.api, child) as fork:
        assert fork.sh(READ_COLD, timeout="5m") == md5sum(OVERWRITTEN)
        assert word_in_memory(fork) == "kept"


@pytest.mark.slow
def test_a_waiting_guest_survives_the_services(stack, snapshot, start):
    with unreadable(stack, snapshot[1]):
        sandbox = start()
        sandbox.sh(OVERWRITE)
        start_reading(sandbox)
        eventually(lambda: "Permission denied" in str(wait_reason(sandbox)), 180)
        stack.kill("berth-snapshots")
        stack.kill("berth-node")
        eventually(lambda: f"for {sandbox.id}" in stack.log().rpartition("adopted ")[2])
    assert finish_reading(sandbox) == md5sum(OVERWRITTEN)
    assert word_in_memory(sandbox) == "kept" and not sandbox.record()["recovery"]


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["vmm", "file server", "stack"])
def test_an_incomplete_disk_keeps_what_was_synced(stack, snapshot, start, victim):
    with unreadable(stack, snapshot[1]):
        sandbox = start()
        sandbox.sh(f"{OVERWRITE}; echo synced > note; sync")
        if victim == "vmm":
            kill_vmm(stack, sandbox)
        elif victim == "file server":
            os.kill(*file_servers(stack), signal.SIGKILL)
        else:
            stack.kill_all()
    if victim == "stack":
        stack.up()
        sandbox.api = stack.api
    assert await_recovery(sandbox)["source"] == "disk"
    assert sandbox.sh(f"cat note; {READ_COLD}", timeout="5m") == f"synced\n{md5sum(OVERWRITTEN)}"


@pytest.mark.slow
def test_a_disk_that_cannot_be_recovered_yet_says_why(stack, snapshot, start):
    with unreadable(stack, snapshot[1]):
        sandbox = start()
        kill_vmm(stack, sandbox)
        eventually(lambda: "Permission denied" in str(wait_reason(sandbox)), 180)
    assert await_recovery(sandbox)["source"] == "disk"


@pytest.mark.slow
def test_what_a_guest_reads_during_checkpoints_is_in_them(stack, start):
    stack.await_eviction()
    sandbox = start()
    checkpoint(sandbox)
    sandbox.sh("(md5sum < cold > sum.part; mv sum.part sum) &> /dev/null &")
    eventually(lambda: checkpoint(sandbox) and sandbox.sh("cat sum || true"), 300)
    with stack.api.create(snapshot_id=checkpoint(sandbox)) as copy:
        assert copy.sh("md5sum < cold", timeout="5m") == md5sum(COLD)
    # That only rarely fails with direct I/O, whose writes to memory are not tracked.
    disk = f"/proc/{stack.vmm_of(sandbox)}/root/vm/disk"
    assert int(subprocess.check_output(["fincore", "--noheadings", "--output=PAGES", disk])) > 0


@pytest.mark.slow
def test_discards_work_before_and_after_the_disk_is_complete(stack, snapshot, start):
    with unreadable(stack, snapshot[1]):
        sandbox = start()
        if sandbox.record()["runtime"] != "qemu":
            pytest.skip("Firecracker's disks have no discard")
        before = discarded_mib(sandbox)
        sandbox.sh("fallocate --punch-hole --offset 0 --length 20M cold; sync")
        eventually(lambda: discarded_mib(sandbox) >= before + 20, 180)
    checkpoint(sandbox)
    assert sandbox.sh(READ_COLD, timeout="5m") == md5sum(bytes(20 * MIB) + COLD[20 * MIB :])
    disk = stack.store / "vms" / stack.vm_of(sandbox) / "shared/disk"
    blocks = disk.stat().st_blocks
    sandbox.sh("rm cold; sync")
    eventually(lambda: (blocks - disk.stat().st_blocks) * 512 > 40 * MIB, 180)


@pytest.mark.slow
def test_a_damaged_chunk_is_named_and_never_read(stack, snapshot, start):
    stack.await_eviction()
    good = {chunk: chunk.read_bytes() for chunk in snapshot[1]}
    other = subprocess.run(["zstd"], input=bytes(4 * MIB), capture_output=True, check=True).stdout
    try:
        for chunk in good:
            chunk.write_bytes(other)
        sandbox = start()
        start_reading(sandbox)
        causes = [f"chunk {chunk.name} is corrupt" for chunk in good]
        eventually(lambda: any(cause in str(wait_reason(sandbox)) for cause in causes), 180)
        # Now that the damage is known, it fails a start.
        refused = stack.api.operate("POST", "/sandboxes", {"snapshot_id": snapshot[0]}, "failed")
        assert "is corrupt in" in str(refused)
        Sandbox(stack.api, refused["target_id"]).delete()
    finally:
        for chunk, content in good.items():
            chunk.write_bytes(content)
    assert finish_reading(sandbox) == md5sum(COLD)
    eventually(lambda: not any(p.is_file() for p in stack.state.glob("objects/damaged/**/*")), 120)


@pytest.mark.slow
def test_the_collector_keeps_a_deleted_snapshot_that_is_being_downloaded(stack, snapshot, start):
    """This comes last, because it deletes the snapshot."""
    with unreadable(stack, snapshot[1]):
        sandbox = start()
        stack.api.request("DELETE", f"/snapshots/{snapshot[0]}").raise_for_status()
        eventually(lambda: stack.sql(f"SELECT 1 FROM stores WHERE '{snapshot[0]}' = ANY(held)"))
        for _ in range(3):
            await_collection(stack)
    assert sandbox.sh(READ_COLD, timeout="5m") == md5sum(COLD)
