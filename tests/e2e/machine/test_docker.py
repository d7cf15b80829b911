"""The built-in template `docker`.

The tests of test_guards.py run here again, with their probe in a privileged container.
"""

import secrets
from pathlib import Path

import pytest
from support.api import Sandbox, exit_of, output_of
from support.guest import act, checkpoint
from support.prepared import PreparedStack
from support.templates import Image, busybox
from support.waiting import eventually

from e2e.guest.test_ports import expose, port_session, through, visit
from e2e.network import probe as probe_program
from e2e.network.guests import decision, policy, set_policy
from e2e.network.internet import ELSEWHERE, RESOLVER, Internet
from e2e.network.registry import PASSWORD, USER, serve_registry
from e2e.network.test_guards import *  # noqa: F403

from .images import postgres_image

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

TINY, POSTGRES = "allowed.test:5000/tiny:1", "allowed.test:5000/postgres:1"
# With interception, Docker must trust the gateway, which verifies the registry.
POLICY = policy("allowed.test", {"domain": "allowed.test", "ports": [5000]}, tls_interception="on")
# Runs a program of the sandbox's own, since the image has nothing but BusyBox.
WITH_SANDBOXS_FILES = f"--volume /:/sandbox {TINY} /bin/busybox chroot /sandbox"
PROJECT = {
    "docker-compose.yml": f"""
services:
  db:
    image: {POSTGRES}
    volumes: ["data:/data"]
  web:
    build: .
    ports: ["8080:80"]
volumes:
  data:
""",
    "Dockerfile": f"""
FROM {POSTGRES}
COPY --chmod=755 words /www/cgi-bin/
RUN --mount=type=tmpfs,target=/tmp echo built > /www/index.html
CMD ["busybox", "httpd", "-f", "-h", "/www"]
""",
    # Adds the word in the query, and lists the words and when the server started.
    "words": """#!/bin/sh
echo; psql -qAt -h db -U postgres -c "CREATE TABLE IF NOT EXISTS words (word text)" \\
    -c "INSERT INTO words SELECT '$QUERY_STRING' WHERE '$QUERY_STRING' > ''" \\
    -c "SELECT pg_postmaster_start_time(), string_agg(word, ' ' ORDER BY word) FROM words"
""",
}


@pytest.fixture(scope="module")
def internet(tmp_path_factory):
    images = {"tiny": Image(busybox()), "postgres": postgres_image()}
    with Internet(tmp_path_factory.mktemp("internet")) as running, serve_registry(running, images):
        yield running


@pytest.fixture(scope="module")
def stack(internet):
    wiring = ("--dns", RESOLVER, "--allow-private", "10.9.0.0/24", "--upstream-ca", internet.roots)
    with PreparedStack("--pool", "0", "--memory-overcommit", "3", *wiring) as running:
        yield running


@pytest.fixture(scope="module")
def api(stack):
    return stack.api


@pytest.fixture(scope="module")
def pulled(stack, api):
    """The id of a snapshot of a sandbox that has logged in to the registry, and pulled an image."""
    # Unlike a request, the command waits for the template's first boot however long it takes.
    stack.cli("run", "--template", "docker", "--", "true")
    with api.create(template="docker", network_policy=POLICY) as sandbox:
        sandbox.sh(
            f"docker login -u {USER} -p '{PASSWORD}' allowed.test:5000; docker pull {TINY}",
            timeout="5m",
        )
        yield checkpoint(sandbox)


@pytest.fixture
def engine(api, pulled):
    with api.create(snapshot_id=pulled, network_policy=POLICY) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def guest(api, pulled):
    with api.create(snapshot_id=pulled) as sandbox:
        sandbox.put("/tmp/probe.py", Path(probe_program.__file__).read_bytes())
        container = f"docker run --detach --privileged --network host {WITH_SANDBOXS_FILES}"
        script = f"mkfifo /tmp/probe-in /tmp/probe-out; {container} python3 /tmp/probe.py"
        sandbox.sh(script, user="root", timeout="5m")
        yield sandbox


def test_docker_is_ready_for_the_default_user_and_for_root(stack):
    for user in "user", "root":
        command = ["docker", "info", "--format", "{{.Driver}} {{.CgroupVersion}} {{.Warnings}}"]
        printed = stack.cli("run", "-t", "docker", "--user", user, "--", *command).stdout
        assert printed == b"overlay2 2 []\n"


def test_a_container_is_under_the_sandboxs_policy(engine):
    script = f"""wget -qO- allowed.test/hello; echo
        wget -qO- other.test/forbidden; wget -qO- {ELSEWHERE}/forbidden
        nslookup forbidden.test {RESOLVER} > /dev/null; true"""
    engine.sh("docker network create own")
    for network in "bridge", "own":
        run = ["docker", "run", "--rm", "--privileged", "--network", network, TINY]
        result = engine.exec(*run, "sh", "-c", script, timeout="5m")
        assert result.stdout == b"hello from allowed.test\n"
        assert result.stderr.count(b"403 Forbidden") == 2
    assert decision(engine, protocol="dns", host="forbidden.test")["verdict"] == "deny"
    set_policy(engine, None)
    assert engine.exec("docker", "run", TINY, "sh", "-c", "wget allowed.test/forbidden").exit_code


def test_a_container_uses_a_secret_that_it_cannot_see(stack, internet, pulled):
    """With the options that docs/guides/docker.md gives."""
    value = secrets.token_hex(16)
    stack.cli(
        "secret", "set", "TOKEN", "--host", "api.test", "--header", "X-Key", input=value.encode()
    )
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    request = 'echo "$TOKEN"; curl -fsS -H "X-Key: $TOKEN" https://api.test/hello?from-container'
    options = (
        f"--rm -e TOKEN -v {bundle}:{bundle}:ro -v /usr:/usr:ro -v /lib:/lib:ro -v /lib64:/lib64:ro"
    )
    command = ["docker", "run", *options.split(), TINY, "sh", "-c", request]
    printed = stack.cli("run", "--snapshot", pulled, "--secret", "TOKEN", "--", *command).stdout
    assert printed == b"berth-adds-the-real-value\nhello from api.test"
    assert internet.requests_for("from-container")[0].get_all("X-Key") == [value]


def with_retries(command):
    """An emulated daemon may spend its first handshake's 10 s on loading the system's roots."""
    return " || ".join([command] * 4)


def test_a_pull_under_a_domain_rule_and_with_a_secret(stack, api, internet, pulled):
    """The daemon was running before the sandbox had either."""
    stack.cli(
        *("secret", "set", "REGISTRY", "--host", "api.test:5000", "--basic-user", USER),
        input=PASSWORD.encode(),
    )
    pull = "sh", "-c", with_retries("docker pull --quiet api.test:5000/tiny:1")
    printed = stack.cli("run", "--template", "docker", "--secret", "REGISTRY", "--", *pull).stdout
    assert printed == b"api.test:5000/tiny:1\n"

    with api.create(snapshot_id=pulled, network_policy=policy("allowed.test")) as sandbox:
        sandbox.put("root.pem", internet.roots.read_bytes())
        sandbox.sh("sudo install -D root.pem /etc/docker/certs.d/allowed.test:5000/ca.crt")
        printed = sandbox.sh(
            f"docker rmi {TINY}; " + with_retries(f"docker pull {TINY}"), timeout="5m"
        )
        assert "Downloaded newer image" in printed


def test_a_container_can_be_given_what_chromium_needs_to_trust_the_gateway(engine):
    """With the options that docs/guides/docker.md gives."""
    modules = "/root/.pki/nssdb/pkcs11.txt"
    options = f"--rm -v /dev/.berth:/dev/.berth:ro -v {modules}:{modules}:ro"
    check = f"test -s /dev/.berth/nss-root -a -x $(sed -n s/^library=//p {modules})"
    engine.sh(f"docker run {options} {TINY} sh -c '{check}'", timeout="5m")


def test_a_guest_that_wrecks_its_network_and_disks_harms_only_itself(api, engine, pulled):
    checkpoint(engine, label="before")
    wreck = """dd if=/dev/zero of=/dev/vdb count=8
        dd if=/dev/zero of=/dev/vda bs=1M count=8 conv=fsync
        echo wrecked; sleep 1; iptables -I INPUT -j DROP; ip link set eth0 down"""
    privileged = f"docker run --privileged --network host {WITH_SANDBOXS_FILES}".split()
    events = engine.command(*privileged, "sh", "-c", wreck).events()
    assert any(event.name == "stdout" for event in events)
    events.close()
    with api.create(snapshot_id=pulled) as neighbour:
        neighbour.sh(f"docker run {TINY} sh -c true", timeout="5m")
    act(engine, "rollback", snapshot_name="before")
    engine.sh(f"docker run {TINY} sh -c true", timeout="5m")


def words(sandbox, new=""):
    """Returns the time at which PostgreSQL started, and the words that it has."""
    reply = through(sandbox, port_session(sandbox, 8080), "GET", f"/cgi-bin/words?{new}")
    assert "|" in reply.text, reply.text
    started, listed = reply.text.strip().split("|")
    return started, listed


def test_a_compose_project_is_forked_and_rolled_back(api, engine):
    for name, content in PROJECT.items():
        engine.put(name, content)
    # Compose 1 gives the daemon a minute, which a guest inside an emulated VM exceeds.
    up = ["docker", "compose", "-p", "app", "up", "--detach"]
    events = list(engine.command(*up, env={"COMPOSE_HTTP_TIMEOUT": "900"}).events())
    assert exit_of(events)["exit_code"] == 0, output_of(events, "stderr")
    started, _ = eventually(lambda: words(engine), 600, 1)
    assert visit(expose(engine, 8080, visibility="public")).text == "built\n"
    assert words(engine, "common") == (started, "common")
    checkpoint(engine, label="before")

    with Sandbox(api, *act(engine, "fork")["sandbox_ids"]) as fork:
        assert words(engine, "original") == (started, "common original")
        assert words(fork, "fork") == (started, "common fork")
        act(engine, "rollback", snapshot_name="before")
        act(fork, "suspend")
        act(fork, "wake")
        assert (words(engine), words(fork)) == ((started, "common"), (started, "common fork"))
