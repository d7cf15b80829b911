"""A lying agent and a corrupt disk harm only their own sandbox."""

import json
import os
import random
import re
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgpack
import pytest
import requests
from support import fake_agent as liars_source
from support.api import Api, Sandbox, b64
from support.contract import REPOSITORY
from support.guest import act, checkpoint
from support.stack import SANITIZED, children_of
from support.store import debugfs, durable, past, tampered_disk
from support.waiting import eventually

SERVICES = [f"berth-{name}" for name in ("api", "scheduler", "node", "snapshots", "keeper")]
MOST, LEAST = 2**63 - 1, -(2**63)
ODD = b"\xff\xc0\x1b[2J'\"%s%n\r\n../"
BLOCK = 4096
LONG = "\1" * 200_000  # and six times that in JSON


@contextmanager
def unharmed(stack, neighbour):
    def peak_mib(pid):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10

    pids = {name: stack.pid_of(name) for name in SERVICES}
    for pid in pids.values():
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # the peak starts again from here
    before = {name: peak_mib(pid) for name, pid in pids.items()}
    yield
    assert {name: stack.pid_of(name) for name in SERVICES} == pids
    growth = {name: peak_mib(pid) - before[name] for name, pid in pids.items()}
    assert SANITIZED or max(growth.values()) < 160, growth
    assert neighbour.sh("echo here") == "here"


def frame(record, /, **fields):
    """Bytes become text, valid or not, unless there is `data`."""
    return raw(record.encode() + b"\0" + msgpack.packb(fields, use_bin_type="data" in fields))


def raw(content):
    return struct.pack(">I", len(content)) + content


def play(first=b"", again=b"", pause=0, hang_up=False):
    return {"first": b64(first), "again": b64(again), "pause": pause, "hang_up": hang_up}


class Liar(Sandbox):
    """A sandbox whose agent is tests/support/fake_agent.py."""

    def __init__(self, api, snapshot_id):
        super().__init__(api, api.create().id)
        self.snapshot_id = snapshot_id
        made = self.e2b("POST", f"/sandboxes/{self.id}/connect", json={"timeout": 3600}).json()
        self.access = {"X-Access-Token": made["envdAccessToken"]}
        self.put("/tmp/liar.py", Path(liars_source.__file__).read_bytes())
        self.sh("(sleep 0.2; exec python3 /tmp/liar.py) &> /dev/null &", user="root")
        eventually(lambda: api.request("GET", f"{self.path}/processes").status_code == 503)

    def says(self, default, **plays):
        script = json.dumps({"*": default, **plays})
        # The API may still have a connection that an earlier lie has spoilt.
        eventually(lambda: self.put("/lie", script, None).ok)

    def e2b(self, method, path, headers=None, **arguments):
        headers = headers or {"X-API-Key": self.api.token}
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.api.url + path, headers=headers, **arguments)

    def native(self, method, path, **arguments):
        return Api(self.api.url, self.api.token).request(method, self.path + path, **arguments)

    def rpc(self, name, **body):
        return self.e2b("POST", f"/{name}", self.access, json=body, timeout=400)

    def streaming_rpc(self, name, **body):
        headers = {**self.access, "Content-Type": "application/connect+json"}
        return self.e2b("POST", f"/{name}", headers, data=b"\0" + raw(json.dumps(body).encode()))

    def attach(self, kind, route, **body):
        session = self.native("POST", f"/{kind}-sessions", json=body).json()
        headers = {"Authorization": f"Bearer {session['attach']['token']}"}
        return self.e2b("GET", f"/v1/sessions/{session['id']}/{route}", headers)


PATH = {"path": "/a"}
PROCESS = "/processes/proc_00000000-0000-0000-0000-000000000000"
# A call for each request that the API makes, and those of E2B's that read answers their own way.
CALLS = {
    "process_start": lambda s: s.native("POST", ":exec", json={"command": ["true"]}),
    "process_attach": lambda s: s.streaming_rpc(
        "process.Process/Connect", process={"pid": MOST >> 32}
    ),
    "process_query": lambda s: s.native("GET", "/processes"),
    "process_signal": lambda s: s.native("POST", f"{PROCESS}:kill"),
    "process_input": lambda s: s.native("POST", f"{PROCESS}/stdin", data=b"a"),
    "process_resize": lambda s: s.rpc(
        "process.Process/Update", process={"pid": 1}, pty={"size": {"cols": 1, "rows": 1}}
    ),
    "file_stat": lambda s: s.native("POST", "/files:stat", json=PATH),
    "file_list": lambda s: s.native("POST", "/files:list", json=PATH),
    "file_read": lambda s: s.native("GET", "/stats"),
    "file_write": lambda s: s.native("PUT", "/files", params=PATH, data=b"a"),
    "file_mkdir": lambda s: s.native("POST", "/files:mkdir", json=PATH),
    "file_remove": lambda s: s.native("POST", "/files:remove", json=PATH),
    "file_rename": lambda s: s.native(
        "POST", "/files:rename", json={"old_path": "a", "new_path": "b"}
    ),
    "file_import": lambda s: s.native(
        "POST", "/files:restore", json={"snapshot_id": s.snapshot_id, "path": "/etc/hosts"}
    ),
    "file_watch": lambda s: s.attach("file-watch", "events", **PATH),
    "watch_collect": lambda s: s.rpc("filesystem.Filesystem/GetWatcherEvents", watcherId="a"),
    "usage_query": lambda s: s.native("GET", "/usage"),
    "port_connect": lambda s: s.attach("port", "proxy/", port=80),
    "E2B's start": lambda s: s.streaming_rpc("process.Process/Start", process={"cmd": "true"}),
    "E2B's processes": lambda s: s.rpc("process.Process/List"),
    "E2B's stat": lambda s: s.rpc("filesystem.Filesystem/Stat", **PATH),
    "E2B's listing": lambda s: s.rpc("filesystem.Filesystem/ListDir", **PATH),
    "E2B's upload": lambda s: s.e2b("POST", "/files", s.access, params=PATH, data=b"a"),
    "E2B's metrics": lambda s: s.e2b("GET", f"/sandboxes/{s.id}/metrics"),
}
ASKED_BY_THE_NODE = {"hello", "refresh", "flush", "trust"}

BROKEN = {
    "another record": frame("greeting", protocol=1),
    "an unknown record": frame("invented"),
    "a field of the wrong type": frame("done", count="many"),
    "a huge length": b"\xff\xff\xff\xff",
    "a count that lies": raw(b"done\0\xdf\xff\xff\xff\xff"),
    "deep nesting": raw(b"done\0\x81\xa1x" + b"\x91" * 100_000 + b"\0"),
    "no name": raw(b""),
}
DONE = frame("done")
STARTED = frame("process_started", pid=MOST)


def complaint_in(reply):
    """Of a refusal, or in the last frame of a Connect stream."""
    if reply.headers["Content-Type"] == "application/connect+json":
        return json.loads(reply.content[reply.content.rindex(b'{"error"') :])["error"]["message"]
    assert reply.status_code >= 400 and reply.status_code != 500, (reply, reply.text[:500])
    return reply.json().get("error", reply.json())["message"]


@pytest.fixture(scope="module")
def sound(shared):
    shared.sh("mkdir -p work/{a,b}/c; seq 99999 > work/a/long; ln -s a/long work/link")
    shared.sh("cd work/b; touch a-name-that-fills-the-directory-{1..300}")
    return durable(shared.api, checkpoint(shared))["id"]


@pytest.fixture(scope="module")
def liar(api, sound):
    with Liar(api, sound) as sandbox:
        yield sandbox


def test_every_request_of_the_protocol_is_tried():
    served = re.findall(r"\{(\w+)_type, serve_", (REPOSITORY / "guest/agent/server.c").read_text())
    assert len(served) > 20 and set(served) <= {*CALLS, *ASKED_BY_THE_NODE}


@pytest.mark.parametrize("lie", BROKEN)
def test_an_answer_outside_the_protocol_is_named_as_that(stack, shared, liar, lie):
    liar.says(play(BROKEN[lie]))
    with unharmed(stack, shared):
        for name, call in CALLS.items():
            assert "broke its protocol" in complaint_in(call(liar)), name


@pytest.mark.parametrize("code", [MOST, LEAST, 0, 125, 67], ids=str)  # ECANCELED and ENOLINK
def test_an_absurd_refusal_is_only_a_refusal(stack, shared, liar, code):
    liar.says(play(frame("failure", code=code, message=ODD + "é".encode() * 9000)))
    with unharmed(stack, shared):
        for name, call in CALLS.items():
            assert "%s%n" in complaint_in(call(liar)), name


@pytest.mark.parametrize("number", [MOST, LEAST])
def test_absurd_numbers_and_names_make_answers_within_the_contract(stack, shared, liar, number):
    def numbers(*names):
        return dict.fromkeys(names, number)

    end = numbers("exit_code", "signal", "ended_us")
    run = frame("process_started", pid=number) + frame(
        "process_output", seq=1, stream=number, data=ODD
    )
    entry = frame(
        "file_entry",
        **dict.fromkeys(("path", "target", "owner", "group", "final_path"), ODD),
        **numbers("mode", "size", "uid", "gid", "links", "modified_us", "final_mode"),
        labels=[ODD, b"", b"="],
    )
    info = {"process_id": "a", "argv": [], "cwd": ODD, "user": ODD, "tag": ODD, "end": end}
    figures = " ".join(f"{key} {number} {number}" for key in ("cpu", "MemTotal:", "eth0:", "/"))
    sample = numbers("time_us", "cpu_millicores", "memory_used", "memory_total", "disk_used")
    done = frame("done", count=number, path=ODD)
    liar.says(
        play(done),
        chunk=play(),
        file_entry=play(),
        process_start=play(run + frame("process_exited", **end)),
        process_attach=play(run + frame("process_exited", **end)),
        process_query=play(frame("process_info", pid=MOST >> 32, **info) + done),
        file_stat=play(entry),
        file_list=play(entry + done),
        file_read=play(done + frame("chunk", data=figures.encode()) + done),
        file_watch=play(done + frame("file_changed", path=ODD, kind="a") + frame("hello")),
        watch_collect=play(frame("file_changed", path=ODD, name=ODD, kind="created") + done),
        usage_query=play(frame("usage_sample", **sample) + done),
        port_connect=play(done + b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nabc"),
    )
    with unharmed(stack, shared):
        for name, call in CALLS.items():
            assert call(liar).status_code == 200, name


def test_an_endless_answer_is_cut_short(stack, shared, liar):
    process = {"process_id": "a", "pid": 1, "cwd": "/", "user": "a"}
    liar.says(
        play(DONE),
        process_start=play(STARTED, frame("process_gap", seq=1)),
        process_query=play(again=frame("process_info", argv=[""] * 50_000, **process)),
        file_list=play(again=frame("file_entry", path=LONG, mode=0)),
        file_read=play(DONE, frame("chunk") * 100),
        watch_collect=play(again=frame("file_changed", path="/", name=LONG, kind="created")),
        usage_query=play(again=frame("usage_sample", time_us=1) * 1000),
        done=play(frame("done", path=LONG)),
        chunk=play(),
    )
    names = ("process_start", "file_list", "file_read", "watch_collect", "usage_query")
    with unharmed(stack, shared):
        for name in (*names, *(name for name in CALLS if "E2B" in name)):
            assert re.search("broke its protocol|too large", complaint_in(CALLS[name](liar))), name
        liar.says(play(again=frame("process_info", argv=[], **process) * 1000))
        assert "broke its protocol" in complaint_in(CALLS["process_query"](liar))


def test_callers_who_wait_on_silence_or_a_drip_are_told_when_it_is_deleted(
    stack, api, shared, sound
):
    with ThreadPoolExecutor(64) as pool, Liar(api, sound) as liar, unharmed(stack, shared):
        drip = play(struct.pack(">I", 4 << 20), b"a", pause=0.2)
        liar.says(play(), **dict.fromkeys(list(CALLS)[::2], drip))
        sockets = Path(f"/proc/{stack.vmm_of(liar)}/net/tcp")
        waiting = {name: pool.submit(call, liar) for name, call in CALLS.items()}
        eventually(lambda: sockets.read_text().count(":03FF 01 ") >= len(CALLS))
        assert shared.sh("echo here") == "here"
        assert not any(reply.done() for reply in waiting.values())
        liar.delete()
        for name, reply in waiting.items():
            assert "sandbox" in complaint_in(reply.result(120)), name


@pytest.mark.parametrize(
    "answer, cause",
    [
        (frame("failure", code=125, message=ODD + "é".encode() * 9000), "%s%n"),
        (b"\xff" * 4, "too large"),
    ],
    ids=["a refusal", "a huge length"],
)
def test_lies_to_the_node_fail_only_what_needs_the_guest(stack, shared, liar, answer, cause):
    liar.says(play(answer))
    with unharmed(stack, shared):
        act(liar, "pause")
        act(liar, "resume")
        snapshot = checkpoint(liar)
        assert cause in act(liar, "stop", "failed")["message"]
        assert cause in act(liar, "rollback", "failed", snapshot_name=snapshot)["message"]
        assert liar.record()["state"] == "running"


@pytest.mark.slow
def test_silent_copies_do_not_hold_up_other_restores(stack, api, shared, liar, sound):
    liar.says(play(frame("done")), refresh=play())
    snapshot = checkpoint(liar)
    with unharmed(stack, shared), ExitStack() as exits:
        copies, vms = [], []
        for _ in range(min(2 * os.cpu_count(), 16)):
            made = api.post("/sandboxes", {"snapshot_id": snapshot}, 202)
            copies.append(exits.enter_context(Sandbox(api, made["sandbox_id"])))
            staged = {"type": "snapshot.staged", "operation_id": made["operation_id"]}
            vms.append(eventually(partial(api.history, **staged))[0]["subject_id"])
        api.create(snapshot_id=sound).delete()
        assert {copy.record()["state"] for copy in copies} == {"creating"}
        # Or else their deletes would wait until the node gave up on them.
        for vm in vms:
            os.kill(stack.vmm_named(vm), signal.SIGKILL)


def weak_spots(disk):
    """Where the records start that describe the file system and the user's files."""
    subprocess.run(["e2fsck", "-y", "-E", "journal_only", disk], capture_output=True)
    # Or else all damage would end alike, at a checksum, which a hostile guest can make right.
    debugfs(disk, "feature -metadata_csum")
    spots = [1024, 1024, BLOCK]
    own = [f"/home/user/work/{name}" for name in ("", "a", "b", "a/long", "link")]
    for path in ["/", "/etc", "/home", *own]:
        inode = re.search(r"block (\d+), offset (\w+)", debugfs(disk, f"imap {path}"))
        first_block = int(debugfs(disk, f"bmap {path} 0").split()[-1]) if path != own[-1] else 0
        spots += [int(inode[1]) * BLOCK + int(inode[2], 16), first_block * BLOCK]
    return spots


def damage(disk, spots, seed):
    """Returns the changes that undo it."""
    chance = random.Random(seed)
    return write_at(
        disk,
        {
            spot + 2 * chance.randrange(64): chance.choice(
                [b"\xff\xff", b"\0\0", chance.randbytes(2)]
            )
            for spot in chance.choices(spots, k=6)
        },
    )


def write_at(disk, changes):
    with open(disk, "r+b") as image:
        before = {at: os.pread(image.fileno(), len(new), at) for at, new in changes.items()}
        for at, new in changes.items():
            os.pwrite(image.fileno(), new, at)
    return before


def test_a_corrupt_disk_fails_only_requests_for_its_own_files(stack, api, shared, sound):
    replies = []
    with api.create(snapshot_id=sound) as victim, unharmed(stack, shared):
        snapshot = checkpoint(victim)
        comparison = {"to": snapshot, "path": "work"}
        with tampered_disk(stack, snapshot) as disk:
            spots = weak_spots(disk)
            for seed in range(60):
                repair = damage(disk, spots, seed)
                replies += [
                    past(api, snapshot, "list", None, path="work", depth=9),
                    past(api, snapshot, "stat", None, path="work/link"),
                    api.request("GET", f"/snapshots/{sound}/diff", params=comparison),
                    victim.files("restore", None, snapshot_id=snapshot, path="work/a"),
                ]
                # Damage that shows only after the status has gone can but cut the body short.
                with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                    replies.append(
                        past(api, snapshot, "read", None, path="work/link", length=1 << 20)
                    )
                write_at(disk, repair)
    assert all(reply.status_code < 500 for reply in replies)
    assert any(reply.ok for reply in replies)
    assert any("damaged" in complaint_in(reply) for reply in replies if not reply.ok)
    eventually(lambda: not children_of(stack.pid_of("berth-snapshots")))


@pytest.mark.slow
def test_a_corrupt_disk_fails_only_its_own_boot(stack, api, shared, sound):
    with api.create(snapshot_id=sound) as victim, unharmed(stack, shared):
        snapshot = act(victim, "stop")["snapshot_id"]
        with tampered_disk(stack, snapshot) as disk:
            spots = weak_spots(disk)
            repair = write_at(disk, {0: random.Random(1).randbytes(1 << 20)})
        assert "mount /dev/vda" in act(victim, "start", "failed")["message"]

        with tampered_disk(stack, snapshot) as disk:
            write_at(disk, repair)
            for seed in range(10):
                damage(disk, spots[9:], seed)  # the user's files alone
        act(victim, "start")
        assert victim.exec("sh", "-c", "ls -lR work && cat work/link > /dev/null").exit_code != 0
    api.request("GET", victim.path, 404)
