"""The pytest plugin of `scripts/test --sanitize`: any sanitizer's report is an error of the run.

Exit statuses are not enough, since the supervisor restarts whatever ends. So each program
writes its reports to one directory, which is read after each test.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

REPORT = re.compile(r"Sanitizer|runtime error:|ERROR:")
REPORT_IN_LOG = re.compile(r"==-?\d+==.*Sanitizer|: runtime error: ")
directory = None
logged = []


def collect_reports_from(log):
    """A snapshot's reader has no environment and can open no file, so it reports to the log."""
    if found := REPORT_IN_LOG.search(log):
        logged.append(log[max(found.start() - 200, 0) :][:8000])


def take_reports():
    reports = logged.copy()
    logged.clear()
    for path in directory.iterdir():
        text = path.read_text(errors="replace")
        if REPORT.search(text):
            reports.append(f"{path.name}:\n{text}")
            os.truncate(path, 0)
        # One that only warns of swapcontext must not be in the way when its number is used again.
        if not Path("/proc", path.suffix[1:]).exists():
            path.unlink()
    return reports


def pytest_configure():
    global directory
    directory = Path(tempfile.mkdtemp(prefix="berth-reports-"))
    directory.chmod(0o777)
    options = f"log_path={directory}/report:log_exe_name=1"
    os.environ["ASAN_OPTIONS"] = f"{options}:handle_abort=1"
    os.environ["UBSAN_OPTIONS"] = f"{options}:print_stacktrace=1"


def pytest_unconfigure():
    shutil.rmtree(directory)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    """Runs after the fixtures, so that the last test also covers the shared stack's shutdown."""
    try:
        return (yield)
    finally:
        if reports := take_reports():
            pytest.fail("\n".join(reports), pytrace=False)
