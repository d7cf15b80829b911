"""A stack that leads a cluster, and nodes that join it from network namespaces of their own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from support.api import Api
from support.disks import DiskStack
from support.s3 import S3
from support.stack import BIN, VIEW, Stack, free_port
from support.waiting import eventually

BRIDGE = "cluster0"
HEAD = "10.77.0.1"
LEASE = 8


def ip(arguments, inside=()):
    subprocess.run([*inside, "ip", *arguments.split()], check=True)


def shared_cache():
    return Path(os.environ["BERTH_CACHE"])


def link_images(source, cache, templates):
    """Replaces the boot images and the named templates in `cache` with those of `source`."""
    boot_images = [image.parent.relative_to(source) for image in source.glob("boot/*/vmlinux")]
    for name in "boot/packages", *boot_images, *(f"templates/{each}" for each in templates):
        shutil.rmtree(cache / name, ignore_errors=True)
        shutil.copytree(source / name, cache / name, copy_function=os.link)
    if (source / "probes").exists():
        shutil.copytree(source / "probes", cache / "probes", dirs_exist_ok=True)


class Host(Stack):
    """A stack with a cache of its own, which is filled from `images` or from the shared cache."""

    def __init__(self, *options, templates=("seed",), images=None):
        super().__init__(*options)
        self.name = "local"
        self.cache = Path(tempfile.mkdtemp(prefix="host-", dir=shared_cache() / "tests"))
        self.cache.chmod(0o755)
        link_images(images or shared_cache(), self.cache, templates)
        self.environment["BERTH_CACHE"] = str(self.cache)
        if "--advertise" in options:
            self.allow_emulation()

    def __exit__(self, *_):
        try:
            super().__exit__()
        finally:
            shutil.rmtree(self.cache)

    def allow_emulation(self):
        self.environment.setdefault("BERTH_ACCELERATOR", "any")

    def vmms(self):
        """The process of each VM, by its id."""
        found = {}
        for group in self.cgroups():
            try:
                found[group.name] = int((group / "cgroup.procs").read_text().split()[0])
            except (OSError, IndexError):
                continue
        with suppress(OSError):
            found.pop(self.spare_vm(), None)
        return found


class Node(Host):
    def __init__(self, head, name, number, *options, templates=()):
        super().__init__(*options, templates=templates)
        self.allow_emulation()
        self.name, self.link, self.api = name, f"node{number}", head.api
        self.address = HEAD.removesuffix("1") + str(number)
        self.invitation = self.home / "invitation"
        self.invitation.write_bytes(head.cli("cluster", "invite", name).stdout)
        self.namespace_owner = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        namespace = f"/proc/{self.namespace_owner.pid}/ns/net"
        eventually(lambda: os.readlink(namespace) != os.readlink("/proc/self/ns/net"))
        self.inside = ["nsenter", f"--net={namespace}"]
        peer = f"peer cable netns {self.namespace_owner.pid}"
        ip(f"link add {self.link} up master {BRIDGE} type veth {peer}")
        for command in f"address add {self.address}/24 dev cable", "link set cable up":
            ip(command, self.inside)

    def __exit__(self, *_):
        try:
            super().__exit__()
        finally:
            ip(f"link delete {self.link}")
            self.namespace_owner.kill()
            self.namespace_owner.wait()

    def try_up(self, *options):
        command = [*self.inside, self.program, "up", "-d", "--join", self.invitation]
        command += [*self.options, *options]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def up(self, *options):
        done = self.try_up(*options)
        assert done.returncode == 0, done.stderr
        eventually(lambda: self.record().get("state") not in (None, "lost"))

    def record(self):
        return next((node for node in self.api.all_of("/nodes") if node["id"] == self.name), {})

    @contextmanager
    def cut_off(self):
        """Drops the node's packets without telling either side."""
        ip(f"link set {self.link} nomaster")
        try:
            yield
        finally:
            ip(f"link set {self.link} master {BRIDGE}")


class DiskHost(DiskStack, Host):
    pass


class DiskNode(DiskStack, Node):
    pass


class Replica:
    """A second instance of one of the head's control plane services."""

    def __init__(self, head, name):
        self.name, self.port = name, free_port()
        settings = {**head.environment_of(name), "BERTH_PORT": str(self.port)}
        self.settings = {k: v.replace(f"/{VIEW}", str(head.state)) for k, v in settings.items()}
        self.log = head.state / "berth.log"
        self.api = Api(f"http://127.0.0.1:{self.port}", head.api.token)
        self.process = None

    def __enter__(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([BIN / self.name], env=self.settings, stderr=log)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Cluster(ExitStack):
    """The head's own node is closed, so every sandbox is on one that can be cut off."""

    def __init__(self, *options, node_options=(), own_disks=False):
        super().__init__()
        self.options, self.node_options = options, node_options
        self.head_type, self.node_type = (DiskHost, DiskNode) if own_disks else (Host, Node)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def start(self):
        # Without an address of its own, a bridge would change it as nodes come and go.
        ip(f"link add {BRIDGE} address 02:00:00:00:00:01 up type bridge")
        self.callback(ip, f"link delete {BRIDGE}")
        ip(f"address add {HEAD}/24 dev {BRIDGE}")
        self.s3 = self.enter_context(S3(HEAD))
        common = ["--advertise", HEAD, "--lease", f"{LEASE}s", "--pool", "0", *self.options]
        self.head = self.enter_context(self.head_type(*common, *self.s3.options("cluster")))
        self.api = self.head.api
        self.head.cli("node", "close", "local")
        self.nodes = {
            name: self.enter_context(self.node_type(self.head, name, number, *self.node_options))
            for number, name in enumerate(("a", "b"), 2)
        }
        self.replicas = {
            name: self.enter_context(Replica(self.head, name))
            for name in ("berth-api", "berth-scheduler", "berth-pool")
        }

    def objects(self, prefix):
        return self.s3.keys(f"cluster/{prefix}")

    def node_of(self, sandbox):
        return self.nodes[sandbox.record()["node_id"]]

    def other_than(self, node):
        return next(other for other in self.nodes.values() if other is not node)

    @contextmanager
    def without_s3(self):
        rule = f"add rule inet outage input tcp dport {self.s3.port} reject with tcp reset"
        chain = "add chain inet outage input { type filter hook input priority 0; }"
        subprocess.run(["nft", f"add table inet outage; {chain}; {rule}"], check=True)
        try:
            yield
        finally:
            subprocess.run(["nft", "delete table inet outage"], check=True)


class Standalone(DiskHost):
    """A single stack with the attributes of a Cluster, for code that works on either."""

    def __init__(self, *options, **keywords):
        super().__init__("--pool", "0", *options, **keywords)
        self.head, self.nodes, self.replicas = self, {self.name: self}, {}

    def objects(self, prefix):
        found = (self.state / "objects").glob(f"{prefix}*")
        return {path for each in found for path in (each, *each.glob("*")) if path.is_file()}
