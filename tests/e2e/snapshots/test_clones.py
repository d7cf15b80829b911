"""Copies of a guest: what they have before their programs run, and what they can be restored on."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import msgpack
import pytest
from support.api import Sandbox
from support.guest import act, put_word_in_memory, word_in_memory
from support.prepared import PreparedStack
from support.stack import VIEW
from support.store import run_inside
from support.templates import Build
from support.waiting import eventually

# Draws random bytes without a break. Under a new name, it tells how often it drew under the old
# one, and what it drew next.
DRAW_RANDOM_BYTES = """
import json, os
name, draws = os.uname().nodename, 0
open("started", "w").close()
while os.uname().nodename == name:
    os.getrandom(8)
    draws += 1
with open("drawn.part", "w") as file:
    json.dump([draws, [os.getrandom(8).hex() for _ in range(100)]], file)
os.rename("drawn.part", "drawn")
"""
FREEZE_GUEST = r"""
import socket
with socket.create_connection(("192.0.0.2", 1023)) as agent:
    agent.sendall(b"\0\0\0\x08freeze\0\x80")
    assert b"done" in agent.recv(100)
"""


@pytest.fixture(scope="module")
def private_stack():
    with PreparedStack("--pool", "0", "--queue-timeout", "3s") as stack:
        yield stack


def unsealed(stack, snapshot_id):
    subvolume = f"/{VIEW}/store/snapshots/{snapshot_id}"
    run_inside(stack, "btrfs", "property", "set", "-ts", subvolume, "ro", "false")
    return stack.store / "snapshots" / snapshot_id


def await_file(sandbox, name):
    return sandbox.sh(f"until [ -e {name} ]; do sleep 0.1; done; cat {name}", timeout="120s")


def freeze(stack, sandbox):
    """Asks the agent as the node does before a capture."""
    subprocess.run(
        [
            "nsenter",
            f"--net=/proc/{stack.vmm_of(sandbox)}/ns/net",
            sys.executable,
            "-c",
            FREEZE_GUEST,
        ],
        check=True,
    )


def is_frozen(sandbox):
    """Reads a file, since a command would wait for the thaw."""
    return sandbox.fetch("/sys/fs/cgroup/commands/cgroup.freeze").text.strip() == "1"


@pytest.mark.parametrize("paused", [False, True], ids=["running", "paused"])
def test_no_program_runs_in_a_fork_before_it_is_reseeded_and_named(api, paused):
    with api.create(resources={"vcpu": min(2, os.cpu_count())}) as parent, ExitStack() as cleanup:
        parent.put("drawer.py", DRAW_RANDOM_BYTES.encode())
        parent.sh("python3 drawer.py > /dev/null 2>&1 &")
        await_file(parent, "started")
        if paused:
            act(parent, "pause")
        ids = act(parent, "fork", count=2)["sandbox_ids"]
        children = [cleanup.enter_context(Sandbox(api, id)) for id in ids]
        if paused:
            act(parent, "resume")
        assert not is_frozen(parent)
        parent.delete()

        draws, drawn = zip(*(json.loads(await_file(each, "drawn")) for each in children))
        # The snapshot may have caught the program inside the call that reads its name.
        assert abs(draws[0] - draws[1]) <= 1
        assert not set(drawn[0]) & set(drawn[1])


def test_a_failed_capture_leaves_no_guest_frozen(stack, sandbox):
    state = stack.store / "vms" / stack.vm_of(sandbox) / "shared/state"
    state.chmod(0o400)
    act(sandbox, "checkpoint", "failed")
    assert not is_frozen(sandbox)


@pytest.mark.slow
def test_a_new_node_service_thaws_a_guest_that_the_last_one_froze(private_stack):
    with private_stack.api.create() as sandbox:
        freeze(private_stack, sandbox)
        assert is_frozen(sandbox)
        private_stack.kill("berth-node")
        # Sooner than the agent would by itself.
        eventually(lambda: not is_frozen(sandbox), timeout=45)
        assert sandbox.sh("echo running") == "running"


def test_a_guest_is_not_offered_nested_virtualization(shared):
    flags = shared.sh("grep -m1 ^flags /proc/cpuinfo").split()
    assert "sse2" in flags and not {"vmx", "svm"} & set(flags)


@pytest.mark.slow
def test_a_base_snapshot_that_stops_loading_is_made_again(private_stack):
    with private_stack.api.create() as older:
        put_word_in_memory(older, "word")
        for base in private_stack.store.glob("snapshots/base_*"):
            (unsealed(private_stack, base.name) / "state").write_bytes(b"of another host kernel")
        with private_stack.api.create() as newer:
            assert newer.sh("echo running") == "running"
        assert "replacing the base snapshot" in private_stack.log()
        act(older, "suspend")
        act(older, "wake")
        assert word_in_memory(older) == "word"


def test_memory_is_not_restored_where_a_cpu_feature_is_missing(private_stack):
    with private_stack.api.create() as sandbox:
        snapshot = act(sandbox, "suspend")["snapshot_id"]
        alter = f"UPDATE snapshots SET machine = %s WHERE id = '{snapshot}'"
        private_stack.sql(alter % "machine || ' avx1024'")
        assert "which no open node has" in act(sandbox, "wake", "failed")["message"]
        # As release 0.1.0 wrote it: a build, an accelerator and a model.
        private_stack.sql(alter % "array_to_string((string_to_array(machine, ' '))[:3], ' ')")
        act(sandbox, "wake")

        path = unsealed(private_stack, snapshot) / "manifest"
        manifest = msgpack.unpackb(path.read_bytes())
        manifest["machine"]["cpu"] += " avx1024"
        path.write_bytes(msgpack.packb(manifest))
        failure = act(sandbox, "rollback", "failed", snapshot_name=snapshot)
        assert "the CPU feature 'avx1024'" in failure["message"]


@pytest.mark.slow
def test_a_delete_does_not_wait_for_the_boot_of_a_template(private_stack):
    """Comes last, since that boot goes on."""
    ready = "[ $(nproc) = 1 ]"
    Build(private_stack.api, "picky", start_command="sleep infinity", ready_command=ready).finish()
    eventually(lambda: not private_stack.vms())
    made = private_stack.api.post(
        "/sandboxes", {"template": "picky", "resources": {"vcpu": 2}}, 202
    )
    eventually(private_stack.vms)
    Sandbox(private_stack.api, made["sandbox_id"]).delete()
    assert private_stack.api.get(f"/operations/{made['operation_id']}")["state"] == "canceled"
    assert private_stack.vms()
