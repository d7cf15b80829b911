import os
import socket

import pytest
from support.plugins import api_coverage, sanitizers
from support.stack import SANITIZED, Stack


def pytest_configure(config):
    config.pluginmanager.register(api_coverage)
    if SANITIZED:
        config.pluginmanager.register(sanitizers)


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        pytest.exit("These tests need a network namespace of their own; run scripts/test.", 2)


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy") and os.environ.get("BERTH_TEST_NESTED"):
        pytest.skip("too heavy for a nested VM")
    if item.get_closest_marker("firecracker") and os.environ.get("BERTH_RUNTIME") != "firecracker":
        pytest.skip("needs Firecracker; run scripts/test --firecracker")


@pytest.fixture(scope="session")
def stack():
    """The stack that tests share. One that kills or reconfigures a stack starts its own."""
    with Stack("--pool", "1") as running:
        yield running


@pytest.fixture(scope="session")
def api(stack):
    return stack.api


@pytest.fixture
def sandbox(api):
    with api.create() as fresh:
        yield fresh


@pytest.fixture(scope="module")
def shared(api):
    """One sandbox for all of a module's tests that leave it fit for use."""
    with api.create() as lasting:
        yield lasting


@pytest.fixture(scope="session")
def stranger(stack):
    """A client in another organization."""
    return stack.new_organization("strangers")
