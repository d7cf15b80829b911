"""gVisor and Docker, on the files of Berth's default template."""

import json
import os
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.docker import Engine, run

IMAGE = "seed"


class Containers(ExitStack):
    def start(self):
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="peers-")))
        root = self.home / "rootfs"
        root.mkdir()
        disk = Path(os.environ["BERTH_CACHE"], "templates/seed/disk")
        run("debugfs", "-R", f"rdump / {root}", disk)

        self.runsc("spec", "--bundle", self.home, "--", "sleep", "infinity")
        bundle = json.loads((self.home / "config.json").read_text())
        bundle["root"]["readonly"] = False
        (self.home / "config.json").write_text(json.dumps(bundle))

        self.docker = self.enter_context(Engine(self.home))
        self.docker.start()
        pack = f"tar -C {root} -c . | docker import - {IMAGE}"
        run("bash", "-o", "pipefail", "-c", pack, env=self.docker.environment)
        os.sync()

    def runsc(self, *arguments):
        """With no pipe for output, which a detached sandbox would keep open."""
        command = ["runsc", f"--root={self.home}/runsc", "--network=none", *arguments]
        with open(self.home / "log", "w+") as log:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            assert done.returncode == 0, (command, Path(log.name).read_text())

    @contextmanager
    def gvisor_sandbox(self):
        name = uuid.uuid4().hex
        self.runsc("run", "--detach", "--bundle", self.home, name)
        try:
            yield name
        finally:
            self.runsc("delete", "--force", name)

    def docker_run(self, *command):
        self.docker("run", "--rm", IMAGE, *command)
