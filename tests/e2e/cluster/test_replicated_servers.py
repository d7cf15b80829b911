"""A control plane on a NATS cluster and a replicated PostgreSQL, each of which loses a server."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
from support.api import Api
from support.clients import jetstream
from support.stack import BIN, POSTGRES
from support.waiting import eventually

pytestmark = pytest.mark.slow

BUS_HOSTS = ["127.0.0.11", "127.0.0.12", "127.0.0.13"]
# Below those that the kernel hands out to connections.
BUS, ROUTES, PRIMARY, STANDBY, HTTP, HEALTH = range(8450, 8456)


class ControlPlane(ExitStack):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(prefix="berth-test-"))
        self.callback(shutil.rmtree, self.home)
        self.callback(lambda: print((self.home / "log").read_text()[-6000:]))
        self.log = self.enter_context((self.home / "log").open("ab"))
        shutil.chown(self.home, "postgres")
        self.files, self.processes = self.home / "cluster", {}

    def start(self, name, *command, stop=signal.SIGKILL, **options):
        process = subprocess.Popen(command, stdout=self.log, stderr=self.log, **options)
        self.processes[name] = process
        self.callback(process.wait)
        self.callback(process.send_signal, stop)

    def postgres(self, program, *arguments):
        done = subprocess.run(
            [POSTGRES / program, *arguments], user="postgres", cwd="/", capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def sql(self, port, statement):
        server = f"host=127.0.0.1 port={port} user=berth dbname=postgres"
        return self.postgres("psql", "-XAtc", statement, server)

    def start_database(self, port):
        command = [POSTGRES / "postgres", "-D", self.home / str(port), "-k", "", "-p", str(port)]
        self.start(port, *command, "-h", "127.0.0.1", stop=signal.SIGQUIT, user="postgres", cwd="/")
        eventually(lambda: self.sql(port, "SELECT 1"))

    def start_databases(self):
        self.postgres("initdb", "-N", "-U", "berth", "-E", "UTF8", self.home / str(PRIMARY))
        self.start_database(PRIMARY)
        source = ["-h", "127.0.0.1", "-p", str(PRIMARY), "-U", "berth"]
        self.postgres("pg_basebackup", *source, "-NRc", "fast", "-D", self.home / str(STANDBY))
        self.start_database(STANDBY)

    def start_bus(self, hosts):
        """As docs/guides/high-availability.md has it."""
        routes = ", ".join(f"nats://{host}:{ROUTES}" for host in BUS_HOSTS)
        for host in hosts:
            (self.files / "nats" / host).write_text(
                f'include server.conf\nserver_name: "{host}"\nhost: "{host}"\n'
                f'cluster {{ name: berth, listen: "{host}:{ROUTES}", routes: [{routes}] }}\n'
            )
            command = ["nats-server", "--config", host, "--store_dir", self.home / host]
            self.start(host, *command, cwd=self.files / "nats")

    def set_up(self):
        # The standby comes first, and must be passed over.
        database = f"postgresql://berth@127.0.0.1:{STANDBY},127.0.0.1:{PRIMARY}/postgres"
        command = [BIN / "berth", "cluster", "init", self.files, "--database-url", database]
        command += ["--advertise", ",".join(BUS_HOSTS), "--bus-port", str(BUS)]
        subprocess.run([*command, "--objects", self.home / "objects"], check=True)
        self.start_bus(BUS_HOSTS[:2])
        self.start_databases()
        self.start_service("scheduler", "--health-address", f"127.0.0.1:{HEALTH}")
        self.start_service("api", "--port", str(HTTP))
        key = (self.files / "secrets/operator-key").read_text()
        self.api = Api(f"http://127.0.0.1:{HTTP}", key)
        eventually(lambda: readiness() == [200, 200])
        # The history is created before the third server has joined.
        eventually(lambda: jetstream.stream_info(self.bus_settings(BUS_HOSTS[0])), 120)
        self.start_bus(BUS_HOSTS[2:])

    def start_service(self, name, *options):
        command = [BIN / f"berth-{name}", "--settings", self.files / f"{name}.env", *options]
        self.start(name, *command, env={"PATH": os.environ["PATH"]})

    def bus_settings(self, host):
        lines = (self.files / "scheduler.env").read_text().splitlines()
        settings = dict(line.split("=", 1) for line in lines)
        return {**settings, "BERTH_NATS_URL": f"tls://{host}:{BUS}"}


def readiness():
    """Of the API and of the scheduler."""
    try:
        return [
            requests.get(f"http://127.0.0.1:{port}/readyz", timeout=60).status_code
            for port in (HTTP, HEALTH)
        ]
    except requests.ConnectionError:
        return None


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as running:
        running.set_up()
        yield running


def test_a_database_that_turns_read_only_is_left_for_the_promoted_standby(plane):
    plane.api.post("/orgs", {"name": "before"}, 201)
    eventually(lambda: plane.sql(STANDBY, "SELECT 1 FROM orgs WHERE name = 'before'"))
    plane.sql(PRIMARY, "ALTER SYSTEM SET default_transaction_read_only = on")
    plane.sql(PRIMARY, "SELECT pg_reload_conf()")
    eventually(lambda: readiness() == [503, 503])
    plane.api.post("/orgs", {"name": "during"}, 503)

    plane.sql(STANDBY, "SELECT pg_promote()")
    eventually(lambda: readiness() == [200, 200])
    plane.api.post("/orgs", {"name": "after"}, 201)
    names = "SELECT string_agg(name, ' ' ORDER BY name) FROM orgs"
    assert plane.sql(STANDBY, names) == "after before default"
    assert plane.sql(PRIMARY, names) == "before default"


def test_the_history_is_replicated_and_outlasts_the_server_that_all_use(plane):
    first, _, last = BUS_HOSTS
    settings = plane.bus_settings(last)

    def replicated_config():
        info = jetstream.stream_info(settings)
        assert info["config"]["num_replicas"] == 3
        assert [each["current"] for each in info["cluster"].get("replicas", [])] == [True, True]
        return info["config"]

    config = eventually(replicated_config, 120)

    # Berth puts back what is its own to decide, and leaves the rest.
    changed = {**config, "max_bytes": 1 << 20, "description": "the operator's"}
    update = "$JS.API.STREAM.UPDATE.BERTH", json.dumps(changed).encode()
    eventually(lambda: "error" not in jetstream.request(settings, *update))
    expected = {**config, "description": "the operator's"}
    eventually(lambda: jetstream.stream_info(settings)["config"] == expected)

    eventually(lambda: jetstream.accepts_events(settings))
    stored = jetstream.stream_info(settings)["state"]["messages"]
    plane.processes[first].kill()
    plane.processes["api"].kill()
    plane.start_service("api", "--port", str(HTTP))
    eventually(lambda: readiness() == [200, 200])
    eventually(lambda: jetstream.accepts_events(settings), 120)
    assert eventually(lambda: jetstream.stream_info(settings))["state"]["messages"] > stored

    def history_is_readable():
        """Until the cluster notices the loss, a read may be cut short."""
        try:
            return plane.api.history() == []
        except requests.exceptions.ChunkedEncodingError:
            return False

    eventually(history_is_readable, 120)
