"""The Python client as pip installs it, in a new environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys

import berth
import pytest
from support.clients.programs import EXAMPLES
from support.contract import REPOSITORY
from support.repositories import Repository

# CI runs a few, and the example itself 50.
ROLLOUTS = int(os.environ.get("BERTH_TEST_ROLLOUTS", 5))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(stack, tmp_path_factory):
    """A repository with this checkout's files, whether or not they have been committed."""
    copy = Repository(stack, tmp_path_factory.mktemp("source") / "berth").init()
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in run("git", "-c", "safe.directory=*", *listing, cwd=REPOSITORY).split("\0"):
        if (REPOSITORY / name).is_file():
            (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(REPOSITORY / name, copy.path / name)
    return copy.commit({}).path


@pytest.fixture(scope="module")
def pip(tmp_path_factory):
    """Runs pip with only git on PATH, and so with no compiler."""
    tools = tmp_path_factory.mktemp("tools")
    (tools / "git").symlink_to(shutil.which("git"))
    environment = {
        "PATH": str(tools),
        "PIP_NO_INDEX": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_FIND_LINKS": os.environ["BERTH_TEST_WHEELS"],
    }
    return lambda *arguments: run(sys.executable, "-m", "pip", *arguments, env=environment)


def install(pip, directory, requirement):
    run(sys.executable, "-m", "venv", "--without-pip", directory)
    pip("--python", directory, "install", "--no-compile", requirement)
    return directory / "bin/python"


@pytest.fixture(scope="module")
def python(pip, checkout, tmp_path_factory):
    return install(pip, tmp_path_factory.mktemp("environment"), f"git+file://{checkout}")


@pytest.fixture
def repo(stack, tmp_path):
    files = {
        "stats.py": "def mean(values):\n    return sum(values) // len(values)\n",
        "test.py": "import stats\nassert stats.mean([1, 2]) == 1.5\n",
    }
    return Repository(stack, tmp_path / "app").init().commit(files)


def test_a_wheel_installs_with_its_types(stack, pip, checkout, tmp_path):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, checkout)
    [wheel] = tmp_path.glob("berth-*-py3-none-any.whl")
    python = install(pip, tmp_path / "environment", wheel)
    program = "import berth, importlib.metadata as m; print(m.version('berth'), *m.files('berth'))"
    version, *files = run(python, "-c", program, cwd=tmp_path).split()
    assert version in stack.cli("--version").stdout.decode()
    assert "berth/py.typed" in files
    assert all(file.startswith("berth") for file in files)


def test_the_example_of_forks(local_user, python, repo):
    output = run(python, shutil.copy(EXAMPLES / "forks.py", repo.path.parent), cwd=repo.path)
    verdicts = re.findall(r"^s\|//\|(.)\| (\w+) .*/app/stats\.py", output, re.M)
    assert verdicts == [("%", "fails"), ("*", "fails"), ("/", "passes")], output
    assert "sum(values) / len" in repo.git("show", "fix:stats.py")


def test_the_example_of_rollouts(local_user, python, client, tmp_path):
    before = {each.id for each in client.sandboxes.list()}
    example = shutil.copy(EXAMPLES / "rollouts.py", tmp_path)
    output = run(python, example, str(ROLLOUTS), cwd=tmp_path)
    lengths = [float(length) for length in re.findall(r"a tour of (\S+)", output)]
    best, kept = re.search(r"the best is (\S+); it is kept in (\S+)", output).groups()
    with client.sandboxes.get(kept) as winner:
        assert len(lengths) == ROLLOUTS and len(set(lengths)) > 1 and float(best) == min(lengths)
        assert {each.id for each in client.sandboxes.list()} - before == {kept}
        assert len(winner.files.read_text("tour").splitlines()) == 12


def test_a_repository_from_a_url_and_later_edits(local_user, stack, repo, client, mark):
    env = {"ODD": ' a "b" \\n\\\n# é\t ', "EMPTY": ""}
    metadata = {**mark, "number": 1}
    with client.sandboxes.create(
        repo=f"file://{repo.path}",
        env=env,
        metadata=metadata,
        network_policy={"version": "v1", "egress": {"default_action": "allow"}},
        idle_timeout=600,
        idle_action="delete",
    ) as box:
        assert box.run(["printenv", "-0", *env]).stdout.split("\0")[:-1] == list(env.values())
        assert box.network.policy()["egress"]["default_action"] == "allow"
        assert box.info().metadata == metadata
        stages = stack.sql(f"SELECT idle_policy->'stages' FROM sandboxes WHERE id = '{box.id}'")
        assert [(each["at_ms"], each["action"]) for each in json.loads(stages)] == [
            (600_000, "delete")
        ]
        box.run("echo theirs > test.py", check=True)
        repo.write({"test.py": "ours\n"})
        with pytest.raises(berth.ProgramError, match="test.py"):
            box.push(repo.path)
        box.push(repo.path, force=True)
        assert box.run("cat test.py").stdout == "ours\n"


def test_a_wrong_policy_with_a_url_leaves_no_sandbox(local_user, repo, client, mark):
    with pytest.raises(berth.InvalidRequestError, match="network_policy"):
        client.sandboxes.create(repo=f"file://{repo.path}", metadata=mark, network_policy={"a": 1})
    assert client.sandboxes.list(metadata=mark) == []
