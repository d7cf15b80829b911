"""Services that are killed, a node that is full, and what a stack leaves behind."""

import os
import signal
import socket
import subprocess
from functools import partial
from pathlib import Path

import msgpack
import pytest
import requests
from support.api import WAIT, Sandbox, output_of
from support.clients.bus import Bus
from support.guest import await_recovery
from support.prepared import PreparedStack
from support.stack import VIEW, free_port, read_or_empty
from support.waiting import eventually

SERVICES = [
    "berth-api",
    "berth-scheduler",
    "berth-pool",
    "berth-snapshots",
    "berth-gateway",
    "berth-node",
]


@pytest.fixture(scope="module")
def stack():
    """Has room for three sandboxes, and no pool."""
    with PreparedStack(
        "--pool", "0", "--cpu-overcommit", str(3.5 / os.cpu_count()), "--queue-timeout", "5s"
    ) as stack:
        yield stack


@pytest.fixture(scope="module")
def survivor(stack):
    with stack.api.create() as sandbox:
        yield sandbox


def await_api(stack):
    def is_ready():
        try:
            return requests.get(f"{stack.api.url}/readyz").ok
        except requests.ConnectionError:
            return False

    eventually(is_ready)


@pytest.mark.parametrize("member", [*SERVICES, "nats-server", "postgres"])
def test_a_killed_member_costs_no_sandbox_operation_or_output(stack, survivor, member):
    script = f"echo before; until test -e {member}; do sleep 0.1; done; echo after"
    command = survivor.command("bash", "-c", script)
    seen = [next(event for event in command.events() if event.name == "stdout")]
    accepted = stack.api.post("/sandboxes", {}, 202)

    stack.kill(member, signal.SIGQUIT if member == "postgres" else signal.SIGKILL)
    await_api(stack)
    assert (
        stack.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)["state"]
        == "succeeded"
    )
    with Sandbox(stack.api, accepted["sandbox_id"]) as newcomer:
        assert newcomer.sh("echo alive") == "alive"
    survivor.sh(f"touch {member}")
    assert output_of(seen + list(command.events(seen[-1].id))) == b"before\nafter\n"
    eventually(lambda: stack.vms() == {stack.vm_of(survivor)})


def test_an_open_stream_survives_a_restart_of_the_node(stack, survivor):
    events = survivor.command(
        "bash", "-c", "for i in $(seq 40); do echo $i; sleep 0.05; done"
    ).events()
    seen = [next(event for event in events if event.name == "stdout")]
    stack.kill("berth-node")
    assert output_of(seen + list(events)).split() == [str(i).encode() for i in range(1, 41)]


def await_fault(stack, fault):
    eventually(lambda: stack.api.get("/nodes")["data"][0]["fault"] == fault)
    assert stack.api.get("/nodes")["data"][0]["state"] == ("unhealthy" if fault else "ready")


@pytest.mark.slow
def test_a_node_is_ready_only_while_its_store_can_be_written(stack):
    (stack.store / "vms").chmod(0o500)
    try:
        await_fault(stack, "its store cannot be written")
        assert "its store cannot be written" in stack.doctor(status=1)
    finally:
        (stack.store / "vms").chmod(0o700)
    await_fault(stack, None)


@pytest.mark.slow
def test_a_node_whose_keeper_is_out_of_reach_is_given_no_sandbox(stack):
    keeper_socket = Path(f"/proc/{stack.supervisor()}/root/{VIEW}/run/keeper-node")
    hidden = keeper_socket.rename(keeper_socket.with_suffix(".hidden"))
    try:
        await_fault(stack, "its keeper does not answer")
        refused = stack.api.operate("POST", "/sandboxes", {}, "failed")
    finally:
        hidden.rename(keeper_socket)
    assert refused["terminal_error"]["message"] == (
        "no node is running and open; local is unhealthy: its keeper does not answer"
    )
    Sandbox(stack.api, refused["target_id"]).delete()
    stack.api.create().delete()


def test_a_full_node_queues_and_then_says_so(stack, survivor):
    first, second = stack.api.create(), stack.api.create()
    refused = stack.api.operate("POST", "/sandboxes", {}, "failed")
    assert refused["terminal_error_code"] == "capacity_unavailable"
    assert "every node is full" in refused["terminal_error"]["message"]
    with Sandbox(stack.api, refused["target_id"]) as failed:
        assert failed.record()["state"] == "failed"
        stack.api.post(f"{failed.path}:exec", {"command": ["true"]}, 409)
    assert b"no node is large enough" in stack.cli("create", "--vcpu", "4", status=125).stderr

    waiting = stack.api.post("/sandboxes", {}, 202)
    stack.sql("UPDATE operations SET created_at = now() + '1 hour' WHERE completed_at IS NULL")
    path = f"/operations/{waiting['operation_id']}"
    eventually(lambda: stack.api.get(path)["progress_message"] == "waiting for room on a node")
    first.delete()
    assert stack.api.get(path, headers=WAIT)["state"] == "succeeded"
    Sandbox(stack.api, waiting["sandbox_id"]).delete()
    second.delete()


def test_only_the_keeper_is_root_and_only_two_know_the_database(stack):
    assert [
        name for name in SERVICES if Path(f"/proc/{stack.pid_of(name)}").stat().st_uid == 0
    ] == []
    assert [
        name for name in SERVICES if "BERTH_DATABASE_URL" in stack.environment_of(name)
    ] == SERVICES[:2]
    assert "BERTH_NATS_URL" not in stack.environment_of("berth-keeper")


def test_stale_doubled_and_malformed_events_change_nothing(stack, survivor):
    with stack.api.create() as gone:
        pass
    eventually(lambda: stack.api.history(type="sandbox.deleted", sandbox_id=gone.id))
    events = stack.api.history(sandbox_id=gone.id) + stack.api.history(
        sandbox_id=survivor.id, type="sandbox.placed"
    )

    with Bus(stack.environment_of("berth-api")) as bus:
        for event in events[::-1] + events:
            entity, name = event["type"].split(".")
            subject = f"berth.{event['scope']}.{entity}.{event['subject_id']}.{name}"
            for payload in (
                msgpack.packb(event),
                msgpack.packb(event)[:-3],
                b"\xdd\xff\xff\xff\xff",
            ):
                bus.publish(subject, payload)
        assert bus.errors() == []

    # A whole lifecycle passes through every service after all that.
    stack.api.create().delete()
    stack.api.request("GET", gone.path, 404)
    assert survivor.sh("echo alive") == "alive"
    eventually(lambda: stack.vms() == {stack.vm_of(survivor)})


def test_the_data_path_requires_a_signed_ticket(stack, survivor):
    ticket = {
        "sandbox_id": survivor.id,
        "generation": 1,
        "expires_us": 2**62,
        "signature": "0" * 64,
    }
    frame = b"ticket\0" + msgpack.packb(ticket)
    address = stack.sql("SELECT data_address FROM nodes").removeprefix("local@")
    with socket.create_connection(address.split(":")) as node:
        node.sendall(len(frame).to_bytes(4, "big") + frame)
        assert b"refused the ticket" in node.makefile("rb").read()


@pytest.mark.slow
def test_a_stack_that_is_killed_or_purged_leaves_nothing(request):
    with PreparedStack("--pool", "0") as stack:
        sandbox = stack.api.create()
        vmm, image = stack.vmm_of(sandbox), str((stack.state / "store.img").stat().st_ino)
        group = stack.cgroups()[0].parent
        # Keeping these open stops another worker's stack from getting their inode numbers.
        for path in stack.state, stack.state / "store.img":
            request.addfinalizer(partial(os.close, os.open(path, os.O_PATH)))
        os.kill(stack.supervisor(), signal.SIGKILL)
        eventually(lambda: not Path(f"/proc/{vmm}").exists())
        eventually(lambda: image not in subprocess.getoutput("losetup -nO BACK-INO").split())

        stack.up()
        assert "its keeper or its host" in await_recovery(sandbox)["cause"]
        vmm = stack.vmm_of(stack.api.create())
        stack.cli("down", "--purge")
        assert not any(
            path.exists()
            for path in (Path(f"/proc/{vmm}"), group, stack.state, stack.home / ".config/berth")
        )
        eventually(lambda: image not in subprocess.getoutput("losetup -nO BACK-INO").split())


def test_up_says_how_to_fix_what_is_missing(stack, tmp_path):
    def error_of(*arguments, status=125, **options):
        (line,) = stack.cli("up", *arguments, status=status, **options).stderr.decode().splitlines()
        return line

    fresh = ["--state", str(tmp_path / "new"), "--port", str(free_port())]
    assert "choose another with --port" in error_of(*fresh[:2], "--port", str(stack.port))
    assert "must be a whole number" in error_of("--pool", "many", status=2)
    assert "must be a size" in error_of("--store-size", "big", status=2)
    assert not (tmp_path / "new").exists()
    (tmp_path / "thesis.tex").write_text("precious")
    assert "holds other files" in error_of("--state", str(tmp_path), *fresh[2:])
    stack.cli("down", "--purge", "--state", str(tmp_path), status=125)
    assert (tmp_path / "thesis.tex").exists()

    def without(path):
        script = f'mount -t tmpfs none {path} && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", stack.program, "up", *fresh]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert "modprobe loop" in without("/dev")
    assert "install the package postgresql" in without("/usr/lib/postgresql")
    assert "run sudo berth up" in stack.cli_as_nobody("up").stderr.decode()
    assert b"up already" in stack.cli("up").stdout


@pytest.mark.skipif(os.environ.get("BERTH_RUNTIME") == "firecracker", reason="it has no spare")
def test_a_spare_vmm_that_ends_once_it_is_taken_is_replaced(stack):
    stack.api.create().delete()
    spare, snapshots = eventually(stack.spare_vm), stack.pid_of("berth-snapshots")
    vmm = stack.vmm_named(spare)
    eventually(lambda: "qemu" in read_or_empty(f"/proc/{vmm}/cmdline"))
    os.kill(snapshots, signal.SIGSTOP)
    try:
        made = stack.api.post("/sandboxes", {}, 202)
        wanted = {"type": "snapshot.wanted", "operation_id": made["operation_id"]}
        assert eventually(lambda: stack.api.history(**wanted))[0]["subject_id"] == spare
        os.kill(vmm, signal.SIGKILL)
    finally:
        os.kill(snapshots, signal.SIGCONT)
    assert (
        stack.api.get(f"/operations/{made['operation_id']}", headers=WAIT)["state"] == "succeeded"
    )
    with Sandbox(stack.api, made["sandbox_id"]) as sandbox:
        assert sandbox.sh("echo here") == "here" and stack.vm_of(sandbox) != spare
