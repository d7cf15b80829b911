"""Running other people's clients as a user would: after `eval "$(berth env)"`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import playwright

from support.contract import REPOSITORY

EXAMPLES = REPOSITORY / "docs/examples"
SDK_TESTS = REPOSITORY / "tests/sdk"
# Playwright brings a recent Node that needs nothing but libc and libstdc++.
NODE = Path(playwright.__file__).parent / "driver/node"


def python_with(sdk):
    """The Python that has E2B's `baseline` or `newest` SDK."""
    return (
        sys.executable if sdk == "baseline" else f"{os.environ['BERTH_TEST_NEWEST_SDK']}/bin/python"
    )


def node_running(program, directory):
    """A command that runs one of the SDK tests, from a directory where it finds its packages."""
    (directory / "node_modules").symlink_to(
        f"{os.environ['BERTH_TEST_JAVASCRIPT_SDK']}/node_modules"
    )
    options = ("--experimental-require-module", "--test-reporter=tap")
    return NODE, *options, shutil.copy(SDK_TESTS / program, directory)


def run_with_env(stack, *command, variables=None, before="true", **options):
    """Asserts that the command succeeds, and returns its output. `before` is more shell."""
    script = f'set -e; {before}; exports=$("$0" env); eval "$exports"; exec "$@"'
    environment = {k: v for k, v in stack.environment.items() if not k.lower().endswith("_proxy")}
    environment["PATH"] = f"{stack.program.parent}:{environment['PATH']}"
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, stack.program, *command],
        env={**environment, **(variables or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert done.returncode == 0, done.stdout[-20000:]
    return done.stdout
