"""A Docker engine of the caller's own."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from support.waiting import eventually

# A prefix that gives a command its own /run and mounts, and ends all that it starts with it.
IN_OWN_NAMESPACES = [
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


class Engine(ExitStack):
    def __init__(self, image_directory):
        """Images stay in `image_directory` afterwards."""
        super().__init__()
        self.image_directory = image_directory
        self.home = Path(tempfile.mkdtemp(prefix="docker-", dir=image_directory))
        self.callback(shutil.rmtree, self.home)
        self.callback(remove_cgroups, self.home.name)
        self.environment = {
            "PATH": "/usr/bin:" + os.environ["PATH"],
            "DOCKER_HOST": f"unix://{self.home}/socket",
            "DOCKER_CONFIG": str(self.home),
        }

    def __call__(self, *arguments, **options):
        return run("docker", *arguments, env=self.environment, **options)

    def start(self, program="dockerd", **more_settings):
        settings = {
            "hosts": [self.environment["DOCKER_HOST"]],
            "data-root": str(self.image_directory / "docker"),
            "cgroup-parent": f"/{self.home.name}",
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            **more_settings,
        }
        (self.home / "daemon.json").write_text(json.dumps(settings))
        engine = [program, "--config-file", self.home / "daemon.json"]
        spawn(self, self.home / "log", *IN_OWN_NAMESPACES, *engine)
        probe = {"env": self.environment, "capture_output": True}
        eventually(lambda: subprocess.run(["docker", "version"], **probe).returncode == 0, 120, 0.5)
        self.callback(self.remove_containers)

    def remove_containers(self):
        for container in self("ps", "--all", "--quiet").split():
            self("rm", "--force", "--volumes", container)
        self("network", "prune", "--force")
