"""A pytest plugin: a whole run fails unless each operation of the contract was seen to succeed.

What a test marked `sweep` sees does not count, for it knows nothing of what a route is for.
"""

import os

import pytest

from support import contract

proven = set()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    contract.succeeded.clear()
    try:
        return (yield)
    finally:
        if not item.get_closest_marker("sweep"):
            proven.update(contract.succeeded)


def is_whole_run(config):
    """Any argument but those of scripts/test itself may leave tests out, as a nested VM does."""
    return (
        set(config.invocation_params.args) <= {"-p", "no:cacheprovider"}
        and not os.environ.get("PYTEST_ADDOPTS")
        and not os.environ.get("BERTH_TEST_NESTED")
    )


def unproven(config, status):
    is_due = status == pytest.ExitCode.OK and is_whole_run(config)
    return sorted(contract.operations().keys() - proven) if is_due else []


def pytest_sessionfinish(session, exitstatus):
    if unproven(session.config, exitstatus):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    for method, path in unproven(config, exitstatus):
        terminalreporter.line(f"FAILED: no test has seen {method} {path} succeed", red=True)
