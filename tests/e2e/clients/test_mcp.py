"""Sandboxes through MCP, with its official client."""

import json

import pytest
from support.clients.mcp import McpClient


@pytest.fixture(scope="module", params=["http", "stdio"])
def agent(request, stack):
    connect = McpClient.by_http(stack.api) if request.param == "http" else McpClient.by_stdio(stack)
    with connect as connected:
        yield connected


@pytest.fixture
def sandbox_id(agent):
    sandbox = agent.call("create_sandbox")
    yield sandbox
    assert agent.call("delete_sandbox", sandbox=sandbox) == "Deleted."
    assert sandbox not in agent.call("list_sandboxes")


def test_every_tool_and_parameter_is_described(agent):
    tools = agent.tools()
    assert len(tools) == 11
    for tool in tools:
        assert len(tool["description"]) > 30
        assert all(field["description"] for field in tool["inputSchema"]["properties"].values())


def test_an_agent_works_branches_and_goes_back(agent, sandbox_id):
    def run(command, sandbox=sandbox_id, **more):
        return agent.call("run_command", sandbox=sandbox, command=command, **more)

    agent.call("write_file", sandbox=sandbox_id, path="src/a.txt", content="één\n")
    assert run("cat a.txt; echo no >&2; exit 3", cwd="src") == "Exit code 3.\néén\nno\n"
    before = agent.call("checkpoint", sandbox=sandbox_id)
    assert agent.call("diff", sandbox=sandbox_id, checkpoint=before) == "Nothing has changed."
    run("echo two > src/a.txt; touch b")
    changes = agent.call("diff", sandbox=sandbox_id, checkpoint=before)
    assert changes == "added /home/user/b\nmodified /home/user/src/a.txt\n"
    assert f"{sandbox_id} running seed, checkpoints: {before}\n" in agent.call("list_sandboxes")

    for fork in agent.call("fork", sandbox=sandbox_id, count=2).split():
        assert agent.call("read_file", sandbox=fork, path="src/a.txt") == "two\n"
        agent.call("delete_sandbox", sandbox=fork)
    agent.call("rollback", sandbox=sandbox_id, checkpoint=before)
    assert agent.call("read_file", sandbox=sandbox_id, path="src/a.txt") == "één\n"


def test_deleting_the_latest_snapshot_as_diff_does_leaves_one_tree(api, agent, sandbox_id):
    def parent_of_next():
        return api.get(f"/snapshots/{agent.call('checkpoint', sandbox=sandbox_id)}")["parent_id"]

    first, second = (agent.call("checkpoint", sandbox=sandbox_id) for _ in range(2))
    for _ in range(2):
        agent.call("diff", sandbox=sandbox_id, checkpoint=first)
    assert api.get(f"/sandboxes/{sandbox_id}")["latest_snapshot_id"] == second
    api.request("DELETE", f"/snapshots/{second}", 204)
    [fork] = agent.call("fork", sandbox=sandbox_id).split()
    forked = api.get(f"/sandboxes/{fork}")["snapshot_id"]
    assert api.get(f"/snapshots/{forked}")["parent_id"] == first
    api.request("DELETE", f"/snapshots/{forked}", 204)
    assert parent_of_next() == first
    assert api.get(f"/sandboxes/{fork}")["latest_snapshot_id"] == first
    agent.call("delete_sandbox", sandbox=fork)


def test_long_output_is_cut_and_says_so(agent, sandbox_id):
    output = agent.call(
        "run_command", sandbox=sandbox_id, command="seq 100000 | tee long; printf '\\0'"
    )
    assert output.startswith("Exit code 0.\n1\n2\n") and output.endswith("100000\n\ufffd")
    assert f"[… {588896 - 16384} bytes cut …]" in output and len(output) < 17000
    assert agent.call("read_file", sandbox=sandbox_id, path="long").endswith("from offset 16384 …]")
    assert agent.call("read_file", sandbox=sandbox_id, path="long", offset=588888) == "100000\n"
    late = agent.call("run_command", sandbox=sandbox_id, command="sleep 600", timeout=1)
    assert late == "Ended at its timeout of 1 s."


def test_a_mistake_is_explained_to_the_model(agent, sandbox_id, shared):
    for tool, arguments, cause in [
        ("run_command", {"sandbox": sandbox_id}, "command: is required"),
        ("run_command", {"sandbox": shared.id, "command": "true"}, "you have no sandbox"),
        ("run_code", {"sandbox": sandbox_id, "code": "1"}, "template code-interpreter-v1"),
        ("read_file", {"sandbox": sandbox_id, "path": "missing"}, "No such file"),
        ("read_file", {"sandbox": sandbox_id, "path": "/bin/true"}, "is not text"),
        ("fork", {"sandbox": sandbox_id, "count": 11}, "from 1 to 10"),
        ("diff", {"sandbox": sandbox_id, "checkpoint": "x"}, "has no checkpoint x"),
        ("rollback", {"sandbox": sandbox_id, "checkpoint": "x"}, "has no snapshot"),
        ("create_sandbox", {"template": "nonesuch"}, "no template"),
    ]:
        assert cause in agent.refusal(tool, **arguments)


def test_invalid_options_and_messages_are_refused(stack, api):
    assert (
        b"no secret named nonesuch" in stack.cli("mcp", "--secret", "nonesuch", status=125).stderr
    )
    lines = b'{"jsonrpc":"2.0","id":"a","method":"frob"}\r\n\nnot json\n'
    replies = [json.loads(line) for line in stack.cli("mcp", input=lines).stdout.splitlines()]
    assert {(reply["id"], reply["error"]["code"]) for reply in replies} == {
        ("a", -32601),
        (None, -32700),
    }
    key = {"Authorization": f"Bearer {api.token}"}
    assert api.session.get(f"{api.url}/mcp", headers=key).status_code == 405
