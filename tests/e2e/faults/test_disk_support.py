"""The faults of support.disks are real, so that a test which survives them has shown something."""

import errno
import os

import pytest
from support.disks import MIB, DiskStack

pytestmark = pytest.mark.slow


def write_synced(path, data):
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def test_a_power_cut_loses_what_was_not_synced_and_a_full_disk_refuses_writes():
    data = os.urandom(MIB)
    with DiskStack("--pool", "0") as stack:
        for place in stack.state, stack.store:
            write_synced(place / "synced", data)
        for place in stack.state, stack.store:
            (place / "unsynced").write_bytes(data)
        stack.cut_power()
        stack.up()
        for place in stack.state, stack.store:
            assert (place / "synced").read_bytes() == data
            assert not (place / "unsynced").exists() or (place / "unsynced").read_bytes() != data

        with stack.full_disk(), pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            write_synced(stack.state / "more", data * 64)
        write_synced(stack.state / "more", data * 64)
