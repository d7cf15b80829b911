"""What a user does with a deployment, and a sandbox that shows whether its memory has lasted."""

import requests
from support.docker import run
from support.stack import BIN
from support.waiting import eventually

WITNESS = "echo written > note; setsid sleep 86400 < /dev/null > /dev/null 2>&1 &"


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


class DuplicateVmCheck:
    def __init__(self, berth, name):
        self.berth = berth
        self.id = berth("create", "--name", name).strip()
        berth("exec", self.id, "--", "sh", "-c", WITNESS)
        self.expected = self.testimony()

    def testimony(self):
        """It is changed each time, so that going back to an older snapshot shows."""
        script = "pgrep -x sleep; cat /proc/sys/kernel/random/boot_id note; echo again >> note"
        return self.berth("exec", self.id, "--", "sh", "-c", script)

    def assert_whole(self):
        self.expected += "again\n"
        assert self.testimony() == self.expected

    def __getitem__(self, field):
        return self.berth.get(f"/sandboxes/{self.id}")[field]
