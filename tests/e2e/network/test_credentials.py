"""Secrets that a guest can use but never see."""

import base64
import hashlib
import json
import secrets
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest
from support.api import details
from support.clients.bus import Bus
from support.clients.programs import NODE
from support.guest import checkpoint
from support.store import durable
from support.waiting import eventually

from .guests import decision, policy, probe, set_policy
from .internet import SHARED, basic, make_wheel, run

ROUTE = "/credential-references"
# An emulated curl takes a second to load all the system's roots, and does so for each transfer.
FEW_ROOTS = {"CURL_CA_BUNDLE": "/usr/local/share/ca-certificates/berth.crt"}


class Secret:
    def __init__(self, api, *hosts):
        self.name = f"KEY_{secrets.token_hex(4)}"
        self.value = f"sk-{secrets.token_hex(16)}"
        self.bearer = f"Bearer {self.value}"
        self.blanked = "Bearer " + "*" * len(self.value)
        body = {"provider": "berth", "name": self.name, "value": self.value, "hosts": hosts}
        self.id = api.post(ROUTE, body, 201)["credential_reference_id"]

    def rule(self, host="api.test", methods=None, how=None, **destination):
        binding = {"header_name": "Authorization", "credential_reference_id": self.id}
        return {
            "rule_id": f"to-{host}",
            "destination": {"exact_host": host, **destination},
            "credential_header_bindings": [binding | (how or {"prefix": "Bearer "})],
            "supported_http_methods": methods,
        }


def with_rules(*rules):
    names = ("api.test", "git.test", "other.test", "uncertified.test")
    return policy(*names, network_credential_rules=rules)


@pytest.fixture
def secret(api, guest, internet):
    """One that the guest's requests to api.test get."""
    made = Secret(api, "api.test", "git.test", "uncertified.test")
    set_policy(guest, with_rules(made.rule()))
    internet.expected = made.bearer.encode()
    return made


def test_a_value_is_write_only_and_private_to_its_organization(
    api, other_org, guest, secret, stack
):
    listed = next(found for found in api.all_of(ROUTE) if found["name"] == secret.name)
    assert listed["hosts"][0] == "api.test" and secret.value not in json.dumps(listed)
    assert secret.value not in stack.sql("TABLE credentials")
    assert guest.id in api.request("DELETE", f"{ROUTE}/{secret.id}", 412).text
    assert list(other_org.all_of(ROUTE)) == []
    other_org.request("PUT", f"{ROUTE}/{secret.id}", 404, json={"value": "theirs"})
    other_org.request("DELETE", f"{ROUTE}/{secret.id}", 404)
    stolen = {"network_policy": with_rules(secret.rule())}
    assert (
        "there is no credential" in other_org.request("POST", "/sandboxes", 400, json=stolen).text
    )
    wrong_host = {"network_policy": with_rules(secret.rule("other.test"))}
    assert "not among the hosts" in api.request("POST", "/sandboxes", 400, json=wrong_host).text
    set_policy(guest, None)
    api.request("DELETE", f"{ROUTE}/{secret.id}", 204)


def test_a_wrong_credential_is_refused_and_a_repeat_makes_no_other(api):
    valid = {"name": "sound", "value": "swordfish", "hosts": ["API.test."], "request_id": "one"}
    for wrong, field in (
        ({"value": "swordfish\r\nHost: other.test"}, "value"),
        ({"hosts": []}, "hosts"),
        ({"hosts": ["a.*.test"]}, "hosts.0"),
        ({"provider": "aws_secrets_manager"}, "provider"),
        ({"header_name": "Host"}, "header_name"),
        ({"secret": "swordfish"}, "secret"),
    ):
        refusal = api.request("POST", ROUTE, 400, json=valid | wrong)
        assert details(refusal)["field"] == field and "swordfish" not in refusal.text
    assert api.post(ROUTE, valid, 201) == api.post(ROUTE, valid, 201)
    api.post(ROUTE, valid | {"request_id": "two"}, 409)


def test_the_header_goes_only_to_the_exact_host_port_path_and_method(guest, secret, internet):
    set_policy(guest, with_rules(secret.rule(methods=["GET"], path_prefix="/v1")))
    guest.put("/tmp/ca.pem", internet.roots.read_bytes())
    cases = {
        "https://api.test/v1/a -H 'Authorization: placeholder'": secret.bearer,
        "https://api.test/v1": secret.bearer,
        "https://api.test/v1/a -X DELETE": None,
        "https://api.test/v10": None,
        "https://api.test/v1/../admin --path-as-is": None,
        "https://api.test/v1/%2e%2E/admin --path-as-is": None,
        "http://api.test/v1/a": None,
        "https://api.test:8443/v1/a --cacert /tmp/ca.pem": None,
        "https://other.test/v1/a --cacert /tmp/ca.pem": None,
    }
    marked = [case.replace(" ", f"?{secret.name} ", 1) for case in (f"{c} " for c in cases)]
    guest.sh("curl -fsS " + " --next -fsS ".join(marked), env=FEW_ROOTS)
    arrived = internet.requests_for(secret.name)
    assert [headers.get_all("Authorization") for headers in arrived] == [
        value and [value] for value in cases.values()
    ]
    assert decision(guest, protocol="https", credential_rule="to-api.test")

    fronted = probe(guest, "get_secure('api.test', 'api.test', 'other.test', '/v1/fronted')")
    assert "Host is not the name in SNI" in fronted and not internet.requests_for("fronted")


def test_an_origin_that_cannot_be_verified_gets_nothing(guest, secret, internet):
    set_policy(guest, with_rules(secret.rule("uncertified.test")))
    reply = probe(guest, "get_secure('uncertified.test', 'uncertified.test', path='/unverified')")
    assert "502" in reply and "hostname mismatch" in reply
    assert not internet.requests_for("unverified")


def test_echoes_are_blanked_out(guest, secret):
    asked = "-H 'Accept-Encoding: gzip'"
    head, body = guest.sh(f"curl -isS {asked} https://api.test/").split("\r\n\r\n")
    headers = json.loads(body)["headers"]
    assert f"X-Echo: {secret.blanked}" in head and headers["authorization"] == secret.blanked
    assert headers["accept-encoding"] == "identity"
    assert guest.sh("curl -sS https://api.test/dribble") == f"<{secret.blanked}>"
    assert probe(guest, "websocket('api.test', 'hi ')") == f"hi {secret.blanked}"


def test_bodies_keep_their_length_and_pass_unbuffered(guest, secret, internet):
    sh = partial(guest.sh, env=FEW_ROOTS)
    digest = hashlib.sha256(internet.big).hexdigest()
    assert sh("curl -fsS https://api.test/big | tee /tmp/big | sha256sum").startswith(digest)
    sized = json.loads(sh("curl -fsS -T /tmp/big https://api.test/put"))
    assert (sized["sha256"], sized["headers"]["content-length"]) == (digest, str(len(internet.big)))
    chunked = json.loads(sh("curl -fsS -T - https://api.test/put < /tmp/big"))
    assert (chunked["sha256"], chunked["headers"]["transfer-encoding"]) == (digest, "chunked")
    assert sh("curl -fsSI https://api.test/big https://api.test/big").count("200 OK") == 2
    parts = ["data: one\n\n", '{"two":2}']
    assert probe(guest, f"duplex('api.test', *{parts})") == [*parts, ""]


def test_an_echoed_guess_is_delayed_whether_it_is_right_or_wrong(guest, secret):
    for guess in secret.value[:12], "not-at-all-1":
        assert probe(guest, f"duplex('api.test', 'guess {guess}')") == ["guess ", guess]


def test_rotation_and_a_restart_reach_a_running_sandbox(api, guest, secret, internet, stack):
    def sent():
        guest.exec("curl", "https://api.test/rotated")
        return [headers["Authorization"] for headers in internet.requests_for("rotated")[-1:]]

    assert sent() == [secret.bearer]
    api.request("PUT", f"{ROUTE}/{secret.id}", 200, json={"value": "rotated-once"})
    assert sent() == ["Bearer rotated-once"]
    stack.kill("berth-gateway")
    api.request("PUT", f"{ROUTE}/{secret.id}", 200, json={"value": "rotated-twice"})
    eventually(lambda: sent() == ["Bearer rotated-twice"])
    api.request("PUT", f"{ROUTE}/{secret.id}", 200, json={"value": "moved", "hosts": ["git.test"]})
    assert "denied by the hosts of the credential" in guest.sh("curl -sS https://api.test/")


def test_git_clones_a_private_repository(guest, secret, internet):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run("git", "init", internet.home / "private")
    (internet.home / "private/README").write_text("for members")
    run("git", "add", "README", cwd=internet.home / "private")
    run("git", *author, "commit", "-m", "Begin", cwd=internet.home / "private")
    internet.expected = basic("x-access-token", secret.value)
    set_policy(guest, with_rules(secret.rule("git.test", how={"basic_user": "x-access-token"})))
    assert (
        guest.sh("git clone -q https://git.test/git/private && cat private/README") == "for members"
    )
    echoed = guest.sh("curl -sS https://git.test/dribble")
    assert echoed == "<Basic " + "*" * (len(internet.expected) - len("Basic ")) + ">"


@pytest.mark.slow
def test_pip_and_requests_work_unmodified(guest, secret, internet):
    name = make_wheel(internet.home, "private")
    guest.sh(f"pip install --no-index https://api.test/packages/{name}")
    script = "import private; from pip._vendor import requests as r; print(private.word, "
    script += f"r.get('https://api.test/packages/{name}').status_code)"
    assert guest.sh(f'python3 -c "{script}"') == "installed 200"


@pytest.mark.slow
@pytest.mark.heavy
def test_node_works_unmodified(guest, secret):
    with open(NODE, "rb") as node:
        guest.put("/var/tmp/node", node)
    script = "fetch('https://api.test/dribble').then(r => r.text()).then(console.log)"
    fetched = guest.sh(f'chmod +x /var/tmp/node; /var/tmp/node -e "{script}"; rm /var/tmp/node')
    assert fetched == f"<{secret.blanked}>"


def test_interception_of_everything_has_exemptions_and_keeps_the_systems_roots(guest):
    exempt = {"tls_interception": "on", "tls_interception_exemptions": [{"domain": "other.test"}]}
    set_policy(guest, policy(default="allow", **exempt))
    assert guest.sh(f"curl -fsS https://{{allowed.test,{SHARED}}}/hello").count("hello") == 2
    assert guest.exec("curl", "https://other.test").exit_code == 60  # the origin's own certificate
    bundle = guest.sh('cat "$SSL_CERT_FILE"')
    assert bundle.count("BEGIN CERTIFICATE") > 100 and "KEY-----" not in bundle


def test_the_cli_sets_a_secret_and_runs_with_it(stack, internet):
    value = secrets.token_hex(16)
    stack.cli("secret", "set", "TOKEN", "--host", "api.test", "--header", "X-Key", input=b"first")
    stack.cli("secret", "set", "TOKEN", input=f"\ufeff{value}\r\n".encode())
    rows = [row.split()[:3] for row in stack.cli("secret", "ls").stdout.splitlines()]
    assert [b"TOKEN", b"api.test", b"X-Key"] in rows
    script = 'echo "$TOKEN"; curl -fsS -H "X-Key: $TOKEN" https://api.test/hello?one-line'
    output = stack.cli("run", "--secret", "TOKEN", "--", "sh", "-c", script).stdout
    assert output == b"berth-adds-the-real-value\nhello from api.test"
    assert internet.requests_for("one-line")[0].get_all("X-Key") == [value]
    eventually(lambda: stack.cli("secret", "rm", "TOKEN"))
    assert b"no secret TOKEN" in stack.cli("create", "--secret", "TOKEN", status=125).stderr


@contextmanager
def bus_tap(stack):
    """Gives a function that returns all that has been published since."""
    with Bus(stack.environment_of("berth-api")) as bus:

        def received_so_far():
            bus.send("PING")
            received = b""
            while b"PONG\r\n" not in received:
                received += bus.reader.read1(1 << 20)
            return received

        bus.subscribe("berth.>")
        received_so_far()
        yield received_so_far


@pytest.mark.heavy
def test_the_value_is_in_no_guest_snapshot_store_event_or_log(api, stack):
    secret, marker = Secret(api, "api.test"), secrets.token_hex(16)
    spellings = [secret.value, base64.b64encode(secret.value.encode()).decode()]
    with (
        bus_tap(stack) as received_so_far,
        api.create(network_policy=with_rules(secret.rule())) as sandbox,
    ):
        sandbox.sh(f"curl -isS -H 'Marker: {marker}' https://api.test/{{,dribble}} > reply; sync")
        published = received_so_far()
        snapshot = stack.store / "snapshots" / durable(api, checkpoint(sandbox))["id"]
        live_disk = stack.store / "vms" / stack.vm_of(sandbox)

        def files_with(words, *places):
            patterns = [f"--regexp={word}" for word in words]
            command = ["grep", "-rlzF", "--devices=skip", *patterns, *places]
            return subprocess.run(command, capture_output=True, text=True).stdout.split()

        # The marker went the same way as the secret's echo, so the search would find that.
        assert len(files_with([marker], snapshot)) == 2
        others = [stack.state / name for name in ("nats", "postgres", "berth.log")]
        assert files_with(spellings, snapshot, live_disk, *others) == []
    assert b"credential" in published and b".sealed" in published
    assert not any(spelling.encode() in published for spelling in spellings)
