"""Ranges and compression, from a host that has a secret."""

import hashlib

import pytest

from .guests import probe, set_policy
from .test_credentials import FEW_ROOTS, Secret, with_rules

PORT = 7443


@pytest.fixture(scope="module")
def files(internet, tmp_path_factory):
    """A directory that nginx serves."""
    home = tmp_path_factory.mktemp("nginx")
    with internet.serving_files(home, PORT):
        yield home


@pytest.fixture
def secret(api, guest):
    made = Secret(api, "api.test")
    set_policy(guest, with_rules(made.rule(), made.rule(port=PORT) | {"rule_id": "nginx"}))
    return made


def test_a_range_is_that_part_of_the_masked_whole(guest, secret, files):
    text = f"{secret.value} and {'.' * 80}{secret.value}{secret.value} until {secret.value}"
    (files / "log").write_text(text)
    masked, size = text.replace(secret.value, "*" * len(secret.value)), len(text)
    cases = {f"{at}-{at}": (at, at) for at in range(size)}
    cases |= {"2-50": (2, 50), "130-": (130, size - 1), "-3": (size - 3, size - 1)}
    cases |= {"-9999": (0, size - 1), "200-9999": (200, size - 1)}
    assert probe(guest, f"ranges('api.test', {PORT}, '/log', *{list(cases)})") == [
        [206, f"bytes {first}-{last}/{size}", masked[first : last + 1]]
        for first, last in cases.values()
    ]
    odd = [f"{size}-", "9999-", "0-0,2-2", " 1-1", "5-4"]
    replies = probe(guest, f"ranges('api.test', {PORT}, '/log', *{odd})")
    assert [reply[:2] for reply in replies[:2]] == [[416, f"bytes */{size}"]] * 2
    assert replies[2:] == [[200, None, masked]] * 3


def test_the_range_of_a_write_is_not_changed(guest, secret, internet):
    guest.sh(
        f"curl -fsS -X PUT -H 'x-ms-range: bytes=512-1023' https://api.test/?{secret.name}",
        env=FEW_ROOTS,
    )
    assert internet.requests_for(secret.name)[0]["x-ms-range"] == "bytes=512-1023"


def test_a_range_that_the_gateway_did_not_widen_is_refused(guest, secret):
    reply = probe(guest, "get_secure('api.test', 'api.test', path='/slice?first=7&last=12')")
    assert "502" in reply and "part of a secret" in reply and secret.value[:6] not in reply


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_curl_resumes_a_download(guest, secret, files, internet, version):
    (files / "big").write_bytes(internet.big)
    curl = f"curl -fsS --http{version} -w '%{{http_version}} %{{http_code}} %{{size_download}}\n'"
    curl += f" -o /tmp/big https://api.test:{PORT}/big"
    output = guest.sh(f"{curl} -r 0-999999 && {curl} -C - && sha256sum < /tmp/big", env=FEW_ROOTS)
    assert output.splitlines() == [
        f"{version} 206 1000000",
        f"{version} 206 {len(internet.big) - 1000000}",
        f"{hashlib.sha256(internet.big).hexdigest()}  -",
    ]


def test_a_compressed_reply_is_decompressed_and_masked(guest, secret):
    url = "https://api.test/compressed?as="
    output = guest.sh(f"curl -fsS --compressed '{url}{{gzip,deflate,br,zstd}}'", env=FEW_ROOTS)
    assert output == (f"<{secret.blanked}>" + "." * 200_000) * 4
    # The compressed length would show how much of an echoed guess is right.
    assert "length" not in guest.sh(f"curl -fsSI '{url}gzip'", env=FEW_ROOTS).lower()
    assert guest.exec("curl", f"{url}gzip&cut=100", env=FEW_ROOTS).exit_code != 0
    assert "unknown encoding" in guest.sh(f"curl -sS '{url}lzma'", env=FEW_ROOTS)
