"""The supervisor restarts a member that has hung, and no other."""

import os
import shutil
import signal
import time
from contextlib import contextmanager

import pytest
from support.clients import jetstream
from support.clients.bus import Bus
from support.prepared import PreparedStack
from support.stack import VIEW, Program, Stack, children_of, stalled, state_of
from support.store import run_inside
from support.waiting import eventually

TIMEOUT = 4


@pytest.fixture(scope="module")
def stack():
    with PreparedStack("--pool", "0", "--watchdog-timeout", f"{TIMEOUT}s") as running:
        yield running


def await_restart(stack, name, old):
    eventually(lambda: stack.pid_of(name) not in (None, old), 120)
    assert f"{name} has not answered" in stack.log()


@contextmanager
def stopped(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.slow
def test_a_stack_that_was_frozen_as_a_whole_loses_no_member(stack):
    """The supervisor goes on first, and finds that all have been silent for too long."""
    names = ["postgres", "nats-server", "berth-api", "berth-node", "berth-keeper"]
    members = [stack.pid_of(name) for name in names]
    with stopped(stack.supervisor(), *members):
        time.sleep(2 * TIMEOUT)
    time.sleep(TIMEOUT)
    assert [stack.pid_of(name) for name in names] == members
    assert "has not answered" not in stack.log()


@pytest.mark.slow
def test_a_member_that_waits_for_its_disk_is_left_alone(stack):
    """The snapshot service writes to its store as it starts, before its first heartbeat."""
    store = f"/{VIEW}/store"
    run_inside(stack, "fsfreeze", "--freeze", store)
    try:
        stack.kill("berth-snapshots")
        waiting = stack.pid_of("berth-snapshots")
        time.sleep(2 * TIMEOUT)
    finally:
        run_inside(stack, "fsfreeze", "--unfreeze", store)
    assert stack.pid_of("berth-snapshots") == waiting
    assert "has not answered" not in stack.log()


def test_members_that_hang_are_restarted_and_the_keeper_last(stack):
    names = ["postgres", "nats-server", "berth-api", "berth-scheduler", "berth-keeper"]
    hung = {name: stack.pid_of(name) for name in names}
    for pid in *hung.values(), children_of(hung["postgres"])[0]:
        os.kill(pid, signal.SIGSTOP)
    for name, pid in hung.items():
        await_restart(stack, name, pid)
    assert f"berth-keeper has not answered for {3 * TIMEOUT} s" in stack.log()
    eventually(lambda: stack.cli("ls", status=None).returncode == 0)
    with stack.api.create() as sandbox:
        assert sandbox.sh("echo works") == "works"


@pytest.mark.slow
def test_nats_is_restarted_when_a_full_disk_has_ended_its_jetstream(stack):
    """Its core goes on answering, whether JetStream then turns itself off or deadlocks."""
    directory = f"/{VIEW}/nats/jetstream"
    run_inside(stack, "mount", "-t", "tmpfs", "-o", "size=4m,mode=777", "tmpfs", directory)
    stack.kill("nats-server")
    settings = stack.environment_of("berth-scheduler")
    eventually(lambda: jetstream.accepts_events(settings))
    server = stack.pid_of("nats-server")
    filler = stack.store.parent / "nats/jetstream/filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(4 << 20))
    with Bus(settings) as bus:
        for _ in range(8):
            bus.publish(jetstream.SUBJECT, bytes(1 << 16))
        eventually(lambda: not jetstream.accepts_events(settings))
    filler.unlink()
    await_restart(stack, "nats-server", server)
    eventually(lambda: jetstream.accepts_events(settings))


@pytest.mark.slow
def test_the_bus_of_a_cluster_is_probed_over_tls():
    leader = Stack("--pool", "0", "--watchdog-timeout", "2s", "--advertise", "localhost")
    leader.options += ("--objects", f"/{VIEW}/objects")
    leader.environment.setdefault("BERTH_ACCELERATOR", "any")
    with leader:
        time.sleep(TIMEOUT)
        assert "nats-server has not answered" not in leader.log()


def test_a_lock_file_from_before_a_power_cut_does_not_keep_the_database_down(stack):
    """Its process id has gone to a process of the same user, such as the host's own PostgreSQL."""
    lock = stack.state / "postgres/postmaster.pid"
    _, rest = lock.read_text().split("\n", 1)
    stack.down()
    with Program(["sleep", "600"], user="postgres", cwd="/") as other:
        lock.write_text(f"{other.pid}\n{rest}")
        shutil.chown(lock, "postgres")
        stack.up()
        other.kill()


def test_vms_are_paused_when_the_lease_expires_under_a_hung_keeper():
    with PreparedStack("--pool", "0", "--lease", "5s") as stack, stack.api.create() as sandbox:
        sandbox.sh("echo kept > /dev/shm/word")
        vmm = stack.vmm_of(sandbox)
        with stalled(stack, "berth-keeper"):
            eventually(lambda: state_of(vmm) == "T")
        eventually(lambda: state_of(vmm) != "T")
        assert eventually(lambda: sandbox.sh("cat /dev/shm/word")) == "kept"
