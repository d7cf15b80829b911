"""tidy.py BUILD SOURCE...: runs clang-tidy on the sources, skipping those that cannot have changed.

For each source that passes, BUILD/tidy records the files that it includes, and a digest of their
contents, the compile command, and clang-tidy's version and configuration.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path


@cache
def file_digest(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except FileNotFoundError:
        return "missing"


class Tidy:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        entries = json.loads((build / "compile_commands.json").read_text())
        self.commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}

    def included_files(self, command: str) -> list[str]:
        """Asks the compiler. The list is empty if the source cannot be preprocessed."""
        words = shlex.split(command)
        output = words.index("-o")
        del words[output : output + 2]
        done = subprocess.run([*words, "-M"], cwd=self.build, capture_output=True, text=True)
        _target, *paths = shlex.split(done.stdout.replace("\\\n", " ")) or [""]
        return [str(self.build / path) for path in paths]

    def digest(self, source: Path, command: str, inputs: list[str]) -> str:
        configuration = [str(folder / ".clang-tidy") for folder in source.parents]
        parts = [self.version, command, *map(file_digest, configuration + inputs)]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()

    def check(self, name: str) -> bool:
        source = Path(name).resolve()
        command = self.commands.get(source, "")
        record = self.build / "tidy" / hashlib.sha256(bytes(source)).hexdigest()
        if record.exists():
            passed, *inputs = record.read_text().split("\n")
            if passed == self.digest(source, command, inputs):
                return True

        inputs = self.included_files(command) if command else []
        digest = self.digest(source, command, inputs)
        tidy = ["clang-tidy", "-p", str(self.build), "--quiet", name]
        done = subprocess.run(tidy, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode != 0:
            print(done.stdout, end="", flush=True)
        elif inputs:
            record.parent.mkdir(exist_ok=True)
            record.write_text("\n".join([digest, *inputs]))
        return done.returncode == 0


def main() -> int:
    build, *sources = sys.argv[1:]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        passed = list(threads.map(Tidy(Path(build).resolve()).check, sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
