"""`berth template pull` leaves a template's base snapshot ready for its first sandbox."""

import fcntl
import json
import os
from subprocess import PIPE

import pytest
from support.cluster import Host
from support.stack import children_of
from support.waiting import eventually

pytestmark = pytest.mark.slow

BOOTING = b"Booting the seed template once"


@pytest.fixture(scope="module")
def host():
    with Host("--pool", "0") as running:
        yield running


def release_file(host):
    return host.cache / "templates/seed/release.json"


def boots_of_the_cached_release(host):
    digest = json.loads(release_file(host).read_text())["digest"]
    return host.log().count(f"made the base snapshot of tpl_{digest}/")


def assert_booted_in_advance(host):
    eventually(lambda: boots_of_the_cached_release(host))
    host.api.create().delete()
    assert boots_of_the_cached_release(host) == 1


def up(host):
    return host.cli("up", "--detach", "--port", str(host.port), *host.options).stderr


def test_the_next_up_boots_a_template_that_was_pulled_without_a_stack(host):
    host.down()
    assert boots_of_the_cached_release(host) == 0
    assert b"the next berth up boots" in host.cli("template", "pull", "seed").stderr
    assert BOOTING in up(host)
    assert_booted_in_advance(host)
    host.down()
    assert BOOTING not in up(host)


def test_a_running_stack_boots_the_release_that_pull_has_made(host):
    """The recipe's lock holds `pull` while the test replaces the release, as the recipe would."""
    release = {**json.loads(release_file(host).read_text()), "digest": "0" * 64}
    (host.cache / "making/seed").mkdir(parents=True, exist_ok=True)
    lock = os.open(host.cache / "making/seed", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with host.popen("template", "pull", "seed", stderr=PIPE) as pull:
        eventually(lambda: children_of(pull.pid))
        # The file is a hard link to the shared cache's, so it must not be written in place.
        (host.cache / "release.json").write_text(json.dumps(release))
        (host.cache / "release.json").rename(release_file(host))
        os.close(lock)
        assert BOOTING in pull.communicate()[1]
    assert pull.returncode == 0
    assert_booted_in_advance(host)
