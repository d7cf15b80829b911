"""A real Kubernetes of one node, with dnsmasq for its Services' names."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support.docker import IN_OWN_NAMESPACES, remove_cgroups, run, spawn
from support.stack import BIN
from support.waiting import eventually

from deploy.docker import HOST, KEPT

NODE = "host-1.example.com"
SERVICES, PODS = "10.96.0.0/24", "10.244.0.0/24"
# A kubelet would set these for the whole machine, so it is shown files that have its values.
TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
# What it and the pods write to on a host.
COVERED = ["/var/lib", "/var/log", "/var/cache/berth"]
NODE_SCRIPT = f"""
containerd --config containerd.toml &
kube-proxy --kubeconfig kubeconfig --hostname-override {NODE} --cluster-cidr {PODS} \\
    --conntrack-max-per-core 0 --oom-score-adj 0 &
# The kubelet comes only after the images, so that it never tries to pull one.
until [ -e imported ]; do sleep 0.2; done
exec kubelet --kubeconfig kubeconfig --config kubelet.json --hostname-override {NODE} \\
    --node-ip {HOST} --node-labels berth/node=true --volume-plugin-dir /var/lib/plugins
"""
CONTAINERD = """version = 2
root = "{home}/containerd"
[grpc]
address = "{home}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:1"
restrict_oom_score_adj = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{home}/cni"}}
"""


class Kubernetes(ExitStack):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(prefix="kubernetes-", dir=KEPT))
        self.kubeconfig = f"--kubeconfig={self.home}/kubeconfig"

    def __call__(self, *arguments, **options):
        cache = f"--cache-dir={self.home}/kubectl"
        return run("kubectl", self.kubeconfig, cache, "--namespace=berth", *arguments, **options)

    def items(self, *arguments):
        return json.loads(self("get", *arguments, "--output=json"))["items"]

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def spawn(self, *command):
        spawn(self, self.home / f"{command[0]}.log", *command, cwd=self.home)

    def start(self):
        self.callback(shutil.rmtree, self.home)
        self.callback(remove_cgroups, self.home.name)
        run("ip", "address", "replace", f"{HOST}/32", "dev", "lo")
        token = secrets.token_hex(16)
        self.write("tokens", f"{token},admin,admin,system:masters\n")
        server = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
        self.write(
            "kubeconfig",
            {
                "clusters": [{"name": "it", "cluster": server}],
                "users": [{"name": "it", "user": {"token": token}}],
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "current-context": "it",
            },
        )
        run("openssl", "genrsa", "-out", self.home / "key")
        self.spawn("etcd", "--data-dir=etcd", "--unsafe-no-fsync")
        self.spawn(
            *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=."),
            *("--token-auth-file=tokens", "--allow-privileged", f"--advertise-address={HOST}"),
            *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
            *("--service-account-issuer=berth", f"--service-cluster-ip-range={SERVICES}"),
            "--kubelet-preferred-address-types=InternalIP",
        )
        eventually(lambda: self("get", "--raw=/readyz"), 300, 1)

    def start_node(self, docker, images):
        run("ip", "route", "replace", SERVICES, "dev", "lo", "src", HOST)
        for program in "kube-controller-manager", "kube-scheduler":
            self.spawn(program, self.kubeconfig, "--leader-elect=false", "--secure-port=0")
        bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "hairpinMode": True}
        bridge["ipam"] = {"type": "host-local", "subnet": PODS}
        self.write(
            "cni/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
        )
        # The engine beside it drops what is forwarded, which with br_netfilter includes bridging.
        run("iptables", "--append", "FORWARD", "-i", "pods", "-o", "pods", "--jump", "ACCEPT")
        self.write("containerd.toml", CONTAINERD.format(home=self.home))
        self.write(
            "kubelet.json",
            {
                "apiVersion": "kubelet.config.k8s.io/v1beta1",
                "kind": "KubeletConfiguration",
                "containerRuntimeEndpoint": f"unix://{self.home}/containerd.sock",
                "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
                "authorization": {"mode": "AlwaysAllow"},
                "address": HOST,
                "clusterDNS": [HOST],
                "clusterDomain": "cluster.local",
                "resolvConf": "",
                "cgroupRoot": f"/{self.home.name}",
                "failSwapOn": False,
                "oomScoreAdj": 0,
                "evictionHard": {"nodefs.available": "1%"},
                "imageGCHighThresholdPercent": 100,
            },
        )
        top = Path("/sys/fs/cgroup")
        for hierarchy in [top] if (top / "cgroup.controllers").exists() else top.iterdir():
            (hierarchy / self.home.name).mkdir(exist_ok=True)
        script = [
            f"mount --bind {self.write(Path(name).name, str(value))} /proc/sys/{name}"
            for name, value in TUNABLES.items()
        ]
        for directory in COVERED:
            script += [f"mkdir -p root{directory}", f"mount --bind root{directory} {directory}"]
        # Its home and programs may lie under one of those, where only a relative path still leads.
        script += [f"mkdir -p {KEPT}", f"mount --no-canonicalize --bind .. {KEPT}"]
        state = self.home / "root/var/lib/berth"
        self.callback(subprocess.run, [BIN / "berth-keeper", "--sweep", "--state", state])
        self.write("node.sh", "\n".join(script) + NODE_SCRIPT)
        spawn(
            self, self.home / "node.log", *IN_OWN_NAMESPACES, "sh", "-e", "node.sh", cwd=self.home
        )

        docker(
            "build", "--tag", "pause:1", "-", input='FROM berth:0.1.0\nCMD ["sleep", "infinity"]'
        )
        docker("save", "--output", self.home / "images", "pause:1", *images)
        ctr = ["ctr", f"--address={self.home}/containerd.sock", "--namespace=k8s.io"]
        eventually(lambda: run(*ctr, "version"))
        run(*ctr, "images", "import", self.home / "images")
        (self.home / "images").unlink()
        self.write("imported", "")
        eventually(lambda: self("wait", "--for=condition=Ready", f"node/{NODE}"), 300, 1)

    def add_volumes(self, count, owner):
        for number in range(count):
            path = self.home / f"volume-{number}"
            path.mkdir()
            os.chown(path, owner, owner)
            spec = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
            volume = {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": path.name},
            }
            volume["spec"] = spec | {"hostPath": {"path": str(path)}}
            self("create", "--filename=-", input=json.dumps(volume))

    def resolve_services(self):
        records = [
            f"--host-record={each['metadata']['name']}.berth.svc.cluster.local,{each['spec']['clusterIP']}"
            for each in self.items("services")
        ]
        self.spawn(
            *("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"),
            *("--local=/#/", "--bind-interfaces", f"--listen-address={HOST}", *records),
        )
