#!/usr/bin/env python3
"""Tries three fixes to the repository in the current directory, each in a fork of its own.

It expects a stats.py whose `mean` uses //, and a test.py. The fix that passes becomes a branch.
"""

from berth import Sandbox

FIXES = ["s|//|%|", "s|//|*|", "s|//|/|"]

with Sandbox.create(repo=".", allow=["api.example.com"]) as box:
    before = box.checkpoint()
    for fix, fork in zip(FIXES, box.fork(len(FIXES)), strict=True):
        with fork:
            fork.run(["sed", "-i", fix, "stats.py"], check=True)
            result = fork.run("python -B test.py")
            changed = [change.path for change in fork.diff(before, path="/home")]
            print(fix, "fails" if result.exit_code else "passes", changed)
            if result.exit_code == 0:
                print(fork.pull(branch="fix"))
