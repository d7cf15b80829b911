"""The programs in docs/examples. The one that needs an origin is with the network's tests."""

import re
import sys

import pytest
from support.api import Sandbox
from support.clients.programs import EXAMPLES, run_with_env


def test_two_fixes(stack, api):
    lines = run_with_env(stack, EXAMPLES / "two-fixes.sh")
    kept = re.fullmatch(r"s\|//\|%\| fails\ns\|//\|/\| passes; it is kept in (\S+)\n", lines)
    assert kept, lines
    with Sandbox(api, kept[1]) as winner:
        assert " / " in winner.sh("cat stats.py")


@pytest.mark.heavy
@pytest.mark.timeout(1200)
def test_chart(stack, tmp_path):
    data, chart = tmp_path / "sales.csv", tmp_path / "chart.png"
    data.write_bytes("\ufeffregion,sales\r\nnörth,1\r\nsouth,5\r\nnörth,2\r\n".encode())
    totals = run_with_env(stack, sys.executable, EXAMPLES / "chart.py", data, chart)
    assert totals.split() == ["region", "nörth", "3", "south", "5"]
    assert chart.read_bytes().startswith(b"\x89PNG")
