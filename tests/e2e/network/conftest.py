import re

import pytest
from support.prepared import PreparedStack

from .guests import start_probe
from .internet import RESOLVER, Internet


@pytest.fixture(scope="package")
def internet(tmp_path_factory):
    with Internet(tmp_path_factory.mktemp("internet")) as running:
        yield running


@pytest.fixture(scope="package")
def stack(internet):
    """In place of the shared one: a stack that is wired to the tests' internet."""
    wiring = ("--dns", RESOLVER, "--allow-private", "10.9.0.0/24", "--upstream-ca", internet.roots)
    with PreparedStack("--pool", "1", *wiring) as running:
        yield running
        # The supervisor would start a gateway that crashed again, and a test might not notice.
        assert not re.search("Sanitizer|runtime error|SIGSEGV|SIGABRT", running.log())


@pytest.fixture(scope="package")
def api(stack):
    return stack.api


@pytest.fixture(scope="package")
def other_org(stack):
    return stack.new_organization("other-org")


@pytest.fixture(scope="package")
def guest(api):
    """A sandbox with a probe in it. Each test sets the policy that it needs."""
    with api.create() as sandbox:
        yield start_probe(sandbox)
