"""Berth beside gVisor, Docker and its own floor. Within each comparison they take turns.

scripts/test --bench peers [--rounds N] [COMPARISON...]
"""

import math
import os
import shutil
import time
from base64 import b64decode
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

from support.api import Sandbox
from support.stack import Stack
from support.store import durable

from bench.client import REST_SECONDS, Client
from bench.containers import Containers
from bench.floor import Agent, BareVmm
from bench.options import parse_options
from bench.samples import percentile

POOL = 2
# No pool holds this shape.
UNPOOLED_MIB = 520
UNPOOLED = {"resources": {"memory_mib": UNPOOLED_MIB}}
COMMANDS_PER_ROUND = 10
# The guest tidies up after each command, which must not count against the next.
GAP_SECONDS = 0.02
TRANSFER_MIB = 64
CHANGE = ("dd", "if=/dev/urandom", "of=/dev/shm/changing", "bs=1M", "count=5", "iflag=fullblock")
# Prints the milliseconds that the guest needs for `true`, with no agent or network involved.
SPAWN = f"""
import os, time
times = []
for _ in range({COMMANDS_PER_ROUND}):
    time.sleep({GAP_SECONDS})
    began = time.perf_counter()
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {{}}), 0)
    times.append((time.perf_counter() - began) * 1000)
print(*times)
"""

POOLED = "pooled create and first command"
# One measure, another, and the most that the first's p50 may be of the second's.
TARGETS = [
    (POOLED, "runsc run and exec", 1 / 10),
    (POOLED, "docker run --rm", 1 / 20),
    ("command", "command, floor", 1.3),
    ("command", "runsc exec", 1 / 4),
    ("unpooled create and first command", "restore and first command, floor", 1.1),
    ("wake and first command", "wake and first command, floor", 1.1),
    ("guest stopped for a checkpoint", "runsc checkpoint", 1 / 2),
    ("fork and first command", "unpooled create and first command", 1.3),
    ("upload", "upload, floor", 1 / 0.8),
    ("download", "download, floor", 1 / 0.8),
    ("output", "output, floor", 1 / 0.8),
]
MOST_POOLED_SPREAD = 3


class Bench(ExitStack):
    def __init__(self, stack, rounds):
        super().__init__()
        self.stack = stack
        self.rounds = rounds
        self.client = Client(stack.api)
        self.samples = defaultdict(list)

    @cached_property
    def containers(self):
        containers = self.enter_context(Containers())
        containers.start()
        return containers

    def settle(self):
        self.client.settle(POOL)

    def record(self, measure, milliseconds):
        self.samples[measure].append(milliseconds)

    def stopwatch(self):
        began = time.perf_counter()
        return lambda measure: self.record(measure, (time.perf_counter() - began) * 1000)

    @contextmanager
    def timing(self, measure):
        stop = self.stopwatch()
        yield
        stop(measure)

    @contextmanager
    def sandbox(self, **body):
        """A sandbox's id, and its VMM's process id."""
        with Sandbox(self.stack.api, self.client.create(**body)) as sandbox:
            self.settle()
            yield sandbox.id, self.stack.vmm_of(sandbox)

    def time_create(self, measure, **body):
        self.settle()
        stop = self.stopwatch()
        sandbox = self.client.create(**body)
        stop(measure)
        self.client.run(sandbox, "true")
        stop(f"{measure} and first command")
        self.client.delete(sandbox)
        self.settle()

    def time_floor(self, measure, bare, snapshot):
        with bare.tap() as tap:
            self.settle()
            stop = self.stopwatch()
            with bare.restore(snapshot, tap) as agent:
                agent.run("true")
                stop(measure)


def compare_creates(bench):
    containers = bench.containers
    for _ in range(bench.rounds):
        bench.time_create("pooled create")
        stop = bench.stopwatch()
        with containers.gvisor_sandbox() as name:
            containers.runsc("exec", name, "true")
            stop("runsc run and exec")
        time.sleep(REST_SECONDS)
        with bench.timing("docker run --rm"):
            containers.docker_run("true")


def compare_commands(bench):
    containers = bench.containers
    with (
        bench.sandbox() as (sandbox, vmm),
        closing(Agent.beside(vmm)) as agent,
        containers.gvisor_sandbox() as name,
    ):
        ways = [
            ("command", lambda: bench.client.run(sandbox, "true")),
            ("command, floor", lambda: agent.run("true")),
            ("empty request to the agent", agent.greet),
            ("runsc exec", lambda: containers.runsc("exec", name, "true")),
        ]
        for number in range(bench.rounds * COMMANDS_PER_ROUND):
            # Whichever follows runsc finds the CPU's caches cold.
            ways[:2] = ways[1::-1]
            for measure, run in ways:
                time.sleep(GAP_SECONDS)
                with bench.timing(measure):
                    run()
            if number % COMMANDS_PER_ROUND == 0:
                times = bench.client.run(sandbox, "python3", "-c", SPAWN)["stdout_base64"]
                bench.samples["true, spawned inside the guest"] += map(
                    float, b64decode(times).split()
                )


def compare_restores(bench):
    client = bench.client
    with bench.sandbox(**UNPOOLED) as (sandbox, model), bench.sandbox(**UNPOOLED) as (sleeper, _):
        bare = BareVmm(bench.stack, model, UNPOOLED_MIB)
        for _ in range(bench.rounds):
            bench.time_create("unpooled create", **UNPOOLED)
            base = Path(f"/proc/{model}/root/snapshot")
            bench.time_floor("restore and first command, floor", bare, base)

            with bench.timing("suspend"):
                snapshot = client.act(sleeper, "suspend")["snapshot_id"]
            taken = bench.stack.store / "snapshots" / snapshot
            # A snapshot's first restore reads it from the disk, so both need a new one.
            bench.time_floor("wake and first command, floor", bare, taken)
            client.act(sleeper, "wake")
            client.run(sleeper, "true")
            client.act(sleeper, "suspend")
            bench.settle()
            with bench.timing("wake and first command"):
                client.act(sleeper, "wake")
                client.run(sleeper, "true")

            bench.settle()
            with bench.timing("fork and first command"):
                (child,) = client.act(sandbox, "fork")["sandbox_ids"]
                client.run(child, "true")
            client.delete(child)


def compare_checkpoints(bench):
    containers = bench.containers
    image = containers.home / "checkpoint"
    with bench.sandbox() as (sandbox, _):
        for _ in range(bench.rounds):
            bench.client.run(sandbox, *CHANGE)
            result = bench.client.act(sandbox, "checkpoint")
            bench.record("guest stopped for a checkpoint", result["guest_stopped_us"] / 1000)
            durable(bench.stack.api, result["snapshot_id"])
            with containers.gvisor_sandbox() as name:
                containers.runsc("exec", name, *CHANGE)
                time.sleep(REST_SECONDS)
                with bench.timing("runsc checkpoint"):
                    containers.runsc("checkpoint", f"--image-path={image}", name)
            shutil.rmtree(image)
            time.sleep(REST_SECONDS)


def compare_transfers(bench):
    data = os.urandom(TRANSFER_MIB << 20)
    with bench.sandbox() as (sandbox, vmm), closing(Agent.beside(vmm)) as agent:
        path = f"/sandboxes/{sandbox}/files?path=large"

        def download():
            assert bench.client.drain(path) == len(data)

        def stream_output():
            started = bench.client.call(
                "POST", f"/sandboxes/{sandbox}/commands", command=["cat", "large"]
            )
            events = f"/sessions/{started['process_id']}/events"
            length = bench.client.drain(events, token=started["attach"]["token"])
            assert length > len(data) * 4 // 3

        ways = {
            "upload": lambda: bench.client.send("PUT", path, data).read(),
            "upload, floor": lambda: agent.upload("large", data),
            "download": download,
            "download, floor": lambda: agent.download("large"),
            "output": stream_output,
            "output, floor": lambda: agent.run("cat", "large"),
        }
        for _ in range(math.ceil(bench.rounds / 4)):
            for measure, transfer in ways.items():
                agent.run("sync")
                with bench.timing(measure):
                    transfer()


COMPARISONS = {
    "create": compare_creates,
    "command": compare_commands,
    "restore": compare_restores,
    "checkpoint": compare_checkpoints,
    "transfer": compare_transfers,
}


def judge(name, ratio, most):
    print(f"{name:72}{ratio:7.3f}{most:8.3f}  {'met' if ratio <= most else 'MISSED'}")


def report(samples):
    print(f"\n{'Milliseconds':40}{'p50':>9}{'p90':>9}{'p99':>9}{'samples':>9}")
    for measure, values in samples.items():
        figures = "".join(f"{percentile(values, each):9.1f}" for each in (50, 90, 99))
        print(f"{measure:40}{figures}{len(values):9}")
    print(f"\n{'Ratio of medians':72}{'is':>7}{'target':>8}")
    for measure, other, most in TARGETS:
        if measure in samples:
            ratio = percentile(samples[measure], 50) / percentile(samples[other], 50)
            judge(f"{measure} / {other}", ratio, most)
    if POOLED in samples:
        spread = percentile(samples[POOLED], 99) / percentile(samples[POOLED], 50)
        judge(f"{POOLED}: p99 / p50", spread, MOST_POOLED_SPREAD)


def main():
    options = parse_options(__doc__, COMPARISONS, "comparison", 20)
    with Stack("--pool", str(POOL)) as stack, Bench(stack, options.rounds) as bench:
        for name in options.chosen:
            COMPARISONS[name](bench)
    report(bench.samples)


if __name__ == "__main__":
    main()
