"""berth agent, with a shell script as the agent, and repositories that come from a URL."""

import json
import signal
import subprocess

import pytest
from support.api import Sandbox
from support.clients.terminal import Terminal
from support.repositories import Repository
from support.waiting import eventually

from .internet import basic
from .model import KEY, Model

FAILED = 125
ASK_MODEL = """curl -fsS "$MODEL_URL/v1/messages" -H "x-api-key: $SCRIPT_KEY" \
    -d '{"model": "m", "messages": [{"role": "user"}]}' > /dev/null"""


@pytest.fixture(scope="module")
def model(stack, internet):
    mock = Model(internet)
    stack.cli("secret", "set", "SOME_KEY", "--host", mock.host, input=KEY.encode())
    yield mock
    stack.cli("secret", "rm", "SOME_KEY")


@pytest.fixture
def repo(stack, api, tmp_path):
    yield Repository(stack, tmp_path / "my app").init().commit({"notes": "first\n"})
    for each in list(api.all_of("/sandboxes")):
        if each["metadata"].get("berth.agent") == "script":
            Sandbox(api, each["id"]).delete()


@pytest.fixture
def define(stack, model):
    def write(encoding="utf-8", **fields):
        agent = {
            "from": "seed",
            "memory_mib": 512,
            "api": {
                "url": model.url,
                "url_variable": "MODEL_URL",
                "key_variable": "SCRIPT_KEY",
                "header": "x-api-key",
            },
            "terminal": 'while read -r line; do echo "$line" >> notes; echo "pid $$: $line"; done',
            "prompt": 'eval "$1"',
            **fields,
        }
        path = stack.home / ".config/berth/agents/script.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(agent, indent=2), encoding=encoding, newline="\r\n")

    write()
    return write


def named(api, name):
    (record,) = (each for each in api.all_of("/sandboxes") if each["name"] == name)
    return Sandbox(api, record["id"])


def test_what_is_missing_is_named(repo, define, model):
    def refusal(*arguments, status=FAILED):
        return repo.berth("agent", *arguments, status=status)

    define(encoding="utf-16")
    listed = [line.split()[0] for line in repo.berth("agent").splitlines()]
    assert listed == ["AGENT", "claude", "codex", "opencode", "script"]
    assert "there is no agent 'nobody'" in refusal("nobody", "--", "hi")
    assert "not in the working tree" in refusal("script", "--repo=..", "--", "hi")
    assert "needs a prompt" in refusal("script", status=2)
    assert "needs a prompt" in refusal("script", "--count=2", status=2)
    assert "--count must be" in refusal("script", "--count=0", "--", "hi", status=2)
    assert f"  berth secret set SCRIPT_KEY --host {model.host}\n" in refusal("script", "--", "hi")
    assert "secret set MINE --host" in refusal("script", "--secret=MINE", "--", "hi")
    assert "secret set OPENAI_API_KEY --host" in refusal("codex", "--secret=SOME_KEY", "--", "hi")
    assert "key would enter" in refusal("script", "--env=SCRIPT_KEY=1", "--", "hi")
    define(promt="true")
    assert "script.json: a field is missing, unknown" in refusal("script", "--", "hi")
    define(setup="echo broken >&2; exit 3")
    assert "status 3\nbroken" in refusal("script", "--secret=SOME_KEY", "--", "hi")
    assert "my-app" not in repo.berth("ls")


@pytest.mark.slow
def test_an_agent_is_installed_once(repo, define):
    define(install="curl -fs -o /usr/local/installed http://allowed.test/hello")
    for name in ("one", "two"):
        arguments = ("script", "--secret=SOME_KEY", "--name", name, "cat /usr/local/installed")
        done = repo.stack.cli("agent", *arguments, cwd=repo.path)
        assert done.stdout.startswith(b"hello from allowed.test")
        assert (b"Installing script" in done.stderr) == (name == "one")
    repo.berth("template", "rm", "agent-script")


def test_a_prompt_gives_a_branch_and_can_be_undone(repo, define, model):
    command = ("agent", "script", "--secret=SOME_KEY", "--env=RUN=1", "--")
    prompt = f"{ASK_MODEL}; env > variables; echo done; exit 7"
    done = repo.stack.cli(*command, prompt, cwd=repo.path, status=7)
    assert done.stdout.startswith(b"done\nberth/my-app-script: 1 file changed")
    assert model.conversations
    variables = repo.git("show", "berth/my-app-script:variables")
    assert "SCRIPT_KEY=berth-adds-the-real-value" in variables and KEY not in variables

    repo.write({"notes": "later\n"})
    assert repo.berth(*command[:3], "--env=RUN=2", "echo $RUN; cat notes; ls").startswith(
        "2\nlater\nnotes\nvariables\n"
    )
    refusal = repo.berth("agent", "script", "--allow=other.test", "--", "true", status=FAILED)
    assert "only for a new one" in refusal

    repo.berth(*done.stderr.decode().rpartition(": berth ")[2].split())
    assert repo.berth("exec", "my-app-script", "--", "ls") == "notes\n"


def test_a_prompt_is_found_again_and_its_output_is_only_text(repo, define, stack):
    prompt = (
        r"printf 'before \033]52;c;eA==\a\n'; until [ -e ~/go ]; do sleep 0.2; done; echo after"
    )
    command = "agent", "script", "--secret=SOME_KEY", "--", prompt
    with Terminal(stack, *command, cwd=repo.path) as first:
        first.expect(r"before \x1b]52")
        first.process.send_signal(signal.SIGHUP)
        first.expect("To return")
    with Terminal(stack, *command, cwd=repo.path) as second:
        second.expect("before")
        repo.berth("exec", "my-app-script", "--", "sh", "-c", "touch ~/go")
        assert second.wait() == 0
    assert "after" in second.text and "\x1b]52" not in first.text + second.text


def test_a_prompt_that_ends_while_berth_is_away_is_reported_once(repo, define, stack, api):
    prompt = (
        "echo before; until [ -e ~/go ]; do sleep 0.2; done; echo run >> notes; echo warning >&2"
        "; echo after; sleep 1000 & exit 7"
    )
    command = "agent", "script", "--secret=SOME_KEY", "--", prompt
    with stack.popen(*command, cwd=repo.path, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"before\n"
        first.kill()
    sandbox = named(api, "my-app-script")
    sandbox.sh("touch ~/go")
    eventually(lambda: sandbox.exec("pgrep", "-f", "berth-agent-prompt").exit_code == 1)
    repo.berth("suspend", "my-app-script")

    assert "finished an earlier prompt" in repo.berth("agent", "script", "true", status=FAILED)
    done = stack.cli(*command, cwd=repo.path, status=7)
    assert done.stdout.startswith(b"before\nafter\nberth/my-app-script: 1 file changed, +1 -0")
    assert b"while you were away.\nwarning\n" in done.stderr
    assert repo.berth("agent", "script", "cat notes").startswith("first\nrun\nberth/")


def test_a_terminal_is_found_again_after_a_disconnection_and_a_suspend(repo, define, stack):
    with Terminal(stack, "agent", "script", "--secret=SOME_KEY", cwd=repo.path) as first:
        first.type("one\n")
        first.expect(": one")
        first.process.send_signal(signal.SIGHUP)
        first.expect("To return, run berth agent script --name my-app-script")
    assert "still running" in repo.berth("agent", "script", "--", "true", status=FAILED)
    repo.berth("suspend", "my-app-script")
    stack.sql("DELETE FROM sessions WHERE kind = 'terminal'")  # as a day without use does

    with Terminal(stack, "agent", "script", cwd=repo.path) as second:
        second.expect(": one")
        second.type("two\n\x04")
        assert second.wait() == 0
    pids = {line.partition(":")[0] for line in second.text.splitlines() if line[:3] == "pid"}
    assert len(pids) == 1 and "notes  +2 -0" in second.text


def test_a_prompt_outlives_berth_but_not_ctrl_c(repo, define, stack, api):
    options = {"cwd": repo.path, "stdout": subprocess.PIPE}
    prompt = "echo started | tee notes; sleep 1000"
    with stack.popen("agent", "script", "--secret=SOME_KEY", prompt, **options) as first:
        assert first.stdout.readline() == b"started\n"
        first.kill()
    with (
        named(api, "my-app-script") as sandbox,
        Terminal(stack, "agent", "script", cwd=repo.path) as second,
    ):
        second.expect("started")
        second.process.send_signal(signal.SIGINT)
        assert second.wait() == 128 + signal.SIGINT
        assert repo.git("show", "berth/my-app-script:notes") == "started"
        eventually(lambda: sandbox.exec("pgrep", "sleep").exit_code == 1)


def test_attempts_start_from_one_state_and_end_in_a_table(repo, define, api):
    define(setup="echo $$ > ~/set-up")
    repo.git("branch", "berth/my-app-script-1")
    prompt = f"{ASK_MODEL} && cat ~/set-up /etc/hostname > notes; printf 'a\\033b'; exit 3"
    arguments = ("script", "--secret=SOME_KEY", "--count=2", "--", prompt)
    done = repo.stack.cli("agent", *arguments, cwd=repo.path, status=3)

    assert done.stdout.decode().splitlines() == [
        "SANDBOX          BRANCH                 EXIT  CHANGES",
        "my-app-script-2  berth/my-app-script-2  3     1 file changed, +2 -1",
        "my-app-script-3  berth/my-app-script-3  3     1 file changed, +2 -1",
    ]
    assert b"my-app-script-3 | a\\x1bb\n" in done.stderr
    one, two = (repo.git("show", f"berth/my-app-script-{n}:notes").split() for n in (2, 3))
    assert one[0] == two[0] and one[1] != two[1]
    assert named(api, "my-app-script").sh("cat notes") == "first"


def test_a_private_url_is_cloned_with_a_secret(stack, internet):
    origin = Repository(stack, internet.home / "private-app").init().commit({"a": "1\n"})
    origin.git("clone", ".", "../behind")
    origin.commit({"a": "2\n"})
    local, url = origin.at("../behind"), "https://git.test/git/private-app/"
    local.git("config", "user.name", "Local")
    internet.expected = basic("zoe", KEY)
    # Without a secret nothing is intercepted, and the guest does not trust the tests' authority.
    plain = url.replace("https", "http")
    assert "berth secret set" in local.berth("create", "--repo", plain, status=FAILED)

    stack.cli("secret", "set", "GIT", "--host=git.test", "--basic-user=zoe", input=KEY.encode())
    with local.sandbox("cloned", "--secret=GIT", source=url) as sandbox:
        assert sandbox.sh("pwd; cat a; git config user.name; echo 3 > a").split() == [
            "/home/user/private-app",
            "2",
            "Local",
        ]
        assert sandbox.exec("grep", "-rqF", KEY, "/home").exit_code == 1
        assert local.berth("pull", "cloned").startswith("berth/cloned: 1 file changed, +1 -1")
        assert local.git("show", "berth/cloned^:a", "berth/cloned:a") == "2\n3"
        origin.write({"b": "new\n"}).berth("push", "cloned")
        assert sandbox.sh("cat a b") == "3\nnew"
    stack.cli("secret", "rm", "GIT")
