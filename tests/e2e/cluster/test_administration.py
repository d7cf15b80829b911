"""What an operator does by the guides: run services apart, back up, restore and upgrade."""

import datetime
import http.server
import os
import shutil
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import parse_qs

import pytest
import requests
from support.api import Api, Sandbox
from support.cluster import Host
from support.guest import act, put_word_in_memory, word_in_memory
from support.prepared import PreparedStack
from support.s3 import S3
from support.stack import BIN, POSTGRES, Stack
from support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.heavy]

SERVICES = {"api": 1001, "scheduler": 1001, "pool": 1002, "builder": 1003}
NODE_SERVICES = {"node": 60701, "snapshots": 60701, "gateway": 60702}


@pytest.fixture(scope="module")
def s3():
    with S3(port=8340) as server:
        yield server


class TokenService(http.server.BaseHTTPRequestHandler):
    """Stands in for STS, and hands out the S3 server's keys for a few seconds at a time."""

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.forms.append(form)
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=20)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            "<AssumeRoleWithWebIdentityResponse><Credentials>"
            f"<AccessKeyId>{self.server.s3.access_key}</AccessKeyId>"
            f"<SecretAccessKey>{self.server.s3.secret_key}</SecretAccessKey>"
            f"<Expiration>{end:%Y-%m-%dT%H:%M:%SZ}</Expiration>"
            "</Credentials></AssumeRoleWithWebIdentityResponse>".encode()
        )


class SeparateServices(ExitStack):
    """Each service and server as a process of its own, with nothing but its file of settings."""

    def __init__(self, s3):
        super().__init__()
        self.s3, self.host = s3, Host()
        self.home, self.files = self.host.home, self.host.home / "cluster"
        # Below those that the kernel hands out to connections.
        names = ("http", "database", "bus", *SERVICES, *NODE_SERVICES)
        self.ports = {name: port for port, name in enumerate(names, 8400)}
        self.processes = {}

    def __enter__(self):
        self.callback(shutil.rmtree, self.host.cache)
        self.callback(shutil.rmtree, self.home)
        self.callback(lambda: print((self.home / "log").read_text()[-6000:]))
        self.log = self.enter_context((self.home / "log").open("ab"))
        self.home.chmod(0o755)
        for directory in "bin", "share":
            shutil.copytree(BIN.parent / directory, self.home / directory)

        self.sts = self.enter_context(http.server.HTTPServer(("127.0.0.1", 0), TokenService))
        self.sts.s3, self.sts.forms = self.s3, []
        threading.Thread(target=self.sts.serve_forever, daemon=True).start()
        self.callback(self.sts.shutdown)
        (self.home / "token").write_text("first+token\n")
        return self

    def start(self, name, *command, **options):
        options.setdefault(
            "env", {"PATH": os.environ["PATH"], "PGPORT": str(self.ports["database"])}
        )
        process = subprocess.Popen(command, stdout=self.log, stderr=self.log, **options)
        self.processes[name] = process
        self.callback(process.wait)
        self.callback(process.send_signal, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)

    def stop(self, *names):
        for name in names:
            self.processes[name].terminate()
            self.processes[name].wait()

    def configure(self):
        identity = {
            "s3_access_key": None,
            "s3_secret_key": None,
            "s3_role": "arn:aws:iam::0:role/berth",
            "s3_token_file": self.home / "token",
            "sts_endpoint": f"http://127.0.0.1:{self.sts.server_port}",
        }
        url = f"http://127.0.0.1:{self.ports['http']}"
        self.host.cli(
            *("cluster", "init", self.files, "--advertise", "localhost", "--url", url),
            *("--database-host", "127.0.0.1", "--bus-port", str(self.ports["bus"])),
            *self.s3.options("apart", **identity),
        )
        inviter = self.files / "secrets/invite.env"
        self.host.cli("cluster", "invite", "one", "--from", inviter, "--into", self.files)
        self.files.chmod(0o755)
        self.api = Api(url, (self.files / "secrets/operator-key").read_text())

    def database(self, program, *arguments):
        connection = ["-h", self.home / "db", "-p", str(self.ports["database"]), "-U", "berth"]
        done = subprocess.run([POSTGRES / program, *connection, *arguments], capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def start_servers(self):
        settings, data = self.files / "postgres", self.home / "db"
        data.mkdir(0o700)
        for path in data, *settings.iterdir():
            shutil.chown(path, "postgres")
        initdb = [POSTGRES / "initdb", "-N", "-U", "berth", "--pwfile", settings / "password", data]
        subprocess.run(initdb, user="postgres", cwd="/", check=True, capture_output=True)
        (data / "pg_hba.conf").write_text(
            "local all all trust\nhostssl all all all scram-sha-256\n"
        )
        tls = [
            "--ssl=on",
            f"--ssl_cert_file={settings}/server.crt",
            f"--ssl_key_file={settings}/server.key",
        ]
        self.start("postgres", POSTGRES / "postgres", "-D", data, "-k", data, *tls, user="postgres")
        eventually(lambda: not self.database("createdb", "berth"))
        bus = ["nats-server", "--config", "server.conf", "--store_dir", self.home / "bus"]
        self.start("nats", *bus, cwd=self.files / "nats")

    def start_service(self, name, state=None):
        user, settings = {**SERVICES, **NODE_SERVICES}[name], self.files / f"{name}.env"
        os.chown(settings, user, user)
        command = [self.home / f"bin/berth-{name}", "--settings", settings]
        command += ["--health-address", f"127.0.0.1:{self.ports[name]}"]
        command += ["--state", state] if state else []
        command += ["--cache", self.host.cache] if name in ("node", "snapshots") else []
        command += {"api": ["--port", str(self.ports["http"])], "scheduler": ["--pool=0"]}.get(
            name, []
        )
        if name == "node":
            command += ["--runtime", os.environ.get("BERTH_RUNTIME", "auto")]
            command += ["--accelerator", os.environ.get("BERTH_ACCELERATOR", "any")]
        self.start(name, *command, user=user, group=user, cwd="/")

    def probe(self, name, path="readyz"):
        try:
            return requests.get(f"http://127.0.0.1:{self.ports[name]}/{path}", timeout=60)
        except requests.ConnectionError as error:
            raise AssertionError(name) from error

    @contextmanager
    def node(self, state):
        self.host.cli("cluster", "prepare", "--state", state)
        keeper = [self.home / "bin/berth-keeper", "--state", state, "--cache", self.host.cache]
        try:
            assert subprocess.run([*keeper, "--probe"], capture_output=True).returncode == 1
            self.start("keeper", *keeper)
            for name in NODE_SERVICES:
                self.start_service(name, state)
            yield keeper
        finally:
            self.processes["keeper"].send_signal(signal.SIGINT)
            self.stop("keeper", *NODE_SERVICES)
            subprocess.run(["umount", state / "store"], capture_output=True)

    def await_ready(self):
        for name in *SERVICES, *NODE_SERVICES:
            eventually(lambda: self.probe(name).ok, 120)  # noqa: B023
        eventually(lambda: self.api.get("/templates/seed"), 300)


def test_services_run_apart_and_a_dump_restores_the_cluster_on_a_new_host(s3):
    with SeparateServices(s3) as services:
        services.configure()
        services.start_service("scheduler")
        assert eventually(lambda: services.probe("scheduler", "healthz").ok)
        assert "database" in services.probe("scheduler").text and not services.probe("scheduler").ok

        services.start_servers()
        for name in "api", "pool", "builder":
            services.start_service(name)
        with services.node(services.home / "first") as keeper:
            services.await_ready()
            subprocess.run([*keeper, "--probe"], check=True)
            sandbox = services.api.create()
            put_word_in_memory(sandbox, "word")
            (services.home / "token").write_text("second+token\n")
            services.stop("keeper")
            assert sandbox.record()["state"] in ("suspended", "restoring")

        services.database("pg_dump", "--format=custom", "--file", services.home / "dump", "berth")
        services.stop(*SERVICES)
        services.database("dropdb", "berth")
        services.database("createdb", "berth")
        services.database("pg_restore", "--dbname=berth", services.home / "dump")
        services.host.cli(
            *("cluster", "invite", "two", "--into", services.files),
            *("--from", services.files / "secrets/invite.env"),
        )
        for name in SERVICES:
            services.start_service(name)
        with services.node(services.home / "second"):
            services.await_ready()
            assert (word_in_memory(sandbox), sandbox.record()["node_id"]) == ("word", "two")

        tokens = [form["WebIdentityToken"][0] for form in services.sts.forms]
        assert (tokens[0], tokens[-1]) == ("first+token", "second+token")


def test_up_says_what_is_wrong_with_s3(s3):
    host = Host("--pool", "0", *s3.options("refused", s3_secret_key="not-the-secret"))
    try:
        refusal = host.cli("up", "-d", "--port", str(host.port), *host.options, status=125).stderr
        assert b"403" in refusal and b"not-the-secret" not in refusal
    finally:
        host.__exit__()


def upgraded(home):
    """A Berth with another guest agent, and a PATH with another build of each VMM."""
    for directory in "bin", "share":
        shutil.copytree(BIN.parent / directory, home / directory)
    changed = [home / "share/berth/agent"]
    for vmm in filter(shutil.which, (f"qemu-system-{os.uname().machine}", "firecracker")):
        changed.append(Path(shutil.copy(shutil.which(vmm), home / "bin")))
    for path in changed:
        path.write_bytes(path.read_bytes() + b"\0")
    return home / "bin"


def test_a_stack_is_restored_from_its_backup_and_upgraded():
    with Host("--pool", "0") as old:
        running, suspended = old.api.create(), old.api.create()
        for sandbox in running, suspended:
            put_word_in_memory(sandbox, sandbox.id)
        act(suspended, "suspend")
        old.down()

        new = Stack("--pool", "0")
        new.state.mkdir(0o755)
        backup = ["berth-state", "postgres", "secrets", "objects", "vmms"]
        subprocess.run(["cp", "-a", *backup, new.state], cwd=old.state, check=True)
        programs = upgraded(new.home)
        new.program = programs / "berth"
        new.environment |= {
            "BERTH_CACHE": str(old.cache),
            "PATH": f"{programs}:{os.environ['PATH']}",
        }
        with new:
            assert Sandbox(new.api, running.id).record()["state"] == "running"
            act(Sandbox(new.api, suspended.id), "wake")
            for each in Sandbox(new.api, running.id), Sandbox(new.api, suspended.id):
                assert word_in_memory(each) == each.id
                assert each.record()["recovery"] is None
            assert new.api.create().sh("echo new") == "new"
            assert new.sql("SELECT count(DISTINCT machine) FROM sandboxes") == "2"
            assert (new.state / "boot-image").read_text() != (old.state / "boot-image").read_text()


def test_a_new_database_deletes_nothing_from_anothers_object_storage():
    stack = PreparedStack("--pool", "0", "--collect-after", "1s")
    with stack:
        with stack.api.create() as sandbox:
            snapshot = act(sandbox, "checkpoint", label="precious")["snapshot_id"]
            index = stack.state / "objects/snapshots" / snapshot
            eventually(index.exists, 300)
        stack.down()
        shutil.rmtree(stack.state / "postgres")
        stack.up()
        eventually(lambda: "belongs to another database" in stack.log())
        eventually(lambda: not (stack.store / "snapshots" / snapshot).exists())
        assert index.exists()
