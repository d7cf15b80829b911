"""Egress through the operator's proxy, and through one that a policy names."""

import json
import secrets
import select
import shutil
import socket
import socketserver
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests
from support.api import Sandbox, details
from support.prepared import PreparedStack

from .guests import decision, policy, probe, set_policy, start_probe
from .http2 import SECURE_PORT, Client, start_origin
from .internet import (
    BANNER_PORT,
    ECHO_PORT,
    ELSEWHERE,
    HOST,
    OPENED,
    PRIVATE,
    PROXY,
    RESOLVER,
    SHARED,
    Streams,
    basic,
    run,
)
from .test_credentials import Secret

USER, PASSWORD, ESCAPED_PASSWORD = "someone", "open:s@same/1", "open%3As%40same%2F1"
SQUID_PORT, SOCKS_PORT = 3128, 1080
SQUID = f"""http_port {PROXY}:{SQUID_PORT}
auth_param basic program /usr/lib/squid/basic_ncsa_auth HOME/users
acl known proxy_auth REQUIRED
acl tunnel_ports port TUNNEL_PORTS
acl refused dstdomain -n refused.wild.test
http_access deny refused
http_access deny CONNECT !tunnel_ports
http_access allow known
dns_nameservers {RESOLVER}
hosts_file HOME/hosts
tcp_outgoing_address {PROXY}
cache deny all
cache_mem 0
memory_cache_shared off
access_log none
cache_log HOME/log
pid_filename none
pinger_enable off
visible_hostname proxy.test
shutdown_lifetime 0 seconds
"""


@contextmanager
def squid(internet, tunnel_ports):
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        shutil.chown(home, "proxy")
        config = SQUID.replace("HOME", directory).replace("TUNNEL_PORTS", tunnel_ports)
        (home / "squid.conf").write_text(config)
        (home / "users").write_bytes(f"{USER}:".encode() + run("openssl", "passwd", "-1", PASSWORD))
        (home / "hosts").write_text(f"{SHARED} missing.test\n")
        command = ["squid", "-N", "-n", f"t{secrets.token_hex(4)}", "-f", home / "squid.conf"]
        with internet.running(command, PROXY, SQUID_PORT):
            yield


def socks(internet, source=PROXY):
    addresses = ["-i", PROXY, "-p", str(SOCKS_PORT), "-b", source]
    command = ["microsocks", *addresses, "-u", USER, "-P", PASSWORD]
    # Its resolver is the internet's too.
    (internet.home / "resolv.conf").write_text(f"nameserver {RESOLVER}\n")
    script = 'mount --bind "$0" /etc/resolv.conf && exec "$@" > /dev/null 2>&1'
    wrapped = ["unshare", "--mount", "sh", "-c", script, internet.home / "resolv.conf", *command]
    return internet.running(wrapped, PROXY, SOCKS_PORT)


def add_tls(internet, port):
    """Returns a port that leads to the other one through TLS."""

    class Terminator(socketserver.BaseRequestHandler):
        def handle(self):
            outer = internet.tls.wrap_socket(self.request, server_side=True)
            with outer, socket.create_connection((PROXY, port)) as inner:
                while True:
                    source = (
                        outer if outer.pending() else select.select([outer, inner], [], [])[0][0]
                    )
                    if not (data := source.recv(1 << 16)):
                        return
                    (inner if source is outer else outer).sendall(data)

    return internet.inside(internet.listen, Streams, PROXY, 0, Terminator)


@contextmanager
def guest_behind(internet, url, *options):
    wiring = ("--dns", RESOLVER, "--allow-private", "10.9.0.0/24", "--upstream-ca", internet.roots)
    proxy = ("--egress-proxy", url, "--egress-proxy-except", ".other.test,10.9.0.0/24", *options)
    with PreparedStack("--pool", "0", *wiring, *proxy) as stack, stack.api.create() as sandbox:
        yield start_probe(sandbox)
        assert PASSWORD not in stack.log() and ESCAPED_PASSWORD not in stack.log()


def seen_by_origin(guest, expression):
    reply = probe(guest, expression)
    assert reply.startswith("HTTP/1.1 200"), reply
    return json.loads(reply.split("\r\n\r\n")[1])


def allow_all_with_a_secret(guest, **more):
    secret = Secret(guest.api, "api.test")
    rules = [secret.rule(), secret.rule(port=SECURE_PORT) | {"rule_id": "http2"}]
    set_policy(
        guest, policy(default="allow", deny=["git.test"], network_credential_rules=rules, **more)
    )
    return secret


def check_traffic_passes(guest, secret, internet):
    plain = seen_by_origin(guest, "get('allowed.test', path='/')")
    relayed = seen_by_origin(guest, "get_secure('allowed.test', 'allowed.test', path='/')")
    intercepted = seen_by_origin(
        guest, f"get_secure('api.test', 'api.test', path='/?{secret.name}')"
    )
    assert [seen["peer"] for seen in (plain, relayed, intercepted)] == [PROXY] * 3
    assert (
        plain["headers"]["host"] == "allowed.test" and "proxy-authorization" not in plain["headers"]
    )
    assert intercepted["headers"]["authorization"] == secret.blanked
    assert internet.requests_for(secret.name)[0]["Authorization"] == secret.bearer
    start_origin(internet)
    with Client(guest, "api.test") as http2:
        assert json.loads(http2.request("/").body)["headers"]["authorization"] == secret.blanked
    assert probe(guest, "len(get_secure('api.test', 'api.test', path='/big'))") > len(internet.big)
    assert probe(guest, f"dial('allowed.test', {BANNER_PORT}).recv(7).decode()") == "SSH-2.0"
    assert decision(guest, host="api.test", protocol="https", verdict="allow")

    assert "egress.deny.0" in probe(guest, f"get('{SHARED}', host='git.test', path='/forbidden')")
    for target in ("private.test", PRIVATE):
        assert "private address" in probe(guest, f"get('{target}', path='/forbidden')")
    assert internet.requests_for("forbidden") == []


def check_failure_is_explained(guest, internet, cause):
    for attempt in (
        "get('allowed.test', path='/forbidden')",
        "get_secure('allowed.test', 'allowed.test', path='/forbidden')",
        "get_secure('api.test', 'api.test', path='/forbidden')",
    ):
        reply = probe(guest, attempt)
        assert "502 Bad Gateway" in reply and f"the upstream proxy: {cause}" in reply
    assert internet.requests_for("forbidden") == []


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_the_operators_proxy_carries_everything_but_its_exceptions(internet, scheme):
    with ExitStack() as proxy:
        proxy.enter_context(socks(internet) if scheme == "socks5" else squid(internet, "1-65535"))
        port = {"http": SQUID_PORT, "socks5": SOCKS_PORT}.get(scheme) or add_tls(
            internet, SQUID_PORT
        )
        with guest_behind(
            internet, f"{scheme}://{USER}:{ESCAPED_PASSWORD}@proxy.test:{port}"
        ) as guest:
            check_traffic_passes(guest, allow_all_with_a_secret(guest), internet)
            for target in ("other.test", "a.other.test", OPENED):
                assert seen_by_origin(guest, f"get('{target}', path='/')")["peer"] == HOST
            assert probe(guest, f"datagram('allowed.test', {ECHO_PORT}, b'x')") == "<refused>"
            assert probe(guest, f"datagram('other.test', {ECHO_PORT}, b'x')") == "x"
            assert probe(guest, "resolve('missing.test')") is None
            assert "upstream proxy's address" in probe(guest, f"get('{PROXY}', {port})")
            if scheme != "socks5":
                check_a_policys_proxy_is_reached_through_it(guest, internet)
            proxy.close()
            check_failure_is_explained(guest, internet, "" if scheme == "https" else "connect")


def check_a_policys_proxy_is_reached_through_it(guest, internet):
    given = {"address": f"proxy.test:{SOCKS_PORT}", "username": USER, "password": PASSWORD}
    with socks(internet, ELSEWHERE):
        allow_all_with_a_secret(guest, egress_proxy=given)
        assert seen_by_origin(guest, "get('allowed.test', path='/')")["peer"] == ELSEWHERE


@pytest.mark.slow
def test_a_proxy_that_takes_names_and_tunnels_only_to_some_ports(internet):
    url = f"http://{USER}:{ESCAPED_PASSWORD}@{PROXY}:{SQUID_PORT}"
    with (
        squid(internet, f"443 {BANNER_PORT} {SECURE_PORT}"),
        guest_behind(internet, url, "--egress-proxy-target", "name") as guest,
    ):
        check_traffic_passes(guest, allow_all_with_a_secret(guest), internet)
        assert "hello from missing.test" in probe(guest, "get('missing.test')")
        token = basic(USER, PASSWORD).split()[1][:12].decode()
        for request in (
            "GET / HTTP/1.1\r\nHost: refused.wild.test",
            "TRACE / HTTP/1.1\r\nMax-Forwards: 0\r\nHost: refused.wild.test",
        ):
            request += "\r\n\r\n"
            reply = probe(guest, f"talk('refused.wild.test', 80, {request!r})")
            assert "upstream proxy" in reply and token not in reply
        refused = probe(guest, "get_secure('allowed.test', 'allowed.test', port=8443)")
        assert "502" in refused and "refused the connection with status 403" in refused

        # Nobody can say that a name which only the proxy resolves is outside a denied range.
        set_policy(guest, policy("missing.test", deny=[{"ip": SHARED}]))
        assert "egress.deny.0" in probe(guest, "get('missing.test', path='/forbidden')")


@pytest.mark.parametrize("uses_tls", [False, True])
def test_a_policys_proxy(guest, internet, stack, uses_tls):
    with socks(internet):
        given = {"address": f"proxy.test:{SOCKS_PORT}", "username": USER, "password": PASSWORD}
        if uses_tls:
            tls = {"server_name": "proxy.test", "ca_cert": internet.roots.read_text()}
            given |= {"address": f"{PROXY}:{add_tls(internet, SOCKS_PORT)}", "tls": tls}
        check_traffic_passes(guest, allow_all_with_a_secret(guest, egress_proxy=given), internet)

        stored = guest.api.get(f"{guest.path}/network-policy")
        assert PASSWORD not in json.dumps(stored) + stack.sql("TABLE sandboxes; TABLE operations")
        set_policy(guest, stored)
        assert seen_by_origin(guest, "get('allowed.test', path='/')")["peer"] == PROXY
        stored["egress_proxy"]["address"] = f"{SHARED}:{ECHO_PORT}"
        stolen = guest.api.request("POST", "/sandboxes", 400, json={"network_policy": stored})
        assert details(stolen)["field"] == "network_policy.egress_proxy.sealed_password"

        allow_all_with_a_secret(guest, egress_proxy=given | {"password": "wrong"})
        check_failure_is_explained(guest, internet, "it did not accept")
        if uses_tls:
            allow_all_with_a_secret(guest, egress_proxy=given | {"tls": {"server_name": "a.test"}})
            check_failure_is_explained(guest, internet, "TLS: hostname mismatch")


def test_a_policys_proxy_is_no_way_to_a_private_address_and_ends_direct_connections(
    guest, internet
):
    set_policy(guest, policy(default="allow"))
    assert probe(guest, f"keep('direct', '{SHARED}', {ECHO_PORT})") == "\0ping"
    allow_all_with_a_secret(guest, egress_proxy={"address": "private.test:80"})
    assert probe(guest, "echo('direct')") == "<reset>"
    check_failure_is_explained(guest, internet, "it is at a private address")


def test_e2b_takes_a_proxy_and_rules_for_wildcards(api, internet, stack):
    def e2b(method, path, status, body=None):
        reply = requests.request(
            method, api.url + path, json=body, headers={"X-API-Key": api.token}
        )
        assert reply.status_code == status, reply.text
        return reply.json()

    def rule(**headers):
        return [{"transform": {"headers": headers}}]

    name = f"wild{secrets.token_hex(4)}"
    e2b("POST", "/secrets", 201, {"name": name, "value": "wild-value"})
    rules = {
        "*.test": rule(Broad="1"),
        "*.wild.test": rule(Authorization=f"${{e2b.secrets.{name}}}"),
        "exact.wild.test": rule(Exact="1"),
        "plain.wild.test": [],
    }
    proxy = {"address": f"proxy.test:{SOCKS_PORT}", "username": USER}
    network = {"rules": rules, "egressProxy": proxy | {"password": PASSWORD}}
    made = e2b("POST", "/sandboxes", 201, {"templateID": "seed", "network": network})["sandboxID"]
    assert e2b("GET", f"/sandboxes/{made}", 200)["network"]["egressProxy"] == proxy
    with socks(internet), start_probe(Sandbox(api, f"sbx_{uuid.UUID(made)}")) as guest:
        added = {}
        for host in ("api.test", "a.wild.test", "exact.wild.test", "plain.wild.test"):
            seen = seen_by_origin(guest, f"get_secure('{host}', '{host}', path='/')")
            added[host] = set(seen["headers"]) & {"broad", "authorization", "exact"}
            assert seen["peer"] == PROXY
    assert list(added.values()) == [{"broad"}, {"authorization"}, {"exact"}, set()]
    assert (
        "*"
        in e2b("POST", "/sandboxes", 400, {"templateID": "seed", "network": {"rules": {"*": []}}})[
            "message"
        ]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--egress-proxy proxy.example.com:3128", "must start with http://"),
        ("--egress-proxy http://me:hunter2@proxy.example.com:99999", "Port number"),
        ("--egress-proxy http://me:hunter2@proxy.example.com/pac", "no path"),
        ("--egress-proxy http://me:hunter2%0a@proxy.example.com", "control character"),
        ("--egress-proxy socks5://[::1]:1080", "IPv4"),
        ("--egress-proxy http://proxy.example.com --egress-proxy-except a.test:80", "'a.test:80'"),
        ("--egress-proxy-except a.test", "needs --egress-proxy"),
    ],
)
def test_wrong_proxy_settings_are_refused_with_the_cause(stack, options, cause):
    refusal = stack.cli("up", *options.split(), status=125).stderr.decode()
    assert cause in refusal and "hunter2" not in refusal
