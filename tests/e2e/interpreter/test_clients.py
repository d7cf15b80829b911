"""The code interpreter through E2B's SDKs, through MCP, and in the manual's example."""

import base64
import sys

import pytest
from support.clients.mcp import McpClient
from support.clients.programs import EXAMPLES, SDK_TESTS, node_running, python_with, run_with_env

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]


@pytest.mark.parametrize(
    "sdk",
    [*(pytest.param(sdk, marks=pytest.mark.slow) for sdk in ("newest", "baseline")), "javascript"],
)
def test_each_sdk_runs_code(stack, sdk, tmp_path):
    if sdk == "javascript":
        command = node_running("javascript_interpreter.mjs", tmp_path)
    else:
        command = python_with(sdk), SDK_TESTS / "python_interpreter.py"
    assert "all is well" in run_with_env(stack, *command)


def test_mcp_keeps_variables_and_returns_charts(api):
    with McpClient.by_http(api, template="code-interpreter-v1") as agent:
        sandbox = agent.call("create_sandbox")

        def run(code, **more):
            return agent.call("run_code", sandbox=sandbox, code=code, **more)

        assert run("x = 6") == "Done, with no output."
        assert run("print('a'); x * 7") == "a\n42\n"
        assert "ZeroDivisionError" in run("1 / 0")
        assert run("import time; time.sleep(600)", timeout=1).startswith("Interrupted")
        plot = "import matplotlib.pyplot as plt; plt.plot([x, 1]); plt.show()"
        [image] = agent.result("run_code", sandbox=sandbox, code=plot, timeout=600)["content"]
        assert base64.b64decode(image["data"]).startswith(b"\x89PNG")
        agent.call("delete_sandbox", sandbox=sandbox)


def test_the_chart_example(stack, tmp_path):
    data, chart = tmp_path / "sales.csv", tmp_path / "chart.png"
    data.write_bytes("\ufeffregion,sales\r\nnörth,1\r\nsouth,5\r\nnörth,2\r\n".encode())
    totals = run_with_env(stack, sys.executable, EXAMPLES / "chart.py", data, chart)
    assert totals.split() == ["region", "nörth", "3", "south", "5"]
    assert chart.read_bytes().startswith(b"\x89PNG")
