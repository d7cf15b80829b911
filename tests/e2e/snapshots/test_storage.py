"""Object storage, the collector and the node's cache, on a stack that keeps nothing for long."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from support.guest import checkpoint
from support.stack import Stack
from support.store import await_collection, durable, run_inside, snapshot_files
from support.waiting import eventually

MIB = 1 << 20


@pytest.fixture(scope="module")
def stack():
    """Always short of room, so that it evicts whatever it can."""
    options = "--pool 0 --collect-after 1s --store-size 2G --store-reserve 1000G --queue-timeout 5s"
    with Stack(*options.split()) as running:
        yield running


@pytest.fixture(scope="module")
def api(stack):
    return stack.api


def create(api, **body):
    """A sandbox that takes no snapshot of its own accord."""
    fresh = api.create(**body)
    api.request("POST", f"{fresh.path}:disable_snapshots").raise_for_status()
    return fresh


@pytest.fixture
def sandbox(api):
    with create(api) as fresh:
        yield fresh


@pytest.fixture(autouse=True)
def nothing_is_left(stack, api):
    yield
    for snapshot in list(api.all_of("/snapshots")):
        api.request("DELETE", f"/snapshots/{snapshot['id']}")
    eventually(lambda: not (chunks(stack) | indexes(stack) | cached(stack)))
    eventually(lambda: not list((stack.store / "incoming").iterdir()))


def chunks(stack, owner="org*"):
    return set(stack.state.glob(f"objects/chunks/{owner}/*"))


def indexes(stack):
    return {path.name for path in stack.state.glob("objects/snapshots/snap_*")}


def cached(stack):
    return {path.name for path in stack.store.glob("snapshots/*snap_*")}


def act(sandbox, verb, outcome="succeeded", **body):
    return sandbox.api.operate("POST", f"{sandbox.path}:{verb}", body, outcome)


def hashes(stack, snapshot):
    """Of each file's size and the pages that are not zeros, with their places."""
    found = {}
    for path in (stack.store / "snapshots" / snapshot).iterdir():
        digest = hashlib.sha256(b"%d" % path.stat().st_size)
        with open(path, "rb", buffering=0) as file:
            at = 0
            while True:
                try:
                    at = file.seek(at, os.SEEK_DATA)
                except OSError:
                    break
                data = file.read(MIB)
                for start in range(0, len(data), 4096):
                    page = data[start : start + 4096]
                    if page != bytes(len(page)):
                        digest.update(b"%d" % (at + start) + page)
                at += len(data)
        found[path.name] = digest.hexdigest()
    return found


@contextmanager
def full_object_storage(stack):
    drafts = "/run/berth/state/objects/drafts/local"
    run_inside(stack, "mount", "-t", "tmpfs", "-o", "nr_inodes=1,mode=777", "tmpfs", drafts)
    try:
        yield
    finally:
        run_inside(stack, "umount", "--lazy", drafts)


@contextmanager
def full_store(stack):
    """Reserves all the room for data, which writes none of it."""
    filler = stack.store / "filler"
    with open(filler, "wb") as file:
        size, step = 0, 256 * MIB
        while step >= 4096:
            try:
                os.posix_fallocate(file.fileno(), size, step)
                size += step
            except OSError:
                step //= 2
    try:
        yield
    finally:
        filler.unlink()
        run_inside(stack, "btrfs", "filesystem", "sync", "/run/berth/state/store")


def test_a_checkpoint_stores_what_changed_and_says_how_much(stack, api, sandbox):
    for path in ("on-disk", "/dev/shm/in-memory", "on-disk"):
        sandbox.sh(f"head -c 5M /dev/urandom > {path}")
        before = chunks(stack)
        record = durable(api, checkpoint(sandbox))
        added = [*(chunks(stack) - before), stack.state / "objects/snapshots" / record["id"]]
        assert record["stored_bytes"] == sum(path.stat().st_size for path in added)
        assert 5 * MIB <= record["stored_bytes"] <= 10 * MIB
    pages = subprocess.run(["zstd", "-dc", added[0]], capture_output=True, check=True).stdout
    assert hashlib.sha256(pages).hexdigest() == added[0].name


def test_a_snapshot_comes_back_whole_without_its_ancestors(stack, api):
    with create(api) as sandbox:
        process = sandbox.sh("sleep 1000 > /dev/null 2>&1 & echo $!")
        ancestors = []
        for number in range(3):
            sandbox.sh(f"head -c 2M /dev/urandom | tee {number} > /dev/shm/latest; rm -f 0")
            ancestors.append(checkpoint(sandbox, label=f"round-{number}"))
        sums = sandbox.sh("md5sum 1 2 /dev/shm/latest")
        last = ancestors.pop()
        original = hashes(stack, last)
        durable(api, last)
    for ancestor in ancestors:
        api.request("DELETE", f"/snapshots/{ancestor}")
    eventually(lambda: indexes(stack) == {last} and not cached(stack))
    await_collection(stack)

    with create(api, snapshot_id=last) as copy:
        assert hashes(stack, last) == original
        assert copy.sh(f"kill -0 {process} && md5sum 1 2 /dev/shm/latest") == sums

        # What a VM runs on stays, with no record of its own, and later snapshots build on it.
        api.request("DELETE", f"/snapshots/{last}")
        for _ in range(2):
            await_collection(stack)
        assert last in cached(stack) & indexes(stack)
        assert durable(api, checkpoint(copy))["stored_bytes"] < 10 * MIB


def test_a_damaged_chunk_is_named_and_nothing_is_lost(stack, api, sandbox):
    sandbox.sh("echo kept > /dev/shm/note; echo written > note")
    snapshot = act(sandbox, "suspend")["result"]["snapshot_id"]
    eventually(lambda: not cached(stack))
    chunk = max(chunks(stack), key=lambda path: path.stat().st_mtime)
    good = chunk.read_bytes()
    other = subprocess.run(["zstd"], input=bytes(4096), capture_output=True, check=True).stdout

    for content in (good[:-99] + bytes(99), good[:10], other, None):
        chunk.write_bytes(content) if content else chunk.unlink()
        cause = f"chunk {chunk.name} is {'corrupt' if content else 'missing'}"
        assert cause in snapshot_files(api, snapshot, "stat", 412, path="note").json()["message"]
    assert cause in str(act(sandbox, "wake", "failed"))

    chunk.write_bytes(good)
    assert snapshot_files(api, snapshot, "read", path="note", length=99).content == b"written\n"
    act(sandbox, "wake")
    assert sandbox.sh("cat /dev/shm/note") == "kept"


def test_a_new_snapshot_depends_on_no_lost_chunk(stack, api, sandbox):
    sandbox.sh("head -c 6M /dev/urandom > /dev/shm/data")
    total = sandbox.sh("md5sum /dev/shm/data")
    durable(api, checkpoint(sandbox))
    for chunk in chunks(stack):
        chunk.unlink()
    act(sandbox, "suspend")
    eventually(lambda: not cached(stack))
    act(sandbox, "wake")
    assert sandbox.sh("md5sum /dev/shm/data") == total


def test_a_full_disk_fails_a_suspend_and_delays_a_checkpoint(stack, api, sandbox):
    with full_object_storage(stack):
        assert "object storage is full" in str(act(sandbox, "suspend", "failed"))
        assert sandbox.sh("echo running") == "running"
        first, second = checkpoint(sandbox), checkpoint(sandbox)
        eventually(lambda: "object storage is full" in str(api.get(f"/snapshots/{first}")))
        assert not api.get(f"/snapshots/{first}")["durable"]
        assert {first, second} <= cached(stack)
    assert durable(api, first)["failure_reason"] is None
    durable(api, second)


def test_a_full_store_fails_a_capture_or_a_download_and_loses_nothing(stack, api, sandbox):
    sandbox.sh("head -c 64M /dev/urandom > /dev/shm/data; sync")
    total = sandbox.sh("md5sum /dev/shm/data")
    with full_store(stack):
        assert "No space left" in str(act(sandbox, "suspend", "failed"))
        assert sandbox.record()["state"] == "running"
    act(sandbox, "suspend")
    eventually(lambda: not cached(stack))
    with full_store(stack):
        assert re.search("store is (full|short of space)", str(act(sandbox, "wake", "failed")))
    act(sandbox, "wake")
    assert sandbox.sh("md5sum /dev/shm/data") == total


def test_an_upload_is_spared_by_the_collector_and_resumes_after_a_crash(stack, api, sandbox):
    """The notices of another node, which shares the object storage, make this node wait."""
    objects = stack.state / "objects"
    parent = durable(api, checkpoint(sandbox))["id"]
    sweep, upload = objects / "sweeps/other-node", objects / "uploads/other-node"
    sweep.parent.mkdir(exist_ok=True)
    shutil.chown(sweep.parent, objects.stat().st_uid)
    sweep.touch()
    child = checkpoint(sandbox, label="resumed")
    eventually((objects / "uploads/local" / child).exists)
    stack.kill("berth-snapshots", signal.SIGKILL)
    assert not api.get(f"/snapshots/{child}")["durable"]
    sweep.unlink()
    durable(api, child)

    upload.write_text(parent)
    written = objects / "chunks/built-in" / os.urandom(32).hex()
    written.write_bytes(b"of the other node's upload")
    sandbox.delete()
    for snapshot in (parent, child):
        api.request("DELETE", f"/snapshots/{snapshot}")
    eventually(lambda: child not in indexes(stack))
    older = objects / "chunks/built-in" / os.urandom(32).hex()
    older.touch()
    os.utime(older, (1, 1))
    eventually(lambda: not older.exists())
    assert written.exists() and indexes(stack) == {parent}
    upload.unlink()
    eventually(lambda: not written.exists())


def test_only_the_elected_node_collects(stack, api):
    stack.sql("INSERT INTO stores VALUES ('other', '127.0.0.1:1', '{}', now() + '1 hour')")
    stack.sql("UPDATE collector SET node_id = 'other'")
    later = stack.sql("SELECT now() + '3 seconds'")
    eventually(lambda: stack.sql(f"SELECT 1 FROM stores WHERE seen_at BETWEEN '{later}' AND now()"))
    assert stack.sql("SELECT node_id FROM collector") == "other"
    stack.sql("UPDATE stores SET seen_at = now() - interval '1 minute' WHERE node_id = 'other'")
    eventually(lambda: stack.sql("SELECT node_id FROM collector") == "local")


def test_abandoned_and_outdated_files_leave_the_node(stack, api):
    api.create().delete()
    snapshots = stack.store / "snapshots"
    (base,), (template,) = snapshots.glob("base_*"), snapshots.glob("tpl_*")
    inside = "/run/berth/state/store"
    owner = f"--reuid={snapshots.stat().st_uid}"

    def copy(source, name, old=b"", new=b""):
        draft = f"{inside}/draft"
        run_inside(stack, "setpriv", owner, "btrfs", "-q", "subvolume", "create", draft)
        manifest = (source / "manifest").read_bytes().replace(old, new)
        (stack.store / "draft/manifest").write_bytes(manifest)
        (stack.store / "draft").rename(snapshots / name)

    run_inside(stack, "setpriv", owner, "mkdir", f"{inside}/incoming/snap_abandoned")
    copy(template, "tpl_" + "0" * 64)
    copy(base, "base_" + "0" * 32, template.name.encode(), b"tpl_" + b"0" * 64)
    eventually(lambda: {path.name for path in snapshots.iterdir()} == {base.name, template.name})
