"""The tests' Docker engine, and the images that it would otherwise pull."""

import os
import shutil
import socket
import sys
from pathlib import Path

from support.contract import REPOSITORY
from support.docker import Engine, run, spawn

# Kept between runs, for the layers of images.
KEPT = Path(os.environ["BERTH_TEST_DEPLOY"])
HOST = "10.78.0.1"
PROXY = f"http://{HOST}:3128"


class Docker(Engine):
    def open_mirror(self):
        run("ip", "address", "replace", f"{HOST}/32", "dev", "lo")
        with socket.create_server((HOST, 3128)) as listener:
            outside = ["nsenter", f"--net={os.environ['BERTH_TEST_OUTSIDE']}", sys.executable]
            mirror = Path(__file__).with_name("mirror.py")
            spawn(self, self.home / "mirror.log", *outside, mirror, stdin=listener)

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
