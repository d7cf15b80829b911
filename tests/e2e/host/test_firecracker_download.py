"""scripts/install-firecracker, against a local server that is laid out as the releases are."""

import functools
import hashlib
import http.server
import io
import os
import platform
import subprocess
import tarfile
import threading

import pytest
from support.contract import REPOSITORY

VERSION = "v1.16.1"
RELEASE = f"{VERSION}-{platform.machine()}"


class Mirror:
    def __init__(self, directory, url):
        self.url = url
        self.bin = directory / "my bin"
        self.archive = directory / VERSION / f"firecracker-{RELEASE}.tgz"
        self.checksum = directory / VERSION / f"{self.archive.name}.sha256.txt"
        self.archive.parent.mkdir()
        self.publish("firecracker", "jailer")

    def publish(self, *programs):
        with tarfile.open(self.archive, "w:gz") as archive:
            for program in programs:
                member = tarfile.TarInfo(f"release-{RELEASE}/{program}-{RELEASE}")
                member.size = len(program)
                archive.addfile(member, io.BytesIO(program.encode()))
        digest = hashlib.sha256(self.archive.read_bytes()).hexdigest()
        self.checksum.write_text(f"{digest}  {self.archive.name}\n")

    def install(self):
        environment = {
            "PATH": os.environ["PATH"],
            "BERTH_FIRECRACKER_RELEASES": self.url,
            "BERTH_BIN_DIR": str(self.bin),
        }
        script = REPOSITORY / "scripts/install-firecracker"
        return subprocess.run([script], env=environment, capture_output=True, text=True)


@pytest.fixture
def mirror(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Mirror(tmp_path, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_a_release_that_matches_its_checksum_is_installed(mirror):
    done = mirror.install()
    assert done.returncode == 0, done.stderr
    installed = {
        path.name: (path.read_text(), path.stat().st_mode) for path in mirror.bin.iterdir()
    }
    assert installed == {name: (name, 0o100755) for name in ("firecracker", "jailer")}


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda m: m.archive.write_bytes(m.archive.read_bytes() + b"\0"), "does not match"),
        (lambda m: m.checksum.write_text(""), "does not match"),
        (lambda m: m.checksum.unlink(), "sha256.txt could not be downloaded"),
        (lambda m: m.archive.unlink(), "tgz could not be downloaded"),
        (lambda m: m.publish("jailer"), "holds no firecracker"),
    ],
    ids=["altered", "empty checksum", "no checksum", "no archive", "incomplete"],
)
def test_a_bad_release_installs_nothing_and_says_why(mirror, damage, cause):
    damage(mirror)
    done = mirror.install()
    assert done.returncode == 1 and cause in done.stderr
    assert not mirror.bin.exists()
