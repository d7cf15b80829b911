"""A Docker engine of the tests' own, and the images that it would otherwise pull."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from support.contract import REPOSITORY
from support.waiting import eventually

# Kept between runs, for the layers of images.
KEPT = Path(os.environ["BERTH_TEST_DEPLOY"])
HOST = "10.78.0.1"
PROXY = f"http://{HOST}:3128"
# Its /run and mounts are its own, and whatever it starts ends with it.
APART = [
    *("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "tini", "--", "sh", "-ec"),
    "for each in /run /etc/docker; do mount -t tmpfs tmpfs $each; done;"
    ' mount --make-rshared /; exec "$@"',
    "sh",
]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def spawn(stack, log, *command, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def remove_cgroups(name):
    """Their processes may still be ending."""

    def are_gone():
        top = Path("/sys/fs/cgroup")
        groups = [*top.glob(f"*/{name}"), *top.glob(name)]
        for group in groups:
            for directory, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):
                    os.rmdir(directory)
        return not groups

    eventually(are_gone, 120, 0.2)


class Docker(ExitStack):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(prefix="docker-", dir=KEPT))
        self.environment = {
            "PATH": "/usr/bin:" + os.environ["PATH"],
            "DOCKER_HOST": f"unix://{self.home}/socket",
            "DOCKER_CONFIG": str(self.home),
        }

    def __call__(self, *arguments, **options):
        return run("docker", *arguments, env=self.environment, **options)

    def open_mirror(self):
        run("ip", "address", "replace", f"{HOST}/32", "dev", "lo")
        with socket.create_server((HOST, 3128)) as listener:
            outside = ["nsenter", f"--net={os.environ['BERTH_TEST_OUTSIDE']}", sys.executable]
            mirror = Path(__file__).with_name("mirror.py")
            spawn(self, self.home / "mirror.log", *outside, mirror, stdin=listener)

    def start(self):
        self.callback(shutil.rmtree, self.home)
        self.callback(remove_cgroups, self.home.name)
        self.open_mirror()
        settings = {
            "hosts": [self.environment["DOCKER_HOST"]],
            "data-root": str(KEPT / "docker"),
            "cgroup-parent": f"/{self.home.name}",
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "dns": [HOST],
        }
        (self.home / "daemon.json").write_text(json.dumps(settings))
        engine = ["dockerd", "--config-file", self.home / "daemon.json"]
        spawn(self, self.home / "log", *APART, *engine)
        probe = {"env": self.environment, "capture_output": True}
        eventually(lambda: subprocess.run(["docker", "version"], **probe).returncode == 0, 120, 0.5)
        self.callback(self.remove_containers)

    def remove_containers(self):
        for container in self("ps", "--all", "--quiet").split():
            self("rm", "--force", "--volumes", container)
        self("network", "prune", "--force")

    def import_once(self, name, script):
        """`script` prints the image's files as a tar archive."""
        if not self("images", "--quiet", name):
            script = f"{script} | docker import - {name}"
            run(
                "bash", "-o", "pipefail", "-c", script, env=self.environment | {"http_proxy": PROXY}
            )

    def build(self, target, tag):
        self.import_once(
            "base",
            f". {REPOSITORY}/guest/recipes/common.sh; . /etc/os-release; distribution_sources |"
            " unshare --mount mmdebstrap --variant=apt $VERSION_CODENAME - -",
        )
        weed = Path(shutil.which("weed")).resolve()
        self.import_once("seaweedfs", f"tar -C {weed.parent} --transform 's|^|usr/bin/|' -c weed")
        arguments = ["BASE=base", "SEAWEEDFS=seaweedfs", f"http_proxy={PROXY}"]
        self(
            *("build", "--file", "compose/Dockerfile", "--target", target, "--tag", tag),
            *(f"--build-arg={argument}" for argument in arguments),
            REPOSITORY,
            cwd=REPOSITORY,
        )
