"""What a guest's resolver is told."""

import ipaddress

from .guests import decision, policy, probe, set_policy
from .internet import CNAME, ECHO_PORT, LONG_TEXT, MX, RECORDS, SHARED, SRV, TXT, encode_strings

AAAA, HTTPS = 28, 65
HOST_NOT_FOUND, NO_DATA = 1, 4
WILD = {"wildcard_domain": "*.wild.test"}


def records(guest, name, kind):
    found = probe(guest, f"records({name!r}, {kind})")
    return bytes.fromhex(found) if isinstance(found, str) else found


def test_an_allowed_name_has_its_records(guest):
    set_policy(guest, policy("db.test", WILD))
    assert b"\x69\x89\3one" in records(guest, "_mongodb._tcp.db.test", SRV)
    assert records(guest, "db.test", TXT).endswith(RECORDS["db.test", TXT])
    assert b"\0\x0a\4mail" in records(guest, "db.test", MX)
    assert b"\7allowed" in records(guest, "alias.wild.test", CNAME)
    # This one takes TCP, on both sides of the gateway.
    assert records(guest, "long.wild.test", TXT).endswith(encode_strings(LONG_TEXT))
    # apt would follow this one to a name that is denied.
    assert records(guest, "_http._tcp.a.wild.test", SRV) == NO_DATA


def test_a_missing_name_differs_from_a_missing_record(guest):
    set_policy(guest, policy("missing.test", "db.test", "allowed.test"))
    for kind in (1, TXT, AAAA, HTTPS):
        assert records(guest, "missing.test", kind) == HOST_NOT_FOUND
        assert kind == TXT or records(guest, "db.test", kind) == NO_DATA
    assert records(guest, "allowed.test", MX) == NO_DATA
    assert probe(guest, "lookup_error('missing.test')") == "Name or service not known"


def test_no_kind_of_query_carries_data_out(guest, internet):
    set_policy(guest, policy("db.test", deny=["_ldap._tcp.db.test"]))
    names = ["forbidden.test", "_forbidden._tcp.db.test", "_mongodb._tcp.forbidden.db.test"]
    for name in [*names, "_ldap._tcp.db.test"]:
        for kind in (SRV, TXT, CNAME, AAAA):
            assert records(guest, name, kind) == NO_DATA
    assert not any("forbidden" in name or "ldap" in name for name in internet.lookups)
    assert decision(guest, protocol="dns", host="forbidden.test", verdict="deny")


def test_a_public_name_gets_a_public_address_and_a_private_one_does_not(guest):
    set_policy(guest, policy(WILD, "opened.test"))
    found = probe(
        guest, "[resolve(f'{n}.wild.test') for n in range(40)] + [resolve('denied.test')]"
    )
    addresses = [ipaddress.ip_address(address) for address in found]
    assert all(a.is_global and not a.is_reserved and not a.is_multicast for a in addresses)
    assert not ipaddress.ip_address(probe(guest, "resolve('opened.test')")).is_global


def test_an_address_that_an_earlier_release_gave_still_works(guest):
    set_policy(guest, policy({"domain": "example.com", "ports": [ECHO_PORT]}))
    assert probe(guest, rf"talk('245.27.205.55', {ECHO_PORT}, '\0hi')") == "\0hi"
    assert probe(guest, "resolve('example.com')") == "29.27.205.55"


def test_an_address_in_the_synthetic_blocks_is_dialed_only_if_a_rule_names_it(guest):
    set_policy(guest, policy(default="allow"))
    assert "stands for no name" in probe(guest, "get('30.1.2.3')")
    assert "hello" in probe(guest, f"get('{SHARED}')")
    set_policy(guest, policy({"cidr": "30.1.0.0/16"}))
    assert "Network is unreachable" in probe(guest, "get('30.1.2.3')")
