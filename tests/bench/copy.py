"""`berth cp` of many small files, each way, beside tar through `berth exec`. The two take turns.

scripts/test --bench copy [--rounds N] [--files N] [--per-directory N]
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections import defaultdict

from support.stack import Stack

from bench.samples import percentile

MAXIMUM_RATIO = 1.3
MAXIMUM_FILE_SIZE = 2048
# Each copies ./tree to ~/tree in the sandbox, or that to ./out/tree.
COMMANDS = {
    "in": {
        "cp": '"$BERTH" cp tree "$SANDBOX":',
        "tar": 'tar -c tree | "$BERTH" exec "$SANDBOX" -- tar -x',
    },
    "out": {
        "cp": '"$BERTH" cp "$SANDBOX":tree out',
        "tar": '"$BERTH" exec "$SANDBOX" -- tar -c tree | tar -x -C out',
    },
}


def make_tree(root, files, per_directory):
    generator = random.Random(0)
    for number in range(files):
        directory = root / f"package{number // per_directory}"
        directory.mkdir(parents=True, exist_ok=True)
        content = generator.randbytes(generator.randrange(MAXIMUM_FILE_SIZE))
        (directory / f"module{number}.py").write_bytes(content)


def time_round_trip(stack, sandbox, tool):
    """Returns the milliseconds of each direction."""
    environment = {**stack.environment, "BERTH": str(stack.program), "SANDBOX": sandbox.id}
    options = {"cwd": stack.home, "env": environment, "stdin": subprocess.DEVNULL, "check": True}
    milliseconds = {}
    (stack.home / "out").mkdir()
    for direction, commands in COMMANDS.items():
        sandbox.sh("sync")
        os.sync()
        began = time.perf_counter()
        subprocess.run(["bash", "-o", "pipefail", "-c", commands[tool]], **options)
        milliseconds[direction] = (time.perf_counter() - began) * 1000
    subprocess.run(["diff", "--recursive", "--brief", "tree", "out/tree"], **options)
    # ext4 is slow to create files among inodes that it has just freed, so nothing is deleted.
    (stack.home / "out").rename(tempfile.mkdtemp(dir=stack.home))
    sandbox.sh('mv tree "$(mktemp -d -p .)"')
    return milliseconds


def report(samples):
    print(f"\n{'':10}{'tar, ms':>20}{'berth cp, ms':>20}")
    print(f"{'':10}{'p50':>10}{'p90':>10}{'p50':>10}{'p90':>10}{'ratio':>8}{'samples':>9}")
    for direction in COMMANDS:
        tar, cp = samples[direction, "tar"], samples[direction, "cp"]
        figures = "".join(f"{percentile(each, p):10.1f}" for each in (tar, cp) for p in (50, 90))
        ratio = percentile(cp, 50) / percentile(tar, 50)
        note = f"at most {MAXIMUM_RATIO}: {'met' if ratio <= MAXIMUM_RATIO else 'MISSED'}"
        print(f"{direction:10}{figures}{ratio:8.2f}{len(cp):9}  {note}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--per-directory", type=int, default=20, help="how many files each has")
    options = parser.parse_args()
    samples = defaultdict(list)
    with Stack("--pool", "0") as stack, stack.api.create() as sandbox:
        stack.api.operate("POST", f"{sandbox.path}:disable_snapshots")
        make_tree(stack.home / "tree", options.files, options.per_directory)
        for number in range(options.rounds):
            for tool in ("cp", "tar")[:: -1 if number % 2 else 1]:
                for direction, milliseconds in time_round_trip(stack, sandbox, tool).items():
                    samples[direction, tool].append(milliseconds)
    report(samples)


if __name__ == "__main__":
    main()
