"""Warm pools, and making a built-in template on first use."""

import fcntl
import json
import os
import shutil
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest
from support.guest import act, await_recovery, checkpoint
from support.stack import Stack, kill_each, signal_each
from support.waiting import eventually

CACHE = Path(os.environ.get("BERTH_CACHE", "/var/cache/berth"))
ROOM_MIB = 2300  # for four VMs of the default size


def link_template(template, cache):
    """Makes one of the shared cache's templates appear in another cache, atomically."""
    (cache / "templates" / template).symlink_to(CACHE / "templates" / template)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Holds just the default template."""
    directory = tmp_path_factory.mktemp("cache")
    directory.chmod(0o755)
    (directory / "templates").mkdir()
    hidden = shutil.ignore_patterns(".*")
    shutil.copytree(CACHE / "boot/packages", directory / "boot/packages", ignore=hidden)
    link_template("seed", directory)
    return directory


@pytest.fixture(scope="module")
def stack(cache, tmp_path_factory):
    """Has little memory and a short pool window. On its host, making any template fails."""
    programs = tmp_path_factory.mktemp("programs")
    (programs / "mmdebstrap").write_text("#!/bin/sh\necho 'E: out of bricks' >&2; exit 1\n")
    (programs / "mmdebstrap").chmod(0o755)
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    stack = Stack(
        *("--pool", "0", "--pool-window", "15s", "--memory-overcommit", f"{ROOM_MIB / host_mib:f}")
    )
    stack.environment["BERTH_CACHE"] = str(cache)
    stack.environment["PATH"] = f"{programs}:{os.environ['PATH']}"
    with stack:
        yield stack


@pytest.fixture
def api(stack):
    yield stack.api
    stack.sql("DELETE FROM pools")
    await_warm(stack.api, 0)


def put(api, status=200, **body):
    return api.request("PUT", "/pools", status, json=body).json()


def await_warm(api, count):
    eventually(lambda: api.get("/nodes")["data"][0]["warm_vms"] == count, 300, 0.2)


def await_ready(api, count):
    eventually(lambda: [pool["ready"] for pool in api.all_of("/pools")] == [count], 300, 0.2)


def was_warm(sandbox):
    claims = eventually(lambda: sandbox.api.history(type="vm.claimed", sandbox_id=sandbox.id))
    return claims[0]["body"].get("warm", False)


@pytest.mark.slow
def test_a_pool_grows_with_demand_and_shrinks_without(api):
    put(api, template="seed", minimum=0, maximum=2)
    with api.create() as first:
        assert not was_warm(first)

    def is_full_while_in_demand():
        api.create().delete()
        return api.get("/pools")["data"][0]["ready"] == 2

    def is_full():
        return api.get("/pools")["data"][0]["ready"] == 2

    eventually(lambda: is_full() or is_full_while_in_demand(), 300, 3)
    await_ready(api, 0)


@pytest.mark.slow
@pytest.mark.heavy
def test_warm_vms_are_evicted_for_sandboxes(stack, api):
    put(api, template="seed", minimum=9)
    await_ready(api, 4)
    with ExitStack() as exits:
        exits.enter_context(api.create(resources={"memory_mib": 1536}))
        assert len({group.name for group in stack.cgroups()} - {stack.spare_vm()}) <= 2
        await_ready(api, 1)
        assert was_warm(exits.enter_context(api.create()))
        await_ready(api, 0)
    await_ready(api, 4)


def test_a_snapshots_warm_vms_are_paused_and_are_deleted_with_it(stack, api):
    with api.create() as source:
        source.sh("touch /tmp/ticks")
        source.sh("setsid sh -c 'while sleep 0.1; do echo >> /tmp/ticks; done' &> /dev/null &")
        snapshot = checkpoint(source, label="golden")
        stack.cli("pool", "set", "--snapshot", snapshot)
        await_ready(api, 1)
        ticks = "wc -l < /tmp/ticks"
        waited = int(source.sh(ticks)) + 40
        eventually(lambda: int(source.sh(ticks)) > waited, 120, 0.5)
    with api.create(snapshot_id=snapshot) as copy:
        assert was_warm(copy)
        assert copy.sh("hostname") == copy.id.replace("_", "-")
        assert int(copy.sh(ticks)) < waited
        eventually(lambda: int(copy.sh(ticks)) > waited, 120, 0.5)
    stack.cli("forget", snapshot)
    assert api.get("/pools")["data"] == []
    await_warm(api, 0)


@contextmanager
def created_with_stalled_guest(stack, exits):
    """Creates a sandbox from the only warm VM, whose VMM is stopped until the block ends."""
    await_warm(stack.api, 1)
    (vm,) = eventually(lambda: len(vms := stack.vms()) == 1 and vms, 300)
    vmm = stack.vmm_named(vm)
    os.kill(vmm, signal.SIGSTOP)
    try:
        sandbox = exits.enter_context(stack.api.create())
        assert stack.vm_of(sandbox) == vm
        yield sandbox, vmm
    finally:
        signal_each([vmm], signal.SIGCONT)


def assert_has_own_name(sandbox):
    assert sandbox.sh("hostname; cat /etc/hostname").split() == [sandbox.id.replace("_", "-")] * 2


@pytest.mark.slow
def test_a_warm_guest_gets_its_name_despite_a_crash_before_it_answers(stack, api):
    put(api, template="seed", minimum=1, maximum=1)
    with ExitStack() as exits:
        with created_with_stalled_guest(stack, exits) as (sandbox, vmm):
            kill_each([vmm])
        await_recovery(sandbox)
        assert_has_own_name(sandbox)
    with ExitStack() as exits:
        with created_with_stalled_guest(stack, exits) as (sandbox, _):
            stack.kill("berth-node")
        assert_has_own_name(sandbox)
        assert not sandbox.record()["recovery"]


@pytest.mark.slow
def test_a_pool_follows_its_tag(stack, api):
    """The second release is the first with another default size."""
    stack.sql(
        "INSERT INTO template_releases (org_id, name, digest, snapshot_id, size_bytes, vcpu,"
        "  memory_mib, disk_mib, built_at) SELECT '', 'moving', repeat(n::text, 64), snapshot_id,"
        "  size_bytes, vcpu, memory, disk_mib, built_at"
        "  FROM template_releases, (VALUES (1, 512), (2, 1536)) v (n, memory) WHERE name = 'seed';"
        "INSERT INTO template_tags (org_id, name, tag, digest)"
        "  VALUES ('', 'moving', 'stable', repeat('1', 64))"
    )
    assert put(api, template="moving:stable", minimum=1)["pool"]["resources"]["memory_mib"] == 512
    await_ready(api, 1)
    stack.sql("UPDATE template_tags SET digest = repeat('2', 64) WHERE name = 'moving'")
    await_ready(api, 1)
    await_warm(api, 1)
    with api.create(template="moving:stable") as sandbox:
        assert was_warm(sandbox) and sandbox.record()["resources"]["memory_mib"] == 1536


def test_the_cli_sets_pools_and_invalid_ones_are_refused(stack, api):
    stack.cli("pool", "set", "seed", "--memory", "640", "--min", "0", "--max", "3")
    stack.cli("pool", "set", "seed:latest", "--memory", "640", "--min", "0", "--max", "5")
    (pool,) = json.loads(stack.cli("pool", "--json").stdout)
    assert (pool["template"], pool["maximum"], pool["ready"]) == ("seed:latest", 5, 0)
    assert b"no such pool" in stack.cli("pool", "rm", "seed", status=125).stderr
    stack.cli("pool", "rm", "seed", "--memory", "640")
    assert api.get("/pools")["data"] == []
    for status, cause, body in (
        (400, "maximum", {"minimum": 2, "maximum": 1}),
        (400, "memory_mib", {"minimum": 1, "resources": {"memory_mib": 1}}),
        (400, "no organization", {"minimum": 1, "org": "nobody"}),
        (404, "no template", {"minimum": 1, "template": "nothing"}),
        (404, "no snapshot", {"minimum": 1, "snapshot_id": "snap_nothing"}),
    ):
        assert cause in json.dumps(put(api, status, **body))
    stack.new_organization("tenant").request("GET", "/pools", 403)


def test_a_stopped_sandbox_runs_its_start_script_and_survives_a_broken_one(api):
    with api.create() as sandbox:
        script = "#!/bin/sh\nsetsid sleep 4321 > /dev/null 2>&1 &\nexit 1"
        sandbox.sh(f"echo '{script}' > /etc/berth/start; chmod +x /etc/berth/start", user="root")
        act(sandbox, "stop")
        act(sandbox, "start")
        assert sandbox.sh("pgrep -u root -cfx 'sleep 4321'") == "1"


def test_a_template_that_cannot_be_made_says_why(stack, api):
    refusal = stack.cli("create", "--template", "code-interpreter-v1", status=125).stderr
    assert b"making it has failed" in refusal and b"template pull code-interpreter-v1" in refusal
    assert "out of bricks" in stack.log()
    pull = stack.cli("template", "pull", "code-interpreter-v1", status=125)
    assert b"Making the code-interpreter-v1 template" in pull.stderr
    assert b"out of bricks" in pull.stderr
    assert b"no built-in template" in stack.cli("template", "pull", "../x", status=2).stderr


@pytest.mark.slow
@pytest.mark.heavy
def test_base_is_made_on_first_use(stack, api, cache):
    """Holding the recipe's lock stands in for the minutes that it takes."""
    (cache / "making/base").mkdir(parents=True)
    lock = os.open(cache / "making/base", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert "is being made" in api.request("POST", "/sandboxes", 503, json={"template": "base"}).text
    making = stack.state / "run/maker/base.making"
    eventually(making.exists)

    script = "echo 'int main() { return 0; }' | cc -xc - && ./a.out && test -x /usr/bin/npm && "
    command = ("run", "--template", "base", "--", "sh", "-c", script + "node -p 6*7")
    with stack.popen(*command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as run:
        assert b"being made" in run.stderr.readline()
        link_template("base", cache)
        os.close(lock)
        assert run.communicate()[0] == b"42\n"
    eventually(lambda: not making.exists())
    assert stack.cli("template", "pull", "base").stdout == b"base is ready.\n"
