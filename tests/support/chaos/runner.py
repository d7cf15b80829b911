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
from support.chaos.faults import TIMEOUT, Cost, EventRecorder, Fault, Injection
from support.stack import children_of, state_of
from support.waiting import eventually

OPERATIONS = "create delete pause suspend wake stop start checkpoint rollback fork".split()
PREPARED_BY = {"wake": "suspend", "start": "stop"}
GOALS = {"pause": "paused", "suspend": "suspended", "stop": "stopped"}
# A sandbox may be left failed when its guest has ended more often than this.
RECOVERED_ENDS = {"crash": 3, "reboot": 10}


class DuplicateVmCheck(threading.Thread):
    """
    Watches for two VMMs of one sandbox that can both run. It knows a VM by its record.

    In a rollback, the node keeps the old VM paused until the new one works. That pause does not
    show in the process's state, so two VMs on one node are allowed then. test_lifecycle_faults.py
    checks that the old one really is paused.
    """

    def __init__(self, cluster):
        super().__init__(daemon=True)
        self.cluster, self.done, self.duplicates = cluster, threading.Event(), []
        self.sandbox_of, self.vms_seen = {}, 0
        self.verb = None  # of the operation under test

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()
        assert self.duplicates == [], self.duplicates
        assert self.vms_seen > 0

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
        # One scan is not atomic, but what two scans in a row have seen did exist at one moment.
        before = set()
        while not self.done.wait(0.1):
            now = self.runnable()
            self.duplicates += [
                (self.verb, one, other)
                for one, other in itertools.combinations(before & now, 2)
                if one[0] == other[0] and not (self.verb == "rollback" and one[1] == other[1])
            ]
            before = now
        self.vms_seen = len(self.sandbox_of)


def with_retries(action):
    """Repeats a request until it succeeds, as its service may still be down."""

    def attempt():
        try:
            return [action()]
        except (requests.RequestException, subprocess.CalledProcessError) as error:
            raise AssertionError(error) from error

    return eventually(attempt, TIMEOUT, 0.2)[0]


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def pairs(rng, faults, verbs):
    """Every fault comes before any comes again, and so does every pair of a fault and a verb."""
    faults, verbs = rng.sample(faults, len(faults)), rng.sample(verbs, len(verbs))
    for shift in itertools.count():
        for place, fault in enumerate(faults):
            yield fault, verbs[(place + shift) % len(verbs)]


def check_contents(sandbox, alternatives):
    """Asserts that the sandbox has one of the alternative contents, and returns it."""
    now = time.time()
    hashes = with_retries(lambda: hashes_in(sandbox))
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
            descriptors = node.descriptors_of("berth-keeper")
            found += [each for each in descriptors if each.startswith("net:") and each not in own]
        assert found == [], found
        return True

    eventually(leftovers, TIMEOUT, 1)
    assert cluster.head.sql("SELECT sum(used_vcpu + used_memory_mib) FROM nodes") == "0"


@dataclass
class Trial:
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
        self.faults, self.seed, self.rng = faults, seed, random.Random(seed)
        self.is_cluster = len(cluster.nodes) > 1
        self.sandbox = self.writer = self.contents = None
        self.guest_ends = Counter()
        self.snapshots = {}  # the contents that each may have, by its id
        self.tallies, self.totals = defaultdict(Counter), Counter()

    def run(self, count):
        verbs = OPERATIONS + ["drain"] * self.is_cluster
        plan = itertools.islice(pairs(self.rng, list(self.faults), verbs), count)
        self.threads = ThreadPoolExecutor()
        print(f"\nseed {self.seed}")
        try:
            with DuplicateVmCheck(self.cluster) as check, EventRecorder(self.head) as self.recorder:
                for number, (name, verb) in enumerate(plan, 1):
                    print(f"{number}/{count} {name} in {verb}:", end=" ", flush=True)
                    check.verb = verb
                    self.run_trial(name, verb)
                check.verb = None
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
        return with_retries(lambda: self.api.request(method, path, 202, json=body, headers=headers))

    def finish(self, accepted):
        path = f"/operations/{accepted.json()['operation_id']}"

        def ended():
            operation = self.api.get(path, headers={"Prefer": "wait=10"})
            assert operation["completed_at"], operation
            return operation

        return with_retries(ended)

    def operate(self, method, path, body=None):
        operation = self.finish(self.begin(method, path, body))
        assert operation["state"] == "succeeded", operation
        return operation

    def record(self):
        return with_retries(self.sandbox.record)

    def sql(self, statement):
        return with_retries(lambda: self.head.sql(statement))

    def tenures(self):
        return self.sql("SELECT tenure FROM leases ORDER BY node_id")

    def own_snapshots(self):
        return with_retries(lambda: list(self.api.all_of(f"{self.sandbox.path}/snapshots")))

    def create_sandbox(self):
        # With no automatic lifecycle, the writer's commands cannot wake it.
        created = self.operate("POST", "/sandboxes", {"auto_lifecycle": {}})
        self.sandbox = Sandbox(self.api, created["target_id"])
        self.sandbox.sh("mkdir numbered; sync .")
        self.writer, self.guest_ends = Writer(self.sandbox), Counter()
        self.writer.start()
        self.contents = Contents(self.writer)
        self.write_unsynced()
        self.operate("POST", f"{self.sandbox.path}:checkpoint", {"label": "first"})
        (self.first,) = self.note_snapshots([self.contents])

    def forget_sandbox(self):
        if self.sandbox:
            self.writer.done.set()
            self.totals["files acknowledged"] += len(self.writer.writes)
            self.sandbox = None

    def write_unsynced(self):
        data = self.rng.randbytes(1 << 16)
        for path in "unsynced", "/dev/shm/memory":
            with_retries(lambda path=path: self.sandbox.put(path, data))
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
            self.operate("POST", f"{self.sandbox.path}:{PREPARED_BY[verb]}")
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
            return with_retries(lambda: self.api.post(f"/nodes/{node.name}:drain")) and None
        bodies = {"rollback": {"snapshot_name": "first"}, "checkpoint": {"label": "kept"}}
        return self.begin("POST", f"{self.sandbox.path}:{verb}", bodies.get(verb, {}))

    def await_steady_state(self):
        """Every node is healthy and has the VMs that it should, and every operation has ended."""

        def is_steady():
            healthy = self.sql(
                "SELECT n.id, (SELECT count(*) FROM sandboxes s"
                "   WHERE s.node_id = n.id AND s.state IN ('running', 'paused'))"
                " FROM nodes n JOIN leases l ON l.node_id = n.id"
                f" WHERE NOT lost AND fault IS NULL AND least(seen_at, renewed_at) > '{since}'"
                "  AND NOT EXISTS (SELECT FROM operations WHERE completed_at IS NULL)"
            )
            counts = dict(line.split("|") for line in healthy.splitlines())
            found = {name: str(len(node.vmms())) for name, node in self.cluster.nodes.items()}
            assert found.items() <= counts.items(), (found, counts)
            return True

        since = self.sql("SELECT now()")
        eventually(is_steady, TIMEOUT, 0.3)

    def finish_drain(self, node):
        """Opens the node again, and returns the drain as if it were an operation."""

        def ended():
            progress = self.api.post(f"/nodes/{node.name}:drain")
            assert progress["remaining"] == 0
            return progress

        failures = with_retries(ended)["failures"]
        record = self.record()
        self.head.cli("node", "open", node.name)
        if failures:
            return {"state": "failed", "terminal_error": failures[0]}
        assert record["node_id"] != node.name or record["state"] == "failed", record
        return {"state": "succeeded"}

    def run_trial(self, name, verb):
        started = time.monotonic()
        node, fault = self.prepare(verb), self.faults[name]
        trial = Trial(fault, verb, time.time(), self.record(), set(self.snapshots), self.tenures())
        injection = Injection(self, node, lambda: self.threads.submit(self.start, verb, node))
        fault.method(injection, *fault.arguments)
        accepted = injection.request.result()
        trial.operation = accepted and self.finish(accepted)
        self.await_steady_state()
        if verb == "drain":
            trial.operation = self.finish_drain(node)

        tally = Counter(["faults", trial.operation["state"]])
        print(trial.operation["state"], end="", flush=True)
        if error := trial.operation.get("terminal_error"):
            print(f" ({error['message'][:120]})", end="", flush=True)
        self.check_outcome(trial)
        if verb == "delete":
            self.forget_sandbox()
        else:
            trial.after = self.record()
            if trial.recovery:
                tally[f"from_{trial.recovery['source']}"] = 1
                print(f", recovered from its {trial.recovery['source']}", end="", flush=True)
            self.check_sandbox(trial)
        tally["seconds"] = time.monotonic() - started
        self.tallies[name] += tally
        print(f", {tally['seconds']:.0f} s", flush=True)

    def check_outcome(self, trial):
        operation = trial.operation
        may_fail = trial.fault.cost >= Cost.OPERATION and trial.verb != "delete"
        assert operation["state"] in ("succeeded", "failed" if may_fail else None), operation
        assert trial.fault.cost >= Cost.NODE or self.tenures() == trial.tenures

    def check_recovery(self, trial):
        assert trial.fault.cost >= Cost.PROCESSES, trial.after
        if trial.recovery["source"] == "snapshot":
            assert self.tenures() != trial.tenures, ("its disk was not lost", trial.after)
            source = trial.recovery["snapshot_id"]
            is_newest = source == trial.before["latest_snapshot_id"] or source not in trial.older
            assert is_newest or (trial.verb == "rollback" and source == self.first), trial.after

    def check_state(self, trial):
        before, outcome = trial.before["state"], trial.operation["state"]
        allowed = {GOALS.get(trial.verb, "running") if outcome == "succeeded" else before}
        if trial.recovery and "paused" in allowed:
            allowed.add("suspended")
        if trial.verb == "drain" and outcome != "succeeded":
            allowed.add("suspended")
        if (end := trial.fault.guest_end) and self.guest_ends[end] > RECOVERED_ENDS[end]:
            allowed.add("failed")
        assert trial.after["state"] in allowed, (allowed, trial.after, trial.operation)

    def histories(self, trial):
        """
        Each way that the trial may have gone, as the contents that the sandbox had in turn. The
        operation and a recovery may have come in either order.
        """
        outcome, recovery = trial.operation["state"], trial.recovery

        def restoring(snapshot, by):
            return lambda _: [each.restored(trial.began, by) for each in self.snapshots[snapshot]]

        losses, effects = [], []
        if recovery and recovery["source"] == "snapshot":
            losses = [restoring(recovery["snapshot_id"], seconds(recovery["recovered_at"]))]
        elif recovery or trial.after["state"] == "failed":
            losses = [lambda contents: [contents.crashed()]]
        if trial.verb == "rollback" and outcome == "succeeded":
            effects = [restoring(self.first, seconds(trial.operation["completed_at"]))]
        elif trial.verb == "stop" and trial.after["state"] == "stopped":
            effects = [lambda contents: [contents.booted()]]

        for steps in itertools.permutations(losses + effects):
            histories = [[self.contents]]
            for step in steps:
                histories = [[*earlier, now] for earlier in histories for now in step(earlier[-1])]
            yield from histories

    def check_sandbox(self, trial):
        self.guest_ends[trial.fault.guest_end] += 1
        self.check_state(trial)
        if trial.recovery:
            self.check_recovery(trial)
            if trial.recovery["source"] == "snapshot":
                self.note_restored_snapshot(trial)
        histories = list(self.histories(trial))
        ever = [contents for history in histories for contents in history]
        # The disk of a VM that was superseded has only what that had synced.
        self.note_snapshots(ever + [self.contents.crashed()] * (self.tenures() != trial.tenures))
        self.check_others(trial, ever)

        if trial.after["state"] != "running":
            verb = "wake" if trial.after["state"] in ("paused", "suspended") else "start"
            self.operate("POST", f"{self.sandbox.path}:{verb}")
        running_since = time.time()
        eventually(lambda: self.writer.has_written_since(running_since), TIMEOUT)
        earlier = self.contents
        self.contents = check_contents(self.sandbox, [history[-1] for history in histories])
        if trial.recovery and trial.recovery["source"] == "snapshot" and trial.verb != "rollback":
            self.check_lost_disk(trial, earlier)

    def note_restored_snapshot(self, trial):
        """It may have been taken in this trial, before the node was lost."""
        snapshot = self.api.get(f"/snapshots/{trial.recovery['snapshot_id']}")
        taken = self.contents.captured(seconds(snapshot["created_at"]))
        is_full = snapshot["snapshot_type"] == "full"
        self.snapshots.setdefault(snapshot["id"], [taken if is_full else taken.crashed()])

    def check_lost_disk(self, trial, earlier):
        """The node has returned, so what the recovery undid must be in a snapshot of its own."""
        lost = earlier.crashed().captured(seconds(trial.recovery["recovered_at"]))
        if lost.required <= self.contents.required:
            return

        def salvaged():
            ready = [each for each in self.own_snapshots() if each["state"] == "ready"]
            new = [each for each in ready if each["id"] not in trial.older]
            superseded = [each for each in new if each["origin"] == "superseded"]
            # A VM that its node had suspended or stopped has left no disk but that snapshot's.
            final = new if trial.verb in ("suspend", "stop", "drain") else []
            return [each["id"] for each in superseded or final if each["durable"]]

        snapshot = eventually(salvaged, TIMEOUT, 0.5)[0]
        self.snapshots[snapshot] = [lost, replace(lost, memory=earlier.memory)]
        with self.api.create(snapshot_id=snapshot) as copy:
            check_contents(copy, self.snapshots[snapshot])
        self.totals["disks of lost nodes checked"] += 1

    def check_others(self, trial, ever):
        """The sandboxes that the operation has made are checked, and deleted."""
        for record in with_retries(lambda: list(self.api.all_of("/sandboxes"))):
            other = Sandbox(self.api, record["id"])
            if other.id == self.sandbox.id:
                continue
            assert trial.verb == "create" or trial.operation["state"] == "succeeded", record
            if trial.operation["state"] == "succeeded":
                is_lost = trial.verb == "create" and trial.fault.cost == Cost.NODE
                assert record["state"] == "running" or is_lost, record
            if trial.verb == "fork":
                copies = [each.captured(seconds(trial.operation["created_at"])) for each in ever]
                if record["recovery"] and record["recovery"]["source"] == "disk":
                    assert trial.fault.cost >= Cost.PROCESSES, record
                    copies = [each.crashed() for each in copies]
                check_contents(other, copies)
            self.operate("DELETE", other.path)

    def check_snapshots(self):
        """Each is restored: in a cluster, on the node that did not take it."""
        ready = [each for each in self.api.all_of("/snapshots") if each["state"] == "ready"]
        ids = [each["id"] for each in ready if each["id"] in self.snapshots]
        for snapshot in ids:
            eventually(lambda id=snapshot: self.api.get(f"/snapshots/{id}")["durable"], TIMEOUT)
        if self.sandbox:
            # Its snapshots go with it, so it stays until they are checked.
            self.operate("POST", f"{self.sandbox.path}:suspend")
        for snapshot in ids:
            source_node = self.sql(f"SELECT node_id FROM snapshots WHERE id = '{snapshot}'")
            if self.is_cluster:
                self.head.cli("node", "close", source_node)
            with self.api.create(snapshot_id=snapshot) as copy:
                check_contents(copy, self.snapshots[snapshot])
            if self.is_cluster:
                self.head.cli("node", "open", source_node)
            self.totals["snapshots restored and checked"] += 1
