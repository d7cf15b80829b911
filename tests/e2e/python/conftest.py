import os
import uuid

import berth
import pytest
from support.faulty_proxy import FaultyProxy


@pytest.fixture(scope="module")
def client(api):
    with berth.Client(api.url, api.token) as opened:
        yield opened


@pytest.fixture(scope="module")
def box(client, shared):
    """The module's shared sandbox, through the client."""
    return client.sandboxes.get(shared.id)


@pytest.fixture
def local_user(stack, monkeypatch):
    """Gives this process the environment of someone who uses the stack."""
    monkeypatch.setenv("BERTH_STATE", str(stack.state))
    monkeypatch.setenv("HOME", str(stack.home))
    monkeypatch.setenv("PATH", f"{stack.program.parent}:{os.environ['PATH']}")
    for name in ("BERTH_URL", "BERTH_TOKEN", "BERTH_CONTEXT", "SUDO_UID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def proxy(stack):
    with FaultyProxy(stack.port) as running:
        yield running
    assert not running.faults, "a fault met no request"


@pytest.fixture
def mark():
    """Metadata that tells one test's sandboxes from all others."""
    return {"test": uuid.uuid4().hex}
