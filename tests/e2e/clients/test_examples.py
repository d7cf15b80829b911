"""The programs in docs/examples. The others are tested in ../network and ../interpreter."""

import re

from support.api import Sandbox
from support.clients.programs import EXAMPLES, run_with_env


def test_two_fixes(stack, api):
    lines = run_with_env(stack, EXAMPLES / "two-fixes.sh")
    match = re.fullmatch(r"s\|//\|%\| fails\ns\|//\|/\| passes; it is kept in (\S+)\n", lines)
    assert match, lines
    with Sandbox(api, match[1]) as winner:
        assert " / " in winner.sh("cat stats.py")
