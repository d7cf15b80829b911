"""Which runtime a node takes, what it refuses, and what `berth doctor` says."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.cluster import Host
from support.contract import REPOSITORY
from support.guest import act
from support.stack import BIN, Stack

PATH_WITHOUT_FIRECRACKER = ":".join(
    folder
    for folder in os.environ["PATH"].split(":")
    if not shutil.which("firecracker", path=folder)
)


def with_files_replaced(replacements, *command):
    """A command line that runs `command` where it alone sees other files at those paths."""
    mounts = "".join(
        f"mount --bind {new} {old} && " for old, new in replacements.items() if Path(old).exists()
    )
    return ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh", *command]


def path_with_fakes(folder, **versions):
    """Programs that tell their version, and can do nothing else."""
    for name, version in versions.items():
        script = f'[ "$1" = --version ] && echo "{name} v{version}" || ! echo "out of order"'
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return f"{folder}:{PATH_WITHOUT_FIRECRACKER}"


@pytest.fixture(scope="module")
def unstarted():
    stack = Stack("--pool", "0")
    for name in ("BERTH_RUNTIME", "BERTH_ACCELERATOR"):
        stack.environment.pop(name, None)
    yield stack
    stack.__exit__()


def try_up(stack, *options, replacements=None):
    command = with_files_replaced(
        replacements or {}, BIN / "berth", "up", "--detach", "--port", str(stack.port), *options
    )
    return subprocess.run(command, env=stack.environment, capture_output=True, text=True)


def refusal(stack, *options, replacements=None):
    done = try_up(stack, *options, replacements=replacements)
    assert done.returncode == 125 and "no runtime can be used" in done.stderr, done
    return done.stderr


def node_of(stack, *options, replacements=None):
    """Starts the stack, and returns its node's record."""
    done = try_up(stack, "--pool", "0", *options, replacements=replacements)
    assert done.returncode == 0, done.stderr
    stack.up()
    (node,) = stack.api.get("/nodes")["data"]
    return node


def test_a_node_can_refuse_emulation(unstarted, tmp_path):
    (tmp_path / "plain").touch()
    message = refusal(
        unstarted, "--accelerator", "kvm", replacements={"/dev/kvm": tmp_path / "plain"}
    )
    assert "not QEMU with KVM: this host has no /dev/kvm" in message
    assert "not emulated QEMU: --accelerator kvm rules it out" in message


@pytest.mark.slow
def test_emulation_is_automatic_only_on_loopback(unstarted, tmp_path):
    (tmp_path / "plain").touch()
    no_kvm = {"/dev/kvm": tmp_path / "plain"}
    message = refusal(unstarted, "--listen", "0.0.0.0", replacements=no_kvm)
    assert "this host has no /dev/kvm" in message and "needs --accelerator any" in message

    for options in (), ("--listen", "0.0.0.0", "--accelerator", "any"):
        assert node_of(unstarted, *options, replacements=no_kvm)["accelerator"] == "emulated"
        unstarted.down()


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/kvm").exists(), reason="needs /dev/kvm, working or not")
def test_a_stack_that_needs_kvm_probes_again_after_an_earlier_timeout():
    host = Host("--pool", "0")
    host.environment.update(BERTH_RUNTIME="qemu", BERTH_ACCELERATOR="auto")
    with host:
        (build,) = (host.state / "vmms").glob("qemu-*")
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        host.down()
        (host.cache / "probes" / build.name).write_text(f"{boot_id} the host was busy\n")

        assert "the host was busy" in node_of(host)["runtime_reason"]
        host.down()
        done = try_up(host, "--pool", "0", "--listen", "0.0.0.0")
        assert done.returncode == 0 or "no guest boots under KVM" in done.stderr, done


def test_memory_is_left_for_the_host_and_the_vmms(stack):
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    (node,) = stack.api.get("/nodes")["data"]
    assert 0 < node["capacity"]["memory_mib"] < (host_mib - 1024) * 0.9


def test_a_containers_memory_limit_counts_as_the_hosts_memory(unstarted, tmp_path):
    (tmp_path / "v1").write_text(f"cache 0\nhierarchical_memory_limit {5 << 30}\n")
    (tmp_path / "v2").write_text(f"{5 << 30}\n")
    limits = {
        "/sys/fs/cgroup/memory/memory.stat": tmp_path / "v1",
        "/sys/fs/cgroup/memory.max": tmp_path / "v2",
    }
    if not any(map(os.path.exists, limits)):
        pytest.skip("the root of cgroup v2 has no limit to replace")
    assert node_of(unstarted, replacements=limits)["capacity"]["memory_mib"] == 4096 - 512
    unstarted.down()


@pytest.mark.slow
def test_a_snapshot_survives_new_cpu_features_and_is_refused_where_one_is_missing(stack, tmp_path):
    if stack.api.get("/nodes")["data"][0]["accelerator"] != "kvm":
        pytest.skip("needs KVM")
    (tmp_path / "cpuinfo").write_text(Path("/proc/cpuinfo").read_text().replace(" aes ", " "))
    without_aes = {"/proc/cpuinfo": tmp_path / "cpuinfo"}

    with Stack("--pool", "0") as own:
        with_aes = own.api.create()
        act(with_aes, "suspend")
        own.down()
        node_of(own, "--queue-timeout", "3s", replacements=without_aes)
        assert " aes " in act(with_aes, "wake", "failed")["message"]
        made_without_aes = own.api.create()
        act(made_without_aes, "suspend")
        own.down()
        own.up()
        for each in with_aes, made_without_aes:
            act(each, "wake")
            assert each.sh("echo awake") == "awake"


@pytest.mark.firecracker
def test_a_firecracker_with_an_empty_seccomp_filter_is_refused_unless_it_is_allowed():
    unfiltered = os.environ.get("BERTH_TEST_UNFILTERED_FIRECRACKER")
    if not unfiltered:
        pytest.skip("needs BERTH_TEST_UNFILTERED_FIRECRACKER")
    host = Host("--pool", "0", "--firecracker-seccomp", "optional")
    host.environment["PATH"] = f"{unfiltered}:{PATH_WITHOUT_FIRECRACKER}"
    with host:
        assert host.api.get("/nodes")["data"][0]["runtime"] == "firecracker"
        host.down()
        message = refusal(host)
        assert "empty seccomp filter" in message and "--firecracker-seccomp optional" in message


@pytest.mark.slow
def test_a_broken_firecracker_is_skipped_unless_it_was_asked_for(unstarted, tmp_path):
    unstarted.environment["PATH"] = path_with_fakes(tmp_path, firecracker="1.16.1", jailer="1.16.1")
    cause = "out of order" if Path("/dev/kvm").exists() else "no /dev/kvm"

    message = refusal(unstarted, "--runtime", "firecracker")
    assert cause in message and "not emulated QEMU: --runtime firecracker rules it out" in message

    unstarted.up()
    (node,) = unstarted.api.get("/nodes")["data"]
    assert node["runtime"] == "qemu" and cause in node["runtime_reason"]
    assert f"why: {node['runtime_reason']}\n" in unstarted.doctor()
    unstarted.down()


@pytest.mark.parametrize(
    "versions, cause",
    [
        ({"firecracker": "1.9.0", "jailer": "1.9.0"}, "it is version 1.9.0"),
        ({"firecracker": "1.17.0", "jailer": "1.16.1"}, "no jailer of its version"),
    ],
)
def test_an_unfit_firecracker_is_not_kept(tmp_path_factory, tmp_path, versions, cause):
    command = [BIN / "../share/berth/recipes/vmm", tmp_path_factory.getbasetemp() / "vmms"]
    path = path_with_fakes(tmp_path, **versions)
    done = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True, check=True)
    assert cause in done.stderr and "firecracker" not in done.stdout


def test_the_suite_does_not_pretend_to_run_on_firecracker():
    command = [REPOSITORY / "scripts/test", "--firecracker", "--version"]
    done = subprocess.run(
        command, env={"PATH": PATH_WITHOUT_FIRECRACKER}, capture_output=True, text=True
    )
    assert done.returncode == 1 and "not both on PATH" in done.stderr


@pytest.mark.parametrize(
    "active, line", [("0", "ok      SMT is off\n"), ("1", "advice  see that SMT is off: ")]
)
def test_doctor_gives_advice_without_failing(stack, tmp_path, active, line):
    (tmp_path / "active").write_text(f"{active}\n")
    smt = {"/sys/devices/system/cpu/smt/active": tmp_path / "active"}
    command = with_files_replaced(smt, BIN / "berth", "doctor", "--cache", tmp_path)
    assert line in subprocess.check_output(command, env=stack.environment, text=True)


@pytest.mark.firecracker
def test_sandboxes_run_in_firecracker(stack, sandbox):
    assert (sandbox.record()["runtime"], sandbox.record()["accelerator"]) == ("firecracker", "kvm")
    assert Path(f"/proc/{stack.vmm_of(sandbox)}/root/firecracker.pid").exists(), "the jailer's mark"
    assert "why: a guest boots in Firecracker under KVM" in stack.doctor()
