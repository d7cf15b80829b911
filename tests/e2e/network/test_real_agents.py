"""The built-in agents, installed from their packages, with a mock of their model."""

import os
from pathlib import Path

import pytest
from support.api import Sandbox
from support.clients.terminal import Terminal
from support.repositories import Repository
from support.waiting import eventually

from .model import ANSWER, KEY, Model, start_registry

pytestmark = [pytest.mark.agents, pytest.mark.slow, pytest.mark.timeout(3600)]
PATIENCE = 900
# The variable for the model's URL, the URL's path, and text that shows that it is ready for keys.
AGENTS = {
    "claude": ("ANTHROPIC_BASE_URL", "", "bypass permissions on"),
    "codex": ("OPENAI_BASE_URL", "/v1", ANSWER),
    "opencode": ("ANTHROPIC_BASE_URL", "/v1", ANSWER),
}


def has_both_jobs(conversation):
    return "first job" in conversation and "second job" in conversation


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_edits_a_file_without_seeing_its_key(stack, api, internet, tmp_path, agent):
    variable, path, ready = AGENTS[agent]
    model = Model(internet)
    repo = Repository(stack, tmp_path / "app").init().commit({"notes": "first\n"})
    modules = Path(os.environ["BERTH_TEST_AGENTS"]) / "node_modules"
    repo.environment.pop("npm_config_registry", None)
    repo.environment["NPM_CONFIG_REGISTRY"] = start_registry(internet, modules)
    stack.cli("secret", "set", "MODEL_KEY", "--host", model.host, input=KEY.encode())

    options = ("--secret", "MODEL_KEY", "--env", f"{variable}={model.url}{path}")
    output = repo.berth("agent", agent, *options, "--", "Do the first job")
    assert ANSWER in output and "notes  +1 -0" in output
    assert repo.git("show", f"berth/app-{agent}:notes") == "first\nedited"
    assert "berth-adds-the-real-value" in repo.git("show", f"berth/app-{agent}:variables")

    (record,) = (each for each in api.all_of("/sandboxes") if each["name"] == f"app-{agent}")
    with Sandbox(api, record["id"]) as sandbox:
        # The conversation goes on in a terminal, with no question about permissions or trust.
        model.conversations.clear()
        with Terminal(stack, "agent", agent, cwd=repo.path, env=repo.environment) as terminal:
            terminal.expect(ready, PATIENCE)
            terminal.type("Do the second job")
            terminal.expect("second job", PATIENCE)
            terminal.type("\r")
            eventually(lambda: any(map(has_both_jobs, model.conversations)), PATIENCE)
            eventually(lambda: sandbox.sh("cat notes").count("edited") == 2, PATIENCE, interval=2)
            terminal.type("/exit")
            terminal.expect("/exit", PATIENCE)
            terminal.type("\r")
            terminal.expect("notes  +2 -0", PATIENCE)
            assert terminal.wait() == 0
        assert sandbox.exec("grep", "-rqF", KEY, "/home", "/tmp", user="root").exit_code == 1
    stack.cli("secret", "rm", "MODEL_KEY")
