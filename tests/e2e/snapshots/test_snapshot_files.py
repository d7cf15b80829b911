"""Listing, reading, comparing and restoring the files in snapshots."""

import base64
import os
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.api import b64, details
from support.guest import checkpoint
from support.stack import SANITIZED, children_of
from support.store import debugfs, snapshot_files, tampered_disk
from support.waiting import eventually

BLOB = os.urandom(300_000)
FIRST = r"""
mkdir -p work/{src/deep,gone,empty,turns-file} && cd work
echo one > src/main.c; echo same > src/touched; echo deep > src/deep/file; echo x > gone/file
echo 1111 > same-size; echo run > script; echo dash > src-dash; echo y > turns-file/inner
echo odd > $'caf\xe9'; ln -s src/main.c link; ln -s loop loop; ln -s /home/user/work/src up
ln -s $(printf 'x%.0s' {1..200}) long-link; mkfifo fifo
truncate -s 300M sparse; echo end >> sparse
"""
AS_ROOT = """
cd /home/user/work; echo secret > private; chmod 600 private
echo tool > src/tool; chown 70000:70001 src/tool; chmod 4750 src/tool; chmod 2775 src/deep
"""
SECOND = r"""
cd work; echo two > src/main.c; touch src/touched; rm -r gone empty turns-file $'caf\xe9'
echo 2222 | dd of=same-size conv=notrunc; chmod +x script; ln -sfn script link; echo z > turns-file
mkdir -p new/inner; echo n > new/inner/file; echo changed > src-dash; echo kept > src/newer
"""
CHANGES = [
    ("removed", "caf\ufffd"),
    ("removed", "empty"),
    ("removed", "gone/file"),
    ("modified", "link"),
    ("added", "new/inner/file"),
    ("modified", "same-size"),
    ("modified", "script"),
    ("modified", "src/main.c"),
    ("added", "src/newer"),
    ("modified", "src-dash"),
    ("modified", "turns-file"),
    ("removed", "turns-file/inner"),
]


@pytest.fixture(scope="module")
def snapshots(shared):
    shared.sh(FIRST)
    shared.sh(AS_ROOT, user="root")
    shared.put("work/blob", BLOB)
    listing = shared.files("list", path="work", depth=9).json()
    first = checkpoint(shared, label="past-first")
    shared.sh(SECOND)
    return SimpleNamespace(
        first=first, second=checkpoint(shared, label="past-second"), listing=listing
    )


def changes(api, old, new, path="/", **parameters):
    found = api.all_of(f"/snapshots/{old}/diff?path={path}", to=new, **parameters)
    return [(item["change"], item["path"].removeprefix("/home/user/work/")) for item in found]


def test_a_snapshot_lists_as_its_sandbox_did(api, snapshots):
    assert (
        snapshot_files(api, snapshots.first, "list", path="work", depth=9).json()
        == snapshots.listing
    )
    entry = snapshot_files(api, snapshots.first, "stat", path="~/work/link").json()["entry"]
    assert entry in snapshots.listing["entries"] and entry["symlink_target"] == "src/main.c"


def test_reading(api, snapshots):
    def read(snapshot, path, **fields):
        return snapshot_files(
            api, snapshot, "read", **{"path": path, "length": 1 << 24, **fields}
        ).content

    assert read(snapshots.first, "work/src/main.c") == b"one\n"
    assert read(snapshots.second, "work/src/main.c") == b"two\n"
    assert (
        read(snapshots.first, "work/link")
        == read(snapshots.first, "work/up/deep/../main.c")
        == b"one\n"
    )
    assert read(snapshots.first, "work/blob") == BLOB
    assert read(snapshots.first, "work/blob", offset=4000, length=70_000) == BLOB[4000:74_000]
    assert read(snapshots.first, "work/blob", offset=1 << 40) == b""
    assert read(snapshots.first, "work/sparse", offset=(300 << 20) - 2) == b"\0\0end\n"
    assert read(snapshots.first, "/home/user/work/private", user="root") == b"secret\n"
    assert read(snapshots.first, None, path_base64=b64(b"work/caf\xe9")) == b"odd\n"


@pytest.mark.parametrize(
    "verb, fields",
    [
        ("stat", {"path": "work/nothing"}),
        ("stat", {"path": "work/script/under"}),
        ("stat", {"path": "/root/.bashrc"}),
        ("stat", {"path": "work", "user": "stranger"}),
        ("list", {"path": "work/script"}),
        ("list", {"path": "/root"}),
        ("read", {"path": "work"}),
        ("read", {"path": "work/loop"}),
        ("read", {"path": "work/fifo"}),
        ("read", {"path": "work/private"}),
    ],
)
def test_a_snapshot_gives_the_same_errors_as_its_sandbox(api, shared, snapshots, verb, fields):
    live = shared.files(verb, None, length=1, **fields)
    stored = snapshot_files(api, snapshots.second, verb, None, length=1, **fields)
    assert 400 <= stored.status_code == live.status_code
    assert details(stored) == details(live)


def test_diff(api, snapshots):
    assert changes(api, snapshots.first, snapshots.second, path="work") == CHANGES
    assert changes(api, snapshots.first, snapshots.second, path="work", limit=1) == CHANGES
    assert changes(api, snapshots.first, snapshots.second, limit=5) == CHANGES
    assert changes(api, snapshots.second, snapshots.first, path="work/gone") == [
        ("added", "gone/file")
    ]
    assert changes(api, snapshots.first, snapshots.first) == []
    odd = api.get(f"/snapshots/{snapshots.first}/diff?to={snapshots.second}&path=work")["data"][0]
    assert base64.b64decode(odd["path_base64"]) == b"/home/user/work/caf\xe9"
    api.request("GET", f"/snapshots/{snapshots.first}/diff", 400)
    api.request(
        "GET", f"/snapshots/{snapshots.first}/diff?to={snapshots.second}&path=/nowhere", 404
    )


def test_snapshots_are_closed_to_other_organizations(api, other_org, snapshots):
    snapshot_files(other_org, snapshots.first, "list", 404, path="/")
    with other_org.create() as theirs:
        own = checkpoint(theirs)
        other_org.request("GET", f"/snapshots/{own}/diff?to={snapshots.first}", 404)
        theirs.files("restore", 404, snapshot_id=snapshots.first, path="work")


def test_restoring_a_tree_elsewhere_gives_the_same_tree(shared, snapshots):
    def comparable(entries, root):
        fields = ("file_type", "mode", "owner_uid", "owner_gid", "symlink_target")
        return [
            (e["path"].removeprefix(root), *(e[field] for field in fields))
            for e in entries
            if e["file_type"] != "other"
        ]

    reply = shared.files(
        "restore", snapshot_id=snapshots.first, path="work", destination="/srv/a/b"
    )
    restored = shared.files("list", path="/srv/a/b", depth=9).json()["entries"]
    assert comparable(restored, "/srv/a/b") == comparable(
        snapshots.listing["entries"], "/home/user/work"
    )
    assert reply.json()["files_restored"] == sum(e["file_type"] != "directory" for e in restored)
    assert shared.fetch("/srv/a/b/blob").content == BLOB
    size, blocks, end = shared.sh("cd /srv/a/b; stat -c '%s %b' sparse; tail -c4 sparse").split()
    assert (int(size), end) == ((300 << 20) + 4, "end") and int(blocks) < 1000


def test_restoring_in_place_changes_nothing_else(api, shared, snapshots):
    shared.sh("cd work/src; rm -r deep; mkdir ~/elsewhere; ln -s ~/elsewhere deep")
    assert shared.files("restore", snapshot_id=snapshots.first, path="work/src").json() == {
        "files_restored": 4
    }
    assert changes(api, snapshots.second, checkpoint(shared), path="work") == [
        ("modified", "src/main.c")
    ]
    assert shared.sh("cat work/src/main.c; ls elsewhere") == "one"


def test_a_restore_that_cannot_be_done_loses_nothing(shared, snapshots):
    def restore(status, path, **fields):
        return shared.files("restore", status, snapshot_id=snapshots.first, path=path, **fields)

    assert "work/new" in restore(409, "work/blob", destination="work/new").json()["message"]
    restore(404, "work/new")
    restore(400, "/")
    restore(400, "work/fifo")
    restore(400, "work", destination="/")
    assert shared.sh("cat work/new/inner/file; ls -A work | grep restore || true") == "n"


def test_holes_are_skipped_however_large(api, sandbox):
    """Read as zeros, they would take the reader more CPU than it may have."""
    write = "for at in {}; do echo $at | dd of={} seek=${{at}}G oflag=seek_bytes conv=notrunc; done"
    places = "1 2 3 500 7000 7001 9000"  # more extents than an inode holds
    sandbox.sh("mkdir vast; cd vast; truncate -s 15T empty same changed")
    sandbox.sh("; ".join(write.format(places, f"vast/{name}") for name in ("same", "changed")))
    first = checkpoint(sandbox)
    sandbox.sh("touch vast/*; " + write.format(8000, "vast/changed"))
    comparison = {"to": checkpoint(sandbox), "path": "vast"}
    changes = api.get(f"/snapshots/{first}/diff", params=comparison)["data"]
    assert [change["path"] for change in changes] == ["/home/user/vast/changed"]
    sandbox.files("restore", snapshot_id=first, path="vast", destination="back")
    read = f"for at in {places}; do tail -c +$(((at << 30) + 1)) back/same | head -1; done"
    assert sandbox.sh(read).split() == places.split()
    assert sandbox.sh("stat -c %s back/*").split() == [str(15 << 40)] * 3


def test_the_cli_diffs_peeks_and_restores(stack, shared, snapshots):
    lines = stack.cli("diff", "past-first", snapshots.second, "work").stdout.decode().splitlines()
    assert lines[0] == "D\t/home/user/work/caf\\xe9"
    assert lines[3:5] == ["M\t/home/user/work/link", "A\t/home/user/work/new/inner/file"]
    assert stack.cli("peek", "past-first", "work/blob").stdout == BLOB
    assert b"main.c" in stack.cli("peek", "past-first", "work/up").stdout
    assert b"No such file" in stack.cli("peek", "past-first", "nothing", status=125).stderr
    assert b"'no-label'" in stack.cli("diff", "no-label", snapshots.first, status=125).stderr
    restored = stack.cli("restore", shared.id, "past-first", "work/gone/file", "back")
    assert (restored.stdout, shared.sh("cat back")) == (b"Restored 1 file\n", "x")


def test_the_reader_is_confined_and_ends_with_its_request(stack, api, snapshots):
    service = stack.pid_of("berth-snapshots")
    eventually(lambda: not children_of(service))
    with snapshot_files(
        api, snapshots.first, "read", stream=True, path="work/sparse", length=1 << 24
    ):
        reader = Path(f"/proc/{children_of(service)[0]}")
        status = dict(line.split(":\t") for line in (reader / "status").read_text().splitlines())
        assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
        assert (reader / "environ").read_bytes() == b""
        assert len(os.listdir(reader / "fd")) == 3 + SANITIZED  # which adds one for its reports
    eventually(lambda: not children_of(service))


def test_the_journal_is_replayed(stack, api, shared, tmp_path):
    shared.sh("for name in newest revoked uncommitted; do printf old. > $name; done")
    snapshot = checkpoint(shared)
    escaped = struct.pack(">I", 0xC03B3998)
    for name, content in {"middle": b"mid.", "new": escaped}.items():
        (tmp_path / name).write_bytes(content.ljust(4096, b"\0"))
    with tampered_disk(stack, snapshot) as disk:
        subprocess.run(["e2fsck", "-y", "-E", "journal_only", disk], capture_output=True)
        newest, revoked, uncommitted = (
            debugfs(disk, f"bmap /home/user/{name} 0").split()[-1]
            for name in ("newest", "revoked", "uncommitted")
        )
        transactions = [
            f"-b {newest} {tmp_path}/middle",
            f"-b {revoked} {tmp_path}/middle",
            f"-b {newest} {tmp_path}/new",
            f"-r {revoked}",
            f"-c -b {uncommitted} {tmp_path}/middle",
        ]
        debugfs(disk, "\n".join(["jo -c", *(f"jw {t}" for t in transactions), "jc"]))
    for name, content in {"newest": escaped, "revoked": b"old.", "uncommitted": b"old."}.items():
        assert snapshot_files(api, snapshot, "read", path=name, length=9).content == content


def test_a_damaged_disk_harms_only_its_own_requests(stack, api, shared, snapshots):
    snapshot = checkpoint(shared)
    service = stack.pid_of("berth-snapshots")
    with tampered_disk(stack, snapshot) as disk:
        subprocess.run(["e2fsck", "-y", "-E", "journal_only", disk], capture_output=True)
        debugfs(disk, "ln /home/user/work /home/user/work/src/cycle\nzap -f /etc -p 0x55 0")
    assert "damaged" in snapshot_files(api, snapshot, "list", 412, path="/etc").json()["message"]
    circle = {"to": snapshot, "path": "/home/user/work/src/cycle/src/cycle"}
    api.request("GET", f"/snapshots/{snapshot}/diff", 400, params=circle)
    with tampered_disk(stack, snapshot) as disk, open(disk, "r+b") as image:
        image.write(os.urandom(8192))
    assert "damaged" in snapshot_files(api, snapshot, "stat", 412, path="/").json()["message"]
    snapshot_files(api, snapshots.first, "stat", path="/etc")
    assert stack.pid_of("berth-snapshots") == service
