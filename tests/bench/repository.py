"""Sending a repository beside git clone in the guest, and berth push and pull beside git status.

scripts/test --bench repository [--rounds N] [--files N]
"""

import argparse
import os
import random
import time
from collections import defaultdict
from contextlib import contextmanager

from support.repositories import Repository
from support.stack import Stack

from bench.samples import percentile

FILES_PER_DIRECTORY = 20
CHANGES_PER_ROUND = 3
CHANGED_FILE = "package0/module0.py"
# What each is compared with, and how many times as long it may take.
TARGETS = {"send": ("clone", 1.3), "push": ("status", 3), "pull": ("status", 3)}


def make_repository(stack, files):
    """Its files are like source code, with about 2 KiB each, and its objects are packed."""
    generator = random.Random(0)
    words = [generator.randbytes(3).hex() for _ in range(500)]

    def text():
        lines = range(generator.randrange(100))
        return "".join(" ".join(generator.choices(words, k=6)) + "\n" for _ in lines)

    repo = Repository(stack, stack.home / "project").init()
    repo.commit({f"package{n // FILES_PER_DIRECTORY}/module{n}.py": text() for n in range(files)})
    repo.git("gc")
    return repo


@contextmanager
def timed(samples, sandbox):
    sandbox.sh("sync")
    os.sync()
    began = time.perf_counter()
    yield
    samples.append((time.perf_counter() - began) * 1000)


def run_round(repo, sandbox, samples):
    def in_guest(name, *command):
        with timed(samples[name], sandbox):
            assert sandbox.exec(*command).exit_code == 0

    # Neither side should pay for loading git from the disk.
    sandbox.sh("git init -q /tmp/warm; tar --version")
    with timed(samples["send"], sandbox):
        repo.berth("push", sandbox.id)
    in_guest("clone", "git", "clone", "--quiet", ".", "/tmp/clone")
    # The first status rereads the files that are as new as the index, and is not counted.
    sandbox.sh("git status")
    for number in range(CHANGES_PER_ROUND):
        in_guest("status", "git", "status")
        repo.write({CHANGED_FILE: f"{sandbox.id} {number}\n"})
        with timed(samples["push"], sandbox):
            repo.berth("push", sandbox.id)
        sandbox.sh(f"echo {number} >> package1/module{FILES_PER_DIRECTORY}.py")
        with timed(samples["pull"], sandbox):
            repo.berth("pull", sandbox.id)
    assert repo.git("show", f"berth/{sandbox.id}:{CHANGED_FILE}").startswith(sandbox.id)


def report(samples):
    print(f"\n{'':8}{'berth, ms':>20}{'git in the guest, ms':>30}")
    print(f"{'':8}{'p50':>10}{'p90':>10}{'':10}{'p50':>10}{'p90':>10}{'ratio':>8}{'samples':>9}")
    for name, (baseline, maximum) in TARGETS.items():
        ours, theirs = (
            "".join(f"{percentile(samples[each], p):10.1f}" for p in (50, 90))
            for each in (name, baseline)
        )
        ratio = percentile(samples[name], 50) / percentile(samples[baseline], 50)
        note = f"at most {maximum}: {'met' if ratio <= maximum else 'MISSED'}"
        print(f"{name:8}{ours}{baseline:>10}{theirs}{ratio:8.2f}{len(samples[name]):9}  {note}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--files", type=int, default=5000)
    options = parser.parse_args()
    samples = defaultdict(list)
    with Stack("--pool", "0") as stack:
        repo = make_repository(stack, options.files)
        for _ in range(options.rounds):
            with stack.api.create() as sandbox:
                stack.api.operate("POST", f"{sandbox.path}:disable_snapshots")
                run_round(repo, sandbox, samples)
    report(samples)


if __name__ == "__main__":
    main()
