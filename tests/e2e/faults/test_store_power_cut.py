"""The store can be mounted after a power cut, in both of its layouts."""

import os
import subprocess

import pytest
from support.disks import BLOCK, GIB, DiskStack

pytestmark = pytest.mark.slow

FILES = 4000


@pytest.mark.parametrize("size", ["4G", "16G"])
def test_a_synced_reflink_among_fragmented_free_space_survives(size):
    """Guests' disks are such files. Linux cannot replay their log in mixed block groups."""
    with DiskStack("--pool", "0", "--store-size", size, disk_size=24 * GIB) as stack:
        pieces = [stack.store / "pieces" / str(number) for number in range(FILES)]
        pieces[0].parent.mkdir()
        for piece in pieces:
            piece.write_bytes(b"x" * BLOCK)
        subprocess.run(["sync", "--file-system", stack.store], check=True)
        for piece in pieces[::2]:
            piece.unlink()
        subprocess.run(["sync", "--file-system", stack.store], check=True)
        cloned = pieces[1::100]
        with (stack.store / "clone").open("wb") as clone:
            for piece in cloned:
                with piece.open("rb") as source:
                    os.copy_file_range(source.fileno(), clone.fileno(), BLOCK)
            os.fsync(clone.fileno())

        stack.cut_power()
        stack.up()
        assert (stack.store / "clone").read_bytes() == b"x" * BLOCK * len(cloned)
