"""The control plane alone: a real stack whose own node is closed, and simulated nodes instead."""

import argparse
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from support.stack import BIN, Program, Stack, children_of, free_port, read_or_empty
from support.waiting import eventually

from bench.samples import percentile

NODES = 200
WARM_PER_NODE = 4
RATE = 500
CLIENTS = 128
RECORDS = 100_000
TOOLS = BIN.parent / "tests"
MEMBERS = ("postgres", "berth-api", "berth-scheduler", "nats-server", "berth-tap", "berth-pool")
LISTINGS = (
    "/sandboxes",
    "/sandboxes?limit=1000",
    "/sandboxes?state=paused",
    "/sandboxes?state=failed",
    "/sandboxes?metadata.task=old-100",
    "/sandboxes?metadata.team=team-7",
    "/snapshots",
    "/nodes?limit=1000",
    "/orgs",
    "/pools",
)


def cpu_seconds(pid):
    """Of a process with its children, living or ended."""
    ticks = read_or_empty(f"/proc/{pid}/stat").rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children_of(pid)))


class TappedStack(Stack):
    def log(self):
        """Only complaints, and not the tap's line for each event."""
        return "\n".join(
            re.findall(r"^[^{].* (?:warning|error|ERROR): .*", super().log(), re.M)[:10]
        )


class ControlPlane:
    def __init__(self, stack, simulator):
        self.stack = stack
        self.pids = {name: stack.pid_of(name) for name in MEMBERS} | {"simulator": simulator.pid}

    def create(self, seconds, *options):
        """Returns how many milliseconds each create took."""
        command = [TOOLS / "control-load", *options, f"127.0.0.1:{self.stack.port}", str(seconds)]
        environment = {**os.environ, "BERTH_TOKEN": self.stack.api.token}
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        return [int(line) / 1000 for line in done.stdout.split()]

    def cpu(self):
        load = os.times()
        used = {name: cpu_seconds(pid) for name, pid in self.pids.items()}
        return Counter(used, load=load.children_user + load.children_system)

    def bytes_written(self):
        database, log = self.stack.sql(
            "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
        ).split("|")
        history = sum(file.stat().st_size for file in (self.stack.state / "nats").rglob("*.blk"))
        return Counter(database=int(database), WAL=int(log), history=history)

    def measure(self, title, seconds, *options):
        """Prints and returns the median. CPU time includes what the heartbeats take meanwhile."""
        written, cpu, began = self.bytes_written(), self.cpu(), time.monotonic()
        times = self.create(seconds, *options)
        took, cpu, written = (
            time.monotonic() - began,
            self.cpu() - cpu,
            self.bytes_written() - written,
        )
        count, median = len(times), percentile(times, 50)
        print(
            f"  {title}: {count / took:.0f} a second,"
            f" p50 {median:.2f} ms, p99 {percentile(times, 99):.1f} ms"
        )
        each = ", ".join(f"{name} {used * 1000 / count:.2f}" for name, used in cpu.items())
        print(f"    CPU ms each: {cpu.total() * 1000 / count:.2f} ({each})")
        print("    bytes each:", ", ".join(f"{k} {v / count:.0f}" for k, v in written.items()))
        return median

    def measure_listings(self):
        api = self.stack.api
        for path in LISTINGS:
            times = [api.request("GET", path, 200).elapsed.total_seconds() for _ in range(5)]
            print(f"  GET {path}: {percentile(times, 50) * 1000:.1f} ms")


def put_on_record(stack, count, nodes):
    """Returns what the nodes hold then."""
    script = Path(__file__).with_name("control_records.sql")
    return stack.psql("-v", f"count={count}", "-v", f"nodes={nodes}", "-f", script)


def count_ready(api, warm_vms):
    ready = [node for node in api.get("/nodes?limit=1000")["data"] if node["state"] == "ready"]
    return sum(node["warm_vms"] >= warm_vms for node in ready)


@contextmanager
def control_plane(nodes=NODES, records=0):
    tap = f"127.0.0.1:{free_port()}"
    with TappedStack("--pool", "0", "--lease", "60s", "--metrics-address", tap) as stack:
        stack.api.post("/nodes/local:close")
        holdings = put_on_record(stack, records, nodes) if records else ""
        command = [TOOLS / "control-nodes", *(f"sim-{n}" for n in range(nodes))]
        environment = stack.environment_of("berth-pool")
        with Program(command, env=environment, stdin=subprocess.PIPE, text=True) as simulator:
            simulator.stdin.write(holdings)
            simulator.stdin.close()
            # Until another node is open, the pool would be the real one's to fill.
            eventually(lambda: count_ready(stack.api, 0) == nodes, interval=1)
            warm = nodes * WARM_PER_NODE
            stack.api.request("PUT", "/pools", 200, json={"minimum": warm, "maximum": warm})
            eventually(lambda: count_ready(stack.api, WARM_PER_NODE) == nodes, interval=1)
            yield ControlPlane(stack, simulator)
            simulator.terminate()


def run(records):
    print(f"{NODES} simulated nodes, {records} sandboxes on record:", flush=True)
    with control_plane(records=records) as plane:
        plane.create(1, "--rate", "100")
        plane.measure("one at a time", 2, "--rate", "50")
        median = plane.measure(f"{RATE} a second offered", 15, "--rate", str(RATE))
        plane.measure(
            f"{CLIENTS} clients that also delete", 5, "--clients", str(CLIENTS), "--delete"
        )
        plane.measure(f"{CLIENTS} clients", 10, "--clients", str(CLIENTS))
        plane.measure_listings()
    return median


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--records", type=int, default=RECORDS)
    options = parser.parse_args()
    # In turns, since a host's speed drifts.
    rounds = [(run(0), run(options.records)) for _ in range(options.rounds)]
    empty, full = (percentile(medians, 50) for medians in zip(*rounds, strict=True))
    print(
        f"At {RATE} a second the median round took {empty:.1f} ms with no records"
        f" and {full:.1f} ms with {options.records}: {full / empty:.2f} times."
    )


if __name__ == "__main__":
    main()
