"""A real S3 server, SeaweedFS, that speaks TLS and checks signatures."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.waiting import eventually

BUCKET = "berth"
# Its other servers take the ports after this one, and those 10000 higher.
FIRST_PORT = 8330
# It puts logs and sockets in /tmp under fixed names, where they would stay and meet another run's.
HOME_AS_TMP = ["unshare", "--mount", "sh", "-c", 'mount --bind . /tmp && exec "$@"', "sh"]


def weed():
    path = shutil.which("weed")
    if not path:
        cause = "needs SeaweedFS's weed on PATH, or micromamba for scripts/test to install it"
        pytest.fail(cause, pytrace=False)
    return path


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


class S3:
    def __init__(self, host="127.0.0.1", port=FIRST_PORT):
        self.program = weed()
        self.host, self.port = host, port
        self.url = f"https://{host}:{port}"
        self.access_key, self.secret_key = "berth", secrets.token_hex(16)
        self.home = Path(tempfile.mkdtemp(prefix="berth-s3-"))
        self.roots = self.home / "certificate"
        self.process = None

    def __enter__(self):
        keys = [{"accessKey": self.access_key, "secretKey": self.secret_key}]
        identities = [{"name": "berth", "credentials": keys, "actions": ["Admin"]}]
        (self.home / "s3.json").write_text(json.dumps({"identities": identities}))
        options = {
            "dir": "/tmp",
            "ip": self.host,
            "master.port": self.port + 1,
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.port": self.port + 2,
            "volume.max": 40,
            "volume.minFreeSpace": "100MiB",
            "volume.preStopSeconds": 0,
            "filer.port": self.port + 3,
            "s3": "true",
            "s3.port": self.port + 4,
            "s3.port.https": self.port,
            "s3.cert.file": self.roots.name,
            "s3.key.file": "key",
            "s3.port.iceberg": 0,
            "s3.config": "s3.json",
        }
        subprocess.run(
            ["openssl", "req", "-x509", "-noenc", "-newkey", "rsa:2048", "-subj", "/CN=S3"]
            + ["-addext", f"subjectAltName=IP:{self.host}", "-keyout", "key", "-out", self.roots],
            cwd=self.home,
            check=True,
            capture_output=True,
        )
        with (self.home / "log").open("wb") as log:
            command = [self.program, "server", *(f"-{k}={v}" for k, v in options.items())]
            self.process = subprocess.Popen(
                [*HOME_AS_TMP, *command], stdout=log, stderr=log, cwd=self.home
            )
        try:
            eventually(lambda: is_listening((self.host, self.port)), 120)
            eventually(lambda: self.curl("", "-X", "PUT").returncode == 0, 120, 0.5)
            eventually(lambda: self.curl("ready", "-X", "PUT", "-d", "").returncode == 0, 120, 0.5)
        except BaseException:
            print((self.home / "log").read_text()[-3000:])
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.home)

    def options(self, prefix, **changes):
        settings = {
            "objects": f"s3://{BUCKET}/{prefix}",
            "s3_endpoint": self.url,
            "s3_ca": self.roots,
            "s3_access_key": self.access_key,
            "s3_secret_key": self.secret_key,
            **changes,
        }
        return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value]

    def curl(self, path, *arguments):
        signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"berth:{self.secret_key}"]
        signing += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        return subprocess.run(
            [
                "curl",
                "-fsS",
                "--http1.1",
                "--cacert",
                self.roots,
                *signing,
                *arguments,
                f"{self.url}/{BUCKET}/{path}",
            ],
            capture_output=True,
            env={"PATH": os.environ["PATH"]},
        )

    def keys(self, prefix):
        """Returns the first thousand keys that have the prefix."""
        listing = self.curl(f"?list-type=2&prefix={prefix.replace('/', '%2F')}")
        assert listing.returncode == 0, listing.stderr
        return {key.text for key in ElementTree.fromstring(listing.stdout).iterfind(".//{*}Key")}
