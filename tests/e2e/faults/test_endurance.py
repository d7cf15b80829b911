"""Sandboxes that come and go leave nothing behind. scripts/test --cycles runs thousands."""

import os
import re
import subprocess
import time
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.api import Api
from support.prepared import PreparedStack
from support.stack import SANITIZED
from support.waiting import eventually

pytestmark = pytest.mark.slow

CYCLES = int(os.environ.get("BERTH_TEST_CYCLES", 30))
STAGES = 10
AT_ONCE = 3
SERVICES = [
    f"berth-{name}" for name in "api builder gateway keeper node pool scheduler snapshots".split()
]
# What a service's heap, and a file system or database, may move by in any case.
MEMORY_SLACK_KIB = 1024
DESCRIPTOR_SLACK = 8
DISK_SLACK_KIB = 8192
# A node remembers each sandbox for a while after its end, to ignore events that come late.
REMEMBERED_SECONDS = 600
REMEMBERED_KIB = 4


def cycle(stack):
    with Api(stack.api.url, stack.api.token).create() as sandbox:
        assert sandbox.exec("echo", "hello").stdout == b"hello\n"
    return time.monotonic()


def peak_remembered(ends):
    ends = sorted(ends)
    return max(i - bisect(ends, end - REMEMBERED_SECONDS) for i, end in enumerate(ends))


def kib_under(path):
    return int(subprocess.run(["du", "-sk", path], capture_output=True).stdout.split()[0])


def anonymous_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def half_closed(pid):
    listed = subprocess.check_output(["ss", "-Htp", "state", "close-wait"], text=True)
    return [line for line in listed.splitlines() if f"pid={pid}," in line]


def measure(stack):
    eventually(lambda: not stack.vms())
    # The API keeps connections to a sandbox's node, and notices their end a little later.
    eventually(lambda: not half_closed(stack.pid_of("berth-api")))
    subprocess.run(["sync", "--file-system", stack.store], check=True)
    store = os.statvfs(stack.store)
    return {
        "pids": [stack.pid_of(name) for name in SERVICES],
        "memory": [anonymous_kib(stack.pid_of(name)) for name in SERVICES],
        "descriptors": [len(stack.descriptors_of(name)) for name in SERVICES],
        "store": (store.f_blocks - store.f_bfree) * store.f_frsize // 1024,
        "objects": kib_under(stack.state / "objects"),
        "database": int(stack.sql("SELECT pg_database_size(current_database())")) // 1024,
        "history": kib_under(stack.state / "nats"),
        "log": kib_under(stack.state / "berth.log"),
    }


@pytest.mark.heavy
@pytest.mark.timeout(600 + CYCLES * 2)
def test_memory_descriptors_and_disk_stay_flat():
    with (
        PreparedStack("--pool", "0", "--keep-records", "1m") as stack,
        ThreadPoolExecutor(AT_ONCE) as threads,
    ):
        stages, ends = [], []
        print("KiB, and descriptors, of", SERVICES)
        for stage in range(1, STAGES + 1):
            ends += threads.map(cycle, [stack] * (CYCLES // STAGES))
            stages.append(measure(stack))
            print(stage * CYCLES // STAGES, {**stages[-1], "pids": None}, flush=True)

        half, end = stages[STAGES // 2 - 1], stages[-1]
        assert end["pids"] == stages[0]["pids"]
        remembered = peak_remembered(ends) - peak_remembered(ends[: CYCLES // 2])
        for i, name in enumerate(SERVICES):
            slack = MEMORY_SLACK_KIB + (name == "berth-node") * remembered * REMEMBERED_KIB
            assert SANITIZED or end["memory"][i] <= half["memory"][i] + slack, name
            assert end["descriptors"][i] <= half["descriptors"][i] + DESCRIPTOR_SLACK, name
        for place in "store", "objects", "database", "history", "log":
            assert end[place] <= half[place] + DISK_SLACK_KIB, place
