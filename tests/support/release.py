"""The last release, as scripts/build-release builds it from git history."""

import subprocess
from pathlib import Path

import pytest

from support.cluster import Host, link_images, shared_cache
from support.contract import REPOSITORY
from support.stack import Stack

UNAVAILABLE = 77


def release_directory():
    done = subprocess.run([REPOSITORY / "scripts/build-release"], capture_output=True, text=True)
    if done.returncode == UNAVAILABLE:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


class ReleaseStack(Host):
    """Runs the release's programs on the release's images, until it is upgraded."""

    def __init__(self, *options):
        release = release_directory()
        super().__init__(*options, images=release / "cache")
        self.program = release / "build/bin/berth"

    def up(self, *options):
        super().up(*options)
        self.api.checks_contract = self.program == Stack.program

    def upgrade(self):
        """Starts this build on the state and the cache that the release has left."""
        self.program = Stack.program
        # In place of `up` making them anew, which needs the package sources.
        link_images(shared_cache(), self.cache, ["seed"])
        self.up()
