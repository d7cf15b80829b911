"""A real stack, started with `berth up`, and a view of what it has on the host."""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support.api import Api
from support.contract import REPOSITORY
from support.plugins.sanitizers import collect_reports_from
from support.waiting import eventually

BIN = Path(os.environ.get("BERTH_TEST_BIN", REPOSITORY / "build/bin"))
# Not through /usr/bin, where Debian has wrappers that are slow to start.
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
# Where a stack's processes see its state directory, in their own mount namespace.
VIEW = "run/berth/state"
# A sanitizer delays the reuse of freed memory, so a service's resident size then means nothing.
SANITIZED = BIN.parent.name == "sanitized"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_or_empty(path):
    """Reads a file that may disappear at any moment, such as one in /proc."""
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def children_of(pid):
    return [int(child) for child in read_or_empty(f"/proc/{pid}/task/{pid}/children").split()]


def state_of(pid):
    """The letter that `ps` shows, or nothing if the process is gone."""
    return read_or_empty(f"/proc/{pid}/stat").rpartition(") ")[2][:1]


def cpu_ticks_during(pid, seconds):
    """Returns the CPU time that a process uses in the next seconds, in clock ticks."""

    def total():
        return sum(
            map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])
        )

    before = total()
    time.sleep(seconds)
    return total() - before


def signal_each(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def stop_tree(pid):
    """Stops a process and its descendants, each before it can see a child stop. Returns them."""
    signal_each([pid], signal.SIGSTOP)
    eventually(lambda: state_of(pid) != "R", interval=0.001)
    return [pid, *(each for child in children_of(pid) for each in stop_tree(child))]


def kill_each(pids):
    signal_each(pids, signal.SIGKILL)
    eventually(lambda: all(state_of(pid) in ("", "Z") for pid in pids))


@contextmanager
def stalled(stack, member):
    """Stops one of a stack's processes with SIGSTOP until the block ends."""
    pid = stack.pid_of(member)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        signal_each([pid], signal.SIGCONT)


class Program(subprocess.Popen):
    """A process that is killed if its `with` block fails. Popen would wait for it forever."""

    def __exit__(self, kind, *rest):
        if kind:
            self.kill()
        super().__exit__(kind, *rest)


class Stack:
    program = BIN / "berth"

    def __init__(self, *options):
        self.home = Path(tempfile.mkdtemp(prefix="berth-test-"))
        self.state = self.home / "state"
        self.port = free_port()
        self.options = options
        inherited = {
            k: v
            for k, v in os.environ.items()
            if k not in ("SUDO_UID", "BERTH_URL", "BERTH_TOKEN", "BERTH_CONTEXT")
        }
        self.environment = {**inherited, "HOME": str(self.home), "BERTH_STATE": str(self.state)}
        self.api = None

    def __enter__(self):
        try:
            self.up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        print(self.log()[-6000:])
        collect_reports_from(self.log())
        self.cli("down", "--purge")
        shutil.rmtree(self.home)

    def popen(self, *arguments, **options):
        options.setdefault("env", self.environment)
        return Program([self.program, *arguments], **options)

    def cli(self, *arguments, status=0, input=None, **options):
        """Runs `berth`, and asserts its exit status unless that is None."""
        options.setdefault("env", self.environment)
        stdin = {"stdin": subprocess.DEVNULL} if input is None else {"input": input}
        done = subprocess.run([self.program, *arguments], capture_output=True, **stdin, **options)
        assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def cli_as_nobody(self, *arguments):
        """Runs `berth` through a descriptor, as other users may be unable to read the checkout."""
        with open(self.program, "rb") as program:
            command = [f"/proc/self/fd/{program.fileno()}", *arguments]
            return subprocess.run(
                command, capture_output=True, user=65534, pass_fds=[program.fileno()]
            )

    def up(self, *options):
        self.cli("up", "--detach", "--port", str(self.port), *self.options, *options)
        client = json.loads((self.state / "client.json").read_text())
        self.api = Api(client["url"], client["token"])

    def down(self):
        self.cli("down")

    def doctor(self, status=0):
        """Returns what `berth doctor` prints. It is given no images, as checking them is slow."""
        return self.cli("doctor", "--cache", self.home, status=status).stdout.decode()

    def log(self):
        path = self.state / "berth.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def supervisor(self):
        flock = struct.Struct("hhqqi4x")
        with open(self.state / "berth-state") as marker:
            lock = fcntl.fcntl(marker, fcntl.F_GETLK, flock.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
        kind, *_, pid = flock.unpack(lock)
        if kind == fcntl.F_UNLCK:
            raise ProcessLookupError(f"no stack runs in {self.state}")
        return pid

    def pid_of(self, name):
        """`name` is a member such as berth-node or postgres. Returns None while it is down."""
        members = children_of(self.supervisor())
        return next(
            (p for p in members if read_or_empty(f"/proc/{p}/comm").strip() == name[:15]), None
        )

    def environment_of(self, name):
        entries = Path(f"/proc/{self.pid_of(name)}/environ").read_text().split("\0")
        return dict(entry.split("=", 1) for entry in entries if entry)

    def descriptors_of(self, name):
        """What each of a member's open descriptors is."""
        command = ["find", f"/proc/{self.pid_of(name)}/fd", "-type", "l", "-printf", "%l\\n"]
        return subprocess.run(command, capture_output=True, text=True).stdout.split()

    def kill(self, name, number=signal.SIGKILL):
        """Kills a member, and returns once the supervisor has started another."""
        old = eventually(lambda: self.pid_of(name))
        os.kill(old, number)
        eventually(lambda: self.pid_of(name) not in (None, old))

    def kill_all(self):
        """Kills every process of the stack, so that none sees another end."""
        kill_each(stop_tree(self.supervisor()))

    @property
    def store(self):
        return Path(f"/proc/{self.supervisor()}/root/{VIEW}/store")

    def psql(self, *arguments):
        sockets = f"/proc/{self.supervisor()}/root/{VIEW}/run/postgres"
        command = [
            POSTGRES / "psql",
            "-XqAt",
            "-v",
            "ON_ERROR_STOP=1",
            "-h",
            sockets,
            "-U",
            "berth",
        ]
        command += [*arguments, "postgres"]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def sql(self, statement):
        return self.psql("-c", statement)

    def cgroups(self, name="*"):
        """The directories of this stack's VMs' cgroups, in every hierarchy."""
        status = self.state.stat()
        pattern = f"berth-{status.st_dev:x}-{status.st_ino:x}/{name}/cgroup.procs"
        root = Path("/sys/fs/cgroup")
        return [procs.parent for procs in (*root.glob(pattern), *root.glob(f"*/{pattern}"))]

    def spare_vm(self):
        """The id of the VM whose VMM was started in advance and has no guest yet, if any."""
        return next((pipe.parents[1].name for pipe in self.store.glob("vms/*/shared/shape")), None)

    def vms(self):
        """The ids of all VMs that have a directory or a cgroup, except the spare one."""
        traces = [*(self.store / "vms").iterdir(), *self.cgroups()]
        return {path.name for path in traces} - {self.spare_vm()}

    def vm_of(self, sandbox):
        claims = eventually(lambda: self.api.history(type="vm.claimed", sandbox_id=sandbox.id))
        return claims[-1]["subject_id"]

    def vmm_named(self, vm):
        """The process id of a VM's VMM, once it has one."""
        procs = eventually(lambda: self.cgroups(vm))[0] / "cgroup.procs"
        return int(eventually(lambda: procs.read_text().split())[0])

    def vmm_of(self, sandbox):
        return self.vmm_named(self.vm_of(sandbox))

    def add_lost_node(self, name):
        """Adds a row for a node whose last report was an hour ago."""
        self.sql(
            "INSERT INTO nodes (id, incarnation, data_address, runtime, accelerator,"
            " runtime_reason, vcpu, memory_mib, warm, seen_at)"
            f" VALUES ('{name}', '', '', 'qemu', 'emulated', '', 1, 512, '{{}}',"
            " now() - interval '1 hour')"
        )

    def new_organization(self, name):
        self.api.post("/orgs", {"name": name}, 201)
        return Api(
            self.api.url, self.api.post("/api-keys", {"name": name, "org": name}, 201)["secret"]
        )
