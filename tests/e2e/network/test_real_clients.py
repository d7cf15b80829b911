"""OpenSSH and psql in a guest, against real servers, under domain rules that name their ports."""

import io
import re
import shutil
import socketserver
import subprocess
import tarfile
import tempfile
import threading
from pathlib import Path

import paramiko
import pytest
from support.stack import POSTGRES
from support.waiting import eventually

from .guests import decision, policy
from .internet import SHARED, Streams, run

SSH_PORT, POSTGRES_PORT = 22, 5432


class UppercaseServer(paramiko.ServerInterface, socketserver.BaseRequestHandler):
    """An SSH server that answers any command with its text in capitals."""

    def check_auth_none(self, _):
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, *_):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        self.command = command
        self.asked.set()
        return True

    def handle(self):
        self.asked = threading.Event()
        with paramiko.Transport(self.request) as transport:
            transport.add_server_key(paramiko.ECDSAKey.generate())
            transport.start_server(server=self)
            channel = transport.accept(120)
            self.asked.wait(120)
            channel.sendall(self.command.upper())
            channel.send_exit_status(0)
            channel.shutdown_write()
            channel.recv(1)
            channel.close()
            transport.join(120)


@pytest.fixture(scope="module")
def client(api):
    rule = {"domain": "allowed.test", "ports": [SSH_PORT, POSTGRES_PORT]}
    with api.create(template="base", network_policy=policy(rule, "other.test")) as sandbox:
        yield sandbox


@pytest.fixture
def database(internet):
    with tempfile.TemporaryDirectory() as home:
        for name in ("site.pem", "site.key"):
            shutil.copy(internet.home / name, home)
        run("chown", "-R", "postgres", home)
        run(
            POSTGRES / "initdb",
            "--no-sync",
            "--auth=trust",
            f"{home}/data",
            user="postgres",
            cwd=home,
        )
        Path(home, "data/pg_hba.conf").write_text("host all all all trust\n")
        settings = {
            "listen_addresses": SHARED,
            "unix_socket_directories": home,
            "ssl": "on",
            "ssl_cert_file": f"{home}/site.pem",
            "ssl_key_file": f"{home}/site.key",
        }
        inside = ["nsenter", f"--net={internet.namespace}", "setpriv", "--reuid=postgres"]
        command = [*inside, POSTGRES / "postgres", "-D", f"{home}/data"]
        with subprocess.Popen(
            [*command, *(f"--{k}={v}" for k, v in settings.items())], cwd=home
        ) as server:
            eventually(
                lambda: subprocess.run([POSTGRES / "pg_isready", "-qh", SHARED]).returncode == 0
            )
            yield
            server.terminate()


def install_psql(sandbox):
    """The host's, which is of the guest's own distribution, with the libraries that it lacks."""
    libraries = re.findall(r"=> (\S+)", run("ldd", POSTGRES / "psql").decode())
    lacking = sandbox.sh(f"for path in {' '.join(libraries)}; do [ -e $path ] || echo $path; done")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as files:
        for path in (POSTGRES / "psql", *map(Path, lacking.split())):
            files.add(path, path.name)
    sandbox.put("/tmp/psql.tar", archive.getvalue())
    sandbox.sh("tar -xf /tmp/psql.tar -C /usr/lib; mv /usr/lib/psql /usr/bin", user="root")


def test_ssh(client, internet):
    internet.inside(internet.listen, Streams, SHARED, SSH_PORT, UppercaseServer)
    ssh = "ssh -n -o StrictHostKeyChecking=no -o BatchMode=yes"
    assert client.sh(f"{ssh} allowed.test hello there") == "HELLO THERE"
    assert client.exec(*ssh.split(), "other.test", "true").exit_code == 255
    assert "neither HTTP nor TLS" in decision(client, host="other.test", port=SSH_PORT)["rule"]


def test_postgresql(client, database):
    install_psql(client)
    ask = "psql -U postgres -Atc 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()' -h"
    assert client.sh(f"PGSSLMODE=require {ask} allowed.test") == "t"
    assert client.sh(f"PGSSLMODE=disable {ask} allowed.test") == "f"
    assert client.exec("sh", "-c", f"{ask} other.test").exit_code == 2
