"""Faults in a cluster, one during each operation, in an order that a seed decides."""

import hashlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import msgpack
import requests

from support.api import WAIT, Sandbox
from support.bus import Bus
from support.cluster import LEASE
from support.stack import children_of, read_or_empty
from support.waiting import eventually

OPERATIONS = "create delete pause suspend wake stop start checkpoint rollback fork drain".split()
OF_HEAD = "berth-api berth-scheduler berth-pool postgres nats-server".split()
OF_NODE = "berth-node berth-snapshots berth-gateway berth-keeper".split()
OTHERS = "wipe_bus replay_events brief_partition long_partition no_s3".split()
# After the others a sandbox must go on exactly where it was.
COSTLY = {"berth-keeper", "brief_partition", "long_partition"}
STATE_BEFORE = {"wake": "suspended", "start": "stopped"}
PATIENCE = 300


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
            for vm, pid in node.vmms().items():
                if vm not in self.sandbox_of:
                    with suppress(OSError):
                        record = msgpack.unpackb((node.store / "vms" / vm / "record").read_bytes())
                        self.sandbox_of[vm] = record["spec"]["sandbox_id"]
                state = read_or_empty(f"/proc/{pid}/stat").rpartition(") ")[2][:1]
                if vm in self.sandbox_of and state in ("R", "S", "D"):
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


class Echo(threading.Thread):
    """Hears every event, to publish some again: doubled, late and in any order."""

    def __init__(self, settings):
        super().__init__(daemon=True)
        self.settings, self.heard, self.done, self.bus = settings, [], False, None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done = True
        self.join()

    def run(self):
        while not self.done:
            with suppress(OSError, ValueError), Bus(self.settings) as bus:
                bus.subscribe("berth.>")
                for message in itertools.takewhile(lambda _: not self.done, bus.messages()):
                    self.heard.append(message)
            time.sleep(0.1)

    def replay(self, chance):
        with Bus(self.settings) as bus:
            for _ in range(10):
                heard = list(self.heard)
                chosen = heard[-30:] + chance.sample(heard, min(len(heard), 30))
                for subject, payload in chance.sample(chosen, len(chosen)):
                    bus.publish(subject, payload)
                assert bus.complaints() == []
                time.sleep(0.1)


def patiently(action):
    """For a request that may find its service still down."""

    def attempt():
        try:
            return [action()]
        except requests.RequestException as error:
            raise AssertionError(error) from error

    return eventually(attempt, PATIENCE, 0.2)[0]


class Chaos:
    """
    Each sandbox holds a file on its disk and one in its memory, which are written anew before each
    operation. A snapshot must have what they held when it was taken.
    """

    def __init__(self, cluster, seed):
        self.cluster, self.api, self.head = cluster, cluster.api, cluster.head
        self.seed, self.chance = seed, random.Random(seed)
        self.sandbox = None
        self.disk = self.memory = None  # the hashes that the sandbox should have
        self.snapshots = {}  # the same two for each id
        self.tally = Counter()

    def run(self, count):
        faults = OF_HEAD + OF_NODE + OTHERS
        # The two lengths have no common factor, so every pair comes before any comes again.
        plan = zip(
            itertools.cycle(self.chance.sample(faults, len(faults))),
            itertools.cycle(self.chance.sample(OPERATIONS, len(OPERATIONS))),
        )
        with Witness(self.cluster), Echo(self.head.environment_of("berth-api")) as self.echo:
            for number, (fault, verb) in enumerate(itertools.islice(plan, count), 1):
                began = time.monotonic()
                outcome = self.round(fault, verb)
                print(number, fault, verb, outcome, f"{time.monotonic() - began:.0f} s", flush=True)
            self.check_snapshots()
        self.check_nothing_is_left()
        print(f"seed {self.seed}: {count} faults;", dict(self.tally))

    def begin(self, method, path, body=None):
        headers = {"Idempotency-Key": os.urandom(16).hex()}
        return patiently(lambda: self.api.request(method, path, 202, json=body, headers=headers))

    def finish(self, accepted):
        path = f"/operations/{accepted.json()['operation_id']}"

        def ended():
            operation = self.api.get(path, headers=WAIT)
            assert operation["completed_at"], operation
            return operation

        return patiently(ended)

    def must(self, method, path, body=None):
        operation = self.finish(self.begin(method, path, body))
        assert operation["state"] == "succeeded", operation
        return operation

    def record(self):
        return patiently(self.sandbox.record)

    def hashes(self, sandbox):
        script = "for f in data /dev/shm/data; do [ -e $f ] && sha256sum < $f || echo none; done"
        return tuple(line.split()[0] for line in patiently(lambda: sandbox.sh(script)).split("\n"))

    def write(self):
        data = self.chance.randbytes(1 << 16)
        patiently(lambda: self.sandbox.put("data", data))
        patiently(lambda: self.sandbox.sh("cp data /dev/shm/data"))
        self.disk = self.memory = hashlib.sha256(data).hexdigest()

    def note_snapshots(self, sandbox):
        for snapshot in patiently(lambda: list(self.api.all_of("/snapshots"))):
            if snapshot["sandbox_id"] == sandbox.id and snapshot["origin"] != "superseded":
                memory = self.memory if snapshot["snapshot_type"] == "full" else "none"
                self.snapshots.setdefault(snapshot["id"], (self.disk, memory))

    def prepare(self, verb):
        """Leaves a sandbox fit for the operation, with its newest snapshot durable."""
        if not self.sandbox:
            self.sandbox = Sandbox(self.api, self.must("POST", "/sandboxes", {})["target_id"])
            self.write()
            self.must("POST", f"{self.sandbox.path}:checkpoint", {"label": "first"})
            self.note_snapshots(self.sandbox)
        self.write()
        node = self.cluster.nodes[self.record()["node_id"]]
        if verb in STATE_BEFORE:
            self.must("POST", f"{self.sandbox.path}:{'suspend' if verb == 'wake' else 'stop'}")
            self.note_snapshots(self.sandbox)
        newest = f"/snapshots/{self.record()['latest_snapshot_id']}"
        eventually(lambda: self.api.get(newest)["durable"], PATIENCE)
        return node

    def start(self, verb, node):
        if verb == "create":
            return self.begin("POST", "/sandboxes", {})
        if verb == "delete":
            return self.begin("DELETE", self.sandbox.path)
        if verb == "drain":
            return patiently(lambda: self.api.post(f"/nodes/{node.name}:drain")) and None
        bodies = {"rollback": {"snapshot_name": "first"}, "checkpoint": {"label": "kept"}}
        return self.begin("POST", f"{self.sandbox.path}:{verb}", bodies.get(verb, {}))

    @contextmanager
    def lasting(self, fault, node):
        """Those that begin before the operation does."""
        with ExitStack() as stack:
            if fault == "no_s3":
                stack.enter_context(self.cluster.without_s3())
            yield
            time.sleep(self.chance.choice([0, 0.01, 0.05, 0.15, 0.4]))
            if fault.endswith("partition"):
                stack.enter_context(node.cut_off())
            self.strike(fault, node)

    def strike(self, fault, node):
        if fault in OF_NODE:
            node.kill(fault)
        elif fault == "postgres":
            server = self.head.pid_of(fault)
            for pid in [server, *children_of(server)]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        elif fault in OF_HEAD:
            replica = self.cluster.replicas.get(fault)
            if replica and self.chance.random() < 0.5:
                replica.__exit__()
                replica.__enter__()
            self.head.kill(fault)
        elif fault == "wipe_bus":
            os.kill(self.head.pid_of("nats-server"), signal.SIGSTOP)
            shutil.rmtree(self.head.state / "nats/jetstream")
            self.head.kill("nats-server")
        elif fault == "replay_events":
            self.echo.replay(self.chance)
        elif fault == "long_partition":
            lost = f"SELECT lost FROM leases WHERE node_id = '{node.name}'"
            eventually(lambda: self.head.sql(lost) == "t", PATIENCE, 0.5)
            time.sleep(self.chance.uniform(0, 3))
        else:
            time.sleep(self.chance.uniform(1, 14 if fault == "no_s3" else LEASE))

    def sql(self, statement):
        try:
            return self.head.sql(statement)
        except subprocess.CalledProcessError as error:
            raise AssertionError(error.stderr) from error

    def await_calm(self):
        """Every node has a lease and the VMs that it should, and every operation has ended."""

        def is_calm():
            if self.sql("SELECT count(*) FROM operations WHERE completed_at IS NULL") != "0":
                return False
            well = self.sql(
                "SELECT id, (SELECT count(*) FROM sandboxes s WHERE s.node_id = id_of)"
                " FROM (SELECT id, id id_of FROM nodes JOIN leases ON node_id = id"
                f"  WHERE NOT lost AND least(seen_at, renewed_at) > '{since}') n"
            )
            counts = dict(line.split("|") for line in well.splitlines())
            return all(
                counts.get(n.name) == str(len(n.vmms())) for n in self.cluster.nodes.values()
            )

        since = eventually(lambda: self.sql("SELECT now()"), PATIENCE)
        eventually(is_calm, PATIENCE, 0.2)

    def check_others(self, verb, operation):
        """The sandboxes that the operation has made are checked, and deleted."""
        for record in patiently(lambda: list(self.api.all_of("/sandboxes"))):
            other = Sandbox(self.api, record["id"])
            if other.id == self.sandbox.id:
                continue
            assert verb == "create" or operation["state"] == "succeeded", record
            if verb == "fork" and record["state"] == "running":
                assert self.hashes(other) == (self.disk, self.memory)
            self.must("DELETE", other.path)

    def check_sandbox(self, fault, verb, operation, before):
        record = self.record()
        was_recovered = record["recovery"] != before["recovery"]
        succeeded = operation["state"] == "succeeded"
        assert not was_recovered or fault in COSTLY, record
        self.tally["recoveries"] += was_recovered
        if record["state"] == "failed":
            # It has lost its VM too often since one snapshot, and is brought back only on request.
            recoveries = self.sql(
                "SELECT count(*) FROM operations WHERE cause = 'recovery'"
                f" AND snapshot_id = '{record['latest_snapshot_id']}'"
            )
            assert fault in COSTLY and int(recoveries) >= 3, record
            self.disk, self.memory = self.snapshots[record["latest_snapshot_id"]]
        elif was_recovered:
            source = record["recovery"]["snapshot_id"]
            was_newest = source == before["latest_snapshot_id"] or source not in self.older
            assert was_newest or (verb == "rollback" and succeeded), record
            self.disk, self.memory = self.snapshots[source]
        elif verb == "rollback" and succeeded:
            self.disk, self.memory = self.snapshots[operation["result"]["snapshot_id"]]
        if record["state"] == "stopped" or (verb == "start" and succeeded and not was_recovered):
            self.memory = "none"
        if record["state"] != "running":
            verb = "start" if record["state"] == "stopped" else "restore"
            self.must("POST", f"{self.sandbox.path}:{verb}")
        assert self.hashes(self.sandbox) == (self.disk, self.memory), record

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
        assert record["node_id"] != node.name and record["state"] in ("running", "failed"), record
        return {"state": "succeeded"}

    def round(self, fault, verb):
        node = self.prepare(verb)
        before, self.older = self.record(), set(self.snapshots)
        if verb == "create":
            node = self.cluster.other_than(node)
        with self.lasting(fault, node):
            accepted = self.start(verb, node)
        operation = accepted and self.finish(accepted)
        self.await_calm()
        if verb == "drain":
            operation = self.finish_drain(node)

        outcome = operation["state"]
        self.tally[outcome] += 1
        if outcome != "succeeded":
            outcome += f": {operation['terminal_error']['message'][:100]}"
            assert fault in COSTLY or fault == "no_s3", operation
        self.note_snapshots(self.sandbox)
        self.check_others(verb, operation)
        if verb == "delete":
            assert outcome == "succeeded"
            self.sandbox = None
        else:
            self.check_sandbox(fault, verb, operation, before)
        return outcome

    def check_snapshots(self):
        """Each is restored on the node that did not take it."""
        ready = [each for each in self.api.all_of("/snapshots") if each["state"] == "ready"]
        ids = [each["id"] for each in ready if each["id"] in self.snapshots]
        for snapshot in ids:
            eventually(lambda: self.api.get(f"/snapshots/{snapshot}")["durable"], PATIENCE)  # noqa: B023
        if self.sandbox:
            # Its snapshots go with it, so it stays until they are checked.
            self.must("POST", f"{self.sandbox.path}:suspend")
        for snapshot in ids:
            taker = self.sql(f"SELECT node_id FROM snapshots WHERE id = '{snapshot}'")
            self.head.cli("node", "close", taker)
            with self.api.create(snapshot_id=snapshot) as copy:
                assert self.hashes(copy) == self.snapshots[snapshot]
            self.head.cli("node", "open", taker)
        self.tally["snapshots restored by hash"] = len(ids)

    def check_nothing_is_left(self):
        if self.sandbox:
            self.sandbox.delete()
        for snapshot in list(self.api.all_of("/snapshots")):
            self.api.request("DELETE", f"/snapshots/{snapshot['id']}")

        def leftovers():
            found = list(self.cluster.s3.keys("cluster/snapshots/snap_"))
            found += self.cluster.s3.keys("cluster/chunks/org_")
            for node in self.cluster.nodes.values():
                found += node.vms()
                found += [p for each in ("incoming/*", "snapshots/snap_*", "snapshots/.*")
                          for p in node.store.glob(each)]  # fmt: skip
                keeper = node.pid_of("berth-keeper")
                # The first of its PID namespace, and the one that resizes the store.
                found += children_of(keeper)[2 + bool(node.spare_vm()) :]
                own = [
                    os.readlink(f"/proc/{each}/ns/net") for each in (keeper, *children_of(keeper))
                ]
                held = node.descriptors_of("berth-keeper")
                found += [each for each in held if each.startswith("net:") and each not in own]
            assert found == [], found
            return True

        eventually(leftovers, PATIENCE, 1)
        assert self.sql("SELECT sum(used_vcpu + used_memory_mib) FROM nodes") == "0"
