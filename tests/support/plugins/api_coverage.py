"""A pytest plugin for --require-api-coverage: each operation of the API must be seen to succeed.

Tests marked `slow` do not count, so that plain scripts/test covers the whole API. Neither do tests
marked `sweep`, which send much the same request to every route and do not check its effect.
"""

import pytest

from support import contract

covered = set()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Runs in a worker. The report carries the operations to the main process."""
    report = yield
    counts = not item.get_closest_marker("slow") and not item.get_closest_marker("sweep")
    report.api_operations = list(contract.succeeded.copy()) if counts else []
    contract.succeeded.clear()
    return report


def pytest_runtest_logreport(report):
    covered.update(map(tuple, getattr(report, "api_operations", [])))


def uncovered(config, status):
    is_main_process = not hasattr(config, "workerinput")
    if is_main_process and config.option.require_api_coverage and status == pytest.ExitCode.OK:
        return sorted(contract.operations().keys() - covered)
    return []


def pytest_sessionfinish(session, exitstatus):
    if uncovered(session.config, exitstatus):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    for method, path in uncovered(config, exitstatus):
        terminalreporter.line(f"FAILED: no quick test has seen {method} {path} succeed", red=True)
