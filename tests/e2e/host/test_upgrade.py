"""What the last release has stored is all of use with this build."""

import secrets
from types import SimpleNamespace

import pytest
from support.api import Api, Sandbox
from support.disks import DiskStack
from support.guest import (
    act,
    await_state,
    change_word_in_memory,
    checkpoint,
    kill_vmm,
    put_word_in_memory,
    word_in_memory,
)
from support.release import ReleaseStack, release_directory
from support.store import durable, snapshot_files
from support.templates import Build, run
from support.waiting import eventually

from e2e.network.guests import policy, set_policy
from e2e.network.internet import RESOLVER, Internet

pytestmark = [pytest.mark.slow, pytest.mark.heavy]

SECRET = f"sk-{secrets.token_hex(16)}"
# The release gives a sandbox up when it loses its VM once more than this.
RELEASE_RECOVERIES = 3


class UpgradedStack(DiskStack, ReleaseStack):
    """Its disk is smaller than the release's sparse store, as a laptop's may be."""

    def __init__(self, *options):
        release_directory()  # which may skip the test, and should before anything is mounted
        super().__init__(*options)


def create(api, word, **body):
    """A sandbox that has the word in a synced file, and in a process's memory."""
    sandbox = api.create(**body)
    put_word_in_memory(sandbox, word)
    write(sandbox, word)
    return sandbox


def write(sandbox, word):
    sandbox.sh(f"echo {word} > word; sync word .")
    change_word_in_memory(sandbox, word)


def words(sandbox):
    return sandbox.sh("cat word"), word_in_memory(sandbox)


def await_recovery(sandbox, before=None):
    def recovered():
        record = sandbox.record()
        return record["state"] == "running" and record["recovery"] != before and record["recovery"]

    return eventually(recovered, 180, 0.1)


def lose_vm(stack, sandbox):
    before = sandbox.record()["recovery"]
    kill_vmm(stack, sandbox)
    return await_recovery(sandbox, before)


def secret_policy(api):
    body = {"provider": "berth", "name": "KEY", "value": SECRET, "hosts": ["api.test"]}
    reference = api.post("/credential-references", body, 201)["credential_reference_id"]
    binding = {"header_name": "Authorization", "credential_reference_id": reference}
    rule = {
        "rule_id": "key",
        "destination": {"exact_host": "api.test"},
        "credential_header_bindings": [binding],
    }
    return policy("api.test", network_credential_rules=[rule])


def store_sandboxes(stack, stored):
    api = stack.api
    made = {
        name: create(api, name, name=name, env={"WHO": name}, metadata={"who": name})
        for name in ("running", "paused", "suspended", "stopped", "failed", "branched")
    }
    made["networked"] = api.create(network_policy=stored.policy)
    for name, verb in ("paused", "pause"), ("suspended", "suspend"), ("stopped", "stop"):
        act(made[name], verb)

    checkpoint(made["failed"])
    for _ in range(RELEASE_RECOVERIES):
        lose_vm(stack, made["failed"])
    made["never_captured"] = api.create()
    for name in "failed", "never_captured":
        kill_vmm(stack, made[name])
        await_state(made[name], "failed")

    for label in "first", "second":
        write(made["branched"], label)
        stored.snapshots[label] = checkpoint(made["branched"], label=label)
    write(made["branched"], "forked")
    made["fork"] = Sandbox(api, *act(made["branched"], "fork")["sandbox_ids"])
    with create(api, "orphan") as deleted:
        stored.snapshots["orphan"] = durable(api, checkpoint(deleted, label="orphan"))["id"]
    stored.ids = {name: sandbox.id for name, sandbox in made.items()}


@pytest.fixture(scope="module")
def internet(tmp_path_factory):
    with Internet(tmp_path_factory.mktemp("internet")) as running:
        yield running


@pytest.fixture(scope="module")
def stack(internet):
    wiring = "--dns", RESOLVER, "--upstream-ca", internet.roots
    with UpgradedStack("--pool", "0", "--memory-overcommit", "4", *wiring) as running:
        yield running


@pytest.fixture(scope="module")
def stored(stack):
    """Stores one of everything with the release, brings that down, and starts this build."""
    api = stack.api
    stored = SimpleNamespace(policy=secret_policy(api), snapshots={})
    store_sandboxes(stack, stored)
    Build(api, "own", steps=[run("echo built > /tmp/built")]).finish()
    stored.key, stored.revoked = (api.post("/api-keys", {"name": name}, 201) for name in "ab")
    api.request("DELETE", f"/api-keys/{stored.revoked['api_key']['id']}", 204)
    stored.other_orgs_key = stack.new_organization("other-org").token
    stack.down()
    stack.upgrade()
    return stored


@pytest.fixture(scope="module")
def old(stack, stored):
    """The release's sandboxes, by name."""
    return SimpleNamespace(**{name: Sandbox(stack.api, id) for name, id in stored.ids.items()})


def test_the_sparse_store_becomes_small_and_allocated(stack, stored):
    image = stack.state / "store.img"
    eventually(lambda: image.stat().st_size <= min(image.stat().st_blocks * 512, 8 << 30))


def test_processes_run_on_in_the_old_agents(old):
    for name in "running", "paused", "suspended":
        sandbox = getattr(old, name)
        record = sandbox.record()
        assert record["state"] == ("running" if name == "running" else "suspended")
        assert (record["name"], record["metadata"]) == (name, {"who": name})
        act(sandbox, "wake")
        assert (*words(sandbox), sandbox.sh("echo $WHO")) == (name,) * 3
        assert sandbox.record()["recovery"] is None
    for verb in "pause", "suspend":
        act(old.suspended, verb)
        act(old.suspended, "wake")
        assert words(old.suspended) == ("suspended",) * 2
    act(old.paused, "stop")
    act(old.paused, "start")
    assert old.paused.sh("cat word") == "paused"


def test_cp_works_with_an_old_agent(stack, old, tmp_path):
    (tmp_path / "tree/inner").mkdir(parents=True)
    (tmp_path / "tree/inner/run").write_text("echo ran")
    (tmp_path / "tree/inner/run").chmod(0o755)
    (tmp_path / "tree/link").symlink_to("inner/run")
    for _ in range(2):
        stack.cli("cp", tmp_path / "tree", f"{old.running.id}:")
    assert old.running.sh("tree/link") == "ran"
    stack.cli("cp", f"{old.running.id}:tree", tmp_path / "back")
    assert (tmp_path / "back/link").read_text() == "echo ran"


def test_ssh_says_what_an_old_vm_needs(stack, old):
    refusal = stack.cli("ssh", old.running.id, "--", "true", status=255).stderr
    assert b"run berth stop and berth start" in refusal


def test_stopped_and_failed_sandboxes_start(old):
    for name in "stopped", "failed":
        sandbox = getattr(old, name)
        assert sandbox.record()["state"] == name
        act(sandbox, "start")
        assert sandbox.sh("cat word") == name
    assert old.never_captured.record()["state"] == "failed"
    act(old.never_captured, "start")
    assert old.never_captured.sh("echo alive") == "alive"


def test_checkpoints_and_forks_are_read_restored_and_built_on(stack, stored, old):
    api = stack.api
    assert words(old.fork) == words(old.branched) == ("forked",) * 2
    for label, snapshot in stored.snapshots.items():
        assert api.get(f"/snapshots/{snapshot}")["label"] == label
        assert snapshot_files(api, snapshot, "read", path="word", length=99).text == f"{label}\n"
    write(old.branched, "third")
    durable(api, checkpoint(old.branched, label="third"))
    for label in "first", "third", "second":
        act(old.branched, "rollback", snapshot_name=label)
        assert words(old.branched) == (label,) * 2
    for body, word in ({}, "second"), ({"snapshot_id": stored.snapshots["first"]}, "first"):
        with Sandbox(api, *act(old.branched, "fork", **body)["sandbox_ids"]) as child:
            assert words(child) == (word,) * 2
    with api.create(snapshot_id=stored.snapshots["orphan"]) as copy:
        assert words(copy) == ("orphan",) * 2


def test_the_secret_is_added_for_an_old_sandbox_and_a_new_one(stack, stored, old, internet):
    curl = "curl -sS --cacert /usr/local/share/ca-certificates/berth.crt"
    with stack.api.create(network_policy=stored.policy) as new:
        for sandbox in old.networked, new:
            assert SECRET not in sandbox.sh(f"{curl} https://api.test/{sandbox.id}")
            (headers,) = internet.requests_for(sandbox.id)
            assert headers["Authorization"] == SECRET
            assert sandbox.exec("curl", "-f", "http://other.test/hello").exit_code != 0


def test_a_domain_rule_sets_no_variables_in_an_old_agent(old):
    set_policy(old.fork, policy("allowed.test"))
    script = "curl -fsS http://allowed.test/hello; echo $REQUESTS_CA_BUNDLE"
    assert old.fork.sh(script) == "hello from allowed.test"


def test_the_template_starts_and_can_be_built_on(stack, stored):
    steps = [run("echo more >> /tmp/built")]
    Build(stack.api, "newer", steps=steps, **{"from": {"template": "own"}}).finish()
    for template, content in ("own", "built"), ("newer", "built\nmore"):
        with stack.api.create(template=template) as sandbox:
            assert sandbox.sh("cat /tmp/built") == content


def test_keys_keep_their_rights(stack, stored, old):
    url = stack.api.url
    Api(url, stored.key["secret"]).get(old.running.path)
    Api(url, stored.revoked["secret"]).request("GET", old.running.path, 401)
    Api(url, stored.other_orgs_key).request("GET", old.running.path, 404)


def test_sandboxes_with_the_old_agent_keep_what_they_sync(stack, old):
    write(old.running, "before the VMM died")
    assert lose_vm(stack, old.running)["source"] == "disk"
    assert old.running.sh("cat word") == "before the VMM died"

    for sandbox in vars(old).values():
        if sandbox is not old.fork:
            sandbox.delete()
    old.fork.sh("echo before the power cut > word; sync word")
    stack.cut_power()
    stack.up()
    assert await_recovery(old.fork)["source"] == "disk"
    assert old.fork.sh("cat word") == "before the power cut"


def test_a_release_that_was_killed_loses_no_synced_file():
    with ReleaseStack("--pool", "1") as stack:
        made = {name: create(stack.api, "older") for name in ("captured", "uncaptured", "paused")}
        checkpoint(made["captured"], label="older")
        for name, sandbox in made.items():
            write(sandbox, name)
        act(made["paused"], "pause")
        stack.kill_all()
        stack.upgrade()

        old = {name: Sandbox(stack.api, sandbox.id) for name, sandbox in made.items()}
        for name in "captured", "uncaptured":
            assert await_recovery(old[name])["source"] == "disk"
        await_state(old["paused"], "suspended")
        act(old["paused"], "wake")
        for name, sandbox in old.items():
            assert sandbox.sh("cat word") == name
        act(old["captured"], "rollback", snapshot_name="older")
        assert words(old["captured"]) == ("older",) * 2
