"""A hostile agent and a corrupt disk harm only their own sandbox."""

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
from support import fake_agent
from support.api import Api, Sandbox, b64
from support.contract import REPOSITORY
from support.guest import act, checkpoint
from support.stack import SANITIZED, children_of
from support.store import debugfs, durable, snapshot_files, tampered_disk
from support.waiting import eventually

SERVICES = [f"berth-{name}" for name in ("api", "scheduler", "node", "snapshots", "keeper")]
INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)
ODD = b"\xff\xc0\x1b[2J'\"%s%n\r\n../"
BLOCK = 4096
LONG = "\1" * 200_000  # and six times that in JSON


@contextmanager
def services_unharmed(stack, neighbour):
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


def reply_with(first=b"", again=b"", pause=0, close=False):
    return {"first": b64(first), "again": b64(again), "pause": pause, "close": close}


class FakeAgentSandbox(Sandbox):
    """A sandbox whose agent is tests/support/fake_agent.py."""

    def __init__(self, api, snapshot_id):
        super().__init__(api, api.create().id)
        self.snapshot_id = snapshot_id
        made = self.e2b("POST", f"/sandboxes/{self.id}/connect", json={"timeout": 3600}).json()
        self.access = {"X-Access-Token": made["envdAccessToken"]}
        self.put("/tmp/fake_agent.py", Path(fake_agent.__file__).read_bytes())
        self.sh("(sleep 0.2; exec python3 /tmp/fake_agent.py) &> /dev/null &", user="root")
        eventually(lambda: api.request("GET", f"{self.path}/processes").status_code == 503)

    def set_replies(self, default, **replies):
        script = json.dumps({"*": default, **replies})
        # The API may still have a connection that an earlier reply has broken.
        eventually(lambda: self.put("/replies", script, None).ok)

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
        "process.Process/Connect", process={"pid": INT64_MAX >> 32}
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
    "file_write_batch": lambda s: s.native(
        "POST", "/files:write_batch", json={"entries": [{**PATH, "data_base64": ""}]}
    ),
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
SENT_BY_THE_NODE = {"hello", "refresh", "flush", "freeze", "trust"}

BROKEN = {
    "another record": frame("greeting", protocol=1),
    "an unknown record": frame("invented"),
    "a field of the wrong type": frame("done", count="many"),
    "a huge length": b"\xff\xff\xff\xff",
    "a wrong count": raw(b"done\0\xdf\xff\xff\xff\xff"),
    "deep nesting": raw(b"done\0\x81\xa1x" + b"\x91" * 100_000 + b"\0"),
    "no name": raw(b""),
}
DONE = frame("done")
STARTED = frame("process_started", pid=INT64_MAX)


def error_message(reply):
    """Returns the message of an error reply, or the one in a Connect stream's last frame."""
    if reply.headers["Content-Type"] == "application/connect+json":
        return json.loads(reply.content[reply.content.rindex(b'{"error"') :])["error"]["message"]
    assert reply.status_code >= 400 and reply.status_code != 500, (reply, reply.text[:500])
    return reply.json().get("error", reply.json())["message"]


@pytest.fixture(scope="module")
def good_snapshot(shared):
    shared.sh("mkdir -p work/{a,b}/c; seq 99999 > work/a/long; ln -s a/long work/link")
    shared.sh("cd work/b; touch a-name-that-fills-the-directory-{1..300}")
    return durable(shared.api, checkpoint(shared))["id"]


@pytest.fixture(scope="module")
def hostile(api, good_snapshot):
    with FakeAgentSandbox(api, good_snapshot) as sandbox:
        yield sandbox


def test_every_request_of_the_protocol_is_tried():
    served = re.findall(r"\{(\w+)_type, serve_", (REPOSITORY / "guest/agent/server.c").read_text())
    assert len(served) > 20 and set(served) <= {*CALLS, *SENT_BY_THE_NODE}


@pytest.mark.parametrize("reply_name", BROKEN)
def test_a_reply_that_breaks_the_protocol_is_reported_as_such(stack, shared, hostile, reply_name):
    hostile.set_replies(reply_with(BROKEN[reply_name]))
    with services_unharmed(stack, shared):
        for name, call in CALLS.items():
            assert "broke its protocol" in error_message(call(hostile)), name


@pytest.mark.parametrize(
    "code", [INT64_MAX, INT64_MIN, 0, 125, 67], ids=str
)  # ECANCELED and ENOLINK
def test_an_absurd_error_is_passed_on_as_an_ordinary_error(stack, shared, hostile, code):
    hostile.set_replies(reply_with(frame("failure", code=code, message=ODD + "é".encode() * 9000)))
    with services_unharmed(stack, shared):
        for name, call in CALLS.items():
            assert "%s%n" in error_message(call(hostile)), name


@pytest.mark.parametrize("number", [INT64_MAX, INT64_MIN])
def test_absurd_numbers_and_names_make_answers_within_the_contract(stack, shared, hostile, number):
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
    hostile.set_replies(
        reply_with(done),
        chunk=reply_with(),
        file_entry=reply_with(),
        process_start=reply_with(run + frame("process_exited", **end)),
        process_attach=reply_with(run + frame("process_exited", **end)),
        process_query=reply_with(frame("process_info", pid=INT64_MAX >> 32, **info) + done),
        file_write_batch=reply_with(frame("done", count=1, path=ODD)),
        file_stat=reply_with(entry),
        file_list=reply_with(entry + done),
        file_read=reply_with(done + frame("chunk", data=figures.encode()) + done),
        file_watch=reply_with(done + frame("file_changed", path=ODD, kind="a") + frame("hello")),
        watch_collect=reply_with(frame("file_changed", path=ODD, name=ODD, kind="created") + done),
        usage_query=reply_with(frame("usage_sample", **sample) + done),
        port_connect=reply_with(done + b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nabc"),
    )
    with services_unharmed(stack, shared):
        for name, call in CALLS.items():
            assert call(hostile).status_code == 200, name


@pytest.mark.parametrize("count", [INT64_MIN, 0, 2])
def test_a_batch_with_a_wrong_count_is_not_a_success(hostile, count):
    hostile.set_replies(reply_with(frame("done", count=count) + DONE))
    assert "broke its protocol" in error_message(CALLS["file_write_batch"](hostile))


@pytest.mark.parametrize(
    "listing",
    [
        ["/tree/.."],
        ["/tree/../outside/planted"],
        ["/outside/planted"],
        ["/tree/link@", "/tree/link/planted"],
        ["/tree/link@", "/tree/link/", "/tree/link/planted"],
        ["/tree/a/", "/tree/a/../", "/tree/a/../../", "/tree/a/../../planted"],
    ],
    ids=" ".join,
)
def test_cp_writes_nothing_outside_its_destination(stack, hostile, tmp_path, listing):
    """The names are marked as `ls -F` marks them."""
    outside = tmp_path / "outside"
    outside.mkdir()

    def entry(name):
        mode = {"@": 0o120777, "/": 0o40755}.get(name[-1], 0o100644)
        fields = {"path": name.rstrip("@/"), "mode": mode, "target": str(outside)}
        return raw(b"file_entry\0" + msgpack.packb({**fields, "content": {"data": b"planted"}}))

    hostile.set_replies(
        reply_with(DONE),
        file_stat=reply_with(entry("/tree/")),
        file_list=reply_with(b"".join(map(entry, listing)) + DONE),
    )
    refusal = stack.cli("cp", f"{hostile.id}:/tree", tmp_path / "copy", status=125).stderr
    assert re.search(b"the sandbox lists a file|is not a directory", refusal), refusal
    assert list(tmp_path.rglob("planted")) == []


@pytest.mark.slow
def test_an_endless_answer_is_cut_short(stack, shared, hostile):
    process = {"process_id": "a", "pid": 1, "cwd": "/", "user": "a"}
    hostile.set_replies(
        reply_with(DONE),
        process_start=reply_with(STARTED, frame("process_gap", seq=1)),
        process_query=reply_with(again=frame("process_info", argv=[""] * 50_000, **process)),
        file_list=reply_with(again=frame("file_entry", path=LONG, mode=0)),
        file_read=reply_with(DONE, frame("chunk") * 100),
        watch_collect=reply_with(again=frame("file_changed", path="/", name=LONG, kind="created")),
        usage_query=reply_with(again=frame("usage_sample", time_us=1) * 1000),
        done=reply_with(frame("done", path=LONG)),
        chunk=reply_with(),
    )
    names = ("process_start", "file_list", "file_read", "watch_collect", "usage_query")
    with services_unharmed(stack, shared):
        for name in (*names, *(name for name in CALLS if "E2B" in name)):
            assert re.search(
                "broke its protocol|too large", error_message(CALLS[name](hostile))
            ), name
        hostile.set_replies(reply_with(again=frame("process_info", argv=[], **process) * 1000))
        assert "broke its protocol" in error_message(CALLS["process_query"](hostile))


def test_requests_to_a_silent_or_slow_agent_fail_when_the_sandbox_is_deleted(
    stack, api, shared, good_snapshot
):
    with (
        ThreadPoolExecutor(64) as pool,
        FakeAgentSandbox(api, good_snapshot) as hostile,
        services_unharmed(stack, shared),
    ):
        drip = reply_with(struct.pack(">I", 4 << 20), b"a", pause=0.2)
        hostile.set_replies(reply_with(), **dict.fromkeys(list(CALLS)[::2], drip))
        sockets = Path(f"/proc/{stack.vmm_of(hostile)}/net/tcp")
        waiting = {name: pool.submit(call, hostile) for name, call in CALLS.items()}
        eventually(lambda: sockets.read_text().count(":03FF 01 ") >= len(CALLS))
        assert shared.sh("echo here") == "here"
        assert not any(reply.done() for reply in waiting.values())
        hostile.delete()
        for name, reply in waiting.items():
            assert "sandbox" in error_message(reply.result(120)), name


@pytest.mark.parametrize(
    "answer, cause",
    [
        (frame("failure", code=125, message=ODD + "é".encode() * 9000), "%s%n"),
        (b"\xff" * 4, "too large"),
    ],
    ids=["a refusal", "a huge length"],
)
def test_bad_replies_to_the_node_fail_only_what_needs_the_guest(
    stack, shared, hostile, answer, cause
):
    hostile.set_replies(reply_with(answer))
    with services_unharmed(stack, shared):
        act(hostile, "pause")
        act(hostile, "resume")
        snapshot = checkpoint(hostile)
        assert cause in act(hostile, "stop", "failed")["message"]
        assert cause in act(hostile, "rollback", "failed", snapshot_name=snapshot)["message"]
        assert hostile.record()["state"] == "running"


@pytest.mark.slow
def test_silent_copies_do_not_delay_other_restores(stack, api, shared, hostile, good_snapshot):
    hostile.set_replies(reply_with(frame("done")), refresh=reply_with())
    snapshot = checkpoint(hostile)
    with services_unharmed(stack, shared), ExitStack() as exits:
        copies, vms = [], []
        for _ in range(min(2 * os.cpu_count(), 16)):
            made = api.post("/sandboxes", {"snapshot_id": snapshot}, 202)
            copies.append(exits.enter_context(Sandbox(api, made["sandbox_id"])))
            staged = {"type": "snapshot.staged", "operation_id": made["operation_id"]}
            vms.append(eventually(partial(api.history, **staged))[0]["subject_id"])
        api.create(snapshot_id=good_snapshot).delete()
        assert {copy.record()["state"] for copy in copies} == {"creating"}
        # Otherwise their deletes would wait until the node gave up on them.
        for vm in vms:
            os.kill(stack.vmm_named(vm), signal.SIGKILL)


def metadata_offsets(disk):
    """Where the records start that describe the file system and the user's files."""
    subprocess.run(["e2fsck", "-y", "-E", "journal_only", disk], capture_output=True)
    # Otherwise all damage would end alike, at a checksum, which a hostile guest can make right.
    debugfs(disk, "feature -metadata_csum")
    offsets = [1024, 1024, BLOCK]
    user_files = [f"/home/user/work/{name}" for name in ("", "a", "b", "a/long", "link")]
    for path in ["/", "/etc", "/home", *user_files]:
        inode = re.search(r"block (\d+), offset (\w+)", debugfs(disk, f"imap {path}"))
        first_block = (
            int(debugfs(disk, f"bmap {path} 0").split()[-1]) if path != user_files[-1] else 0
        )
        offsets += [int(inode[1]) * BLOCK + int(inode[2], 16), first_block * BLOCK]
    return offsets


def damage(disk, offsets, seed):
    """Returns the changes that undo it."""
    rng = random.Random(seed)
    return write_at(
        disk,
        {
            offset + 2 * rng.randrange(64): rng.choice([b"\xff\xff", b"\0\0", rng.randbytes(2)])
            for offset in rng.choices(offsets, k=6)
        },
    )


def write_at(disk, changes):
    with open(disk, "r+b") as image:
        before = {at: os.pread(image.fileno(), len(new), at) for at, new in changes.items()}
        for at, new in changes.items():
            os.pwrite(image.fileno(), new, at)
    return before


@pytest.mark.slow
def test_a_corrupt_disk_fails_only_requests_for_its_own_files(stack, api, shared, good_snapshot):
    replies = []
    with api.create(snapshot_id=good_snapshot) as victim, services_unharmed(stack, shared):
        snapshot = checkpoint(victim)
        comparison = {"to": snapshot, "path": "work"}
        with tampered_disk(stack, snapshot) as disk:
            offsets = metadata_offsets(disk)
            for seed in range(60):
                repair = damage(disk, offsets, seed)
                replies += [
                    snapshot_files(api, snapshot, "list", None, path="work", depth=9),
                    snapshot_files(api, snapshot, "stat", None, path="work/link"),
                    api.request("GET", f"/snapshots/{good_snapshot}/diff", params=comparison),
                    victim.files("restore", None, snapshot_id=snapshot, path="work/a"),
                ]
                # Damage that shows only after the status has gone can only cut the body short.
                with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                    replies.append(
                        snapshot_files(
                            api, snapshot, "read", None, path="work/link", length=1 << 20
                        )
                    )
                write_at(disk, repair)
    assert all(reply.status_code < 500 for reply in replies)
    assert any(reply.ok for reply in replies)
    assert any("damaged" in error_message(reply) for reply in replies if not reply.ok)
    eventually(lambda: not children_of(stack.pid_of("berth-snapshots")))


@pytest.mark.slow
def test_a_corrupt_disk_fails_only_its_own_boot(stack, api, shared, good_snapshot):
    with api.create(snapshot_id=good_snapshot) as victim, services_unharmed(stack, shared):
        snapshot = act(victim, "stop")["snapshot_id"]
        with tampered_disk(stack, snapshot) as disk:
            offsets = metadata_offsets(disk)
            repair = write_at(disk, {0: random.Random(1).randbytes(1 << 20)})
        assert "mount /dev/vda" in act(victim, "start", "failed")["message"]

        with tampered_disk(stack, snapshot) as disk:
            write_at(disk, repair)
            for seed in range(10):
                damage(disk, offsets[9:], seed)  # the user's files alone
        act(victim, "start")
        assert victim.exec("sh", "-c", "ls -lR work && cat work/link > /dev/null").exit_code != 0
    api.request("GET", victim.path, 404)
