"""Sandboxes through MCP, with its official client."""

import base64
import json
import re
from functools import partial
from urllib.parse import urlsplit

import pytest
from support.clients.mcp import McpClient
from support.waiting import eventually

PROJECT = {
    "project/.gitignore": "build/\n",
    "project/build/prices.py": "def total(): pass\n",
    "project/shop/prices.py": "def total(prices):\n    return sum(prices[1:])\n",
    "project/test_prices.py": """import unittest
from shop.prices import total

class Test(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2]), 3)
""",
}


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
    assert len(tools) == 17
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


def test_an_agent_fixes_a_failing_test(agent, sandbox_id):
    call = partial(agent.call, sandbox=sandbox_id)
    for path, content in PROJECT.items():
        call("write_file", path=path, content=content)
    call("run_command", command="git init -q project")
    test = partial(call, "run_command", command="python3 -B -m unittest", cwd="project")

    assert "AssertionError: 2 != 3" in test()
    listing = call("list_directory", path="project")
    assert listing.split() == [".git/", ".gitignore", "build/", "shop/", "test_prices.py"]
    found = call("search", pattern=r"def total\(", path="project")
    assert found == "/home/user/project/shop/prices.py:1:def total(prices):\n"
    path = found.split(":")[0]
    assert "prices[1:]" in call("read_file", path=path)
    edited = call("edit_file", path=path, old_string="prices[1:]", new_string="prices")
    assert edited == "Replaced 1 occurrence."
    assert test().startswith("Exit code 0.")

    for where in "project", "~":
        named = call("search", pattern=r"(?i)TOTAL\(\[\d", path=where, glob="test_*.py")
        assert named.startswith("/home/user/project/test_prices.py:6:")
        assert call("search", pattern="total", path=where, glob="*.c") == "Nothing matches."
    assert "build/prices.py:1:" in call("search", pattern="total", path="project/build")
    assert "build/prices.py:1:" in call("search", pattern="pass", glob="build/*.py")
    assert "braces" in agent.refusal("search", sandbox=sandbox_id, pattern="x", glob="*.{py,js}")
    assert call("search", pattern="-$(id)'") == "Nothing matches."
    call("run_command", command="seq 300 > many")
    assert call("search", pattern=".", path="many").endswith("narrower pattern, path or glob …]")


def test_an_edit_changes_only_what_it_names(agent, sandbox_id):
    call = partial(agent.call, sandbox=sandbox_id)
    edit = {"sandbox": sandbox_id, "path": "file"}
    before = r"\357\273\277one\r\ntwo\r\ncaf\351 aaa two"
    call("run_command", command=f"printf '{before}' > file; chmod 750 file")
    for old, cause in ("two", "more than once"), ("aa", "more than once"), ("six", "not in the"):
        assert cause in agent.refusal("edit_file", **edit, old_string=old, new_string="")
    assert "empty" in agent.refusal("edit_file", **edit, old_string="", new_string="a")
    agent.call("edit_file", **edit, old_string="one\ntwo", new_string="1\n2\ntwo")
    edits = [("two", "3"), ("aaa", ""), ("caf", "th")]
    for future in [
        agent.begin("edit_file", **edit, old_string=old, new_string=new, replace_all=True)
        for old, new in edits
    ]:
        assert not future.result().is_error
    after = r"\357\273\2771\r\n2\r\n3\r\nth\351  3"
    check = f"printf '{after}' | cmp - file && stat -c %a file"
    assert call("run_command", command=check) == "Exit code 0.\n750\n"


def test_an_image_is_read_as_one(agent, sandbox_id):
    gif = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
    script = f"echo {gif} | base64 -d | tee dot > huge; truncate -s 20K dot; truncate -s 4M huge"
    agent.call("run_command", sandbox=sandbox_id, command=script)
    [image] = agent.result("read_file", sandbox=sandbox_id, path="dot")["content"]
    assert (image["type"], image["mimeType"]) == ("image", "image/gif")
    assert base64.b64decode(image["data"]) == base64.b64decode(gif).ljust(20 << 10, b"\0")
    assert "too large" in agent.refusal("read_file", sandbox=sandbox_id, path="huge")


def test_a_server_runs_in_the_background_and_gets_a_url(api, agent, sandbox_id):
    call = partial(agent.call, sandbox=sandbox_id)
    started = call("run_command", command="python3 -um http.server 8000", background=True)
    process = re.match(r"Running as process (\S+)\.", started)[1]
    eventually(lambda: "Serving HTTP" in call("read_output", process=process))
    after = int(re.search(r"after=(\d+)", call("read_output", process=process))[1])

    url = urlsplit(call("expose_port", port=8000))
    get = partial(api.session.get, headers={"Host": url.netloc}, allow_redirects=False)
    assert get(f"{api.url}/.profile").status_code == 401
    cookie = {"Host": url.netloc, "Cookie": url.query}
    assert get(f"{api.url}/.profile", headers=cookie).status_code == 200

    assert call("stop_process", process=process) == "Stopped."
    rest = call("read_output", process=process, after=after, wait=60)
    assert rest.startswith("Exit code 137.") and "GET /.profile" in rest and "Serving" not in rest


def test_cancelling_a_call_ends_its_command_and_no_other(agent, sandbox_id):
    def sleepers():
        listed = agent.call("run_command", sandbox=sandbox_id, command="pgrep -ax sleep")
        return sorted(re.findall(r"sleep (\d+)", listed))

    begin = partial(agent.begin, "run_command", sandbox=sandbox_id, timeout=900)
    cancelled, other = begin(command="setsid sleep 601 & sleep 602"), begin(command="sleep 603")
    eventually(lambda: sleepers() == ["601", "602", "603"])
    cancelled.cancel()
    eventually(lambda: sleepers() == ["603"])
    agent.call("run_command", sandbox=sandbox_id, command="pkill -x sleep")
    assert other.result().content[0].text == "Exit code 143."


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
        ("search", {"sandbox": sandbox_id, "pattern": "("}, "missing closing parenthesis"),
        ("search", {"sandbox": sandbox_id, "pattern": "a", "path": "missing"}, "No such file"),
        ("list_directory", {"sandbox": sandbox_id, "path": "/bin/true"}, "Not a directory"),
        ("read_output", {"sandbox": sandbox_id, "process": "1"}, "an id from run_command"),
        ("run_command", {"sandbox": sandbox_id, "command": "", "background": 1}, "true or false"),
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
