"""docs/guides/domain.md: a stack that is given a certificate."""

import ssl
import subprocess

import pytest
from support.prepared import PreparedStack
from support.waiting import eventually

pytestmark = pytest.mark.slow
FLAGS = ("--domain", "example.com", "--tls-cert", "chain.pem", "--tls-key", "key.pem")


def issue(directory, number):
    """Writes a new certificate and key and points two links at them, as certbot does."""
    chain, key = directory / f"chain{number}.pem", directory / f"key{number}.pem"
    make = "openssl req -x509 -noenc -newkey rsa -subj /CN=Test"
    subprocess.run([*make.split(), "-out", chain, "-keyout", key], check=True, capture_output=True)
    for name, target in ("chain.pem", chain), ("key.pem", key):
        (directory / name).unlink(missing_ok=True)
        (directory / name).symlink_to(target)
    return chain.read_text()


def test_links_are_https_and_a_renewed_certificate_needs_no_restart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = issue(tmp_path, 1)
    with PreparedStack("--pool", "0", *FLAGS) as stack:
        address = ("127.0.0.1", stack.port)
        assert ssl.get_server_certificate(address) == first
        with stack.api.create() as sandbox:
            assert stack.cli("expose", sandbox.id, "8000").stdout.startswith(b"https://8000-")

        second = issue(tmp_path, 2)
        eventually(lambda: ssl.get_server_certificate(address) == second, 60, 0.5)

        (tmp_path / "chain.pem").unlink()
        eventually(lambda: "still using the previous certificate" in stack.log(), 60, 0.5)
        assert ssl.get_server_certificate(address) == second


def test_up_refuses_half_a_certificate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    issue(tmp_path, 1)
    with PreparedStack("--pool", "0") as stack:
        stack.down()

        def refusal(*flags):
            return stack.cli("up", "-d", "--port", str(stack.port), *flags, status=125).stderr

        assert b"give both --tls-cert and --tls-key" in refusal("--tls-cert", "chain.pem")
        assert b"give both --tls-cert and --tls-key" in refusal("--tls-key", "key.pem")
        assert b"--tls-key absent: No such" in refusal(*FLAGS[:-1], "absent")
