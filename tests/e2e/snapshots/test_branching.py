"""Checkpoints, rollbacks, forks and recovery."""

import hashlib
import json
import os
import random
import re
import time
from contextlib import ExitStack

import pytest
from support.api import Api, Sandbox, output_of
from support.guest import (
    act,
    await_state,
    change_word_in_memory,
    checkpoint,
    kill_vmm,
    put_word_in_memory,
    word_in_memory,
)
from support.waiting import eventually


def fork(cleanup, sandbox, **body):
    return [
        cleanup.enter_context(Sandbox(sandbox.api, id))
        for id in act(sandbox, "fork", **body)["sandbox_ids"]
    ]


@pytest.fixture
def cleanup():
    with ExitStack() as exits:
        yield exits


def test_rolling_back_and_forward_through_a_chain(api, sandbox):
    put_word_in_memory(sandbox, "none")
    chain = []
    for step in range(5):
        change_word_in_memory(sandbox, f"memory-{step}")
        sandbox.sh(f"echo disk-{step} > file")
        chain.append(checkpoint(sandbox, label=f"step {step}"))
    records = list(api.all_of(f"{sandbox.path}/snapshots"))[::-1]
    assert [(record["id"], record["parent_id"]) for record in records] == list(
        zip(chain, [None, *chain], strict=False)
    )

    for step, name in (0, "step 0"), (4, chain[4]), (2, "step 2"):
        act(sandbox, "rollback", snapshot_name=name)
        before = time.time()
        assert before - 1 < float(sandbox.sh("date +%s.%N")) < time.time() + 1
        assert (word_in_memory(sandbox), sandbox.sh("cat file")) == (
            f"memory-{step}",
            f"disk-{step}",
        )
    assert act(sandbox, "rollback", "failed", snapshot_name="step 9")["code"] == "not_found"

    for middle in chain[1:4]:
        api.request("DELETE", f"/snapshots/{middle}", 204)
    assert api.get(f"/snapshots/{chain[4]}")["parent_id"] == chain[0]
    act(sandbox, "rollback", snapshot_name=chain[4])
    assert word_in_memory(sandbox) == "memory-4"


def test_a_file_that_is_on_the_disk_and_in_the_page_cache_is_stored_once(api, sandbox):
    checkpoint(sandbox)
    sandbox.sh("head -c 5M /dev/urandom > file")
    path = f"/snapshots/{checkpoint(sandbox)}"
    assert 5 << 20 < eventually(lambda: api.get(path)["stored_bytes"]) < 10 << 20


def test_a_stream_resyncs_after_a_rollback(sandbox):
    script = "echo one; until test -e go; do sleep 0.1; done; cat go; sleep 1000"
    older = sandbox.command("bash", "-c", script)
    live = older.events()
    next(event for event in live if event.name == "stdout")
    snapshot = checkpoint(sandbox)
    sandbox.put("go", "undone\n")
    cursor = next(event for event in live if event.name == "stdout").id
    younger = sandbox.command("echo", "never ran")
    younger_cursor = next(event for event in younger.events() if event.name == "stdout").id

    act(sandbox, "rollback", snapshot_name=snapshot)
    sandbox.put("go", "redone\n")
    for events in live, older.events(cursor):
        numbered = (event for event in events if event.id)
        resync, *output = (next(numbered) for _ in range(3))
        assert (resync.name, resync.data["reason"]) == (
            "resync_required",
            "cursor_replay_unavailable",
        )
        assert int(cursor) < int(resync.id) < int(output[0].id)
        assert output_of(output) == b"one\nredone\n"
    assert (
        output_of([next(event for event in older.events(output[0].id) if event.id)]) == b"redone\n"
    )
    assert [event.name for event in younger.events(younger_cursor)] == [
        "attached",
        "resync_required",
        "error",
        "closed",
    ]


def test_forks_are_independent_and_outlive_their_parent(api, cleanup):
    parent = cleanup.enter_context(
        api.create(env={"INHERITED": "yes"}, metadata={"of": "parent"}, idle_timeout="2h")
    )
    put_word_in_memory(parent, "shared")
    children = fork(cleanup, parent, count=2, metadata={"of": "child"})
    family = [parent, *children]
    assert [word_in_memory(member) for member in family] == ["shared"] * 3
    for member in family:
        member.sh(f"echo {member.id} > path")
        change_word_in_memory(member, member.id)
    assert len({member.sh("hostname") for member in family}) == 3
    assert len({member.sh("cat /etc/machine-id") for member in family}) == 3

    parent.delete()
    for child in children:
        act(child, "suspend")
        assert (child.sh("cat path"), word_in_memory(child), child.sh("echo $INHERITED")) == (
            child.id,
            child.id,
            "yes",
        )
        record = child.record()
        assert (record["parent_id"], record["metadata"], record["idle_timeout"]) == (
            parent.id,
            {"of": "child"},
            "7200s",
        )


@pytest.mark.slow
@pytest.mark.heavy
def test_twenty_clones_of_one_snapshot_differ_in_entropy(api, sandbox, cleanup):
    children = fork(cleanup, sandbox, count=20)
    assert len({child.exec("head", "-c", "16", "/dev/urandom").stdout for child in children}) == 20
    (snapshot,) = api.all_of(f"{sandbox.path}/snapshots")
    assert {child.record()["snapshot_id"] for child in children} == {snapshot["id"]}


def test_streams_and_transfers_carry_on_through_a_checkpoint_and_a_fork(stack, sandbox, cleanup):
    events = sandbox.command(
        "bash", "-c", "i=0; until test -e end; do echo $((i++)); sleep 0.02; done"
    ).events()
    seen = [next(event for event in events if event.name == "stdout")]
    other = Sandbox(Api(stack.api.url, stack.api.token), sandbox.id)
    parts = [os.urandom(1 << 20) for _ in range(3)]

    def upload():
        yield parts[0]
        checkpoint(sandbox)
        yield parts[1]
        fork(cleanup, sandbox)
        yield parts[2]

    other.put("end", upload())
    assert sandbox.sh("sha256sum < end").split()[0] == hashlib.sha256(b"".join(parts)).hexdigest()
    seen += events
    lines = output_of(seen).split()
    assert lines == [str(i).encode() for i in range(len(lines))]
    assert [event.name for event in seen if event.name != "stdout"] == ["process_exited", "closed"]


def test_a_labelled_snapshot_outlives_its_sandbox_and_is_private_to_its_organization(
    api, other_org, sandbox
):
    put_word_in_memory(sandbox, "word")
    plain, labelled = checkpoint(sandbox), checkpoint(sandbox, label="keep")
    sandbox.delete()
    api.request("GET", f"/snapshots/{plain}", 404)
    for method in "GET", "DELETE":
        other_org.request(method, f"/snapshots/{labelled}", 404)
    other_org.post("/sandboxes", {"snapshot_id": labelled}, 404)
    api.post("/sandboxes", {"snapshot_id": labelled, "resources": {"memory_mib": 1024}}, 400)

    with api.create(snapshot_id=labelled) as copy:
        api.request("DELETE", f"/snapshots/{labelled}", 204)
        assert word_in_memory(copy) == "word"
        assert copy.sh("hostname") == copy.id.replace("_", "-")


def test_rolling_checkpoints_are_taken_of_sandboxes_in_use_and_thinned(stack, api, cleanup):
    used, disabled, unused = (cleanup.enter_context(api.create()) for _ in range(3))
    act(disabled, "disable_snapshots")
    manual = checkpoint(used)
    stack.sql(
        f"UPDATE sandboxes SET accessed_at = now() - '1h'::interval, busy_at = '2000-01-01'"
        f" WHERE id = '{unused.id}'"
    )

    def rolled():
        records = api.all_of(f"{used.path}/snapshots")
        return [
            record["id"]
            for record in records
            if (record["origin"], record["state"]) == ("rolling", "ready")
        ]

    for count in range(1, 5):
        stack.sql(
            f"UPDATE sandboxes SET captured_at = now() - '6m'::interval"
            f" WHERE id IN {used.id, disabled.id, unused.id}"
        )
        eventually(lambda c=count: len(rolled()) == c)
    assert [list(api.all_of(f"{each.path}/snapshots")) for each in (disabled, unused)] == [[], []]

    head, same_hour, first_of_hour, _ = newest_first = rolled()
    ages = ["30 days", "2h 10m", "2h 20m", "8 days"]
    for snapshot, span in [*zip(newest_first, ages, strict=True), (manual, "30 days")][::-1]:
        stack.sql(
            f"UPDATE snapshots SET created_at = date_trunc('hour', now()) - '{span}'::interval"
            f" WHERE id = '{snapshot}'"
        )
    eventually(lambda: rolled() == [head, first_of_hour])
    api.request("GET", f"/snapshots/{same_hour}", 404)
    assert api.get(f"/snapshots/{first_of_hour}")["parent_id"] == manual


@pytest.mark.slow
@pytest.mark.heavy
def test_a_large_guests_memory_hashes_the_same_after_a_chain_of_diffs(api):
    with api.create(resources={"memory_mib": 4096}) as sandbox:
        sandbox.sh(
            "head -c 1M /dev/urandom > seed;"
            "for i in $(seq 48); do cat seed; echo $i; done > /dev/shm/data"
        )
        for step in range(4):
            checkpoint(sandbox)
            sandbox.sh(
                f"dd if=/dev/urandom of=/dev/shm/data bs=4093"
                f" seek={step * 2500} count=700 conv=notrunc"
            )
        expected = sandbox.sh("md5sum /dev/shm/data")
        act(sandbox, "suspend")
        act(sandbox, "wake")
        assert sandbox.sh("md5sum /dev/shm/data") == expected


def test_the_cli_checkpoints_rolls_back_forks_and_updates(stack, api, cleanup):
    def berth(*arguments, **options):
        return stack.cli(*arguments, **options).stdout.decode().strip()

    main = cleanup.enter_context(
        Sandbox(api, berth("create", "--name", "trunk", "--idle-timeout", "1h"))
    )
    main.sh("echo clean > file")
    clean = berth("checkpoint", "trunk", "clean")
    main.sh("echo broken > file")
    broken = berth("checkpoint", "trunk")
    berth("rollback", "trunk", "clean")
    child = cleanup.enter_context(Sandbox(api, berth("fork", "trunk")))
    forked = child.record()["snapshot_id"]
    berth("pause", child.id)
    assert re.sub(r"  \S+Z", "", berth("log", "trunk")).splitlines() == [
        f"* {clean}  checkpoint  clean",
        "|\\",
        f"| * {broken}  checkpoint",
        f"* {forked}  fork",
        f"  -> {main.id}  running  trunk",
        f"  -> {child.id}  paused",
    ]
    berth("suspend", "trunk", child.id)
    berth("wake", "trunk")
    assert berth("exec", "trunk", "cat", "file") == "clean"
    assert berth("run", "--snapshot", broken[-8:], "cat", "file") == "broken"

    policy = stack.home / "policy.json"
    stage = '{"condition_set": "access_idle", "at": "1d", "action": "stop"}'
    policy.write_text(f'{{"stages": [\r\n{stage}]}}\r\n', "utf-16")  # as PowerShell writes it
    berth(
        "update",
        "trunk",
        "-m",
        "a=b",
        "--auto-lifecycle",
        policy,
        "--idle-timeout",
        "2d",
        "--rolling",
        "off",
    )
    wanted = {
        "metadata": {"a": "b"},
        "idle_action": "stop",
        "idle_timeout": "172800s",
        "rolling_checkpoints": False,
    }
    assert wanted.items() <= main.record().items()
    berth("forget", "clean")
    assert clean not in [
        snapshot["id"] for snapshot in json.loads(berth("snapshots", "--json", "trunk"))
    ]
    assert (
        b"there is no snapshot 'clean'"
        in stack.cli("rollback", "trunk", "clean", status=125).stderr
    )


class Model:
    """A sandbox's state, a word on its disk, and one in its memory unless it has booted since."""

    def __init__(self, sandbox, disk, memory):
        self.sandbox, self.state, self.disk, self.memory = sandbox, "running", disk, memory
        self.snapshots = {}
        self.latest = None

    def note(self, result):
        self.latest = (self.disk, self.memory)
        self.snapshots[result["snapshot_id"]] = self.latest

    def check(self):
        assert self.sandbox.record()["state"] == self.state
        if self.state == "running":
            assert self.sandbox.sh("cat word; cat /dev/shm/word || true").split() == [
                self.disk,
                *filter(None, [self.memory]),
            ]

    def write(self, word):
        if self.state != "running":
            self.sandbox.api.post(f"{self.sandbox.path}:exec", {"command": ["true"]}, 409)
            return
        self.sandbox.sh(f"echo disk-{word} > word; echo memory-{word} > /dev/shm/word")
        self.disk, self.memory = f"disk-{word}", f"memory-{word}"

    def move(self, verb):
        goal, refused_in = {
            "pause": ("paused", ("suspended", "stopped")),
            "suspend": ("suspended", ("stopped",)),
            "wake": ("running", ("stopped",)),
            "stop": ("stopped", ()),
            "start": ("running", ()),
        }[verb]
        if self.state in refused_in:
            assert act(self.sandbox, verb, "failed")["code"] == "conflict"
            return
        result = act(self.sandbox, verb)
        had_vm = self.state in ("running", "paused")
        if verb == "stop" or (verb == "start" and not had_vm):
            self.memory = None
            self.latest = (self.disk, None)
        if had_vm and verb in ("suspend", "stop"):
            self.note(result)
        self.state = goal

    def checkpoint(self):
        if self.state in ("running", "paused"):
            self.note(act(self.sandbox, "checkpoint"))

    def roll_back(self, snapshot):
        act(self.sandbox, "rollback", snapshot_name=snapshot)
        self.disk, self.memory = self.latest = self.snapshots[snapshot]
        self.state = "running"

    def fork(self, cleanup):
        result = act(self.sandbox, "fork")
        if self.state in ("running", "paused"):
            self.note(result)
        child = Model(
            cleanup.enter_context(Sandbox(self.sandbox.api, *result["sandbox_ids"])),
            self.disk,
            self.memory,
        )
        child.latest = self.latest
        return child

    def crash(self, stack):
        if self.state not in ("running", "paused"):
            return
        if self.state == "running":
            self.sandbox.sh("sync")
        before = self.sandbox.record()["recovery"]
        kill_vmm(stack, self.sandbox)
        eventually(lambda: self.sandbox.record()["recovery"] != before)
        self.disk, self.memory = self.latest = self.disk, None
        self.state = "running" if self.state == "running" else "suspended"
        await_state(self.sandbox, self.state)


@pytest.mark.slow
@pytest.mark.parametrize("seed", os.environ.get("BERTH_TEST_SEEDS", "1 2").split())
def test_random_actions_agree_with_a_model(stack, sandbox, cleanup, seed):
    weights = {
        "write": 8,
        "wake": 6,
        "checkpoint": 3,
        "rollback": 3,
        "pause": 2,
        "suspend": 2,
        "fork": 2,
        "crash": 2,
    }
    weights |= {"start": 1, "stop": 0.5}
    rng = random.Random(seed)
    family = [Model(sandbox, None, None)]
    family[0].write("first")
    for step in range(35):
        model = rng.choice(family)
        (verb,) = rng.choices(list(weights), list(weights.values()))
        print(step, verb, model.sandbox.id, model.state)
        if verb == "write":
            model.write(step)
        elif verb == "checkpoint":
            model.checkpoint()
        elif verb == "rollback":
            if model.snapshots:
                model.roll_back(rng.choice(list(model.snapshots)))
        elif verb == "fork":
            family.append(model.fork(cleanup))
            if len(family) > 2:
                family.pop(rng.randrange(3)).sandbox.delete()
        elif verb == "crash":
            model.crash(stack)
        else:
            model.move(verb)
        for member in family:
            member.check()
