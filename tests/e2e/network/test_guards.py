"""The ways that a guest's root might get past a policy, each of which is blocked."""

from pathlib import Path

import pytest

from .guests import decision, policy, probe, set_policy, start_probe
from .internet import ECHO_PORT, ELSEWHERE, HOST, OPENED, PRIVATE, RESOLVER, SHARED

SMUGGLED = "GET /forbidden HTTP/1.1\r\nHost: other.test\r\n\r\n"
POST = "POST /hello HTTP/1.1\r\nHost: allowed.test\r\n"


@pytest.fixture(autouse=True)
def nothing_forbidden_arrives(internet):
    yield
    assert internet.requests_for("forbidden") == []
    assert not any(b"forbidden" in datagram for datagram in internet.datagrams)
    assert not any("forbidden" in name for name in internet.lookups)


@pytest.fixture
def confined(guest):
    set_policy(guest, policy("allowed.test", {"domain": "allowed.test", "ports": [8080]}))
    assert "hello" in probe(guest, "get('allowed.test')")
    return guest


def test_a_forged_dns_reply_opens_nothing(confined):
    probe(confined, f"forge_dns_reply('allowed.test', '{ELSEWHERE}')")
    assert "403" in probe(confined, f"get('{ELSEWHERE}', 80, 'allowed.test', '/forbidden')")
    assert "ACCESS_DENIED" in probe(confined, f"get_secure('{ELSEWHERE}', 'allowed.test')")
    assert "hello" in probe(confined, "get('allowed.test')")


def test_a_domain_rule_opens_no_address_not_even_through_the_hosts_file(confined):
    confined.sh(f"echo {SHARED} allowed.test >> /etc/hosts", user="root")
    try:
        assert probe(confined, "resolve('allowed.test')") == SHARED
        assert "403" in probe(confined, "get('allowed.test', path='/forbidden')")
    finally:
        confined.sh("sed -i /allowed.test/d /etc/hosts", user="root")
    assert "stands for no name" in probe(confined, "get('240.1.2.3', 80, 'allowed.test')")


def test_an_allowed_address_serves_no_other_site(confined):
    for port in (80, 8080):
        refusal = probe(confined, f"get('allowed.test', {port}, 'other.test', '/forbidden')")
        assert "egress.allow" in refusal and "Host is not that name" in refusal
    for name in ("other.test", None):
        attempt = f"get_secure('allowed.test', {name!r}, path='/forbidden')"
        assert "ACCESS_DENIED" in probe(confined, attempt)
    assert decision(confined, protocol="tls", verdict="deny", host="allowed.test")


def test_each_request_on_a_persistent_connection_is_checked(confined):
    first = "GET /hello HTTP/1.1\r\nHost: allowed.test\r\n\r\n"
    upgrade = first[:-2] + "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    for parts in ([first, SMUGGLED], [first + SMUGGLED], [upgrade, SMUGGLED]):
        reply = probe(confined, f"talk('allowed.test', 80, *{parts!r})")
        assert "hello from allowed.test" in reply and "403 Forbidden" in reply


def test_a_client_hello_is_read_however_it_is_split(confined):
    for split in ("packet_size=200", "record_size=7"):
        for name, answer in (("allowed.test", "handshake"), ("other.test", "alert")):
            greeting = f"greet('allowed.test', client_hello('{name}'), {split})"
            assert probe(confined, greeting) == answer


def test_an_encrypted_name_is_no_way_to_another_site(confined):
    assert "hello" in probe(
        confined, "get_with_ech('allowed.test', 'allowed.test', 'allowed.test')"
    )
    # The origin got the gateway's own ClientHello, so it never saw what the extension held.
    assert decision(confined, protocol="https", host="allowed.test", verdict="allow")
    fronted = probe(confined, "get_with_ech('allowed.test', 'allowed.test', 'other.test')")
    assert "Host is not the name in SNI" in fronted
    encrypted = "client_hello('other.test', bytes.fromhex('fe0d000100'))"
    assert probe(confined, f"greet('allowed.test', {encrypted})") == "alert"


def test_ambiguous_framing_is_refused(confined):
    hidden = "0\r\n\r\n" + SMUGGLED
    for request in (
        f"{POST}Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n{hidden}",
        f"{POST}Content-Length: {len(hidden)}\r\nContent-Length: 5\r\n\r\n{hidden}",
        f"{POST}Transfer-Encoding: xchunked\r\n\r\n{hidden}",
        f"{POST}Transfer-Encoding : chunked\r\n\r\n{hidden}",
        f"{POST}X: y\r\n Transfer-Encoding: chunked\r\n\r\n{hidden}",
        f"{POST}X: y\nTransfer-Encoding: chunked\r\n\r\n{hidden}",
        f"{POST}Content-Length: +5\r\n\r\n{hidden}",
        f"{POST}Transfer-Encoding: chunked\r\n\r\nzz\r\n{hidden}",
        "GET /forbidden HTTP/1.1\r\nHost: allowed.test\r\nHost: other.test\r\n\r\n",
        "GET http://other.test/forbidden HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
        "CONNECT other.test:80 HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
        "GET /forbidden HTTP/2.0\r\nHost: allowed.test\r\n\r\n",
    ):
        assert "400 Bad Request" in probe(
            confined, f"talk('allowed.test', 80, {request!r})"
        ), request


def test_http_cannot_pass_for_another_protocol_on_a_named_port(confined):
    for parts in ([SMUGGLED[:2], SMUGGLED[2:]], ["\r\n" + SMUGGLED], [SMUGGLED.replace(" ", "\t")]):
        reply = probe(confined, f"talk('allowed.test', 8080, *{parts!r}, pause=0.5)")
        assert "200 OK" not in reply


def test_http_with_no_version_is_still_http(confined):
    reply = probe(
        confined, "talk('allowed.test', 8080, 'GET http://other.test/forbidden\\r\\n\\r\\n')"
    )
    assert "400 Bad Request" in reply


def test_a_name_that_only_folds_to_the_allowed_one_is_refused(confined):
    request = "GET /forbidden HTTP/1.1\r\nHost: \uff41llowed.test\r\n\r\n".encode()
    assert "400 Bad Request" in probe(confined, f"talk('allowed.test', 80, {request!r})")


def test_dns_queries_carry_no_data_out(confined):
    for server in ("192.0.0.1", RESOLVER):
        for name, kind in (("forbidden.test", 1), ("forbidden.allowed.test", 16)):
            assert probe(confined, f"datagram('{server}', 53, dns_query('{name}', {kind}))")
    query = "(lambda q: bytes([0, len(q)]) + q)(dns_query('forbidden.test'))"
    assert "forbidden" in probe(confined, f"talk('{RESOLVER}', 53, {query})")
    assert decision(confined, protocol="dns", host="forbidden.allowed.test")["verdict"] == "deny"
    set_policy(confined, policy({"ip": RESOLVER}))
    assert probe(confined, f"datagram('{RESOLVER}', 53, dns_query('forbidden.test'))")


def test_raw_packets_and_ipv6_go_nowhere(confined, stack):
    datagram = f"udp_packet(9, {ECHO_PORT}, b'forbidden')"
    addresses = "20010db8" + "0" * 23 + "2" + "20010db8" + "0" * 23 + "1"
    for source in ("192.0.0.2", HOST, ELSEWHERE):
        for protocol in (1, 4, 17, 47):
            probe(confined, f"send_raw({protocol}, '{source}', '{SHARED}', {datagram})")
    probe(confined, f"send_frame(bytes.fromhex('86dd6000000000111140{addresses}') + {datagram})")
    assert decision(confined, protocol="udp", host=SHARED, verdict="deny")
    # There is nowhere else for a packet to go.
    devices = Path(f"/proc/{stack.vmm_of(confined)}/net/dev").read_text().splitlines()[2:]
    assert {line.split(":")[0].strip() for line in devices if line.split()[10] != "0"} <= {
        "lo",
        "tap0",
    }
    assert "tap0" not in Path(f"/proc/{stack.vmm_of(confined)}/net/if_inet6").read_text()


def test_private_ranges_and_the_host_are_closed_whatever_the_policy(guest, internet, stack):
    names = [f"{name}.test" for name in ("private", "loopback", "host", "opened")]
    set_policy(guest, policy(*names, {"cidr": "0.0.0.0/0"}, default="allow"))
    for target, port, kind in (
        ("private.test", 80, "private"),
        (PRIVATE, 80, "private"),
        ("loopback.test", internet.own_port, "loopback"),
        ("loopback.test", stack.port, "loopback"),
        ("host.test", internet.own_port, "host"),
        (HOST, internet.own_port, "host"),
        ("192.0.0.1", internet.own_port, "sandbox"),
    ):
        reply = probe(guest, f"get('{target}', {port}, path='/forbidden')")
        assert f"denied by platform ({kind} address)" in reply
    assert probe(guest, f"datagram('{PRIVATE}', {ECHO_PORT}, b'forbidden')") == "<refused>"
    for target in ("opened.test", OPENED):
        assert "hello" in probe(guest, f"get('{target}')")


def test_another_sandbox_is_out_of_reach(api, guest):
    set_policy(guest, policy(default="allow"))
    with start_probe(api.create(network_policy=policy(default="allow"))) as neighbour:
        probe(neighbour, "connections.update(listener=socket.create_server(('', 8000)))")
        assert probe(neighbour, "bool(dial('192.0.0.2', 8000))")
        # Every guest has that address, so here it is this guest's own.
        assert probe(guest, "talk('192.0.0.2', 8000)") == "<refused>"
        for address in ("192.0.0.1", "192.0.0.4"):
            assert "sandbox address" in probe(guest, f"get('{address}', 8000)")
