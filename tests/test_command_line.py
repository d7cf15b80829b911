"""What the berth command does without a stack."""

import json
import os
import pty
import re
import subprocess

import pytest
from support.stack import BIN, Program


@pytest.fixture
def berth(tmp_path):
    def run(*arguments, status=0, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **variables}
        environment.setdefault("BERTH_STATE", str(tmp_path / "no-stack"))
        done = subprocess.run(
            [BIN / "berth", *arguments],
            env=environment,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done
        return done.stderr if status else done.stdout

    return run


@pytest.mark.parametrize(
    "line, message",
    [
        ("craete", "no command 'craete'; did you mean berth create?"),
        ("check", "did you mean berth checkpoint?"),
        ("delete w", "did you mean berth rm?"),
        ("frobnicate", "see berth --help"),
        ("template build ./app", "as in berth template build NAME ./app"),
        ("template biuld", "did you mean berth template build?"),
        ("secret ste KEY", "did you mean set?"),
        ("--json ls", "give the command first"),
        ("create --nmae w", "unknown option --nmae; did you mean --name?"),
        ("create -name w", "did you mean --name?"),
        ("pull --all w", "unknown option --all;"),
        ("diff --stat a b", "unknown option --stat;"),
        ("ls --=x", "unknown option --;"),
        ("exec --workdir /tmp w pwd", "did you mean --cwd?"),
        ("top w", "did you mean berth ps?"),
        ("exec --user= w id", "--user is empty"),
        ("create --name=", "--name is empty"),
        ("create --name sbx_0198c1de-0000-7000-8000-000000000000", "looks like an id"),
        ("create --memory 2g", "a whole number of MiB"),
        ("create -m PATH", "--metadata must be KEY=VALUE"),
        ("run -i -t bash", "for a terminal, use -it"),
        ("run", "too few arguments"),
        ("events --type sandbox.runing", "did you mean sandbox.running?"),
        ("events --since 1h --replay", "either --since or --replay"),
        ("org set acme", "no option says what to change"),
        ("ls -zy", "unknown option -z;"),
        ("ls --json=yes", "--json takes no value"),
        ("create --name", "--name needs a value"),
        ("events --type a --type b", "--type takes one value"),
        ("ls running", "unexpected argument 'running'"),
        ("rollback w", "too few arguments"),
        ("exec -it w bash", "--tty needs a terminal"),
        ("run -it bash", "--tty needs a terminal"),
        ("exec -iz w bash", "unknown option -z;"),
        ("ls -q --json", "either --quiet or --json"),
        ("ls -m a=1 -m a=2", "one key twice"),
        ("exec -di w cat", "a detached command has no input"),
        ("ps", "use berth ls"),
        ("signal w 1 TREM", "'TREM' is not a signal"),
        ("kill w proc_0198c1de-0000-7000-8000-000000000000", "use berth signal"),
        ("diff -p --json a b", "either --patch or --json"),
        ("ls --context a --url http://127.0.0.1:1", "both select a stack"),
        ("login ftp://example.com", "give the API's address"),
        ("login https://key@example.com", "with no key in it"),
        ("login --name local http://127.0.0.1:1", "cannot be named 'local'"),
        ("agent --count 2", "needs an AGENT"),
        ("agent --json claude", "--json is for the list"),
        ("ls --url=", "--url is empty"),
        ("secret ls --host example.com", "--host is only for set"),
        ("secret rm KEY --json", "--json is only for ls"),
        ("key ls --org acme", "--org is only for create"),
        ("key rm ci", "'ci' is not the id of a key"),
        ("up --domain *.example.com", "must be a name such as example.com"),
        ("up --domain https://example.com", "must be a name such as example.com"),
        ("org ls --vcpu 1", "--vcpu is only for create or set"),
        ("node drain local --json", "--json is only for ls"),
        ("pool --min 1", "--min is only for set"),
        ("pool rm seed --max 1", "--max is only for set"),
        ("expose w --public", "--public needs a port"),
        ("expose w 80 --public --close", "either --public or --close"),
        ("template rm web:old --untagged", "without a tag"),
        ("cluster invite --stop-timeout 1m node", "unknown option --stop-timeout"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(berth, line, message):
    (printed,) = berth(*line.split(), status=2).splitlines()
    assert message in printed


@pytest.mark.parametrize(
    "content, message",
    [
        ("A=1\nhidden words", "line 2: expected NAME=VALUE"),
        ("=hidden", "line 1: expected NAME=VALUE"),
        ("hidden", "line 1: a name alone"),
        ('\nA="hidden\nB=2', 'line 2: the value lacks its closing "'),
        ("A='a' hidden", "text follows the closing '"),
        ("A=\0hidden", "is not text"),
    ],
)
def test_a_bad_env_file_is_refused_without_being_quoted(berth, tmp_path, content, message):
    (tmp_path / "env").write_text(content)
    for command in (["create"], ["run", "true"], ["exec", "w", "true"]):
        printed = berth(command[0], "--env-file", "env", *command[1:], status=125)
        assert message in printed and "hidden" not in printed and printed.count("\n") == 1


def test_every_command_has_an_example_and_is_in_the_manual_page(berth):
    roff = ["groff", "-man", "-Tascii", "-P-cbou", "-rLL=200n", "-wall"]
    manual = subprocess.run(roff, input=berth("__manual"), capture_output=True, text=True)
    assert (manual.returncode, manual.stderr) == (0, "")
    commands = [[name] for name in berth("__complete", "").split()]
    assert re.findall(r"^  (\S+)  ", berth("help"), re.M) == [name for (name,) in commands]
    for command in commands:
        text = berth("help", *command)
        if " COMMAND [OPTIONS]" in text:
            commands += [[*command, name] for name in berth("__complete", *command, "").split()]
            continue
        example = re.search(r"^Example:\n  (.*?)\n\n", text, re.M | re.S)[1]
        assert f"berth {' '.join(command)}" in example and example.split("\n")[0] in manual.stdout
        for option in re.findall(r" (--[a-z-]+)", example):
            assert f" {option} " in text.partition("\nOptions:\n")[2]


@pytest.mark.parametrize(
    "line, offered",
    [
        ("che", "checkpoint"),
        ("template t", "tag"),
        ("secret ", "ls set rm"),
        ("create --name w --env", "--env --env-file"),
        ("update --rolling ", "on off"),
        ("exec w ls --", ""),
        ("nonesuch ", ""),
        ("rm ", ""),
    ],
)
def test_completion_of_words(berth, line, offered):
    assert berth("__complete", *line.split(" ")).split() == offered.split()


@pytest.mark.parametrize(
    "shell, setup",
    [
        ("bash --norc", "source <(berth completion bash)"),
        ("zsh -f", "autoload compinit; compinit -u -D; source <(berth completion zsh)"),
        (
            "zsh -f",
            "berth completion zsh > _berth; fpath+=($PWD); autoload compinit; compinit -u -D",
        ),
        ("fish --no-config", "berth completion fish | source"),
    ],
)
def test_tab_completes_in_a_real_shell(tmp_path, shell, setup):
    (tmp_path / "variables.txt").write_text("not a variable")
    environment = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "dumb"}
    keyboard, device = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    with Program(["setsid", "--ctty", *shell.split()], env=environment, cwd=tmp_path, **streams):
        os.close(device)

        def expect(text):
            shown = b""
            while text not in shown:
                shown += os.read(keyboard, 4096)

        os.write(keyboard, f"{setup}; printf 'is-%s' ready\n".encode())
        expect(b"is-ready")
        os.write(keyboard, b"berth crea\t--env-f\tvari\t\n")
        expect(b"variables.txt, line 1")
        os.write(keyboard, b"exit\n")
    os.close(keyboard)


def test_contexts_are_completed(berth, tmp_path):
    file = tmp_path / ".config/berth/contexts.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"current": "local", "contexts": {"staging": {}}}))
    for line in ("context use", "logout", "ls --context"):
        assert berth("__complete", *line.split(), "").split() == ["local", "staging"]


@pytest.mark.parametrize(
    "url, warns",
    [
        ("http://api.example.com", True),
        ("http://192.0.2.1:7070", True),
        ("http://localhost.example.com", True),
        ("api.example.com", False),
        ("http://127.0.0.1:7070", False),
        ("http://[::1]:7070", False),
        ("http://api.sbx.localhost:7070", False),
    ],
)
def test_login_warns_of_plain_http_before_it_reads_the_key(berth, url, warns):
    assert ("unencrypted" in berth("login", "--name=remote", url, status=125)) == warns


def test_a_wrong_context_or_a_damaged_file_is_named(berth, tmp_path):
    assert "no context 'nope'; see berth context ls" in berth("ls", "--context=nope", status=125)
    assert "no saved context 'nope'" in berth("context", "use", "nope", status=125)
    assert "no saved context 'local'" in berth("logout", status=125)
    file = tmp_path / ".config/berth/contexts.json"
    file.parent.mkdir(parents=True)
    for content in ("{", "[]"):
        file.write_text(content)
        assert str(file) in berth("context", status=125)


def test_output_that_cannot_be_written_is_an_error(tmp_path):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BIN / "berth", "context"], env={"HOME": tmp_path}, stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 125 and b"No space left" in done.stderr


def test_the_agents_are_listed_as_json(berth):
    assert "claude" in [agent["name"] for agent in json.loads(berth("agent", "--json"))]
