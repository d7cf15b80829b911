"""What an agent, by MCP, and the example with a key can do with the network."""

import pytest
from support.clients.mcp import McpClient
from support.clients.programs import EXAMPLES, run_with_env

KEY = "a-key-for-agents-0123"


@pytest.fixture
def key(stack, api, internet):
    internet.expected = f"Bearer {KEY}".encode()
    (internet.home / "members").write_text("for key holders\n")
    yield
    stack.cli("secret", "rm", "API_KEY")


def test_the_example_calls_an_api_with_a_hidden_key(stack, key):
    command = (EXAMPLES / "hidden-key.sh", "api.test", "/packages/members")
    output = run_with_env(stack, *command, variables={"API_KEY": KEY})
    assert output.endswith("the sandbox has: berth-adds-the-real-value\nfor key holders\n")


def test_an_agent_has_the_network_that_it_was_given_and_no_more(stack, key):
    stack.cli("secret", "set", "API_KEY", "--host", "api.test", input=KEY.encode())
    with McpClient.by_stdio(stack, "--allow", "allowed.test", "--secret", "API_KEY") as agent:
        first = agent.call("create_sandbox")
        sandbox = agent.call("fork", sandbox=first)

        def run(command):
            return agent.call("run_command", sandbox=sandbox, command=command)

        assert "hello" in run("curl http://allowed.test/hello")
        assert "denied by egress.default_action" in run("curl http://other.test/hello")
        assert "for key holders" in run("curl https://api.test/packages/members")
        assert KEY not in run("curl -i https://api.test/; env; sudo cat /proc/1/environ")
        assert "not a parameter" in agent.refusal("create_sandbox", allow="all")

        with McpClient.by_http(stack.api) as without_network:
            assert "you have no sandbox" in without_network.refusal("fork", sandbox=sandbox)
        for made in (first, sandbox):
            agent.call("delete_sandbox", sandbox=made)
