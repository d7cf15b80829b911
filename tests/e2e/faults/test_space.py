"""Running out of space, in the store and under it, on file systems that the tests make."""

import ctypes
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from support.api import Sandbox
from support.clients import jetstream
from support.clients.bus import Bus
from support.disks import GIB, MIB, DiskStack, take_all_space
from support.guest import act, checkpoint, put_word_in_memory, word_in_memory
from support.stack import Stack, children_of, read_or_empty
from support.store import durable, run_inside
from support.waiting import eventually

SYNC_FILE_RANGE_WRITE_AND_WAIT = 7
UNFINISHED_OPERATIONS = "SELECT count(*) FROM operations WHERE completed_at IS NULL"
FILL = "dd if=/dev/zero of=filler bs=1M count={} conv=fsync 2> dd.log; echo $? > dd.status"


def create(api):
    fresh = api.create()
    api.request("POST", f"{fresh.path}:disable_snapshots").raise_for_status()
    return fresh


def start_filling(sandbox, mib):
    sandbox.sh(f"({FILL.format(mib)}) > /dev/null 2>&1 &")


def block_reason(sandbox):
    """Returns why its writes are blocked, or None."""
    ready = sandbox.record()["conditions"][0]
    return ready["message"] if ready["reason"] == "out_of_space" else None


def write_synced(sandbox, name, mib):
    """Returns its checksum."""
    sandbox.sh(f"head -c {mib}M /dev/urandom > {name} && sync")
    return sandbox.sh(f"md5sum {name}")


def read_from_disk(sandbox, name):
    sandbox.sh("sudo sysctl -q vm.drop_caches=3 || echo 3 | sudo tee /proc/sys/vm/drop_caches")
    return sandbox.sh(f"md5sum {name}")


def image_size(stack):
    return (stack.state / "store.img").stat().st_size


def has_holes(stack):
    image = (stack.state / "store.img").stat()
    return image.st_blocks * 512 < image.st_size


@contextmanager
def resizer_stopped(stack):
    """Stops the keeper's child that would fill the image's holes."""
    children = children_of(stack.pid_of("berth-keeper"))
    (resizer,) = (p for p in children if read_or_empty(f"/proc/{p}/comm") == "berth-store\n")
    os.kill(resizer, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(resizer, signal.SIGCONT)


@pytest.mark.slow
class TestFullStore:
    @pytest.fixture(scope="class")
    def stack(self):
        with DiskStack("--pool", "0", "--store-size", "1G", "--collect-after", "2s") as running:
            yield running

    def test_a_blocked_sandbox_takes_no_checkpoint_and_can_be_stopped(self, stack):
        with create(stack.api) as writer:
            start_filling(writer, 7000)
            eventually(lambda: block_reason(writer), timeout=180)
            assert "short of space" in str(act(writer, "checkpoint", "failed"))
            act(writer, "stop")
        # Its snapshot is evicted, or collected, before the next test has any room.
        eventually(lambda: not list(stack.store.glob("snapshots/*snap_*")))

    def test_only_the_writer_is_blocked_and_it_can_still_be_suspended(self, stack):
        with create(stack.new_organization("other")) as neighbour, create(stack.api) as writer:
            total = write_synced(writer, "early", 4)
            start_filling(writer, 7000)
            assert "--store-size" in eventually(lambda: block_reason(writer), timeout=180)
            assert f"{writer.id}: its writes wait".encode() in stack.cli("ls").stderr

            # The block survives a restart of the node service, or is soon applied again.
            stack.kill("berth-node")
            eventually(lambda: stack.log().count(f"{writer.id}: its writes wait") == 2)

            checksum = write_synced(neighbour, "kept", 4)
            durable(neighbour.api, checkpoint(neighbour))
            act(neighbour, "suspend")
            act(neighbour, "wake")
            assert read_from_disk(neighbour, "kept") == checksum and not block_reason(neighbour)

            assert block_reason(writer)
            act(writer, "suspend")
            assert not block_reason(writer)
            stack.down()
            stack.up("--store-size", "3G")
            writer.api = stack.api
            neighbour.api.url = stack.api.url
            act(writer, "wake")
            assert writer.sh("md5sum early; cat dd.log; pkill -x dd || true") == total
        assert image_size(stack) > GIB and not has_holes(stack)


class TestFullHostDisk:
    @pytest.fixture(scope="class")
    def stack(self):
        with DiskStack("--pool", "0", "--queue-timeout", "3s", disk_size=8 * GIB) as running:
            yield running

    @pytest.mark.slow
    def test_the_store_starts_small_and_grows_with_no_holes(self, stack):
        with create(stack.api):
            first = image_size(stack)
            assert first < 4 * GIB and not has_holes(stack)
            filler = stack.store / "filler"
            subprocess.run(["fallocate", "--length", "1200M", filler], check=True)
            eventually(lambda: image_size(stack) > first)
            filler.unlink()
            run_inside(stack, "fstrim", "/run/berth/state/store")
            eventually(lambda: not has_holes(stack))

    def test_a_writer_is_blocked_and_continues_when_there_is_room(self, stack):
        with create(stack.api) as writer, create(stack.api) as stopped:
            stack.fill(leaving=300 * MIB)
            try:
                for each in (writer, stopped):
                    start_filling(each, 200)
                for each in (writer, stopped):
                    assert "node's disk" in eventually(lambda e=each: block_reason(e), timeout=180)
                refused = stack.api.operate("POST", "/sandboxes", {}, "failed")
                assert "the node's disk is short of space" in str(refused)
                Sandbox(stack.api, refused["target_id"]).delete()
                stopped.delete()
            finally:
                stack.make_room()
            eventually(lambda: not block_reason(writer))
            eventually(lambda: writer.sh("cat dd.status || true") == "0", timeout=180)

    @pytest.mark.slow
    def test_a_full_disk_loses_nothing_and_all_recovers(self, stack):
        with create(stack.api) as sandbox, create(stack.api) as idle:
            total, idle_total = write_synced(sandbox, "data", 64), write_synced(idle, "data", 1)
            loop = "until test -e stop; do i=$((i + 1)); echo $i > f$i; sync f$i . || exit; done"
            sandbox.sh(f"({loop}; echo $i > done) &> /dev/null &")
            with stack.full_disk():
                # It is refused, fails or waits, by what room the database has in its own files.
                path, wait = f"{sandbox.path}:suspend", {"Prefer": "wait=10"}
                stack.api.request("POST", path, json={}, headers=wait)
                run_inside(stack, "btrfs", "filesystem", "sync", "/run/berth/state/store")
            eventually(lambda: stack.api.request("GET", "/nodes").ok)
            eventually(lambda: stack.sql(UNFINISHED_OPERATIONS) == "0", timeout=180)
            if sandbox.record()["state"] == "suspended":
                act(sandbox, "wake")
            sandbox.sh("touch stop")
            count = int(eventually(lambda: sandbox.sh("cat done || true"), 180, 0.5))
            assert sandbox.sh("cat f[0-9]* | wc -l") == str(count)
            for each, expected in ((sandbox, total), (idle, idle_total)):
                act(each, "suspend")
                act(each, "wake")
                assert read_from_disk(each, "data") == expected

    @pytest.mark.slow
    def test_operations_continue_soon_after_a_full_disk_has_broken_nats(self, stack):
        settings = stack.environment_of("berth-scheduler")
        eventually(lambda: jetstream.accepts_events(settings), 120)
        with create(stack.api) as sandbox:
            with stack.full_disk(), Bus(settings) as bus:
                for _ in range(8):
                    bus.publish(jetstream.SUBJECT, bytes(1 << 16))
                eventually(lambda: not jetstream.accepts_events(settings))
            eventually(lambda: jetstream.accepts_events(settings), 180)
            act(sandbox, "suspend")

    @pytest.mark.slow
    def test_a_disk_that_lost_a_write_is_not_captured(self, stack):
        with create(stack.api) as sandbox:
            durable(stack.api, checkpoint(sandbox))  # for Firecracker to go back to
            total = write_synced(sandbox, "synced", 4)
            disk = stack.store / "vms" / stack.vm_of(sandbox) / "shared/disk"
            with open(disk, "r+b", buffering=0) as file, resizer_stopped(stack):
                run_inside(stack, "btrfs", "filesystem", "sync", "/run/berth/state/store")
                run_inside(stack, "fstrim", "/run/berth/state/store")
                # As the VMM would write it, to the end of the disk, where the guest has nothing.
                file.seek(-32 * MIB, os.SEEK_END)
                with stack.full_disk():
                    file.write(os.urandom(16 * MIB))
                    zero = ctypes.c_long(0)
                    sync = ctypes.CDLL(None).sync_file_range
                    assert sync(file.fileno(), zero, zero, SYNC_FILE_RANGE_WRITE_AND_WAIT) < 0
            stack.kill("berth-node")
            recovery = eventually(lambda: sandbox.record()["recovery"], timeout=180)
            assert "failed to write to the guest's disk" in recovery["cause"]
            eventually(lambda: sandbox.record()["state"] == "running", timeout=180)
            if sandbox.record()["runtime"] == "qemu":
                assert sandbox.sh("md5sum synced") == total
            else:
                snapshots = stack.api.all_of(f"{sandbox.path}/snapshots")
                (damaged,) = (each["id"] for each in snapshots if each["origin"] == "damaged")
                assert damaged in recovery["cause"]
                stack.cli("restore", sandbox.id, damaged, "synced")
                assert sandbox.sh("md5sum synced") == total


@pytest.mark.slow
def test_a_full_store_fails_a_suspend_and_the_guest_continues_once_there_is_room():
    """The store is at its maximum size, and has nothing that it could evict."""
    with Stack("--pool", "0", "--store-size", "2G") as stack, stack.api.create() as sandbox:
        put_word_in_memory(sandbox, "word")
        sandbox.sh("head -c 16M /dev/urandom > /dev/shm/data")
        eventually(lambda: image_size(stack) == 2 * GIB)
        subprocess.run(["sync", "--file-system", stack.store], check=True)
        take_all_space(stack.store / "filler")
        assert "No space left on device" in act(sandbox, "suspend", "failed")["message"]
        assert sandbox.record()["state"] == "running"
        (stack.store / "filler").unlink()
        assert word_in_memory(sandbox) == "word"
        act(sandbox, "suspend")
