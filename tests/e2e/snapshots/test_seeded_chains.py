"""A busy guest's memory and disk, across a seeded chain of checkpoints, forks and lazy wakes.

BERTH_TEST_SEED chooses the seed.
"""

import json
import os
import random
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.api import Sandbox
from support.guest import act, checkpoint
from support.store import EvictingStack, file_servers
from support.waiting import eventually

from e2e.snapshots import churn

SEED = int(os.environ.get("BERTH_TEST_SEED", "1"))
MIB = 1 << 20
ASK = "rm -f answer; touch ask; until [ -e answer ]; do sleep 0.2; done; cat answer"


def check_against_replay(sandbox, replay):
    found = json.loads(sandbox.sh(ASK, timeout="10m"))
    while replay.steps < found["steps"]:
        replay.step()
    assert found == replay.checksums()


def check_against_live_memory(stack, sandbox):
    """Compares a snapshot with the memory of the paused VMM that it was taken from."""
    act(sandbox, "pause")
    memory = stack.store / "snapshots" / checkpoint(sandbox) / "memory"
    vmm = stack.vmm_of(sandbox)
    mappings = Path(f"/proc/{vmm}/maps").read_text().splitlines()
    line = next(each for each in mappings if each.endswith("/memory"))
    with open(f"/proc/{vmm}/mem", "rb", buffering=0) as live, open(memory, "rb") as stored:
        live.seek(int(line.split("-")[0], 16) - int(line.split()[2], 16))
        differing = [
            offset
            for offset in range(0, memory.stat().st_size, MIB)
            if live.read(MIB) != stored.read(MIB)
        ]
    assert differing == []
    act(sandbox, "resume")


@pytest.mark.slow
def test_a_busy_guest_is_unchanged_by_a_chain_of_snapshots(tmp_path):
    steps = ["checkpoint"] * 4 + ["fork", "wake", "wake", "kill the node service"]
    random.Random(SEED).shuffle(steps)
    print(SEED, steps)
    replay = churn.Churn(SEED, tmp_path)
    with EvictingStack() as stack, ExitStack() as sandboxes:
        sandbox = sandboxes.enter_context(stack.api.create())
        sandbox.put("churn.py", Path(churn.__file__).read_bytes())
        sandbox.sh(f"python3 churn.py {SEED} &> churn.log &")
        check_against_replay(sandbox, replay)
        for step in steps:
            if step == "checkpoint":
                checkpoint(sandbox)
            elif step == "fork":
                parent, (child,) = sandbox, act(sandbox, "fork")["sandbox_ids"]
                sandbox = sandboxes.enter_context(Sandbox(stack.api, child))
                parent.delete()
            elif step == "wake":
                act(sandbox, "suspend")
                stack.await_eviction()
                act(sandbox, "wake")
                assert file_servers(stack)
            else:
                stack.kill("berth-node")
                eventually(lambda s=sandbox: s.sh("echo adopted") == "adopted")
            if step != "checkpoint":
                check_against_replay(sandbox, replay)
        checkpoint(sandbox)
        if sandbox.record()["runtime"] == "qemu":
            check_against_live_memory(stack, sandbox)
        act(sandbox, "suspend")
        act(sandbox, "wake")
        check_against_replay(sandbox, replay)
