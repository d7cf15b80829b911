"""This build beside the last release. Each has a stack, and the two take turns.

scripts/test --bench release [--rounds N] [COMPARISON...]
"""

import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support.api import Sandbox
from support.cluster import Host
from support.release import ReleaseStack, release_directory
from support.store import durable

from bench.client import REST_SECONDS, Client
from bench.options import parse_options
from bench.peers import CHANGE, POOL, POOLED
from bench.samples import percentile

STOPPED = "guest stopped for a checkpoint"
MEMORY = "its VMM's memory (MiB, PSS)"
FIRST_CHECKPOINT, FIRST_STORED = "its first checkpoint, until durable", "stored by that (KiB)"
# Of this build's median to the release's.
MAXIMUM_RATIOS = dict.fromkeys([POOLED, STOPPED, MEMORY, FIRST_CHECKPOINT, FIRST_STORED], 1.1)
MAXIMUM_WORKLOAD_ROUNDS = 3

SQLITE = """
import sqlite3
database = sqlite3.connect("out/database")
database.execute("CREATE TABLE numbers (n)")
for n in range(1000):
    with database:
        database.execute("INSERT INTO numbers VALUES (?)", (n,))
"""
# The release's source is the repository, and the wheel comes with the guest's Python.
PREPARE = """
git init -q project; tar -xzf source.tar.gz -C project; cd project
git add .; git -c user.name=Bench -c user.email=bench@example.com commit -qm source; git gc -q
cp /usr/share/python-wheels/setuptools-*.whl ..; pip --version; python3 -c 'import sqlite3'
"""
WORKLOADS = {
    "git clone": ["git", "clone", "-q", "--no-local", "project", "out"],
    "pip install": ["sh", "-c", "pip install -q --no-index --target out setuptools-*.whl"],
    "1,000 SQLite commits": ["python3", "-c", SQLITE],
}
# In the guest's /sys/block/vda/stat.
FLUSHES_FIELD = 15


class Side:
    def __init__(self, stack):
        self.stack, self.api, self.client = stack, stack.api, Client(stack.api)
        self.milliseconds, self.flushes = defaultdict(list), defaultdict(list)
        self.sandbox = None

    @contextmanager
    def timing(self, measure):
        began = time.perf_counter()
        yield
        self.milliseconds[measure].append((time.perf_counter() - began) * 1000)

    def settle(self):
        # The API closes a connection that has been idle while the other side worked.
        self.client.connection.close()
        self.client.settle(POOL)

    def count_flushes(self):
        return int(self.sandbox.sh("cat /sys/block/vda/stat").split()[FLUSHES_FIELD])


def turns(sides, rounds):
    """Each goes first in every other round."""
    for number in range(rounds):
        yield from sides[:: -1 if number % 2 else 1]


@contextmanager
def sandbox_on_each(sides):
    with ExitStack() as sandboxes:
        for side in sides:
            side.sandbox = sandboxes.enter_context(side.api.create())
            side.api.operate("POST", f"{side.sandbox.path}:disable_snapshots")
            side.settle()
        yield


def compare_creates(sides, rounds):
    for side in turns(sides, rounds):
        side.settle()
        with side.timing(POOLED):
            sandbox = side.client.create()
            side.client.run(sandbox, "true")
        Sandbox(side.api, sandbox).delete()
        side.settle()


def proportional_mib(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def compare_new_sandboxes(sides, rounds):
    for side in turns(sides, rounds):
        side.settle()
        with side.api.create() as sandbox:
            side.client.run(sandbox.id, "true")
            side.settle()
            side.milliseconds[MEMORY].append(proportional_mib(side.stack.vmm_of(sandbox)))
            with side.timing(FIRST_CHECKPOINT):
                snapshot = side.client.act(sandbox.id, "checkpoint")["snapshot_id"]
                record = durable(side.api, snapshot)
            side.milliseconds[FIRST_STORED].append(record["stored_bytes"] / 1024)


def compare_checkpoints(sides, rounds):
    with sandbox_on_each(sides):
        for side in turns(sides, rounds):
            side.client.run(side.sandbox.id, *CHANGE)
            result = side.client.act(side.sandbox.id, "checkpoint")
            side.milliseconds[STOPPED].append(result["guest_stopped_us"] / 1000)
            durable(side.api, result["snapshot_id"])
            time.sleep(REST_SECONDS)


def compare_flushes(sides, rounds):
    pack = ["tar", "-cz", "-C", release_directory() / "source", "."]
    source = subprocess.run(pack, check=True, capture_output=True).stdout
    with sandbox_on_each(sides):
        for side in sides:
            side.sandbox.put("source.tar.gz", source)
            side.sandbox.sh(f"set -e; {PREPARE}", timeout="5m")
        for measure, command in WORKLOADS.items():
            for side in turns(sides, min(rounds, MAXIMUM_WORKLOAD_ROUNDS)):
                side.sandbox.sh("rm -rf out; mkdir out; sync")
                before = side.count_flushes()
                with side.timing(measure):
                    result = side.sandbox.exec(*command, timeout="5m")
                assert result.exit_code == 0, result
                side.flushes[measure].append(side.count_flushes() - before)


COMPARISONS = {
    "create": compare_creates,
    "new": compare_new_sandboxes,
    "checkpoint": compare_checkpoints,
    "flush": compare_flushes,
}


def report(release, build):
    print(f"\n{'':34}{'release, ms':>20}{'this build, ms':>20}")
    print(f"{'':34}{'p50':>10}{'p90':>10}{'p50':>10}{'p90':>10}{'ratio':>8}{'samples':>9}")
    for measure, new in build.milliseconds.items():
        old = release.milliseconds[measure]
        figures = "".join(f"{percentile(each, p):10.1f}" for each in (old, new) for p in (50, 90))
        ratio = percentile(new, 50) / percentile(old, 50)
        if maximum := MAXIMUM_RATIOS.get(measure):
            note = f"at most {maximum}: {'met' if ratio <= maximum else 'MISSED'}"
        else:
            note = f"{percentile(build.flushes[measure], 50)} flushes"
        print(f"{measure:34}{figures}{ratio:8.3f}{len(new):9}  {note}")


def main():
    options = parse_options(__doc__, COMPARISONS, "comparison", 20, "of creates and checkpoints")
    with ReleaseStack("--pool", str(POOL)) as release, Host("--pool", str(POOL)) as build:
        sides = [Side(release), Side(build)]
        for name in options.chosen:
            COMPARISONS[name](sides, options.rounds)
    report(*sides)


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as no_release:
        sys.exit(no_release.msg)
