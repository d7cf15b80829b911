"""Git repositories on the host, as a user of berth push and berth pull has them."""

import os
import subprocess
from contextlib import contextmanager

from support.api import Sandbox


class Repository:
    def __init__(self, stack, path):
        self.stack, self.path = stack, path
        self.environment = {**stack.environment, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C.UTF-8"}

    def init(self, *options):
        self.path.mkdir(parents=True)
        self.git("init", "--initial-branch=main", *options)
        self.git("config", "user.name", 'Zoë "Z" Tester')
        self.git("config", "user.email", "zoe@example.com")
        return self

    def at(self, path):
        return Repository(self.stack, self.path / path)

    def git(self, *arguments, input=None):
        command = ["git", "-c", "protocol.file.allow=always", *arguments]
        done = subprocess.run(
            command, cwd=self.path, env=self.environment, capture_output=True, input=input
        )
        assert done.returncode == 0, done
        return done.stdout.decode().rstrip()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(os.fsencode(content))
        return self

    def commit(self, files, message="A commit"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--message", message)
        return self

    def berth(self, *arguments, status=0):
        """Returns standard output, or standard error if `status` is not 0."""
        done = self.stack.cli(*arguments, status=status, cwd=self.path, env=self.environment)
        return (done.stderr if status else done.stdout).decode()

    @contextmanager
    def sandbox(self, name, *options, source="."):
        created = self.berth("create", "--name", name, "--repo", source, *options).strip()
        with Sandbox(self.stack.api, created) as sandbox:
            yield sandbox

    def state(self, but=None):
        """The content of every file, in .git too, except for those whose path has `but`."""
        files = (path for path in self.path.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not but or but not in str(path)}
