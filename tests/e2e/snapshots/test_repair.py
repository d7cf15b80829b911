"""Damage in object storage is found, repaired from the store where it can be, and else reported."""

import os
import shutil
import subprocess

import pytest
from support.guest import act, checkpoint
from support.stack import VIEW
from support.store import EvictingStack, durable, run_inside
from support.waiting import eventually

MIB = 1 << 20


@pytest.fixture(scope="module")
def stack():
    with EvictingStack() as running:
        yield running


@pytest.fixture
def sandbox(stack):
    """With 12 MiB in memory that fill whole chunks."""
    with stack.api.create() as fresh:
        stack.api.request("POST", f"{fresh.path}:disable_snapshots").raise_for_status()
        fresh.sh("head -c 12M /dev/urandom > /dev/shm/data")
        yield fresh
    for snapshot in list(stack.api.all_of("/snapshots")):
        stack.api.request("DELETE", f"/snapshots/{snapshot['id']}")
    eventually(lambda: not chunks(stack) and not reports(stack))


def chunks(stack):
    return set(stack.state.glob("objects/chunks/org*/*"))


def largest(paths):
    return max(paths, key=lambda path: path.stat().st_size)


def reports(stack):
    return {path.name for path in stack.state.glob("objects/damaged/**/*") if path.is_file()}


def damage(path, silently):
    """Silent damage, as a failing disk does it, leaves the size and the time as they were."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(os.urandom(16))
    if silently:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def is_intact(path):
    return subprocess.run(["zstd", "-tq", path], capture_output=True).returncode == 0


def index_names(stack, snapshot, chunk):
    index = stack.state / "objects/snapshots" / snapshot
    unpacked = subprocess.run(["zstd", "-dc", index], capture_output=True, check=True).stdout
    return chunk.name.encode() in unpacked


@pytest.mark.parametrize("silently", [False, True])
def test_a_sandbox_that_is_suspended_after_its_chunks_were_damaged_wakes(stack, sandbox, silently):
    total = sandbox.sh("md5sum /dev/shm/data")
    durable(stack.api, checkpoint(sandbox))
    chunk = largest(chunks(stack))
    damage(chunk, silently)

    snapshot = act(sandbox, "suspend")["snapshot_id"]
    if not silently:
        assert not index_names(stack, snapshot, chunk) or is_intact(chunk)
    assert stack.api.get(f"/snapshots/{snapshot}")["stored_bytes"] < 12 * MIB
    stack.await_eviction()
    act(sandbox, "wake")
    assert sandbox.sh("md5sum /dev/shm/data") == total


@pytest.mark.slow
def test_a_snapshot_that_has_only_part_of_a_damaged_chunk_is_stored_without_it(stack, sandbox):
    first = durable(stack.api, checkpoint(sandbox))["id"]
    older = chunks(stack)
    sandbox.sh(
        "for page in $(seq 0 64 3071); do dd if=/dev/urandom of=/dev/shm/data bs=4k count=1"
        " seek=$page conv=notrunc status=none; done"
    )
    total = sandbox.sh("md5sum /dev/shm/data")
    second = durable(stack.api, checkpoint(sandbox, label="kept"))["id"]
    stack.api.request("DELETE", f"/snapshots/{first}")
    with stack.api.create(snapshot_id=second) as copy:
        sandbox.delete()
        eventually(lambda: not (stack.store / "snapshots" / first).exists())
        chunk = largest(older & chunks(stack))
        assert index_names(stack, second, chunk)
        chunk.unlink()
        eventually(lambda: not index_names(stack, second, chunk))
        assert not chunk.exists()

        (stack.state / "objects/snapshots" / second).write_bytes(b"not an index")
        eventually(lambda: is_intact(stack.state / "objects/snapshots" / second))
        assert copy.sh("md5sum /dev/shm/data") == total
    stack.await_eviction()
    with stack.api.create(snapshot_id=second) as copy:
        assert copy.sh("md5sum /dev/shm/data") == total


def test_a_failed_upload_leaves_the_index_that_another_node_stored_meanwhile(stack, sandbox):
    """The notice of another node's sweep holds the upload until its storage is full."""
    objects, drafts = stack.state / "objects", f"/{VIEW}/objects/drafts/local"
    parent = durable(stack.api, checkpoint(sandbox))["id"]
    sweep = objects / "sweeps/other-node"
    sweep.touch()
    child = checkpoint(sandbox)
    eventually((objects / "uploads/local" / child).exists)
    run_inside(stack, "mount", "-t", "tmpfs", "-o", "nr_inodes=1,mode=777", "tmpfs", drafts)
    try:
        index = shutil.copy(objects / "snapshots" / parent, objects / "snapshots" / child)
        shutil.chown(index, objects.stat().st_uid)
        sweep.unlink()
        eventually(lambda: f"store {child}: " in stack.log())
        assert index.exists()
        index.unlink()
    finally:
        run_inside(stack, "umount", "--lazy", drafts)
    durable(stack.api, child)


@pytest.mark.slow
def test_the_scrub_resumes_and_has_damage_repaired_or_reported(stack, sandbox):
    snapshot = act(sandbox, "suspend")["snapshot_id"]
    stack.await_eviction()
    lost = largest(chunks(stack))
    good = lost.read_bytes()
    built_in = sorted(stack.state.glob("objects/chunks/built-in/*"))
    passed, ahead = built_in[0], built_in[-1]
    stack.down()
    for chunk in lost, passed, ahead:
        damage(chunk, silently=True)
    progress = stack.state / "objects/scrub"
    began = progress.read_text().split()[0] if progress.exists() else "1"
    progress.write_text(f"{began} chunks/built-in/{built_in[-2].name}")
    shutil.chown(progress, progress.parent.stat().st_uid)

    stack.up("--scrub-rate", "1G")
    eventually(lambda: is_intact(ahead))
    eventually(lambda: f"{snapshot} cannot be restored: chunks/" in stack.log())
    assert reports(stack) == {lost.name}
    assert not is_intact(passed)
    lost.write_bytes(good)
    eventually(lambda: not reports(stack))

    stack.down()
    stack.up("--scrub-rate", "1G", "--scrub-interval", "1s")
    eventually(lambda: is_intact(passed))
    act(sandbox, "wake")
