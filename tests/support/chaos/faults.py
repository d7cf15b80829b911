"""The faults that the runner injects, and the worst effect that each is allowed to have."""

import itertools
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum

import requests

from support.clients.bus import Bus
from support.cluster import LEASE
from support.disks import MIB, take_all_space
from support.stack import children_of, kill_each, signal_each, state_of, stop_tree
from support.waiting import eventually

HANG_TIMEOUT = 10
# The default is longer than a VMM may hang, and than a node may be silent before it is given up.
# It takes more than 15 minutes to outlast the timeouts that have no setting.
STALL = int(os.environ.get("BERTH_TEST_STALL", max(HANG_TIMEOUT, LEASE * 1.5) + 2))
WATCHDOG_TIMEOUT = STALL + 1
# A stalled keeper is replaced only after three times the watchdog's timeout.
TIMEOUT = max(300, 4 * WATCHDOG_TIMEOUT)
NODE_OPTIONS = [f"--hang-timeout={HANG_TIMEOUT}s", f"--watchdog-timeout={WATCHDOG_TIMEOUT}s"]
HEAD_OPTIONS = [
    *NODE_OPTIONS,
    "--collect-after=5s",
    # Every snapshot is then of a moment that the test knows.
    "--checkpoint-interval=1d",
]
HEAD_MEMBERS = "berth-api berth-scheduler berth-pool postgres nats-server".split()


class Cost(IntEnum):
    """Each includes those before it."""

    NOTHING = 0
    # The operation may fail, with a reason.
    OPERATION = 1
    # The sandbox may boot from its own disk.
    PROCESSES = 2
    # In a cluster the node may be given up, and the sandbox go back to a snapshot.
    NODE = 3


class EventRecorder(threading.Thread):
    """Records every event, to publish some again: duplicated, late and in any order."""

    def __init__(self, head):
        super().__init__(daemon=True)
        self.head, self.received, self.done = head, [], False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done = True
        self.join()

    def connect(self):
        return Bus(self.head.environment_of("berth-api"))

    def run(self):
        while not self.done:
            with suppress(OSError, ValueError, KeyError), self.connect() as bus:
                bus.subscribe("berth.>")
                for message in itertools.takewhile(lambda _: not self.done, bus.messages()):
                    self.received.append(message)
            time.sleep(0.1)

    def replay(self, rng):
        with self.connect() as bus:
            for _ in range(10):
                received = list(self.received)
                chosen = received[-30:] + rng.sample(received, min(len(received), 30))
                for subject, payload in rng.sample(chosen, len(chosen)):
                    bus.publish(subject, payload)
                assert bus.errors() == []
                time.sleep(0.1)


class Injection:
    """
    One fault, on one operation. Each method that injects one also has the operation begin, and
    returns once the fault is over.
    """

    def __init__(self, chaos, node, submit):
        """`submit` sends the operation's request from another thread, and returns a future."""
        self.cluster, self.head, self.node = chaos.cluster, chaos.head, node
        self.chaos, self.rng, self.submit = chaos, chaos.rng, submit
        self.request = None

    def begin(self):
        """Returns a moment after the operation has been accepted."""
        self.request = self.submit()
        self.request.result()
        time.sleep(self.rng.choice([0, 0.01, 0.05, 0.15, 0.4]))

    @contextmanager
    def during(self, condition):
        """The operation is asked for just before the condition begins, or just after."""
        if self.rng.random() < 0.5:
            self.begin()
        with condition:
            self.request = self.request or self.submit()
            yield

    def host_of(self, member):
        return self.head if member in HEAD_MEMBERS else self.node

    def kill(self, member):
        self.begin()
        replica = self.cluster.replicas.get(member)
        if replica and self.rng.random() < 0.5:
            replica.__exit__()
            replica.__enter__()
        if member == "postgres":
            server = self.head.pid_of(member)
            signal_each([server, *children_of(server)], signal.SIGKILL)
        else:
            self.host_of(member).kill(member)

    def kill_vmms(self):
        self.begin()
        kill_each(list(self.node.vmms().values()))

    def crash_guest(self, key):
        """
        The operation meets the recovery, unless it is what gives the sandbox a VM. Were it begun
        first, it might capture the command that crashes the guest, and so would every restore.
        """
        sandbox = self.chaos.sandbox
        if sandbox.record()["state"] != "running":
            self.begin()
            self.chaos.finish(self.request.result())
        before = sandbox.record()
        body = {"command": ["sh", "-c", f"echo {key} > /proc/sysrq-trigger"], "user": "root"}
        command = self.chaos.threads.submit(
            sandbox.api.request, "POST", f"{sandbox.path}:exec", json=body
        )

        def has_crashed():
            record = sandbox.record()
            return record["state"] != "running" or record["recovery"] != before["recovery"]

        eventually(has_crashed, TIMEOUT)
        if not self.request:
            self.begin()
        with suppress(requests.RequestException):
            assert not command.result().ok, command.result().text

    def wipe_bus(self):
        self.begin()
        os.kill(self.head.pid_of("nats-server"), signal.SIGSTOP)
        shutil.rmtree(self.head.state / "nats/jetstream")
        self.head.kill("nats-server")

    def replay_events(self):
        self.begin()
        self.chaos.recorder.replay(self.rng)

    def brief_partition(self):
        self.begin()
        with self.node.cut_off():
            time.sleep(self.rng.uniform(1, LEASE))

    def long_partition(self):
        lost = f"SELECT lost FROM leases WHERE node_id = '{self.node.name}'"
        self.begin()
        with self.node.cut_off():
            eventually(lambda: self.head.sql(lost) == "t", TIMEOUT, 0.5)
            time.sleep(self.rng.uniform(0, 3))

    def no_s3(self):
        with self.during(self.cluster.without_s3()):
            time.sleep(self.rng.uniform(1, 14))

    def kill_stack(self):
        self.begin()
        self.node.kill_all()
        self.node.up()

    def power_cut(self):
        self.begin()
        self.node.cut_power()
        self.node.up()

    def power_cut_of_head(self):
        self.begin()
        for replica in self.cluster.replicas.values():
            replica.__exit__()
        self.head.cut_power()
        self.head.up()
        self.head.cli("node", "close", "local")
        for replica in self.cluster.replicas.values():
            replica.__enter__()

    def keep_full(self, filler, make_room):
        @contextmanager
        def full():
            take_all_space(filler)
            try:
                yield
            finally:
                make_room()

        with self.during(full()):
            # What is freed meanwhile, or added, is taken too.
            end = time.monotonic() + self.rng.uniform(1, 5)
            while time.monotonic() < end:
                time.sleep(0.2)
                take_all_space(filler)

    def full_store(self):
        filler = self.node.store / "filler"
        # Otherwise it would grow to its maximum first, which takes minutes.
        self.node.fill(leaving=512 * MIB)
        self.keep_full(filler, filler.unlink)
        self.node.make_room()

    def full_disk(self):
        self.keep_full(self.node.disk.filler, self.node.make_room)

    def full_disk_of_head(self):
        self.keep_full(self.head.disk.filler, self.head.make_room)

    def stall(self, member):
        """Stops a member for a while, or sometimes until the supervisor replaces it."""
        host, replica = self.host_of(member), self.cluster.replicas.get(member)
        pid = host.pid_of(member)
        pids = [pid, *([replica.process.pid] if replica else [])]

        def stop():
            signal_each(pids, signal.SIGSTOP)
            return pids

        with self.during(stopped((lambda: stop_tree(pid)) if member == "postgres" else stop)):
            time.sleep(STALL)
            if self.rng.random() < 0.5:
                eventually(lambda: host.pid_of(member) not in (None, pid), TIMEOUT, 0.2)

    def stall_vmms(self):
        def stop():
            pids.extend(self.node.vmms().values())
            signal_each(pids, signal.SIGSTOP)
            return pids

        pids, end = [], time.monotonic() + 2 * HANG_TIMEOUT
        with self.during(stopped(stop)):
            while time.monotonic() < end and any(state_of(pid) for pid in pids):
                time.sleep(0.2)

    def stall_host(self):
        """As when a laptop sleeps."""
        with self.during(stopped(lambda: stop_tree(self.node.supervisor()))):
            time.sleep(WATCHDOG_TIMEOUT + 2)


@contextmanager
def stopped(stop):
    """`stop` stops some processes and returns them. Those that are left go on afterwards."""
    handles = []
    for pid in stop():
        with suppress(ProcessLookupError):
            handles.append(os.pidfd_open(pid))
    try:
        yield
    finally:
        for handle in handles:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGCONT)
            os.close(handle)


@dataclass
class Fault:
    cost: Cost
    method: Callable
    arguments: tuple = ()
    # "crash" or "reboot", if it counts towards the limit after which a sandbox is left failed.
    guest_end: str | None = None


def member_fault(method, member, cost):
    return {f"{method.__name__}_{member.removeprefix('berth-')}": Fault(cost, method, (member,))}


def kill(member, cost=Cost.NOTHING):
    return member_fault(Injection.kill, member, cost)


def stall(member, cost=Cost.OPERATION):
    return member_fault(Injection.stall, member, cost)


COMMON_FAULTS = {
    **kill("berth-api"),
    **kill("berth-scheduler"),
    **kill("berth-pool"),
    **kill("postgres"),
    **kill("nats-server"),
    **kill("berth-node"),
    **kill("berth-snapshots"),
    **kill("berth-gateway"),
    **kill("berth-keeper", Cost.PROCESSES),
    **stall("berth-scheduler"),
    **stall("postgres"),
    **stall("nats-server"),
    **stall("berth-node"),
    **stall("berth-snapshots"),
    **stall("berth-gateway"),
    **stall("berth-keeper", Cost.PROCESSES),
    "kill_vmm": Fault(Cost.PROCESSES, Injection.kill_vmms, guest_end="crash"),
    "stall_vmm": Fault(Cost.PROCESSES, Injection.stall_vmms, guest_end="crash"),
    "reboot": Fault(Cost.PROCESSES, Injection.crash_guest, ("b",), "reboot"),
    "panic": Fault(Cost.PROCESSES, Injection.crash_guest, ("c",), "crash"),
    "wipe_bus": Fault(Cost.NOTHING, Injection.wipe_bus),
    "replay_events": Fault(Cost.NOTHING, Injection.replay_events),
    "kill_stack": Fault(Cost.PROCESSES, Injection.kill_stack),
    "power_cut": Fault(Cost.PROCESSES, Injection.power_cut),
    "full_store": Fault(Cost.OPERATION, Injection.full_store),
    "full_disk": Fault(Cost.OPERATION, Injection.full_disk),
}
STANDALONE_FAULTS = {
    **COMMON_FAULTS,
    "stall_host": Fault(Cost.OPERATION, Injection.stall_host),
}
CLUSTER_FAULTS = {
    **COMMON_FAULTS,
    **stall("berth-node", Cost.NODE),
    "kill_stack": Fault(Cost.NODE, Injection.kill_stack),
    "power_cut": Fault(Cost.NODE, Injection.power_cut),
    "brief_partition": Fault(Cost.NODE, Injection.brief_partition),
    "long_partition": Fault(Cost.NODE, Injection.long_partition),
    "no_s3": Fault(Cost.OPERATION, Injection.no_s3),
    "power_cut_of_head": Fault(Cost.OPERATION, Injection.power_cut_of_head),
    "full_disk_of_head": Fault(Cost.OPERATION, Injection.full_disk_of_head),
}
