"""The distribution's packages of common servers install, start and serve."""

import os
from pathlib import Path

import pytest
from support.api import exit_of, output_of
from support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.heavy, pytest.mark.timeout(1800)]

# scripts/test downloads these.
PACKAGES = Path(os.environ["BERTH_CACHE"]) / "tests/servers"
CHECKS = {
    "postgresql": ("sudo -u postgres psql -Atc 'SELECT 6 * 7'", "42"),
    "nginx": ("curl -so /dev/null -w %{http_code} localhost", "200"),
    "redis-server": ("redis-cli ping", "PONG"),
    "ssh": ("ssh -o StrictHostKeyChecking=no localhost whoami", "user"),
}


def test_servers_from_apt(api):
    with api.create(resources={"memory_mib": 1024}) as sandbox:
        for package in PACKAGES.glob("*.deb"):
            sandbox.put(f"/tmp/{package.name.replace('%', '')}", package.read_bytes())
        install = "DEBIAN_FRONTEND=noninteractive apt-get install --yes /tmp/*.deb"
        events = list(sandbox.command("sh", "-c", install, user="root").events())
        assert exit_of(events)["exit_code"] == 0, output_of(events, "stderr")
        sandbox.sh(
            "ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519; cp ~/.ssh/{*.pub,authorized_keys}"
        )

        for service, (check, expected) in CHECKS.items():
            sandbox.sh(f"sudo service {service} start", timeout="5m")
            assert eventually(lambda c=check: sandbox.sh(c), 120, 1) == expected
