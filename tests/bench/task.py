"""An agent's task, on the last release and on this build.

It clones a repository, installs its dependencies, edits and tests it ten times with a checkpoint
after each, and then forks it eight ways. The two stacks take turns, and only one runs at a time, so
that their VMMs share no memory.

scripts/test --bench task [--rounds N]
"""

import argparse
import importlib.metadata
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.api import Sandbox
from support.cluster import Host
from support.guest import act
from support.release import ReleaseStack, release_directory
from support.store import durable

from bench.release import proportional_mib, turns
from bench.samples import percentile

EDITS, FORKS = 10, 8
TIMEOUT = "10m"
# pytest and what it needs, all pure Python.
DEPENDENCIES = "pytest", "iniconfig", "packaging", "pluggy", "pygments"
TOTAL = "the whole task (s)"

CLONE = "git clone -q --branch main project.bundle project"
INSTALL = "pip install -q --no-index --no-compile --find-links wheels pytest"
# Each edit changes a source file, and adds a test that reads that file's folder to find the change.
EDIT_AND_TEST = """
cd project; mkdir -p checks
echo '/* Edit {number}. */' >> lib/buffer.c
cat > checks/test_edit_{number}.py << 'END'
from pathlib import Path

def test_one_file_has_the_edit():
    assert sum("Edit {number}." in file.read_text() for file in Path("lib").glob("*.c")) == 1
END
python3 -m pytest -q -c /dev/null --rootdir checks checks
git add .; git -c user.name=Bench -c user.email=bench@example.com commit -qm 'Edit {number}'
"""


def pack_repository(directory):
    """The release's source is the repository."""
    git = ["git", "--git-dir", directory / "git", "--work-tree", release_directory() / "source"]
    git += ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for arguments in (
        ["init", "-q", "--initial-branch", "main"],
        ["add", "--all"],
        ["commit", "-qm", "source"],
        ["bundle", "create", "-q", directory / "project.bundle", "main"],
    ):
        subprocess.run([*git, *arguments], check=True)
    return {"project.bundle": directory / "project.bundle"}


def pack_wheels(directory):
    """Makes wheels again from the packages that are installed for the tests."""
    wheels = {}
    for name in DEPENDENCIES:
        package = importlib.metadata.distribution(name)
        path = directory / f"{name}-{package.version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
            for file in package.files:
                if file.parts[0] != ".." and file.suffix != ".pyc":
                    wheel.write(file.locate(), file)
        wheels[f"wheels/{path.name}"] = path
    return wheels


class Task:
    def __init__(self, stack):
        self.stack, self.api = stack, stack.api
        self.figures = defaultdict(float)

    @contextmanager
    def timing(self, step):
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        self.figures[TOTAL] += seconds
        self.figures[f"  {step}"] += seconds

    def stored_mib(self, snapshot_ids):
        return sum(durable(self.api, each)["stored_bytes"] for each in snapshot_ids) / 2**20

    def memory_mib(self):
        return sum(map(proportional_mib, self.stack.vmms().values()))

    def set_up(self, files):
        with self.timing("create"):
            sandbox = self.api.create()
        # The task's own checkpoints are the only ones.
        act(sandbox, "disable_snapshots")
        for name, path in files.items():
            sandbox.put(name, path.read_bytes())
        for step, script in ("clone", CLONE), ("install", INSTALL):
            with self.timing(step):
                sandbox.sh(script, timeout=TIMEOUT)
        return sandbox

    def edit(self, sandbox, number):
        """Returns the checkpoint's result."""
        with self.timing(f"{EDITS} edits and tests"):
            sandbox.sh(f"set -e; {EDIT_AND_TEST.format(number=number)}", timeout=TIMEOUT)
        with self.timing(f"{EDITS} checkpoints"):
            return act(sandbox, "checkpoint")

    def fork(self, sandbox):
        with self.timing(f"{FORKS} forks, and a command in each"):
            result = act(sandbox, "fork", count=FORKS)
            for child in result["sandbox_ids"]:
                commits = Sandbox(self.api, child).sh("git -C project rev-list --count HEAD")
                assert int(commits) == 1 + EDITS
        return result

    def run(self, files):
        sandbox = self.set_up(files)
        checkpoints = [self.edit(sandbox, number) for number in range(EDITS)]
        first, *later = (each["snapshot_id"] for each in checkpoints)
        stored = self.stored_mib([first]), self.stored_mib(later)
        memory_before_fork = self.memory_mib()
        fork = self.fork(sandbox)
        stops = [each["guest_stopped_us"] / 1000 for each in checkpoints]
        return self.figures | {
            "guest stopped by the checkpoints (ms)": sum(stops),
            "  median": percentile(stops, 50),
            "  longest": max(stops),
            "stored by the first checkpoint (MiB)": stored[0],
            "stored by the other checkpoints (MiB)": stored[1],
            "stored by the fork (MiB)": self.stored_mib([fork["snapshot_id"]]),
            "the VMM before the fork (MiB, PSS)": memory_before_fork,
            "all VMMs after it (MiB, PSS)": self.memory_mib(),
        }


def report(release, build):
    print(f"\n{f'median of {len(build)}':40}{'release':>12}{'this build':>12}{'ratio':>8}")
    for measure in build[0]:
        old, new = (percentile([run[measure] for run in runs], 50) for runs in (release, build))
        print(f"{measure:40}{old:12.1f}{new:12.1f}{new / old:8.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    runs = {ReleaseStack: [], Host: []}
    with tempfile.TemporaryDirectory() as directory:
        files = pack_repository(Path(directory)) | pack_wheels(Path(directory))
        for stack_type in turns(list(runs), options.rounds):
            with stack_type("--pool", "0", "--memory-overcommit", "4") as stack:
                # The task must not include the template's first boot.
                stack.api.create().delete()
                runs[stack_type].append(Task(stack).run(files))
    report(*runs.values())


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as no_release:
        sys.exit(no_release.msg)
