"""What policies let out."""

import hashlib
import json

import pytest
from support.api import details
from support.guest import act
from support.waiting import eventually

from .guests import decision, policy, probe, set_policy, start_probe
from .internet import BANNER_PORT, ECHO_PORT, ELSEWHERE, SHARED, SILENT_PORT, run

WILD = {"wildcard_domain": "*.wild.test"}


def test_with_no_policy_nothing_gets_out(guest, internet):
    set_policy(guest, policy(default="allow"))
    assert "hello" in probe(guest, f"get('{SHARED}')")
    set_policy(guest, None)
    for host in (SHARED, "no-policy.test"):
        assert "denied by egress.default_action" in probe(guest, f"get('{host}')")
        assert decision(guest, host=host, protocol="http", verdict="deny")["port"] == 80
    assert "no-policy.test" not in internet.lookups
    guest.api.request("GET", f"{guest.path}/network-policy", 404)


def test_an_allowed_name_works_at_once_and_a_denied_one_says_why(api, internet):
    given = policy("allowed.test", WILD, deny=["bad.wild.test"])
    with api.create(network_policy=given) as sandbox:
        sandbox.put("/tmp/ca.pem", internet.roots.read_bytes())
        fetched = sandbox.sh("curl -sS --cacert /tmp/ca.pem https://allowed.test/big | sha256sum")
        assert fetched.split()[0] == hashlib.sha256(internet.big).hexdigest()
        urls = "http://{allowed,a.b.wild,wild,bad.wild}.test/hello"
        assert sandbox.sh(f"curl -sS -w '%{{http_code}}\n' '{urls}'").splitlines() == [
            "hello from allowed.test200",
            "hello from a.b.wild.test200",
            "berth: wild.test:80: denied by egress.default_action",
            "403",
            "berth: bad.wild.test:80: denied by egress.deny.0 (bad.wild.test)",
            "403",
        ]
        assert b"access denied" in sandbox.exec("curl", "https://bad.wild.test").stderr
        assert not {"wild.test", "bad.wild.test"} & set(internet.lookups)

        reply = api.request("GET", f"{sandbox.path}/network-policy", 200)
        assert (reply.json(), len(reply.headers["ETag"])) == (given, 34)
        eventually(
            lambda: decision(sandbox, protocol="tls", verdict="allow")["bytes_received"] > 3e6
        )
        denial = decision(sandbox, protocol="http", host="bad.wild.test", port=80)
        assert (denial["verdict"], denial["rule"]) == ("deny", "egress.deny.0 (bad.wild.test)")
        stats = api.get(f"{sandbox.path}/stats")
        assert stats["net_gateway_reachable"] and stats["bytes_forwarded"] > 3e6
        assert (stats["tcp_total_connections"], stats["tcp_denied_connections"]) == (6, 3)


def test_long_plain_replies_arrive_whole_on_a_persistent_connection(guest, internet):
    set_policy(guest, policy("allowed.test", {"ip": ELSEWHERE}))
    fetched = guest.sh(
        f"curl -fsS http://{{allowed.test,allowed.test,{ELSEWHERE}}}/big | sha256sum"
    )
    assert fetched.split()[0] == hashlib.sha256(internet.big * 3).hexdigest()


def test_names_match_despite_case_a_final_dot_or_unicode(guest):
    set_policy(guest, policy("Allowed.TEST.", "Bücher.test", "missing.test"))
    for name in ("allowed.test", "ALLOWED.test.", "xn--bcher-kva.test"):
        assert probe(guest, f"get('{name}')").endswith(f"hello from {name}")
    assert "hello" in probe(guest, "get_secure('allowed.test', 'ALLOWED.test')")
    assert probe(guest, "resolve('missing.test')") is None


def test_address_rules_carry_any_protocol(guest):
    ranges = {"cidr": "203.0.113.0/24", "ports": [ECHO_PORT, BANNER_PORT]}
    set_policy(guest, policy(ranges, deny=[{"ip": ELSEWHERE}]))
    assert probe(guest, f"talk('{SHARED}', {ECHO_PORT}, 'one', 'two')") == "onetwo"
    assert probe(guest, f"talk('{SHARED}', {BANNER_PORT})") == "SSH-2.0-test\r\n"
    assert probe(guest, f"talk('{ELSEWHERE}', {BANNER_PORT})") == "<reset>"
    assert "denied by egress.default_action" in probe(guest, f"get('{SHARED}')")
    for size in (1, 9000):
        assert probe(guest, f"datagram('{SHARED}', {ECHO_PORT}, b'x' * {size})") == "x" * size
    assert probe(guest, f"datagram('{ELSEWHERE}', {ECHO_PORT}, b'x')") == "<refused>"
    assert decision(guest, protocol="udp", host=ELSEWHERE)["rule"] == f"egress.deny.0 ({ELSEWHERE})"


def test_other_protocols_need_a_domain_rule_that_names_their_port(guest):
    set_policy(guest, policy({"domain": "allowed.test", "ports": [ECHO_PORT, BANNER_PORT]}, WILD))
    postgres = r"'\0\0\0\x08\x04\xd2\x16\x2f'"
    assert probe(guest, f"talk('allowed.test', {ECHO_PORT}, {postgres}) == {postgres}")
    assert probe(guest, f"dial('allowed.test', {BANNER_PORT}).recv(7).decode()") == "SSH-2.0"
    assert probe(guest, f"talk('allowed.test', {ECHO_PORT}, 'no', ' line', pause=0.5)") == "no line"
    assert "403" in probe(guest, "get('allowed.test')")
    assert probe(guest, f"talk('a.wild.test', {ECHO_PORT}, {postgres})") == "<reset>"
    assert "hello" in probe(guest, "get('a.wild.test', 8080)")
    assert probe(guest, f"datagram('allowed.test', {ECHO_PORT}, b'x')") == "<refused>"


def test_a_domain_deny_holds_when_addresses_are_allowed(guest):
    set_policy(guest, policy(default="allow", deny=["other.test"]))
    assert "hello" in probe(guest, "get('allowed.test')")
    assert "hello" in probe(guest, f"get_secure('{SHARED}', None)")
    assert probe(guest, f"datagram('allowed.test', {ECHO_PORT}, b'x')") == "x"
    assert "egress.deny.0" in probe(guest, f"get('{SHARED}', host='Other.test.')")
    assert "ACCESS_DENIED" in probe(guest, f"get_secure('{SHARED}', 'other.test')")
    assert probe(guest, f"datagram('{SHARED}', 443, b'quic')") == "<refused>"


def test_a_change_cuts_the_flows_that_it_denies(guest):
    set_policy(guest, policy({"ip": SHARED}, {"ip": ELSEWHERE}))
    for address in (SHARED, ELSEWHERE):
        assert probe(guest, f"keep('{address}', '{address}', {ECHO_PORT})") == "\0ping"
    set_policy(guest, policy({"ip": SHARED}))
    assert probe(guest, f"echo('{ELSEWHERE}')") == "<reset>"
    assert probe(guest, f"echo('{SHARED}')") == "\0ping"
    assert decision(guest, host=ELSEWHERE, protocol="tcp", port=ECHO_PORT, verdict="deny")


def test_policy_and_addresses_outlive_a_restart_a_wake_and_a_fork(api, stack):
    names = ("allowed.test", "db.wild.test")
    given = policy({"domain": names[0], "ports": [ECHO_PORT]}, {**WILD, "ports": [ECHO_PORT]})
    with start_probe(api.create(network_policy=given)) as sandbox:
        addresses = [probe(sandbox, f"resolve('{name}')") for name in names]

        def works_with_no_new_lookup(guest):
            replies = [probe(guest, rf"talk('{a}', {ECHO_PORT}, '\0hi')") for a in addresses]
            return replies == ["\0hi"] * 2 and "403" in probe(guest, f"get('{SHARED}')")

        stack.kill("berth-gateway")
        eventually(lambda: works_with_no_new_lookup(sandbox))
        act(sandbox, "suspend")
        act(sandbox, "restore")
        assert works_with_no_new_lookup(sandbox)
        with type(sandbox)(api, act(sandbox, "fork")["sandbox_ids"][0]) as child:
            assert works_with_no_new_lookup(child)


def test_sockets_are_closed_even_if_the_release_event_never_comes(api, stack):
    def links():
        return stack.descriptors_of("berth-gateway").count("anon_inode:bpf_link")

    before = links()
    with api.create(network_policy=policy("allowed.test")):
        assert links() == before + 1
    eventually(lambda: links() == before)

    with api.create(network_policy=policy("allowed.test")) as sandbox:
        # A node that starts again knows nothing of a VM that it has no record of, and tells no one.
        (stack.store / "vms" / stack.vm_of(sandbox) / "record").unlink()
        stack.kill("berth-node")
        eventually(lambda: links() == before)


def test_half_closed_connections_work_and_give_way_to_new_ones(guest, internet):
    set_policy(guest, policy({"ip": SHARED}))
    assert probe(guest, f"half_close('{SHARED}', {SILENT_PORT})") == "late"
    assert probe(guest, f"keep('idle', '{SHARED}', {ECHO_PORT})") == "\0ping"
    internet.is_silent, before = True, len(internet.unclosed)
    probe(guest, f"close_in_turn('{SHARED}', {SILENT_PORT}, 600)")
    eventually(lambda: len(internet.unclosed) == before + 600)
    assert "hello" in probe(guest, f"get('{SHARED}')")
    assert probe(guest, "echo('idle')") == "\0ping"
    internet.is_silent = False
    while internet.unclosed:
        internet.unclosed.pop().close()


@pytest.mark.slow
def test_a_connection_that_the_guest_has_forgotten_is_closed(api, stack, internet):
    def connections():
        table = run("ss", "-Htn", "exclude", "time-wait", "dst", f"{SHARED}:{SILENT_PORT}")
        return len(table.splitlines())

    with start_probe(api.create(network_policy=policy({"ip": SHARED}))) as sandbox:
        eventually(lambda: connections() == 0)
        sandbox.sh("sysctl net.ipv4.tcp_fin_timeout=1", user="root")
        internet.is_silent = True
        probe(sandbox, f"close_in_turn('{SHARED}', {SILENT_PORT}, 3)")
        eventually(lambda: len(internet.unclosed) == connections() == 3)
        # The gateway's first keepalive comes after a minute.
        eventually(lambda: connections() == 0, 180)
    internet.is_silent = False
    while internet.unclosed:
        internet.unclosed.pop().close()


@pytest.mark.slow
def test_one_sandbox_cannot_take_every_connection_or_flood_the_audit(api, guest):
    set_policy(guest, policy({"ip": SHARED}))
    with start_probe(api.create(network_policy=policy({"ip": SHARED}))) as greedy:
        probe(
            greedy,
            f"len(connections.setdefault(0, [dial('{SHARED}', {ECHO_PORT}) for _ in range(512)]))",
        )
        assert probe(greedy, f"talk('{SHARED}', {ECHO_PORT}, 'x')") == "<reset>"
        assert decision(greedy, verdict="deny")["rule"] == "limit (512 connections)"
        assert "hello" in probe(guest, f"get('{SHARED}')")

        def flood():
            packet = f"send_raw(17, '192.0.0.2', '{ELSEWHERE}', udp_packet(port, 9, b''))"
            probe(greedy, f"len([{packet} for port in range(1, 1000)])")
            return any(
                found["skipped"] for found in api.all_of(f"{greedy.path}/egress", limit=1000)
            )

        eventually(flood, 120)


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"version": "v2"}, "version"),
        ({"egres": {}}, "egres"),
        (policy(default="block"), "egress.default_action"),
        (policy("a.test", "https://b.test"), "egress.allow.1.domain"),
        (policy(deny=["*.a.test"]), "egress.deny.0.domain"),
        (policy({"wildcard_domain": "a.*.test"}), "egress.allow.0.wildcard_domain"),
        (policy({"cidr": "192.0.2.0/33"}), "egress.allow.0.cidr"),
        (policy({"ip": "192.0.2.1", "domain": "a.test"}), "egress.allow.0"),
        (policy({"domain": "a.test", "ports": [80, 0]}), "egress.allow.0.ports.1"),
        (policy({"domain": "a.test", "port": 80}), "egress.allow.0.port"),
        (policy(network_credential_rules=[{}]), "network_credential_rules.0.rule_id"),
    ],
)
def test_a_wrong_policy_is_refused_with_the_rule_named(api, guest, wrong, field):
    refusal = api.request("POST", "/sandboxes", 400, json={"network_policy": wrong})
    assert details(refusal)["field"] == f"network_policy.{field}"
    change = {"network_policy": {"mode": "set", "policy": wrong}}
    refusal = api.request("PATCH", guest.path, 400, json=change)
    assert details(refusal)["field"] == f"network_policy.policy.{field}"


def test_the_command_line(stack, other_org):
    stack.cli("create", "--name", "web", "--allow", "allowed.test:80", "--allow", "*.wild.test")
    urls = "http://{allowed,a.wild,other}.test/hello"
    assert stack.cli("exec", "web", "--", "curl", "-s", urls).stdout.count(b"hello from") == 2
    eventually(lambda: b"deny     http      other.test" in stack.cli("egress", "web").stdout)
    assert stack.cli("egress", "web").stdout.splitlines()[1].split()[0].endswith(b"Z")
    assert json.loads(stack.cli("egress", "--json", "web").stdout)[0]["protocol"] == "dns"
    sandbox_id = next(s["id"] for s in stack.api.all_of("/sandboxes") if s["name"] == "web")
    for route in ("egress", "network-policy"):
        other_org.request("GET", f"/sandboxes/{sandbox_id}/{route}", 404)
    stack.cli("rm", "web")
    assert b"is a URL" in stack.cli("create", "--allow", "https://a.test/", status=2).stderr
    for option in ("--dns", "--allow-private"):
        assert option.encode() in stack.cli("up", option, "nonsense", status=2).stderr
