"""Nodes in network namespaces of their own, with S3, TLS, and two of each control service."""

import json
import os
import signal
import socket
import ssl
import time
from contextlib import ExitStack, suppress

import pytest
from support.api import WAIT, Sandbox, output_of
from support.chaos.runner import DuplicateVmCheck, check_nothing_is_left
from support.clients.bus import Bus
from support.cluster import LEASE, Cluster, Node
from support.guest import (
    act,
    await_recovery,
    await_state,
    change_word_in_memory,
    checkpoint,
    put_word_in_memory,
    word_in_memory,
)
from support.stack import read_or_empty
from support.store import durable, file_servers, snapshot_files
from support.waiting import eventually

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def cluster():
    with Cluster("--collect-after", "5s") as running:
        yield running
        check_nothing_is_left(running)


@pytest.fixture
def sandbox(cluster):
    with DuplicateVmCheck(cluster), cluster.api.create() as created:
        put_word_in_memory(created, "word")
        yield created


def is_stopped(pid):
    return read_or_empty(f"/proc/{pid}/stat").rpartition(") ")[2].startswith("T")


def await_move(sandbox, node):
    def has_moved():
        record = sandbox.record()
        return record["state"] == "running" and record["node_id"] != node.name and record

    return eventually(has_moved, 180, 0.2)


def test_sandboxes_spread_over_nodes_that_fetch_the_template_from_s3(cluster, sandbox):
    with cluster.api.create() as second:
        assert {sandbox.record()["node_id"], second.record()["node_id"]} == {"a", "b"}
        # Neither waited for the whole template.
        assert all(file_servers(node) for node in cluster.nodes.values())
        data = os.urandom(4 << 20)
        second.put("blob", data)
        assert Sandbox(cluster.replicas["berth-api"].api, second.id).fetch("blob").content == data
        read = snapshot_files(
            cluster.api, checkpoint(second), "read", path="blob", length=len(data)
        )
        assert read.content == data
    assert not any(list(node.cache.glob("templates/*/disk")) for node in cluster.nodes.values())
    listing = cluster.head.cli("node", "ls").stdout.decode().splitlines()
    assert [line.split()[:2] for line in listing[1:]] == [
        ["a", "ready"],
        ["b", "ready"],
        ["local", "closed"],
    ]


@pytest.mark.slow
def test_a_template_that_is_built_on_one_node_runs_on_both(cluster, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM seed\nCOPY word /word\n")
    (tmp_path / "word").write_text("built")
    cluster.head.cli("template", "build", "own", tmp_path)
    for node in cluster.nodes:
        cluster.head.cli("node", "close", node)
        assert cluster.head.cli("run", "--template", "own", "cat", "/word").stdout == b"built"
        cluster.head.cli("node", "open", node)
    cluster.api.request("DELETE", "/templates/own", 204)
    # The steps' cache outlasts the template by a week, and would look like a leak at the end.
    cluster.head.sql("UPDATE snapshots SET cached_at = cached_at - interval '8 days'")


def test_a_wake_prefers_the_node_with_the_snapshot_and_needs_one_that_can_restore_it(
    cluster, sandbox
):
    home = cluster.node_of(sandbox)
    act(sandbox, "suspend")
    act(sandbox, "wake")
    assert cluster.node_of(sandbox) is home

    snapshot = act(sandbox, "suspend")["snapshot_id"]
    alter = f"UPDATE snapshots SET machine = %s WHERE id = '{snapshot}'"
    cluster.head.sql(alter % "'alien ' || machine")
    waking = cluster.api.post(f"{sandbox.path}:wake", status=202)["operation_id"]
    cluster.head.sql(f"UPDATE operations SET created_at = now() + '-1h' WHERE id = '{waking}'")
    refusal = cluster.api.get(f"/operations/{waking}", headers=WAIT)["terminal_error"]["message"]
    assert "alien qemu" in refusal or "alien firecracker" in refusal
    cluster.head.sql(alter % "substr(machine, 7)")

    cluster.head.cli("node", "close", home.name)
    act(sandbox, "wake")
    cluster.head.cli("node", "open", home.name)
    assert cluster.node_of(sandbox) is not home
    assert word_in_memory(sandbox) == "word"


def test_a_drain_moves_a_sandbox_under_an_attached_command(cluster, sandbox):
    home = cluster.node_of(sandbox)
    script = "echo before; until [ -e go ]; do sleep 0.1; done; echo after"
    events = sandbox.command("bash", "-c", script).events()
    seen = [next(event for event in events if event.name == "stdout")]

    assert cluster.api.post(f"/nodes/{home.name}:drain")["remaining"] == 1
    try:
        sandbox.sh("touch go")
        assert output_of([*seen, *events]) == b"before\nafter\n"
        assert await_move(sandbox, home)["recovery"] is None
        assert word_in_memory(sandbox) == "word"
        cluster.head.cli("node", "drain", home.name)
        assert (home.record()["state"], home.vmms()) == ("closed", {})
        cluster.api.request("DELETE", f"/nodes/{home.name}", 409)
    finally:
        cluster.head.cli("node", "open", home.name)


def test_sigterm_to_the_keeper_moves_its_sandboxes_first(cluster, sandbox):
    home = cluster.node_of(sandbox)
    home.kill("berth-keeper", signal.SIGTERM)
    assert await_move(sandbox, home)["recovery"] is None
    assert word_in_memory(sandbox) == "word"
    eventually(lambda: home.record()["state"] == "ready")


def test_the_last_node_that_goes_down_wakes_its_sandboxes_when_it_is_up(cluster, sandbox):
    home = cluster.node_of(sandbox)
    cluster.head.cli("node", "close", cluster.other_than(home).name)
    try:
        assert "this host's node is running" in home.doctor()
        home.down()
        assert "this host's node is not running" in home.doctor(status=1)
        assert sandbox.record()["state"] == "suspended"
    finally:
        home.up()
        eventually(lambda: sandbox.record()["state"] == "running")
        cluster.head.cli("node", "open", cluster.other_than(home).name)
    assert (word_in_memory(sandbox), sandbox.record()["recovery"]) == ("word", None)


def test_a_node_that_is_cut_off_is_fenced_and_its_disk_is_kept(cluster, sandbox):
    home = cluster.node_of(sandbox)
    snapshot = durable(cluster.api, checkpoint(sandbox))["id"]
    # Without its record it is nobody's parent, and is still what the sandbox falls back to.
    cluster.api.request("DELETE", f"/snapshots/{snapshot}", 204)
    sandbox.sh("echo only here > late; sync")
    change_word_in_memory(sandbox, "lost")
    (vmm,) = home.vmms().values()

    with ExitStack() as partition:
        with cluster.without_s3():
            not_uploaded = checkpoint(sandbox)
            assert "S3 at" in act(sandbox, "suspend", "failed")["message"]
            assert word_in_memory(sandbox) == "lost"
            partition.enter_context(home.cut_off())
        recovery = await_move(sandbox, home)["recovery"]
        assert is_stopped(vmm)
        assert (recovery["snapshot_id"], home.name in recovery["cause"]) == (snapshot, True)
        assert word_in_memory(sandbox) == "word"

    def salvaged():
        snapshots = cluster.api.all_of(f"{sandbox.path}/snapshots")
        return next((each["id"] for each in snapshots if each["origin"] == "superseded"), None)

    disk = durable(cluster.api, eventually(salvaged, 180))["id"]
    read = snapshot_files(cluster.api, disk, "read", path="late", length=99)
    assert read.content == b"only here\n"
    eventually(lambda: not home.vmms() and home.record()["state"] == "ready")
    durable(cluster.api, not_uploaded)


@pytest.mark.slow
def test_a_sandbox_that_has_not_run_elsewhere_goes_on_from_its_disk_when_its_node_returns(
    cluster, sandbox
):
    home = cluster.node_of(sandbox)
    sandbox.sh("echo only here > late; sync")
    with home.cut_off():
        await_state(sandbox, "failed")
    assert await_recovery(sandbox)["source"] == "disk"
    assert sandbox.sh("cat late") == "only here"
    eventually(lambda: home.record()["state"] == "ready")


@pytest.mark.slow
def test_a_durable_suspend_succeeds_although_its_node_is_lost_before_reporting_it(cluster, sandbox):
    home, sql = cluster.node_of(sandbox), cluster.head.sql
    change_word_in_memory(sandbox, "newest")
    # No report of the node's can be recorded, until it has been given up.
    sql(
        "ALTER TABLE sandboxes ADD CONSTRAINT refuse_report CHECK"
        f" (id <> '{sandbox.id}' OR state <> 'suspended')"
    )
    with ExitStack() as partition:
        try:
            operation = cluster.api.post(f"{sandbox.path}:suspend", status=202)["operation_id"]
            eventually(
                lambda: sql(
                    f"SELECT id FROM snapshots WHERE sandbox_id = '{sandbox.id}' AND durable"
                )
            )
            partition.enter_context(home.cut_off())
            eventually(
                lambda: sql(f"SELECT lost FROM leases WHERE node_id = '{home.name}'") == "t", 180
            )
        finally:
            sql("ALTER TABLE sandboxes DROP CONSTRAINT refuse_report")
        assert cluster.api.get(f"/operations/{operation}", headers=WAIT)["state"] == "succeeded"
        act(sandbox, "wake")
        assert word_in_memory(sandbox) == "newest"
    eventually(lambda: home.record()["state"] == "ready", 180)


@pytest.mark.slow
def test_an_outage_of_the_bus_pauses_vms_and_rolls_nobody_back(cluster, sandbox):
    (vmm,) = cluster.node_of(sandbox).vmms().values()
    bus = cluster.head.pid_of("nats-server")
    # With no other node alive the scheduler would wait in any case.
    cluster.head.sql(
        "INSERT INTO leases (node_id, host_id, tenure, renewed_at, ends_at, held_since)"
        " VALUES ('bystander', 'h', 't', now() + '1h', now() + '1h', now() + '-1h')"
    )
    os.kill(bus, signal.SIGSTOP)
    try:
        eventually(lambda: is_stopped(vmm))
        # Past the time at which a scheduler that was in touch would have given up.
        time.sleep(LEASE * 0.75)
    finally:
        os.kill(bus, signal.SIGCONT)
    eventually(lambda: not is_stopped(vmm))
    cluster.head.sql("DELETE FROM leases WHERE node_id = 'bystander'")
    assert (word_in_memory(sandbox), sandbox.record()["recovery"]) == ("word", None)


@pytest.mark.slow
def test_nodes_that_return_from_a_common_outage_one_by_one_roll_nobody_back(cluster, sandbox):
    home, first_back = cluster.node_of(sandbox), cluster.head.pid_of("berth-node")

    def is_true_of_leases(condition):
        return cluster.head.sql(f"SELECT {condition} FROM leases") == "t"

    with home.cut_off(), cluster.other_than(home).cut_off():
        os.kill(first_back, signal.SIGSTOP)
        try:
            eventually(
                lambda: is_true_of_leases(f"max(ends_at) < now() - interval '{LEASE / 2 + 1}s'")
            )
        finally:
            os.kill(first_back, signal.SIGCONT)
        eventually(
            lambda: is_true_of_leases(
                "bool_or(ends_at > now() AND held_since < now() - interval '2s')"
            )
        )
        assert is_true_of_leases("NOT bool_or(lost)")
    eventually(lambda: all(node.record()["state"] == "ready" for node in cluster.nodes.values()))


def test_a_node_has_only_its_own_credentials(cluster):
    settings = cluster.nodes["a"].environment_of("berth-node")
    with Bus(settings) as bus:
        assert bus.greeting["tls_required"]
        bus.subscribe("berth.a.>")
        bus.publish("berth.a.test.test.test", b"")
        assert bus.errors() == []
        for subject in "berth.b.>", "berth.*.sandbox.*.placed", "berth.cluster.>", "_INBOX.>":
            bus.subscribe(subject)
        for subject in "berth.b.test.test.test", "berth.cluster.test.test.test", "$JS.API.INFO":
            bus.publish(subject, b"")
        assert ["Permissions Violation" in line for line in bus.errors()] == [True] * 7
    with Bus({**settings, "BERTH_NATS_CREDENTIAL": None}) as bus:
        assert "Authorization Violation" in bus.reader.readline().decode()

    invitation = cluster.nodes["a"].invitation.read_text()
    for name in "ticket-key", "bus-key", "credential-key", "operator-key":
        assert (cluster.head.state / "secrets" / name).read_text() not in invitation


def test_the_data_path_takes_only_tls_with_the_nodes_own_key(cluster, sandbox):
    home = cluster.node_of(sandbox)
    for listener in "nodes WHERE id", "stores WHERE node_id":
        address = cluster.head.sql(f"SELECT data_address FROM {listener} = '{home.name}'")
        host, port = address.partition("@")[2].split(":")
        assert host == home.address
        # Without TLS this would be refused in a frame, and a handshake would get no alert.
        with socket.create_connection((host, port), 60) as plain, suppress(ConnectionResetError):
            plain.sendall(b"\0\0\0\x08ticket\0\x80")
            assert b"failure" not in plain.recv(4096)
        with (
            socket.create_connection((host, port), 60) as keyless,
            pytest.raises(ssl.SSLError, match="ALERT"),
        ):
            ssl.create_default_context().wrap_socket(keyless, server_hostname="berth")

    # As if the API took this node for the other.
    other = cluster.other_than(home).name
    wrong = f"UPDATE stores SET data_address = '{other}@' || split_part(data_address, '@', 2)"
    snapshot = checkpoint(sandbox)

    def is_refused():
        cluster.head.sql(f"{wrong} WHERE node_id = '{home.name}'")
        return "TLS" in snapshot_files(cluster.api, snapshot, "list", None, path="/").text

    eventually(is_refused)
    eventually(lambda: snapshot_files(cluster.api, snapshot, "list", path="/"))


@pytest.mark.slow
def test_a_node_name_cannot_be_shared_and_a_nodes_own_image_makes_no_new_release(cluster):
    digest = cluster.api.get("/templates/seed")
    twin = Node(cluster.head, "a", 9, templates=["seed"])
    try:
        assert "each needs a name of its own" in twin.try_up().stderr

        notes = twin.cache / "templates/seed/release.json"
        release = {**json.loads(notes.read_text()), "digest": "f" * 64}
        notes.unlink()
        notes.write_text(json.dumps(release))
        twin.name = "c"
        # As Windows would save it.
        text = cluster.head.cli("cluster", "invite", "c").stdout.replace(b"\n", b"\r\n")
        twin.invitation.write_bytes(b"\xef\xbb\xbf" + text)
        twin.up()
        with Bus(cluster.head.environment_of("berth-api")) as bus:
            bus.subscribe("berth.c.template.seed.imported")
            assert b"f" * 64 not in next(bus.messages())[1]
        assert cluster.api.get("/templates/seed") == digest
        twin.down()
    finally:
        twin.__exit__()
    eventually(lambda: cluster.head.cli("node", "rm", "c", status=None).returncode == 0)


@pytest.mark.slow
def test_the_collector_reads_past_the_first_page_of_a_listing(cluster):
    s3, needed = cluster.s3, cluster.s3.keys("cluster/chunks/built-in/")
    filler_keys, unused_chunk = "cluster/snapshots/a.[1-1001]", "cluster/chunks/unused/"
    assert s3.curl(filler_keys, "-X", "PUT", "-d", "").returncode == 0
    assert s3.curl(unused_chunk + "0" * 64, "-X", "PUT", "-d", "").returncode == 0
    eventually(lambda: not s3.keys(unused_chunk), 180, 0.5)
    assert needed and needed <= s3.keys("cluster/chunks/built-in/")
    s3.curl(filler_keys, "-X", "DELETE")
