"""Many HTTP/2 streams at once, between real programs.

The clients run on the host, inside the sandbox's network namespace, because an emulated guest is
too slow to fill the gateway's windows.
"""

import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support.clients.programs import NODE

from .guests import probe, set_policy
from .internet import SHARED, compress
from .test_credentials import Secret, with_rules
from .test_http2 import REFUSED_STREAM

PEERS = Path(__file__).with_name("http2_peers.mjs")
NGINX_PORT, ECHO_PORT = 7444, 7445


@pytest.fixture(scope="module")
def files(internet, tmp_path_factory):
    home = tmp_path_factory.mktemp("nginx")
    echo = [NODE, PEERS, "echo", internet.home, str(ECHO_PORT)]
    with internet.serving_files(home, NGINX_PORT), internet.running(echo, SHARED, ECHO_PORT):
        yield home


@pytest.fixture
def address(api, guest):
    secret = Secret(api, "api.test")
    rules = [secret.rule(port=port) | {"rule_id": str(port)} for port in (NGINX_PORT, ECHO_PORT)]
    set_policy(guest, with_rules(*rules))
    return probe(guest, "resolve('api.test')")


def count_lines(stack, guest, *command):
    inside = ["nsenter", f"--net=/proc/{stack.vmm_of(guest)}/ns/net", *map(str, command)]
    done = subprocess.run(inside, capture_output=True, text=True, timeout=240)
    assert done.stdout, done.stderr
    return Counter(done.stdout.splitlines())


@pytest.mark.parametrize(
    ("port", "path", "count", "uploaded", "expected"),
    [
        (NGINX_PORT, "/big", 24, 0, 6 << 20),
        (NGINX_PORT, "/br", 40, 0, 5),
        (ECHO_PORT, "/", 90, 1 << 20, 1 << 20),
    ],
)
def test_streams_that_are_read_in_turn_all_finish(
    stack, guest, files, address, port, path, count, uploaded, expected
):
    (files / "big").write_bytes(bytes(6 << 20))
    (files / "br").write_bytes(compress("br", b"hello"))
    lengths = count_lines(
        stack, guest, NODE, PEERS, "readInTurn", address, port, path, count, uploaded
    )
    assert lengths == {str(expected): count}


def test_a_request_that_meets_the_servers_goaway_may_be_retried(stack, guest, files, address):
    (files / "small").write_text("hello")
    results = count_lines(
        stack, guest, NODE, PEERS, "untilGoaway", address, NGINX_PORT, "/small", 30
    )
    assert results.pop("200 0") == 30 * 100
    assert set(results) <= {f"undefined {REFUSED_STREAM}"}
