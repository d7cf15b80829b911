"""Fixtures for all tests. docs/testing.md says how to run them."""

import os
import socket

import pytest
from support.plugins import api_coverage, sanitizers, workers
from support.prepared import PreparedStack
from support.stack import SANITIZED


def pytest_addoption(parser):
    parser.addoption(
        "--require-api-coverage",
        action="store_true",
        help="fail unless the tests that are not slow see each operation of the API succeed",
    )


def pytest_configure(config):
    config.pluginmanager.register(api_coverage)
    config.pluginmanager.register(workers)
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
    if item.get_closest_marker("agents") and not os.environ.get("BERTH_TEST_AGENTS"):
        pytest.skip("needs the agents' packages; run scripts/test --agents")


@pytest.fixture(scope="session")
def stack():
    """The stack that one worker's tests share. A test that reconfigures a stack starts another."""
    with PreparedStack("--pool", "1") as running:
        yield running


@pytest.fixture(scope="session")
def api(stack):
    """A client with the operator's key."""
    return stack.api


@pytest.fixture
def sandbox(api):
    """A new sandbox for one test."""
    with api.create() as created:
        yield created


@pytest.fixture(scope="module")
def shared(api):
    """One sandbox for a module's tests, each of which must leave it usable."""
    with api.create() as created:
        yield created


@pytest.fixture(scope="session")
def other_org(stack):
    """A client in another organization."""
    return stack.new_organization("other-org")
