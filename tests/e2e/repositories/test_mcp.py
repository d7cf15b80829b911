"""`berth mcp --repo`, with the official client."""

from functools import partial

from support.clients.mcp import McpClient
from support.waiting import eventually


def test_an_agent_fixes_the_repository_and_hands_back_a_branch(stack, repo, shared):
    repo.commit({"check": "grep -qx fixed a\n"}).write({"b": "uncommitted\n"})
    with McpClient.by_stdio(stack, "--repo", str(repo.path / "src")) as agent:
        assert "pull" in {tool["name"] for tool in agent.tools()}
        sandbox, note = agent.call("create_sandbox").splitlines()
        assert "/home/user/my project" in note
        call = partial(agent.call, sandbox=sandbox)
        assert call("run_command", command="cat b; sh check") == "Exit code 1.\nuncommitted\n"
        path = call("search", pattern="^a$").split(":")[0]
        call("edit_file", path=path, old_string="a", new_string="fixed")
        assert call("run_command", command="sh check") == "Exit code 0."
        call("write_file", path="src/new", content="relative")
        assert call("run_command", command="cat new", cwd="src") == "Exit code 0.\nrelative"
        assert "new" in call("list_directory", path="src") and "check" in call("list_directory")

        assert call("pull").startswith(f"berth/{sandbox}: ")
        assert repo.git("show", f"berth/{sandbox}:a") == "fixed"
        assert repo.git("status", "--short") == " M b"
        assert "you have no sandbox" in agent.refusal("pull", sandbox=shared.id)
        assert "one argument" in agent.refusal("pull", sandbox=sandbox, branch="main")
        with McpClient.by_stdio(stack) as other:
            assert sandbox not in other.call("list_sandboxes")
        call("delete_sandbox")

        (repo.path / ".git/HEAD").unlink()
        assert "repository" in agent.refusal("create_sandbox")
        assert agent.call("list_sandboxes") == "You have no sandboxes."


def test_a_stuck_pull_blocks_no_other_and_can_be_canceled(stack, repo):
    with McpClient.by_stdio(stack, "--repo", str(repo.path)) as agent:
        sandbox = agent.call("create_sandbox").splitlines()[0]
        call = partial(agent.call, sandbox=sandbox)
        stall = "git config filter.stall.clean 'sleep 1000'; echo '* filter=stall' > .gitattributes"
        call("run_command", command=stall)
        stuck = agent.begin("pull", sandbox=sandbox)
        eventually(lambda: call("run_command", command="pgrep -x sleep").startswith("Exit code 0"))
        call("run_command", command="rm .gitattributes")
        assert call("pull").startswith(f"berth/{sandbox}: no changes")

        assert list(repo.path.glob(".git/objects/tmp*"))
        stuck.cancel()
        eventually(lambda: not list(repo.path.glob(".git/objects/tmp*")))
        call("delete_sandbox")


def test_a_directory_that_is_no_repository_is_refused_at_once(stack, tmp_path):
    assert b"repository" in stack.cli("mcp", "--repo", tmp_path, status=125).stderr
