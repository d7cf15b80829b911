"""Real BuildKit in the caller's own Docker engine, and a base image that Berth can use too."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.docker import Engine
from support.templates import Image, busybox

ROOT = Path(os.environ.get("BERTH_CACHE", "/var/cache/berth")) / "tests/buildkit"
PLUGINS = ROOT / "usr/libexec/docker/cli-plugins"
MISSING = "scripts/test gets BuildKit only on a host with Debian's package sources"
BASE = "base:1"


def is_installed():
    return (PLUGINS / "docker-buildx").exists()


def base_image():
    accounts = {
        "etc": None,
        "etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:1000:2000::/home/app:/bin/sh\n",
        "etc/group": b"root:x:0:\nstaff:x:2000:\nother:x:3000:\n",
    }
    return Image(
        busybox() | accounts,
        Env=["PATH=/bin", "FROM_IMAGE=/opt/image", "EMPTY="],
        WorkingDir="/out",
        Shell=["/bin/sh", "-ec"],
    )


def load(docker, image, name, directory):
    (directory / "loaded.tar").write_bytes(image.docker_archive())
    docker("tag", docker("load", "--input", directory / "loaded.tar").split()[-1], name)


@contextmanager
def engine_with_base(home):
    """The engine has base_image() under the name BASE."""
    with Engine(home) as docker:
        docker.start(ROOT / "usr/sbin/dockerd", bridge="none", iptables=False, ip6tables=False)
        settings = {"cliPluginsExtraDirs": [str(PLUGINS)]}
        (docker.home / "config.json").write_text(json.dumps(settings))
        load(docker, base_image(), BASE, home)
        yield docker


def docker_build(docker, *arguments):
    command = [
        "docker",
        "buildx",
        "build",
        "--network=none",
        f"--build-arg=BASE={BASE}",
        *arguments,
    ]
    return subprocess.run(command, env=docker.environment, capture_output=True, text=True)
