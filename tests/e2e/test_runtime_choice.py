"""Which runtime a node takes, what it refuses, and what `berth doctor` says."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.contract import REPOSITORY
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


def path_with_stand_ins(folder, **versions):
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


def refusal(stack, *options, replacements=None):
    command = with_files_replaced(
        replacements or {}, BIN / "berth", "up", "--detach", "--port", str(stack.port), *options
    )
    done = subprocess.run(command, env=stack.environment, capture_output=True, text=True)
    assert done.returncode == 125 and "no runtime can be used" in done.stderr, done
    return done.stderr


def test_a_node_can_refuse_emulation(unstarted, tmp_path):
    (tmp_path / "plain").touch()
    said = refusal(unstarted, "--accelerator", "kvm", replacements={"/dev/kvm": tmp_path / "plain"})
    assert "not QEMU with KVM: this host has no /dev/kvm" in said
    assert "not emulated QEMU: --accelerator kvm rules it out" in said


def test_a_broken_firecracker_is_passed_over_unless_it_was_asked_for(unstarted, tmp_path):
    unstarted.environment["PATH"] = path_with_stand_ins(
        tmp_path, firecracker="1.16.1", jailer="1.16.1"
    )
    cause = "out of order" if Path("/dev/kvm").exists() else "no /dev/kvm"

    said = refusal(unstarted, "--runtime", "firecracker")
    assert cause in said and "not emulated QEMU: --runtime firecracker rules it out" in said

    unstarted.up()
    (node,) = unstarted.api.get("/nodes")["data"]
    assert node["runtime"] == "qemu" and cause in node["runtime_reason"]
    assert f"why: {node['runtime_reason']}\n" in unstarted.cli("doctor").stdout.decode()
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
    path = path_with_stand_ins(tmp_path, **versions)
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
    command = with_files_replaced(
        {"/sys/devices/system/cpu/smt/active": tmp_path / "active"}, BIN / "berth", "doctor"
    )
    assert line in subprocess.check_output(command, env=stack.environment, text=True)


@pytest.mark.firecracker
def test_sandboxes_run_in_firecracker(stack, sandbox):
    assert (sandbox.record()["runtime"], sandbox.record()["accelerator"]) == ("firecracker", "kvm")
    assert Path(f"/proc/{stack.vmm_of(sandbox)}/root/firecracker.pid").exists(), "the jailer's mark"
    assert b"why: a guest boots in Firecracker under KVM" in stack.cli("doctor").stdout
