"""A pytest plugin that lets pytest-xdist run the tests in several workers at once.

Each worker has a network namespace of its own, because tests use fixed ports and link names. A
worker is given a whole file at a time, because a file's tests share fixtures and may need to run
in order.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile

import pytest
from xdist.scheduler import LoadScopeScheduling

CLONE_NEWNET = 0x40000000
# Each of these goes to one worker, because its files share something that is slow to start.
WHOLE_FOLDERS = ("tests/e2e/interpreter/", "tests/e2e/network/")
# These take longest. They start first, so that no worker is still busy with one at the end.
RUN_FIRST = (
    "tests/e2e/faults/test_seeded_faults.py",
    "tests/e2e/network/",
    "tests/e2e/machine/",
    "tests/e2e/interpreter/",
    "tests/e2e/host/test_upgrade.py",
    "tests/e2e/cluster/",
    "tests/e2e/templates/",
    "tests/e2e/faults/",
    "tests/e2e/api/test_schemathesis.py",
)


def rank(unit):
    matches = (index for index, prefix in enumerate(RUN_FIRST) if unit.startswith(prefix))
    return next(matches, len(RUN_FIRST))


class LongestFirstScheduling(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        path = nodeid.partition("::")[0]
        return next((folder for folder in WHOLE_FOLDERS if path.startswith(folder)), path)

    def _assign_work_unit(self, node):
        self.workqueue.move_to_end(min(self.workqueue, key=rank), last=False)
        super()._assign_work_unit(node)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return LongestFirstScheduling(config, log)


def enter_network_namespace():
    """This moves the main thread, which runs the tests, and all that it starts afterwards."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "unshare")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        enter_network_namespace()
        return
    # The workers inherit this, and keep in it what they share.
    directory = os.environ["BERTH_TEST_RUN_DIRECTORY"] = tempfile.mkdtemp(prefix="berth-run-")
    config.add_cleanup(lambda: shutil.rmtree(directory))
