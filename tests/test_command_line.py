"""What the berth command does without a stack."""

import os
import subprocess

import pytest
from support.stack import BIN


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
        ("template biuld", "did you mean berth template build?"),
        ("secret ste KEY", "did you mean set?"),
        ("--json ls", "give the command first"),
        ("create --nmae w", "unknown option --nmae; did you mean --name?"),
        ("create -name w", "did you mean --name?"),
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
        ("ls --url=", "--url is empty"),
        ("secret ls --host example.com", "--host is only for set"),
        ("secret rm KEY --json", "--json is only for ls"),
        ("key ls --org acme", "--org is only for create"),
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
