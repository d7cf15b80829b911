"""The file verbs and the raw file routes."""

import hashlib
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from support.api import Api, b64, details
from support.stack import SANITIZED
from support.waiting import eventually


def blocks(size):
    """Content in which no block repeats, made without holding it."""
    noise = hashlib.shake_128().digest(1 << 20)
    for offset in range(0, size, len(noise)):
        yield (offset.to_bytes(8, "little") + noise[8:])[: size - offset]


def hash_of(parts):
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


@pytest.mark.parametrize("size", [0, 1, 61440, 61441, 3 << 20])
def test_round_trip(shared, size):
    content = b"".join(blocks(size))
    assert shared.put("made/on/the/way", content).json() == {"bytes_written": size}
    assert shared.sh("sha256sum made/on/the/way").startswith(hash_of([content]))
    response = shared.fetch("/home/user/made/on/the/way")
    assert response.content == content and response.headers["Content-Security-Policy"] == "sandbox"


@pytest.mark.slow
@pytest.mark.heavy
def test_a_gibibyte_passes_in_bounded_memory(stack, sandbox):
    def peak_mib(name):
        with open(f"/proc/{stack.pid_of(name)}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024

    before = {name: peak_mib(name) for name in ("berth-api", "berth-node")}
    assert sandbox.put("large", blocks(1 << 30)).json() == {"bytes_written": 1 << 30}
    assert hash_of(sandbox.fetch("large", stream=True).iter_content(1 << 20)) == hash_of(
        blocks(1 << 30)
    )
    assert SANITIZED or all(peak_mib(name) - peak <= 16 for name, peak in before.items())


@pytest.mark.parametrize(
    "name", ["a b&c=d+e%41#?", "naïve 日本 🙂", "line\nbreak", "-rf", "$(id)'\"\\"]
)
def test_names_stay_as_they_are(shared, name):
    directory = f"/tmp/{uuid.uuid4()}"
    shared.put(f"{directory}/{name}", b"x")
    assert shared.exec("find", directory, "-type", "f", "-printf", "%f").stdout.decode() == name
    assert [entry["name"] for entry in shared.files("list", path=directory).json()["entries"]] == [
        name
    ]


def test_a_name_that_is_not_utf8(shared):
    path = b"/tmp/latin/caf\xe9"
    shared.put(path, b"bytes")
    (entry,) = shared.files("list", path="/tmp/latin").json()["entries"]
    assert (entry["name"], entry["path_base64"]) == ("caf\ufffd", b64(path))
    assert shared.files("read", path_base64=entry["path_base64"], length=9).content == b"bytes"


def test_stat_and_list(shared):
    shared.sh("mkdir -p tree/inner && printf abc > tree/inner/file")
    shared.sh("ln -s inner tree/link && mkfifo tree/pipe")
    entry = shared.files("stat", path="~/tree/inner/file").json()["entry"]
    assert (
        entry.items()
        >= {
            "path": "/home/user/tree/inner/file",
            "file_type": "file",
            "size_bytes": 3,
            "mode": 0o644,
            "owner_uid": 1000,
        }.items()
    )

    def listing(**fields):
        entries = shared.files("list", path="tree/", **fields).json()["entries"]
        return [
            (e["path"].removeprefix("/home/user/tree/"), e["file_type"], e["symlink_target"])
            for e in entries
        ]

    assert listing() == [
        ("inner", "directory", None),
        ("link", "symlink", "inner"),
        ("pipe", "other", None),
    ]
    assert listing(depth=5) == [listing()[0], ("inner/file", "file", None), *listing()[1:]]
    assert "not a regular file" in shared.fetch("tree/pipe", 400).json()["message"]


def test_a_listing_that_is_too_long_is_refused(shared):
    assert (
        "more than 10000"
        in shared.files("list", 400, path="/", depth=64, user="root").json()["message"]
    )


def test_write_append_and_read_a_part(shared):
    shared.files("write", 404, path="new/notes", data_base64=b64("hello"))
    assert shared.files(
        "write", path="new/notes", data_base64=b64("hello"), parents=True
    ).json() == {"bytes_written": 5}
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    for _ in range(2):
        shared.files(
            "write", headers=headers, path="new/notes", data_base64=b64(" world"), append=True
        )
    assert shared.files("read", path="new/notes", offset=4, length=3).content == b"o w"
    assert shared.files("read", path="new/notes", length=100).content == b"hello world"
    assert shared.files("read", path="new/notes", offset=99, length=1).content == b""
    assert shared.fetch("/proc/version").content.startswith(b"Linux")


def test_a_batch_is_checked_before_any_of_it_is_written(shared):
    good = [{"path": f"batch/{name}", "data_base64": b64(name)} for name in "ab"]
    refusal = shared.files(
        "write_batch", 400, entries=[*good, {"path": "c", "data_base64": "!"}], parents=True
    )
    assert details(refusal) == {"field": "entries.2.data_base64"}
    shared.files("stat", 404, path="batch")
    assert shared.files("write_batch", entries=good, parents=True).json() == {"files_written": 2}
    assert shared.sh("cat batch/*") == "ab"


def test_a_batch_is_written_in_order_up_to_the_file_that_fails(shared):
    entries = [
        {"path": "ordered", "data_base64": b64("a"), "mode": 0o760},
        {"path": "ordered", "data_base64": b64("b"), "append": True},
        {"path": "/opt/ordered", "data_base64": "", "user": "root"},
        {"path": "/opt/refused", "data_base64": ""},
        {"path": "unreached", "data_base64": ""},
    ]
    message = shared.files("write_batch", 403, entries=entries).json()["message"]
    assert message.startswith("entries.3: ") and "/opt/refused" in message
    assert shared.sh("cat ordered; stat -c ' %a %U' ordered /opt/ordered").split() == [
        *("ab", "760", "user", "644", "root")
    ]
    shared.files("stat", 404, path="unreached")


def test_a_batch_may_have_the_longest_paths_and_the_most_data(shared):
    directory = "longest/" + "./" * 2030
    entries = [{"path": f"{directory}{n}", "data_base64": b64(bytes(12 << 10))} for n in range(256)]
    assert shared.files("write_batch", entries=entries, parents=True).json()["files_written"] == 256
    assert shared.sh("cat longest/* | wc -c") == str(3 << 20)


def test_a_listing_with_contents_has_what_is_small_and_readable(shared):
    shared.sh(
        "mkdir -p full/{a,closed}; cd full; printf x | tee a/small closed/hidden secret;"
        "touch empty; truncate -s 1M large; ln -s a/small link; mkfifo pipe; chmod 0 secret closed"
    )
    entries = shared.files("list", path="full", after="", contents=True).json()["entries"]
    assert [(entry["name"], entry.get("data_base64")) for entry in entries] == [
        *(("a", None), ("small", b64("x")), ("closed", None), ("empty", "")),
        *((name, None) for name in ("large", "link", "pipe", "secret")),
    ]
    assert details(shared.files("list", 400, path="full", contents=True)) == {"field": "contents"}


def test_mkdir_rename_and_remove(shared):
    shared.files("mkdir", 404, path="x/y", parents=False)
    for _ in range(2):
        shared.files("mkdir", path="x/y")
    shared.sh("mkdir precious; touch precious/file; ln -s ~/precious x/y/link")
    shared.files("rename", old_path="x", new_path="z")
    shared.files("remove", 409, path="z")
    for _ in range(2):
        shared.files("remove", path="z", recursive=True)
    assert shared.sh("ls -d x z precious/* 2> /dev/null || true") == "precious/file"


def test_replacing_a_file_keeps_its_mode_owner_and_links(shared):
    shared.sh("echo old > script; chmod 750 script; ln -s script soft; echo old > one; ln one two")
    shared.put("/home/user/soft", b"new", user="root")
    shared.put("one", b"new")
    assert (
        shared.sh("stat -c '%a %U' script; readlink soft; cat script two")
        == "750 user\nscript\nnewnew"
    )


def test_a_users_rights_apply(shared):
    shared.put("/etc/mine", b"x", status=403)
    shared.put("/etc/hostname", b"x", status=403)
    shared.fetch("/etc/shadow", 403)
    shared.files("remove", 403, path="/etc/passwd")
    shared.put("/etc/mine", b"x", user="root")
    assert shared.sh("stat -c %U /etc/mine") == "root"


@pytest.mark.parametrize(
    "verb, body, status, expected",
    [
        ("stat", {"path": "/nonesuch"}, 404, {"field": "path", "resource": "path"}),
        ("list", {"path": "/etc/passwd"}, 400, {"field": "path"}),
        ("read", {"path": "/etc", "length": 1}, 400, {"field": "path"}),
        ("read", {"path": "/etc/passwd"}, 400, {"field": "length"}),
        ("stat", {"path": ""}, 400, {"field": "path"}),
        ("stat", {"path": "x" * 4097}, 400, {"field": "path"}),
        ("stat", {"path": "/", "user": "nonesuch"}, 400, {"field": "user"}),
        ("mkdir", {"path": "/etc/passwd"}, 400, {"field": "path"}),
        ("rename", {"old_path": "a"}, 400, {"field": "new_path"}),
    ],
)
def test_a_bad_request_names_its_field(shared, verb, body, status, expected):
    assert details(shared.files(verb, status, **body)) == expected


@pytest.mark.parametrize("has_another_link", [False, True])
def test_a_broken_upload_leaves_the_old_file(shared, has_another_link):
    def drafts():
        return int(shared.sh("ls -l /proc/1/fd | grep -c '/home/user/#' || true", user="root"))

    shared.put("whole", b"old content")
    if has_another_link:
        shared.sh("ln whole also")
    url = urlsplit(shared.api.url)
    with socket.create_connection((url.hostname, url.port)) as connection:
        head = (
            f"PUT /v1{shared.path}/files?path=whole HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n"
        )
        connection.sendall(f"{head}Authorization: Bearer {shared.api.token}\r\n\r\npart".encode())
        eventually(drafts)
    eventually(lambda: drafts() == 0)
    assert shared.fetch("whole").content == b"old content"


def test_overlapping_repeats_write_once_and_a_failure_frees_the_key(shared):
    def append(status=200):
        api = Api(shared.api.url, shared.api.token)
        body = {"path": "keyed/log", "data_base64": b64("x"), "append": True}
        api.request(
            "POST",
            f"{shared.path}/files:write",
            status,
            json=body,
            headers={"Idempotency-Key": shared.id},
        )

    append(404)
    shared.files("mkdir", path="keyed")
    with ThreadPoolExecutor() as threads:
        for attempt in [threads.submit(append) for _ in range(4)]:
            attempt.result()
    assert shared.fetch("keyed/log").content == b"x"


@pytest.mark.parametrize(
    ("verb", "body"),
    [("remove", {"path": "again"}), ("rename", {"old_path": "again", "new_path": "moved"})],
)
def test_a_repeat_leaves_a_newer_file_alone(shared, verb, body):
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    for content in ("old", "new"):
        shared.sh(f"printf {content} > again")
        shared.files(verb, headers=headers, **body)
    assert shared.sh("cat again") == "new"


def test_a_directory_is_listed_in_pages(shared):
    shared.sh("mkdir crowd && cd crowd && touch $(seq 1000 1600)")
    first = shared.files("list", path="crowd", after="").json()["entries"]
    rest = shared.files("list", path="crowd", after=first[-1]["name"]).json()["entries"]
    assert len(first) == 500 and [entry["name"] for entry in first + rest] == list(
        map(str, range(1000, 1601))
    )


def test_refusals_are_those_of_space(shared):
    assert "depth" in shared.files("list", 400, path="/", depth=0).json()["message"]
    refused = shared.files("write", 400, path="large", data_base64=b64(bytes((16 << 20) + 1)))
    assert "file write payload is too large" in refused.json()["message"]
