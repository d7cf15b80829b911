"""What a sandbox must contain after a fault, and a writer that keeps adding to it."""

import base64
import hashlib
import itertools
import threading
import time
from dataclasses import dataclass, field, replace

import requests

from support.api import Api

PAUSE_SECONDS = 0.25
WRITE = 'printf %s "$1" > "numbered/$0" && exec sync "numbered/$0" numbered'
LIST = "sha256sum unsynced /dev/shm/memory numbered/* 2> /dev/null; true"
DISK_ERRORS = b"Input/output error", b"No space left"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def content_of(number):
    """Returns text that fills one disk block and part of a second."""
    return hashlib.shake_128(str(number).encode()).hexdigest(3000)


def hashes_in(sandbox):
    """Returns the hash of each of the test's files, by its path."""
    return dict(line.split()[::-1] for line in sandbox.sh(LIST).splitlines())


@dataclass(frozen=True)
class Write:
    number: int
    began: float
    acknowledged: float


class Writer(threading.Thread):
    """
    Has a guest write and sync numbered files, one after another, whenever it is running. No number
    is used twice, so a file also tells which side of a rollback it is from.
    """

    def __init__(self, sandbox):
        super().__init__(daemon=True)
        self.api = Api(sandbox.api.url, sandbox.api.token, checks_contract=False)
        self.path, self.done = sandbox.path, threading.Event()
        self.writes, self.disk_errors = [], []

    def run(self):
        for number in itertools.count():
            if self.done.wait(PAUSE_SECONDS):
                return
            try:
                self.write(number)
            except requests.RequestException:
                continue

    def write(self, number):
        record = self.api.request("GET", self.path)
        if not record.ok or record.json()["state"] != "running":
            return
        body = {"command": ["sh", "-c", WRITE, str(number), content_of(number)], "timeout": "5m"}
        began = time.time()
        response = self.api.request("POST", f"{self.path}:exec", json=body)
        if not response.ok:
            return
        stderr = base64.b64decode(response.json()["stderr_base64"])
        if response.json()["exit_code"] == 0:
            self.writes.append(Write(number, began, time.time()))
        elif any(error in stderr for error in DISK_ERRORS):
            self.disk_errors.append(stderr)

    def between(self, start, end):
        """The numbers of the files that were both begun and acknowledged in that time."""
        writes = list(self.writes)
        return frozenset(w.number for w in writes if start < w.began and w.acknowledged < end)

    def has_written_since(self, start):
        assert self.disk_errors == []
        return bool(self.between(start, time.time()))


@dataclass(frozen=True)
class Contents:
    """
    The expected files of a sandbox or a snapshot. A file that was being written while a snapshot
    was taken or restored may be present or not.
    """

    writer: Writer = field(repr=False)
    # Numbered files that must be there, as must all that were begun after `since`.
    required: frozenset = frozenset()
    since: float = 0
    # Those that must not be there.
    undone: frozenset = frozenset()
    # The hash of a file that the guest has not synced; None if it may have been lost.
    unsynced: str | None = None
    # The hash of a file in its memory; None if it must be gone.
    memory: str | None = None
    # For a snapshot, a time by which it had been taken.
    taken_by: float | None = None

    def files(self, at):
        return self.required | self.writer.between(self.since, at)

    def booted(self):
        return replace(self, memory=None)

    def crashed(self):
        return replace(self, memory=None, unsynced=None)

    def captured(self, not_before):
        return replace(
            self, required=self.files(not_before), since=float("inf"), taken_by=time.time()
        )

    def restored(self, not_before, by):
        """A sandbox that went back to this snapshot between those times."""
        undone = self.undone | self.writer.between(self.taken_by, not_before)
        return replace(self, since=by, undone=undone, taken_by=None)

    def differences(self, hashes, listed_after):
        found = {
            "missing or damaged": sorted(
                number
                for number in self.files(listed_after)
                if hashes.get(f"numbered/{number}") != sha256(content_of(number).encode())
            ),
            "not undone": sorted(n for n in self.undone if f"numbered/{n}" in hashes),
            "unsynced file differs": self.unsynced not in (None, hashes.get("unsynced")),
            "memory differs": self.memory != hashes.get("/dev/shm/memory"),
        }
        return {name: value for name, value in found.items() if value}
