"""A guest with far more memory than the default."""

import os

import pytest
from support.guest import act, checkpoint
from support.prepared import PreparedStack

GIB = 1 << 30


@pytest.mark.slow
@pytest.mark.heavy
def test_a_guest_of_16_gib_is_checkpointed_and_woken():
    """The guest touches little of its memory, so the host need not have that much."""
    overcommit = str(1 + 20 * GIB // (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")))
    with (
        PreparedStack("--pool", "0", "--memory-overcommit", overcommit) as stack,
        stack.api.create(resources={"memory_mib": 16384}) as sandbox,
    ):
        assert int(sandbox.sh("free --gibi | awk '/Mem/ { print $2 }'")) == 15
        total = sandbox.sh("head -c 64M /dev/urandom | tee /dev/shm/data | md5sum")
        checkpoint(sandbox, label="before")
        sandbox.sh("rm /dev/shm/data")
        act(sandbox, "rollback", snapshot_name="before")
        act(sandbox, "suspend")
        act(sandbox, "wake")
        assert sandbox.sh("md5sum < /dev/shm/data") == total
