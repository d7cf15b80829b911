"""Looking at what a stack stores of snapshots, and damaging it."""

import os
import subprocess
from contextlib import contextmanager

from support.prepared import PreparedStack
from support.stack import children_of, read_or_empty
from support.waiting import eventually


class EvictingStack(PreparedStack):
    """It evicts whatever it can, so a wake reads from object storage. It is not due to scrub."""

    def __init__(self, *options):
        super().__init__("--pool=0", "--collect-after=1s", "--store-reserve=1000G", *options)

    def await_eviction(self):
        eventually(lambda: not list(self.store.glob("snapshots/*snap_*")), 180)


def await_collection(stack):
    """Returns once the collector has taken a chunk that is younger than all the others."""
    unused = stack.state / "objects/chunks/built-in" / os.urandom(32).hex()
    unused.write_bytes(b"left by an upload that died")
    eventually(lambda: not unused.exists())


def file_servers(stack):
    """The process ids of berth-lazyfs, one for each VM that started before its download ended."""
    children = children_of(stack.pid_of("berth-keeper"))
    return [
        pid for pid in children if read_or_empty(f"/proc/{pid}/cmdline").startswith("berth-lazyfs")
    ]


def durable(api, snapshot_id):
    """Waits until a snapshot is durable, and returns its record."""
    eventually(lambda: api.get(f"/snapshots/{snapshot_id}")["durable"], timeout=300)
    return api.get(f"/snapshots/{snapshot_id}")


def snapshot_files(api, snapshot_id, verb, status=200, stream=False, **body):
    """Calls one of the routes that read the files in a snapshot."""
    path = f"/snapshots/{snapshot_id}/files:{verb}"
    response = api.request("POST", path, json=body, stream=stream)
    assert status in (None, response.status_code), response.text
    return response


def run_inside(stack, *command):
    """Runs a command in the stack's own mount namespace."""
    subprocess.run(["nsenter", "--mount", f"--target={stack.supervisor()}", *command], check=True)


@contextmanager
def tampered_disk(stack, snapshot_id):
    """The path of a snapshot's disk, writable until the block ends."""
    durable(stack.api, snapshot_id)
    subvolume = f"/run/berth/state/store/snapshots/{snapshot_id}"
    run_inside(stack, "btrfs", "property", "set", "-ts", subvolume, "ro", "false")
    try:
        yield stack.store / "snapshots" / snapshot_id / "disk"
    finally:
        run_inside(stack, "btrfs", "property", "set", "-ts", subvolume, "ro", "true")


def debugfs(disk, script):
    command = ["debugfs", "-w", "-f", "-", disk]
    return subprocess.run(command, input=script, capture_output=True, text=True, check=True).stdout
