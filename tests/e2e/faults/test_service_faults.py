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
def own():
    """Has room for three sandboxes, and no pool."""
    with PreparedStack(
        "--pool", "0", "--cpu-overcommit", str(3.5 / os.cpu_count()), "--queue-timeout", "5s"
    ) as stack:
        yield stack


@pytest.fixture(scope="module")
def survivor(own):
    with own.api.create() as sandbox:
        yield sandbox


def await_api(stack):
    def is_ready():
        try:
            return requests.get(f"{stack.api.url}/readyz").ok
        except requests.ConnectionError:
            return False

    eventually(is_ready)


@pytest.mark.parametrize("member", [*SERVICES, "nats-server", "postgres"])
def test_a_killed_member_costs_no_sandbox_operation_or_output(own, survivor, member):
    script = f"echo before; until test -e {member}; do sleep 0.1; done; echo after"
    command = survivor.command("bash", "-c", script)
    seen = [next(event for event in command.events() if event.name == "stdout")]
    accepted = own.api.post("/sandboxes", {}, 202)

    own.kill(member, signal.SIGQUIT if member == "postgres" else signal.SIGKILL)
    await_api(own)
    assert (
        own.api.get(f"/operations/{accepted['operation_id']}", headers=WAIT)["state"] == "succeeded"
    )
    with Sandbox(own.api, accepted["sandbox_id"]) as newcomer:
        assert newcomer.sh("echo alive") == "alive"
    survivor.sh(f"touch {member}")
    assert output_of(seen + list(command.events(seen[-1].id))) == b"before\nafter\n"
    eventually(lambda: own.vms() == {own.vm_of(survivor)})


def test_an_open_stream_rides_out_a_restart_of_the_node(own, survivor):
    events = survivor.command(
        "bash", "-c", "for i in $(seq 40); do echo $i; sleep 0.05; done"
    ).events()
    seen = [next(event for event in events if event.name == "stdout")]
    own.kill("berth-node")
    assert output_of(seen + list(events)).split() == [str(i).encode() for i in range(1, 41)]


def await_fault(stack, fault):
    eventually(lambda: stack.api.get("/nodes")["data"][0]["fault"] == fault)
    assert stack.api.get("/nodes")["data"][0]["state"] == ("unhealthy" if fault else "ready")


@pytest.mark.slow
def test_a_node_is_ready_only_while_its_store_can_be_written(own):
    (own.store / "vms").chmod(0o500)
    try:
        await_fault(own, "its store cannot be written")
        assert "its store cannot be written" in own.doctor(status=1)
    finally:
        (own.store / "vms").chmod(0o700)
    await_fault(own, None)


@pytest.mark.slow
def test_a_node_whose_keeper_is_out_of_reach_is_given_no_sandbox(own):
    door = Path(f"/proc/{own.supervisor()}/root/{VIEW}/run/keeper-node")
    hidden = door.rename(door.with_suffix(".hidden"))
    try:
        await_fault(own, "its keeper does not answer")
        refused = own.api.operate("POST", "/sandboxes", {}, "failed")
    finally:
        hidden.rename(door)
    assert refused["terminal_error"]["message"] == (
        "no node is running and open; local is unhealthy: its keeper does not answer"
    )
    Sandbox(own.api, refused["target_id"]).delete()
    own.api.create().delete()


def test_a_full_node_queues_and_then_says_so(own, survivor):
    first, second = own.api.create(), own.api.create()
    refused = own.api.operate("POST", "/sandboxes", {}, "failed")
    assert refused["terminal_error_code"] == "capacity_unavailable"
    assert "every node is full" in refused["terminal_error"]["message"]
    with Sandbox(own.api, refused["target_id"]) as failed:
        assert failed.record()["state"] == "failed"
        own.api.post(f"{failed.path}:exec", {"command": ["true"]}, 409)
    assert b"no node is large enough" in own.cli("create", "--vcpu", "4", status=125).stderr

    waiting = own.api.post("/sandboxes", {}, 202)
    own.sql("UPDATE operations SET created_at = now() + '1 hour' WHERE completed_at IS NULL")
    path = f"/operations/{waiting['operation_id']}"
    eventually(lambda: own.api.get(path)["progress_message"] == "waiting for room on a node")
    first.delete()
    assert own.api.get(path, headers=WAIT)["state"] == "succeeded"
    Sandbox(own.api, waiting["sandbox_id"]).delete()
    second.delete()


def test_only_the_keeper_is_root_and_only_two_know_the_database(own):
    assert [name for name in SERVICES if Path(f"/proc/{own.pid_of(name)}").stat().st_uid == 0] == []
    assert [
        name for name in SERVICES if "BERTH_DATABASE_URL" in own.environment_of(name)
    ] == SERVICES[:2]
    assert "BERTH_NATS_URL" not in own.environment_of("berth-keeper")


def test_stale_doubled_and_malformed_events_change_nothing(own, survivor):
    with own.api.create() as gone:
        pass
    eventually(lambda: own.api.history(type="sandbox.deleted", sandbox_id=gone.id))
    past = own.api.history(sandbox_id=gone.id) + own.api.history(
        sandbox_id=survivor.id, type="sandbox.placed"
    )

    with Bus(own.environment_of("berth-api")) as bus:
        for event in past[::-1] + past:
            entity, name = event["type"].split(".")
            subject = f"berth.{event['scope']}.{entity}.{event['subject_id']}.{name}"
            for payload in (
                msgpack.packb(event),
                msgpack.packb(event)[:-3],
                b"\xdd\xff\xff\xff\xff",
            ):
                bus.publish(subject, payload)
        assert bus.complaints() == []

    # A whole lifecycle passes through every service after all that.
    own.api.create().delete()
    own.api.request("GET", gone.path, 404)
    assert survivor.sh("echo alive") == "alive"
    eventually(lambda: own.vms() == {own.vm_of(survivor)})


def test_the_data_path_wants_a_signed_ticket(own, survivor):
    ticket = {
        "sandbox_id": survivor.id,
        "generation": 1,
        "expires_us": 2**62,
        "signature": "0" * 64,
    }
    frame = b"ticket\0" + msgpack.packb(ticket)
    address = own.sql("SELECT data_address FROM nodes").removeprefix("local@")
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


def test_up_says_how_to_mend_what_is_missing(own, tmp_path):
    def complaint(*arguments, status=125, **options):
        (line,) = own.cli("up", *arguments, status=status, **options).stderr.decode().splitlines()
        return line

    fresh = ["--state", str(tmp_path / "new"), "--port", str(free_port())]
    assert "choose another with --port" in complaint(*fresh[:2], "--port", str(own.port))
    assert "must be a whole number" in complaint("--pool", "many", status=2)
    assert "must be a size" in complaint("--store-size", "big", status=2)
    assert not (tmp_path / "new").exists()
    (tmp_path / "thesis.tex").write_text("precious")
    assert "holds other files" in complaint("--state", str(tmp_path), *fresh[2:])
    own.cli("down", "--purge", "--state", str(tmp_path), status=125)
    assert (tmp_path / "thesis.tex").exists()

    def without(path):
        script = f'mount -t tmpfs none {path} && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", own.program, "up", *fresh]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert "modprobe loop" in without("/dev")
    assert "install the package postgresql" in without("/usr/lib/postgresql")
    assert "run sudo berth up" in own.cli_as_nobody("up").stderr.decode()
    assert b"up already" in own.cli("up").stdout


@pytest.mark.skipif(os.environ.get("BERTH_RUNTIME") == "firecracker", reason="it has no spare")
def test_a_spare_vmm_that_ends_once_it_is_taken_is_replaced(own):
    own.api.create().delete()
    spare, snapshots = eventually(own.spare_vm), own.pid_of("berth-snapshots")
    vmm = own.vmm_named(spare)
    eventually(lambda: "qemu" in read_or_empty(f"/proc/{vmm}/cmdline"))
    os.kill(snapshots, signal.SIGSTOP)
    try:
        made = own.api.post("/sandboxes", {}, 202)
        wanted = {"type": "snapshot.wanted", "operation_id": made["operation_id"]}
        assert eventually(lambda: own.api.history(**wanted))[0]["subject_id"] == spare
        os.kill(vmm, signal.SIGKILL)
    finally:
        os.kill(snapshots, signal.SIGCONT)
    assert own.api.get(f"/operations/{made['operation_id']}", headers=WAIT)["state"] == "succeeded"
    with Sandbox(own.api, made["sandbox_id"]) as sandbox:
        assert sandbox.sh("echo here") == "here" and own.vm_of(sandbox) != spare
