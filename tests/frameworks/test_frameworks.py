"""Other people's frameworks and suites, unchanged, after `eval "$(berth env)"`.

Each folder here pins a framework's packages. Its `suite.py` runs in that environment, and its
`model.py` defines the `model` for the lines on the manual's page.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support.clients.programs import run_with_env
from support.contract import REPOSITORY

HERE = Path(__file__).parent
INSTALLED = Path(os.environ["BERTH_TEST_FRAMEWORKS"])
PAGE = (REPOSITORY / "docs/guides/frameworks.md").read_text()
HEADINGS = {
    "pydantic-ai": "Pydantic AI",
    "openai-agents": "OpenAI Agents",
    "langchain": "LangChain",
    "inspect": "Inspect",
    "harbor": "Harbor",
    "e2b-cli": "E2B's command line",
}

pytestmark = pytest.mark.timeout(3600)


def section_of(framework):
    return PAGE.split(f"\n## {HEADINGS[framework]}\n")[1].split("\n## ")[0]


def lines_of(framework):
    return re.search(r"^```\w+\n(.*?)^```", section_of(framework), re.M | re.S)[1]


@pytest.fixture
def run(stack, api, tmp_path):
    """Runs a command in a framework's environment, and deletes the sandboxes that it leaves."""

    def run_in(framework, *command):
        directories = (f"{framework}/bin", f"{framework}/node_modules/.bin", "tools/bin")
        path = ":".join(str(INSTALLED / directory) for directory in directories)
        variables = {
            "HARBOR_TELEMETRY": "0",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "NO_COLOR": "1",
        }
        before = f'PATH="{path}:$PATH"'
        output = run_with_env(stack, *command, before=before, variables=variables, cwd=tmp_path)
        print(output)
        return output

    yield run_in
    for sandbox in list(api.all_of("/sandboxes")):
        api.operate("DELETE", f"/sandboxes/{sandbox['id']}")


@pytest.mark.parametrize("framework", HEADINGS)
def test_the_page_names_the_pinned_version(framework):
    pins = HERE / framework / ("package.json" if framework == "e2b-cli" else "requirements.txt")
    versions = re.findall(r"\d+\.\d+\.\d+", section_of(framework))
    assert versions and all(version in pins.read_text() for version in versions)


@pytest.mark.parametrize("framework", ["pydantic-ai", "openai-agents", "langchain", "inspect"])
def test_suite(run, framework):
    options = ("-c", os.devnull, "-p", "no:cacheprovider", "--noconftest", "-ra", "--tb=short")
    asyncio = ("-o", "asyncio_mode=auto") if framework == "langchain" else ()
    run(framework, "pytest", "-q", *options, *asyncio, HERE / framework / "suite.py")


@pytest.mark.parametrize("framework", ["pydantic-ai", "openai-agents", "langchain", "inspect"])
def test_the_lines_on_the_page(run, framework, tmp_path):
    program = tmp_path / "program.py"
    program.write_text((HERE / framework / "model.py").read_text() + lines_of(framework))
    assert "42 /" in run(framework, "python", program)


def test_harbor_runs_more_trials_at_once_than_the_quota_allows(stack, api, run, tmp_path):
    key = stack.new_organization("harbor").token
    api.request("PATCH", "/orgs/harbor", 200, json={"limits": {"sandboxes": 3}})
    shutil.copytree(HERE / "harbor/task", tmp_path / "my-task")
    run("harbor", "env", f"E2B_API_KEY=e2b_{key}", "sh", "-ec", lines_of("harbor"))
    trials = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
    assert [trial["exception_info"] for trial in trials] == [None] * 20
    assert [trial["verifier_result"]["rewards"] for trial in trials] == [{"reward": 1}] * 20
    logs = tmp_path.glob("jobs/*/*/trial.log")
    assert any("waiting for a slot" in log.read_text() for log in logs)


def test_e2bs_command_line(run, tmp_path):
    def e2b(*arguments):
        return run("e2b-cli", "e2b", *arguments)

    def listing(*arguments):
        return json.loads(e2b(*arguments, "--format", "json"))

    (tmp_path / "Dockerfile").write_text("FROM e2bdev/base\nRUN echo built > /home/user/note\n")
    output = run("e2b-cli", "sh", "-ec", lines_of("e2b-cli"))
    [sandbox] = (item["sandboxId"] for item in listing("sandbox", "list"))
    assert sandbox in output
    assert e2b("sandbox", "exec", sandbox, "cat note") == "built\n"
    assert listing("sandbox", "info", sandbox)["templateId"] == "my-template"
    assert "CPU" in e2b("sandbox", "metrics", sandbox)
    e2b("sandbox", "pause", sandbox)
    assert len(listing("sandbox", "list", "--state", "paused")) == 1
    e2b("sandbox", "resume", sandbox)
    assert "suspend_sandbox succeeded" in e2b("sandbox", "logs", sandbox)
    for command in (("connect", sandbox), ("create", "my-template")):
        run("e2b-cli", "python", HERE / "e2b-cli/terminal.py", "e2b", "sandbox", *command)

    e2b("sandbox", "snapshot", "create", sandbox, "--name", "saved")
    [snapshot] = listing("sandbox", "snapshot", "list")
    e2b("sandbox", "snapshot", "delete", snapshot["snapshotId"])
    e2b("sandbox", "kill", "--all")
    assert listing("sandbox", "list") == []

    assert [item["templateID"] for item in listing("template", "list")] == ["my-template"]
    assert "my-template" in e2b("template", "list")
    assert "/my-template" in e2b("template", "publish", "my-template", "--yes")
    assert [item["public"] for item in listing("template", "list")] == [True]
    e2b("template", "unpublish", "my-template", "--yes")
    assert [item["public"] for item in listing("template", "list")] == [False]
    e2b("template", "delete", "my-template", "--yes")
    assert listing("template", "list") == []

    # These two only write files.
    e2b("template", "init", "--name", "fresh", "--language", "python-sync")
    e2b("template", "migrate", "-d", "Dockerfile", "--name", "old", "--language", "python-sync")
    assert (tmp_path / "fresh/template.py").exists() and (tmp_path / "template.py").exists()
