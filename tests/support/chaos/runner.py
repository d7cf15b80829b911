"""Faults on one host or in a cluster, one in each operation, in an order that a seed decides."""

import itertools
import os
import random
import subprocess
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import msgpack
import requests

from support.api import Sandbox
from support.chaos.contents import Contents, Writer, hashes_in, sha256
from support.chaos.faults import TIMEOUT, Cost, Echo, Fault, Injection
from support.stack import children_of, state_of
from support.waiting import eventually

OPERATIONS = "create delete pause suspend wake stop start checkpoint rollback fork".split()
PREPARED_BY = {"wake": "suspend", "start": "stop"}
GOALS = {"pause": "paused", "suspend": "suspended", "stop": "stopped"}
# A sandbox may be left failed when its guest has ended more often than this.
RECOVERED_ENDS = {"crash": 3, "reboot": 10}


class Witness(threading.Thread):
    """Watches for two VMMs of one sandbox that can both run. It knows a VM by its record."""

    def __init__(self, cluster):
        super().__init__(daemon=True)
        self.cluster, self.done, self.twice = cluster, threading.Event(), []
        self.sandbox_of, self.looks = {}, 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()
        assert self.twice == [] and self.looks > 0

    def runnable(self):
        found = set()
        for node in self.cluster.nodes.values():
            try:
                vmms = node.vmms()
            except OSError:  # Its power is off.
                continue
            for vm, pid in vmms.items():
                if vm not in self.sandbox_of:
                    with suppress(OSError, ValueError):
                        record = msgpack.unpackb((node.store / "vms" / vm / "record").read_bytes())
                        self.sandbox_of[vm] = record["spec"]["sandbox_id"]
                if vm in self.sandbox_of and state_of(pid) in ("R", "S", "D"):
                    found.add((self.sandbox_of[vm], node.name, vm))
        return found

    def run(self):
        # Only what two looks in a row have seen was there at one moment.
        before = set()
        while not self.done.wait(0.1):
            now = self.runnable()
            self.twice += [
                (one, other)
                for one, other in itertools.combinations(before & now, 2)
                if one[0] == other[0]
            ]
            before = now
        self.looks = len(self.sandbox_of)


def patiently(action):
    """For a request that may find its service still down."""

    def attempt():
        try:
            return [action()]
        except (requests.RequestException, subprocess.CalledProcessError) as error:
            raise AssertionError(error) from error

    return eventually(attempt, TIMEOUT, 0.2)[0]


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def pairs(chance, faults, verbs):
    """Every fault comes before any comes again, and so does every pair of a fault and a verb."""
    faults, verbs = chance.sample(faults, len(faults)), chance.sample(verbs, len(verbs))
    for shift in itertools.count():
        for place, fault in enumerate(faults):
            yield fault, verbs[(place + shift) % len(verbs)]


def check_contents(sandbox, alternatives):
    """Returns the one that the sandbox has."""
    now = time.time()
    hashes = patiently(lambda: hashes_in(sandbox))
    differences = [each.differences(hashes, now) for each in alternatives]
    assert {} in differences, (differences, sandbox.record())
    return alternatives[differences.index({})]


def check_nothing_is_left(cluster):
    for snapshot in list(cluster.api.all_of("/snapshots")):
        cluster.api.request("DELETE", f"/snapshots/{snapshot['id']}")

    def leftovers():
        found = [*cluster.objects("snapshots/snap_"), *cluster.objects("chunks/org_")]
        for node in cluster.nodes.values():
            found += node.vms()
            for pattern in "incoming/*", "snapshots/snap_*", "snapshots/.*":
                found += node.store.glob(pattern)
            keeper = node.pid_of("berth-keeper")
            # The first of its PID namespace, and the one that resizes the store.
            found += children_of(keeper)[2 + bool(node.spare_vm()) :]
            own = [os.readlink(f"/proc/{each}/ns/net") for each in (keeper, *children_of(keeper))]
            held = node.descriptors_of("berth-keeper")
            found += [each for each in held if each.startswith("net:") and each not in own]
        assert found == [], found
        return True

    eventually(leftovers, TIMEOUT, 1)
    assert cluster.head.sql("SELECT sum(used_vcpu + used_memory_mib) FROM nodes") == "0"


@dataclass
class Round:
    fault: Fault
    verb: str
    began: float
    # As they were then: the sandbox's record, the ids of its snapshots, and each node's tenure.
    before: dict
    older: set
    tenures: str
    operation: dict = None
    # The sandbox's record once all has settled.
    after: dict = None

    @property
    def recovery(self):
        return self.after["recovery"] if self.after["recovery"] != self.before["recovery"] else None


class Chaos:
    """
    One sandbox at a time writes and syncs numbered files throughout. Before each operation it is
    also given a new file that it does not sync, and one in its memory.
    """

    def __init__(self, cluster, faults, seed):
        self.cluster, self.api, self.head = cluster, cluster.api, cluster.head
        self.faults, self.seed, self.chance = faults, seed, random.Random(seed)
        self.is_cluster = len(cluster.nodes) > 1
        self.sandbox = self.writer = self.contents = None
        self.guest_ends = Counter()
        self.snapshots = {}  # the contents that each may have, by its id
        self.tallies, self.totals = defaultdict(Counter), Counter()

    def run(self, count):
        verbs = OPERATIONS + ["drain"] * self.is_cluster
        plan = itertools.islice(pairs(self.chance, list(self.faults), verbs), count)
        self.threads = ThreadPoolExecutor()
        print(f"\nseed {self.seed}")
        try:
            with Witness(self.cluster), Echo(self.head) as self.echo:
                for number, (name, verb) in enumerate(plan, 1):
                    print(f"{number}/{count} {name} in {verb}:", end=" ", flush=True)
                    self.run_round(name, verb)
                self.check_snapshots()
            if self.sandbox:
                self.sandbox.delete()
        finally:
            self.forget_sandbox()
            self.threads.shutdown(wait=False)
            self.print_summary()
        check_nothing_is_left(self.cluster)

    def print_summary(self):
        columns = "faults succeeded failed from_disk from_snapshot seconds".split()
        print(f"\n{f'seed {self.seed}':20}", *(f"{column:>13}" for column in columns))
        everything = sum(self.tallies.values(), Counter())
        for name, tally in [*sorted(self.tallies.items()), ("all", everything)]:
            print(f"{name:20}", *(f"{tally[column]:13.0f}" for column in columns))
        print(*(f"{count} {what}" for what, count in self.totals.items()), sep="; ", flush=True)

    def begin(self, method, path, body=None):
        headers = {"Idempotency-Key": os.urandom(16).hex()}
        return patiently(lambda: self.api.request(method, path, 202, json=body, headers=headers))

    def finish(self, accepted):
        path = f"/operations/{accepted.json()['operation_id']}"

        def ended():
            operation = self.api.get(path, headers={"Prefer": "wait=10"})
            assert operation["completed_at"], operation
            return operation

        return patiently(ended)

    def must(self, method, path, body=None):
        operation = self.finish(self.begin(method, path, body))
        assert operation["state"] == "succeeded", operation
        return operation

    def record(self):
        return patiently(self.sandbox.record)

    def sql(self, statement):
        return patiently(lambda: self.head.sql(statement))

    def tenures(self):
        return self.sql("SELECT tenure FROM leases ORDER BY node_id")

    def own_snapshots(self):
        return patiently(lambda: list(self.api.all_of(f"{self.sandbox.path}/snapshots")))

    def create_sandbox(self):
        # With no automatic lifecycle, the writer's commands cannot wake it.
        created = self.must("POST", "/sandboxes", {"auto_lifecycle": {}})
        self.sandbox = Sandbox(self.api, created["target_id"])
        self.sandbox.sh("mkdir numbered; sync .")
        self.writer, self.guest_ends = Writer(self.sandbox), Counter()
        self.writer.start()
        self.contents = Contents(self.writer)
        self.write_unsynced()
        self.must("POST", f"{self.sandbox.path}:checkpoint", {"label": "first"})
        (self.first,) = self.note_snapshots([self.contents])

    def forget_sandbox(self):
        if self.sandbox:
            self.writer.done.set()
            self.totals["files acknowledged"] += len(self.writer.writes)
            self.sandbox = None

    def write_unsynced(self):
        data = self.chance.randbytes(1 << 16)
        for path in "unsynced", "/dev/shm/memory":
            patiently(lambda path=path: self.sandbox.put(path, data))
        self.contents = replace(self.contents, unsynced=sha256(data), memory=sha256(data))

    def note_snapshots(self, alternatives):
        """Each new one has one of those contents. Returns their ids."""
        new = [each for each in self.own_snapshots() if each["id"] not in self.snapshots]
        for snapshot in new:
            taken = [each.captured(seconds(snapshot["created_at"])) for each in alternatives]
            if snapshot["snapshot_type"] != "full":
                taken = [each.booted() for each in taken]
            self.snapshots[snapshot["id"]] = taken
        return [each["id"] for each in new]

    def prepare(self, verb):
        """Leaves a sandbox fit for the operation, with its newest snapshot durable."""
        if not self.sandbox:
            self.create_sandbox()
        self.write_unsynced()
        node = self.cluster.nodes[self.record()["node_id"]]
        if verb in PREPARED_BY:
            self.must("POST", f"{self.sandbox.path}:{PREPARED_BY[verb]}")
            self.note_snapshots([self.contents])
        if verb == "start":
            self.contents = self.contents.booted()
        newest = f"/snapshots/{self.record()['latest_snapshot_id']}"
        eventually(lambda: self.api.get(newest)["durable"], TIMEOUT, 0.2)
        return self.cluster.other_than(node) if verb == "create" and self.is_cluster else node

    def start(self, verb, node):
        if verb == "create":
            return self.begin("POST", "/sandboxes", {})
        if verb == "delete":
            return self.begin("DELETE", self.sandbox.path)
        if verb == "drain":
            return patiently(lambda: self.api.post(f"/nodes/{node.name}:drain")) and None
        bodies = {"rollback": {"snapshot_name": "first"}, "checkpoint": {"label": "kept"}}
        return self.begin("POST", f"{self.sandbox.path}:{verb}", bodies.get(verb, {}))

    def await_calm(self):
        """Every node is well and has the VMs that it should, and every operation has ended."""

        def is_calm():
            well = self.sql(
                "SELECT n.id, (SELECT count(*) FROM sandboxes s"
                "   WHERE s.node_id = n.id AND s.state IN ('running', 'paused'))"
                " FROM nodes n JOIN leases l ON l.node_id = n.id"
                f" WHERE NOT lost AND fault IS NULL AND least(seen_at, renewed_at) > '{since}'"
                "  AND NOT EXISTS (SELECT FROM operations WHERE completed_at IS NULL)"
            )
            counts = dict(line.split("|") for line in well.splitlines())
            found = {name: str(len(node.vmms())) for name, node in self.cluster.nodes.items()}
            assert found.items() <= counts.items(), (found, counts)
            return True

        since = self.sql("SELECT now()")
        eventually(is_calm, TIMEOUT, 0.3)

    def finish_drain(self, node):
        """Opens the node again, and returns the drain as if it were an operation."""

        def ended():
            progress = self.api.post(f"/nodes/{node.name}:drain")
            assert progress["remaining"] == 0
            return progress

        failures = patiently(ended)["failures"]
        record = self.record()
        self.head.cli("node", "open", node.name)
        if failures:
            return {"state": "failed", "terminal_error": failures[0]}
        assert record["node_id"] != node.name or record["state"] == "failed", record
        return {"state": "succeeded"}

    def run_round(self, name, verb):
        started = time.monotonic()
        node, fault = self.prepare(verb), self.faults[name]
        this = Round(fault, verb, time.time(), self.record(), set(self.snapshots), self.tenures())
        injection = Injection(self, node, lambda: self.threads.submit(self.start, verb, node))
        fault.method(injection, *fault.arguments)
        accepted = injection.request.result()
        this.operation = accepted and self.finish(accepted)
        self.await_calm()
        if verb == "drain":
            this.operation = self.finish_drain(node)

        tally = Counter(["faults", this.operation["state"]])
        print(this.operation["state"], end="", flush=True)
        if error := this.operation.get("terminal_error"):
            print(f" ({error['message'][:120]})", end="", flush=True)
        self.check_outcome(this)
        if verb == "delete":
            self.forget_sandbox()
        else:
            this.after = self.record()
            if this.recovery:
                tally[f"from_{this.recovery['source']}"] = 1
                print(f", recovered from its {this.recovery['source']}", end="", flush=True)
            self.check_sandbox(this)
        tally["seconds"] = time.monotonic() - started
        self.tallies[name] += tally
        print(f", {tally['seconds']:.0f} s", flush=True)

    def check_outcome(self, this):
        operation = this.operation
        may_fail = this.fault.cost >= Cost.OPERATION and this.verb != "delete"
        assert operation["state"] in ("succeeded", "failed" if may_fail else None), operation
        assert this.fault.cost >= Cost.NODE or self.tenures() == this.tenures

    def check_recovery(self, this):
        assert this.fault.cost >= Cost.PROCESSES, this.after
        if this.recovery["source"] == "snapshot":
            assert self.tenures() != this.tenures, ("its disk was not lost", this.after)
            source = this.recovery["snapshot_id"]
            is_newest = source == this.before["latest_snapshot_id"] or source not in this.older
            assert is_newest or (this.verb == "rollback" and source == self.first), this.after

    def check_state(self, this):
        before, outcome = this.before["state"], this.operation["state"]
        allowed = {GOALS.get(this.verb, "running") if outcome == "succeeded" else before}
        if this.recovery and "paused" in allowed:
            allowed.add("suspended")
        if this.verb == "drain" and outcome != "succeeded":
            allowed.add("suspended")
        if (end := this.fault.guest_end) and self.guest_ends[end] > RECOVERED_ENDS[end]:
            allowed.add("failed")
        assert this.after["state"] in allowed, (allowed, this.after, this.operation)

    def histories(self, this):
        """
        Each way that the round may have gone, as the contents that the sandbox had in turn. The
        operation and a recovery may have come in either order.
        """
        outcome, recovery = this.operation["state"], this.recovery

        def going_back(snapshot, by):
            return lambda _: [each.restored(this.began, by) for each in self.snapshots[snapshot]]

        losses, effects = [], []
        if recovery and recovery["source"] == "snapshot":
            losses = [going_back(recovery["snapshot_id"], seconds(recovery["recovered_at"]))]
        elif recovery or this.after["state"] == "failed":
            losses = [lambda contents: [contents.crashed()]]
        if this.verb == "rollback" and outcome == "succeeded":
            effects = [going_back(self.first, seconds(this.operation["completed_at"]))]
        elif this.verb == "stop" and this.after["state"] == "stopped":
            effects = [lambda contents: [contents.booted()]]

        for steps in itertools.permutations(losses + effects):
            histories = [[self.contents]]
            for step in steps:
                histories = [[*past, now] for past in histories for now in step(past[-1])]
            yield from histories

    def check_sandbox(self, this):
        self.guest_ends[this.fault.guest_end] += 1
        self.check_state(this)
        if this.recovery:
            self.check_recovery(this)
            if this.recovery["source"] == "snapshot":
                self.note_snapshot_gone_back_to(this)
        histories = list(self.histories(this))
        ever = [contents for history in histories for contents in history]
        # The disk of a VM that was superseded has only what that had synced.
        self.note_snapshots(ever + [self.contents.crashed()] * (self.tenures() != this.tenures))
        self.check_others(this, ever)

        if this.after["state"] != "running":
            verb = "wake" if this.after["state"] in ("paused", "suspended") else "start"
            self.must("POST", f"{self.sandbox.path}:{verb}")
        running_since = time.time()
        eventually(lambda: self.writer.has_written_since(running_since), TIMEOUT)
        earlier = self.contents
        self.contents = check_contents(self.sandbox, [history[-1] for history in histories])
        if this.recovery and this.recovery["source"] == "snapshot" and this.verb != "rollback":
            self.check_lost_disk(this, earlier)

    def note_snapshot_gone_back_to(self, this):
        """It may have been taken in this round, before the node was lost."""
        snapshot = self.api.get(f"/snapshots/{this.recovery['snapshot_id']}")
        taken = self.contents.captured(seconds(snapshot["created_at"]))
        is_full = snapshot["snapshot_type"] == "full"
        self.snapshots.setdefault(snapshot["id"], [taken if is_full else taken.crashed()])

    def check_lost_disk(self, this, earlier):
        """The node has returned, so what the recovery undid must be in a snapshot of its own."""
        lost = earlier.crashed().captured(seconds(this.recovery["recovered_at"]))
        if lost.kept <= self.contents.kept:
            return

        def salvaged():
            ready = [each for each in self.own_snapshots() if each["state"] == "ready"]
            new = [each for each in ready if each["id"] not in this.older]
            superseded = [each for each in new if each["origin"] == "superseded"]
            # A VM that its node had put to rest has left no disk but that snapshot's.
            at_rest = new if this.verb in ("suspend", "stop", "drain") else []
            return [each["id"] for each in superseded or at_rest if each["durable"]]

        snapshot = eventually(salvaged, TIMEOUT, 0.5)[0]
        self.snapshots[snapshot] = [lost, replace(lost, memory=earlier.memory)]
        with self.api.create(snapshot_id=snapshot) as copy:
            check_contents(copy, self.snapshots[snapshot])
        self.totals["disks of lost nodes checked"] += 1

    def check_others(self, this, ever):
        """The sandboxes that the operation has made are checked, and deleted."""
        for record in patiently(lambda: list(self.api.all_of("/sandboxes"))):
            other = Sandbox(self.api, record["id"])
            if other.id == self.sandbox.id:
                continue
            assert this.verb == "create" or this.operation["state"] == "succeeded", record
            if this.operation["state"] == "succeeded":
                is_lost = this.verb == "create" and this.fault.cost == Cost.NODE
                assert record["state"] == "running" or is_lost, record
            if this.verb == "fork":
                copies = [each.captured(seconds(this.operation["created_at"])) for each in ever]
                if record["recovery"] and record["recovery"]["source"] == "disk":
                    assert this.fault.cost >= Cost.PROCESSES, record
                    copies = [each.crashed() for each in copies]
                check_contents(other, copies)
            self.must("DELETE", other.path)

    def check_snapshots(self):
        """Each is restored: in a cluster, on the node that did not take it."""
        ready = [each for each in self.api.all_of("/snapshots") if each["state"] == "ready"]
        ids = [each["id"] for each in ready if each["id"] in self.snapshots]
        for snapshot in ids:
            eventually(lambda id=snapshot: self.api.get(f"/snapshots/{id}")["durable"], TIMEOUT)
        if self.sandbox:
            # Its snapshots go with it, so it stays until they are checked.
            self.must("POST", f"{self.sandbox.path}:suspend")
        for snapshot in ids:
            taker = self.sql(f"SELECT node_id FROM snapshots WHERE id = '{snapshot}'")
            if self.is_cluster:
                self.head.cli("node", "close", taker)
            with self.api.create(snapshot_id=snapshot) as copy:
                check_contents(copy, self.snapshots[snapshot])
            if self.is_cluster:
                self.head.cli("node", "open", taker)
            self.totals["snapshots restored and checked"] += 1
