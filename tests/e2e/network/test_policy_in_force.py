"""The policy on record is the one in force, also when the gateway is cut off from the bus."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.guest import checkpoint
from support.waiting import eventually

from .guests import policy, probe, set_policy
from .internet import ECHO_PORT, ELSEWHERE, SHARED

pytestmark = pytest.mark.slow


@contextmanager
def gateway_cut_off(stack):
    uid = Path(f"/proc/{stack.pid_of('berth-gateway')}").stat().st_uid
    port = urlsplit(stack.environment_of("berth-node")["BERTH_NATS_URL"]).port
    chain = f"type filter hook output priority 0; meta skuid {uid} tcp dport {port} drop;"
    rules = f"table inet cut {{ chain out {{ {chain} }}; }}"
    subprocess.run(["nft", rules], check=True)
    listing = subprocess.check_output(["ss", "--tcp", "--numeric", "--extended"], text=True)
    ends = [line.split()[3:5] for line in listing.splitlines() if f"uid:{uid} " in line]
    (own_end,) = (near for near, far in ends if far.endswith(f":{port}"))
    drop_replies = f"add rule inet cut out tcp dport {own_end.rpartition(':')[2]} drop"
    subprocess.run(["nft", drop_replies], check=True)
    try:
        yield
    finally:
        subprocess.run(["nft", "delete table inet cut"], check=True)


def node_of(api):
    (node,) = api.get("/nodes")["data"]
    return node


def test_a_gateway_that_misses_a_change_denies_until_it_has_it(stack, api, guest):
    def reaches(address):
        return probe(guest, rf"talk('{address}', {ECHO_PORT}, '\0hi')") == "\0hi"

    set_policy(guest, policy({"ip": SHARED}))
    assert probe(guest, f"keep('early', '{SHARED}', {ECHO_PORT})") == "\0ping"
    with gateway_cut_off(stack):
        checkpoint(guest)
        set_policy(guest, policy({"ip": ELSEWHERE}))
        assert probe(guest, "echo('early')") == "<reset>"
        assert not reaches(SHARED) and not reaches(ELSEWHERE)
        node = node_of(api)
        assert (node["state"], node["fault"]) == ("unhealthy", "its gateway does not answer")

    eventually(lambda: reaches(ELSEWHERE), 180)
    assert not reaches(SHARED)
    assert api.get(f"{guest.path}/network-policy") == policy({"ip": ELSEWHERE})
    eventually(lambda: node_of(api)["state"] == "ready")
