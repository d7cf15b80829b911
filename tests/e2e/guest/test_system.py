"""A guest is an ordinary booted Linux, with all of its kernel's modules."""

import os
from pathlib import Path

import pytest
from support.api import exit_of
from support.clients import e2b
from support.guest import act, await_recovery, checkpoint
from support.store import durable

# Needs no library: mounts a FUSE file system, and reads the request that the kernel starts with.
FUSE = """
import ctypes, os, struct
device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"test", b"/media", b"fuse", 0, options) == 0
print(struct.unpack_from("II", os.read(device, 1 << 20))[1])
"""
FUSE_INIT = 26
# Joins the cgroup, and exits once somebody has written to its freezer.
WATCH_FREEZE = """
import ctypes, os
with open("/sys/fs/cgroup/running/cgroup.procs", "w") as members:
    members.write("0")
libc, IN_MODIFY = ctypes.CDLL(None), 2
changes = libc.inotify_init()
assert libc.inotify_add_watch(changes, b"/sys/fs/cgroup/running/cgroup.freeze", IN_MODIFY) > 0
print("watching", flush=True)
os.read(changes, 4096)
"""


def loaded_modules(sandbox):
    return set(sandbox.sh("cut -d' ' -f1 /proc/modules").split())


@pytest.mark.parametrize(
    "module, script",
    [
        (
            "overlay",
            "mkdir a b; touch b/f; mount -t overlay -o lowerdir=a:b none /mnt; ls /mnt/f",
        ),
        ("loop", "truncate -s 1M disk; blockdev --getsize64 $(losetup --find --show disk)"),
        ("tun", "ip tuntap add tun0 mode tun"),
        ("bridge", "ip link add bridge0 type bridge"),
        ("veth", "ip link add one type veth peer name two"),
        ("binfmt_misc", "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc"),
    ],
)
def test_a_module_loads_on_demand(shared, module, script):
    assert module not in loaded_modules(shared)
    shared.sh(f"set -e; {script}", user="root")
    assert module in loaded_modules(shared)


def test_fuse_works_and_its_device_is_open_to_all(shared):
    assert shared.sh("stat -c %a /dev/fuse /dev/net/tun /dev/loop-control") == "666\n666\n600"
    assert shared.sh(f"python3 -c '{FUSE}'; umount /media", user="root") == str(FUSE_INIT)


def test_the_guests_own_modprobe_finds_the_modules(shared):
    shared.sh("sudo modprobe nft_masq")
    assert {"nft_masq", "nf_tables", "nf_nat"} <= loaded_modules(shared)


def test_modules_load_after_a_wake_and_a_restart_and_cannot_be_changed(stack, sandbox):
    overwrite = "blockdev --setrw /dev/vdb; head -c 4096 /dev/zero > /dev/vdb && sync /dev/vdb"
    assert sandbox.exec("sh", "-c", overwrite, user="root").exit_code != 0
    disk = stack.store / "vms" / stack.vm_of(sandbox) / "shared/modules"
    assert disk.stat().st_mode & 0o222 == 0
    for verbs, module in (("suspend", "wake"), "dummy"), (("stop", "start"), "bridge"):
        for verb in verbs:
            act(sandbox, verb)
        sandbox.sh(f"sudo ip link add device type {module}")


@pytest.mark.slow
def test_the_modules_are_stored_once(stack, api, sandbox):
    """A restarted sandbox's snapshot has no ancestor with memory, and so none with modules."""

    def chunks():
        return set((stack.state / "objects/chunks/built-in").iterdir())

    durable(api, checkpoint(sandbox))
    act(sandbox, "stop")
    act(sandbox, "start")
    before = chunks()
    snapshot = checkpoint(sandbox)
    durable(api, snapshot)
    assert chunks() <= before

    (original,) = (stack.store / "modules").iterdir()
    clone = stack.store / "snapshots" / snapshot / "modules"
    first_extent = "filefrag -v {} | awk '$1 == \"0:\" {{ print $4 }}'"
    extents = {os.popen(first_extent.format(each)).read() for each in (original, clone)}
    assert len(extents) == 1 and "" not in extents


def test_the_usual_file_systems_are_mounted(shared):
    mounted = shared.sh("findmnt --list --noheadings --output TARGET").split()
    usual = "/dev/pts /dev/shm /dev/mqueue /dev/hugepages /run /sys/fs/cgroup /sys/fs/bpf"
    assert set(usual.split()) <= set(mounted)
    assert shared.sh("findmnt --noheadings --output PROPAGATION /") == "shared"
    shared.sh("touch /run/lock/mine /run/shm/mine $XDG_RUNTIME_DIR/mine; grep -q vda /etc/mtab")


def test_the_initramfs_cannot_overwrite_the_acpi_tables(stack, shared):
    """Under QEMU they share the last page of memory."""
    image = (stack.state / "boot-image").read_text().strip()
    initramfs = Path(os.environ["BERTH_CACHE"], "boot", image, "initramfs")
    assert 0 < initramfs.stat().st_size % 4096 < 512
    assert "ACPI BIOS" not in shared.sh("sudo dmesg")


def test_the_usual_tools_and_time_zones_are_there(shared):
    assert shared.sh("TZ=Asia/Tokyo date -d @0 +%H%Z") == "09JST"
    tools = "bzip2 file killall lsb_release mount nc patch reboot shutdown unzip wget xz"
    assert len(shared.sh(f"type -P {tools}", user="root").split()) == len(tools.split())
    shared.sh("ping -c 1 $(hostname) && test -d /usr/share/man/man1")


def test_a_command_gets_the_variables_of_a_login(sandbox):
    lines = ["# A=comment", "PLAIN=a b # c", 'export QUOTED="x" ', " WINDOWS='y'\r", "LANG=C"]
    lines += ["=", "B", 'PATH="$PATH:/opt/bin"']
    sandbox.put("/etc/environment", "\n".join([*lines, "GIVEN=file"]), user="root")
    printed = sandbox.exec("env", cwd="/tmp", env={"GIVEN": "request"}).stdout.decode()
    assert dict(line.split("=", 1) for line in printed.splitlines()) == {
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG": "C",
        "HOME": "/home/user",
        "USER": "user",
        "LOGNAME": "user",
        "SHELL": "/bin/bash",
        "XDG_RUNTIME_DIR": "/run/user/1000",
        "PWD": "/tmp",
        "PLAIN": "a b",
        "QUOTED": "x",
        "WINDOWS": "y",
        "GIVEN": "request",
    }


def test_a_command_does_not_lead_its_process_group(shared):
    result = shared.exec("setsid", "sh", "-c", "sleep 1; echo hi; exit 3")
    assert (result.exit_code, result.stdout) == (3, b"hi\n")


def test_a_command_that_signals_its_group_reaches_no_other(shared):
    other = shared.command("sleep", "600").start()
    assert shared.exec("sh", "-c", "kill -9 0").exit_code == 137
    shared.sh("pgrep -x sleep")
    shared.api.post(f"{other.path}:kill")


@pytest.mark.parametrize("wrapper", ["env", "setsid"])
def test_a_signal_reaches_a_command_in_whichever_group_it_is(shared, wrapper):
    command = shared.command(wrapper, "sh", "-c", "echo ready; sleep 600")
    events = command.events()
    assert any(event.name == "stdout" for event in events)
    shared.api.post(f"{command.path}:signal", {"signal": 15})
    assert exit_of(events)["exit_code"] == 143


def test_e2bs_api_reads_output_to_its_end(api, shared):
    stream = e2b.start_process(api, api.token, shared, "(sleep 1; echo hi) & exit 3")
    events = [message["event"] for message in stream if "event" in message]
    assert {"data": {"stdout": "aGkK"}} in events
    assert events[-1]["end"]["exitCode"] == 3


def test_a_checkpoint_freezes_programs_in_other_cgroups_but_thaws_only_those(sandbox):
    sandbox.sh(
        "cd /sys/fs/cgroup; mkdir running paused; echo 1 > paused/cgroup.freeze", user="root"
    )
    sandbox.put("/tmp/watch.py", WATCH_FREEZE)
    watcher = sandbox.command("python3", "/tmp/watch.py", user="root").events()
    assert any(event.name == "stdout" for event in watcher)
    checkpoint(sandbox)
    assert exit_of(watcher)["exit_code"] == 0
    assert sandbox.sh("cat /sys/fs/cgroup/{running,paused}/cgroup.freeze") == "0\n1"


@pytest.mark.slow
def test_shutdown_reboots(sandbox):
    command = {"command": ["sudo", "shutdown", "-r", "now"]}
    reply = sandbox.api.request("POST", f"{sandbox.path}:exec", json=command)
    # On a busy host, the guest may reboot before it has reported the command's end.
    assert reply.json().get("exit_code") == 0 or "the guest rebooted" in reply.text, reply.text
    assert "reboot" in await_recovery(sandbox)["cause"]


def test_more_memory_than_any_node_has_is_refused(api):
    resources = {"memory_mib": 500 << 10}
    refused = api.operate("POST", "/sandboxes", {"resources": resources}, "failed")
    assert "no node is large enough for 1 vCPUs and 512000 MiB" in str(refused)
    api.operate("DELETE", f"/sandboxes/{refused['target_id']}")
