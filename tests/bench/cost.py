"""Whether cost follows what a guest uses, rather than what it has freed, deleted or never reads.

scripts/test --bench cost [--rounds N] [MEASURE...]
"""

import time
from contextlib import contextmanager, nullcontext
from functools import partial

from support.guest import act
from support.s3 import S3
from support.stack import Stack
from support.store import durable

from bench.client import REST_SECONDS, Client
from bench.latency import DelayingRelay
from bench.options import parse_options
from bench.release import proportional_mib
from bench.samples import percentile

MIB = 1 << 20
LARGE = {"resources": {"memory_mib": 2048}}
SETTLE_SECONDS = 10
MAXIMUM_WAKE_ROUNDS = 3
S3_LATENCY_MS = 20
# Emulation makes random bytes slowly. These repeat too far apart to be compressed within a chunk.
FILL = """
head -c 8M /dev/urandom > /dev/shm/piece
for i in $(seq $(({mib} / 8))); do cat /dev/shm/piece; done > {path}; rm /dev/shm/piece
"""


def report(measure, value, maximum=None):
    verdict = f"at most {maximum}: {'met' if value <= maximum else 'MISSED'}" if maximum else ""
    print(f"{measure:72}{value:9.2f}  {verdict}", flush=True)


@contextmanager
def checkpointed_sandbox(stack, **body):
    """A sandbox whose first checkpoint is durable, so that the next stores only what follows."""
    with stack.api.create(**body) as sandbox:
        stack.api.operate("POST", f"{sandbox.path}:disable_snapshots")
        checkpoint(sandbox)
        yield sandbox


def checkpoint(sandbox):
    """Returns how long the guest was stopped, in ms, and what was stored, in MiB."""
    result = Client(sandbox.api).act(sandbox.id, "checkpoint")
    stored = durable(sandbox.api, result["snapshot_id"])["stored_bytes"]
    return result["guest_stopped_us"] / 1000, stored / MIB


def fill(sandbox, path, mib):
    sandbox.sh(FILL.format(path=path, mib=mib), timeout="10m")


def allow_large_files_in_memory(sandbox):
    sandbox.sh("sudo mount -o remount,size=90% /dev/shm")


def measure_freed_memory(_rounds):
    with Stack("--pool", "0") as stack, checkpointed_sandbox(stack, **LARGE) as sandbox:
        vmm = stack.vmm_of(sandbox)
        allow_large_files_in_memory(sandbox)
        before = proportional_mib(vmm)
        fill(sandbox, "/dev/shm/data", 1000)
        sandbox.sh("rm /dev/shm/data")
        time.sleep(SETTLE_SECONDS)
        growth = proportional_mib(vmm) - before
        report("Stored 10 s after filling and freeing 1,000 MiB (MiB)", checkpoint(sandbox)[1], 50)
        report("Growth of the VMM's memory by then (MiB, PSS)", growth, 150)


def measure_deleted_files(_rounds):
    with Stack("--pool", "0") as stack, checkpointed_sandbox(stack) as sandbox:
        fill(sandbox, "data", 200)
        sandbox.sh("sync; rm data")
        time.sleep(SETTLE_SECONDS)
        stored = checkpoint(sandbox)[1]
        report("Stored 10 s after writing, syncing and deleting 200 MiB (MiB)", stored, 20)


def measure_stops(rounds):
    with (
        Stack("--pool", "0") as stack,
        checkpointed_sandbox(stack, **LARGE) as fresh,
        checkpointed_sandbox(stack, **LARGE) as full,
    ):
        allow_large_files_in_memory(full)
        fill(full, "/dev/shm/data", 1000)
        checkpoint(full)
        stops = {fresh: [], full: []}
        for _ in range(rounds):
            for sandbox, samples in stops.items():
                time.sleep(REST_SECONDS)
                samples.append(checkpoint(sandbox)[0])
        of_fresh, of_full = (percentile(samples, 50) for samples in stops.values())
        report("A fresh guest's stop for a checkpoint (ms)", of_fresh)
        report("The stop of one that holds 1,000 MiB, unchanged (ms)", of_full)
        report("Their ratio", of_full / of_fresh, 3)


def time_wake(stack, sandbox, distance):
    """Wakes it from object storage alone, and suspends it again. Returns milliseconds."""
    stack.down()
    (stack.state / "store.img").unlink()
    stack.up()
    client = Client(stack.api)
    time.sleep(SETTLE_SECONDS / 2)
    with distance():
        began = time.perf_counter()
        client.act(sandbox.id, "wake")
        client.run(sandbox.id, "true")
        elapsed = time.perf_counter() - began
    client.act(sandbox.id, "suspend")
    return elapsed * 1000


def compare_wakes(stack, rounds, where, distance=nullcontext):
    empty, full = stack.api.create(), stack.api.create()
    fill(full, "data", 1536)
    times = {empty: [], full: []}
    for sandbox in times:
        act(sandbox, "suspend")
    for _ in range(min(rounds, MAXIMUM_WAKE_ROUNDS)):
        for sandbox, samples in times.items():
            samples.append(time_wake(stack, sandbox, distance))
    of_empty, of_full = (percentile(samples, 50) for samples in times.values())
    report(f"Wake and first command from {where} alone (ms)", of_empty)
    report("The same with 1.5 GiB of files that it does not read (ms)", of_full)
    report("Their ratio", of_full / of_empty, 2)


def measure_wakes(rounds):
    with Stack("--pool", "0") as stack:
        compare_wakes(stack, rounds, "a directory")


def measure_wakes_from_s3(rounds):
    with S3() as s3, DelayingRelay((s3.host, s3.port)) as relay:
        endpoint = "https://{}:{}".format(*relay.server_address)
        with Stack("--pool", "0", *s3.options("bench", s3_endpoint=endpoint)) as stack:
            distance = partial(relay.delaying, S3_LATENCY_MS / 1000)
            compare_wakes(stack, rounds, f"S3, {S3_LATENCY_MS} ms away,", distance)


MEASURES = {
    "memory": measure_freed_memory,
    "files": measure_deleted_files,
    "stop": measure_stops,
    "wake": measure_wakes,
    "wake-s3": measure_wakes_from_s3,
}


def main():
    options = parse_options(__doc__, MEASURES, "measure", 9, "of stops and wakes")
    for name in options.chosen:
        MEASURES[name](options.rounds)


if __name__ == "__main__":
    main()
