"""What a user does with a deployment, and a sandbox that shows whether its memory has lasted."""

import requests
from support.disks import GIB
from support.docker import run
from support.stack import BIN
from support.waiting import eventually

LEAVE_MARKS = "echo written > note; setsid sleep 86400 < /dev/null > /dev/null 2>&1 &"


class Client:
    def __init__(self, url, key_file):
        self.environment = {"BERTH_URL": url, "BERTH_TOKEN": key_file.read_text().strip()}

    def __call__(self, *arguments):
        return run(BIN / "berth", *arguments, env=self.environment, input="")

    def get(self, path):
        headers = {"Authorization": f"Bearer {self.environment['BERTH_TOKEN']}"}
        reply = requests.get(f"{self.environment['BERTH_URL']}/v1{path}", headers=headers)
        assert reply.ok, reply.text
        return reply.json()

    def await_template(self):
        eventually(lambda: "seed" in self("template", "ls"), 900, 2)


def await_grown_store(state):
    """A new store is smaller than this, and only the keeper can grow it."""
    eventually(lambda: (state / "store.img").stat().st_size > 2 * GIB)


class MarkedSandbox:
    """It has a process and a file, which show whether its memory and its disk have lasted."""

    def __init__(self, berth, name):
        self.berth = berth
        self.id = berth("create", "--name", name).strip()
        berth("exec", self.id, "--", "sh", "-c", LEAVE_MARKS)
        self.expected = self.read_marks()

    def read_marks(self):
        """Also adds a line to the file, so that going back to an older snapshot shows."""
        script = "pgrep -x sleep; cat /proc/sys/kernel/random/boot_id note; echo again >> note"
        return self.berth("exec", self.id, "--", "sh", "-c", script)

    def assert_intact(self):
        self.expected += "again\n"
        assert self.read_marks() == self.expected

    def __getitem__(self, field):
        return self.berth.get(f"/sandboxes/{self.id}")[field]
