"""A stack that starts from a copy of a stopped one, to save the time that a first start takes.

A first start creates the database, imports the default template, and boots it to make its base
snapshot. Here that is done once for a whole pytest run, by whichever worker needs it first.
"""

import fcntl
import os
import subprocess
from pathlib import Path

from support.stack import Stack
from support.waiting import eventually


def copy_directory(source, destination):
    subprocess.run(["cp", "--archive", "--sparse=always", source, destination], check=True)


def save_stopped_state(destination):
    # A pool makes `up` wait until the template has booted.
    with Stack("--pool", "1") as stack:
        stack.down()
        image = stack.state / "store.img"
        if not image.exists():
            destination.mkdir()
            return
        eventually(lambda: not subprocess.check_output(["losetup", "--associated", image]))
        draft = destination.with_suffix(".draft")
        copy_directory(stack.state, draft)
        (draft / "berth.log").unlink()
        draft.rename(destination)


def prepared_state():
    """Returns the state directory to copy, or None if the store is directly on btrfs."""
    directory = Path(os.environ["BERTH_TEST_RUN_DIRECTORY"])
    state = directory / "state"
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not state.exists():
            save_stopped_state(state)
    return state if (state / "store.img").exists() else None


class PreparedStack(Stack):
    """Use a plain Stack to test a first start, or to choose the store's size or object storage."""

    def up(self, *options):
        if not self.state.exists() and (state := prepared_state()):
            copy_directory(state, self.state)
            # Linux takes two images with one UUID for devices of the same file system.
            new_uuid = ["btrfstune", "-f", "-u", self.state / "store.img"]
            subprocess.run(new_uuid, check=True, stdout=subprocess.DEVNULL)
        super().up(*options)
