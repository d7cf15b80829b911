"""`berth cp`, which should do what users of `cp -a` and `docker cp` expect."""

import os
import signal
import subprocess

import pytest
from support.waiting import eventually

LONG_AGO = 1_000_000_000


def snapshot_of(root):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        status = path.stat()
        return path.is_dir() or path.read_bytes(), status.st_mode, status.st_mtime_ns // 10**9

    return {path.relative_to(root): describe(path) for path in root.rglob("*")}


def test_cp_carries_a_tree_there_and_back(stack, shared, tmp_path):
    tree = tmp_path / "project"
    (tree / "src/empty").mkdir(parents=True)
    (tree / os.fsdecode(b"caf\xe9 & co.txt")).write_bytes(b"\xef\xbb\xbfline\r\n")
    (tree / "src/run.sh").write_text("#!/bin/sh\necho ran\n")
    (tree / "src/run.sh").chmod(0o755)
    (tree / "link").symlink_to("src/run.sh")
    (tree / "src/empty").chmod(0o1777)
    (tree / "shared").touch()
    (tree / "shared").chmod(0o666)

    stack.cli("cp", tree, f"{shared.id}:")
    assert shared.sh("project/link") == "ran"
    stack.cli("cp", f"{shared.id}:project", tmp_path / "back")
    assert snapshot_of(tmp_path / "back") == snapshot_of(tree)

    stack.cli("cp", "-", f"{shared.id}:/tmp/piped", input=b"through a pipe")
    assert stack.cli("cp", f"{shared.id}:/tmp/piped", "-").stdout == b"through a pipe"
    assert (
        b"No such file"
        in stack.cli("cp", f"{shared.id}:nonesuch", tree / "link", status=125).stderr
    )
    assert (
        b"No such file"
        in stack.cli("cp", tmp_path / "nonesuch", f"{shared.id}:", status=125).stderr
    )


def test_cp_carries_a_tree_of_many_batches_and_pages(stack, shared, tmp_path):
    tree = tmp_path / "many"
    sizes = {
        **{f"a/wide/{number}": number for number in range(520)},
        **{f"a/with-bulk/{number}": 120_000 for number in range(30)},
        "a/zero": 0,
        "b/large": 300_000,
        "deep/" * 40 + "file": 1,
        "last": 1,
    }
    for name, size in sizes.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(os.urandom(size))
    (tree / "last").chmod(0o600)
    (tree / "links").mkdir()
    (tree / "links/dangling").symlink_to("nothing")
    (tree / "links/latin-1").symlink_to(os.fsdecode(b"caf\xe9"))
    (tree / "c/d/empty").mkdir(parents=True)
    (tmp_path / "back").mkdir()

    for content in b"new", b"replaced":
        (tree / "a/wide/7").write_bytes(content)
        stack.cli("cp", tree, f"{shared.id}:")
        stack.cli("cp", f"{shared.id}:many", tmp_path / "back")
        assert snapshot_of(tmp_path / "back/many") == snapshot_of(tree)


def test_cp_has_the_users_rights_and_names_the_file_that_fails(stack, shared, tmp_path):
    (tmp_path / "owned/inner").mkdir(parents=True)
    (tmp_path / "owned/inner/key").touch(0o600)

    def refusal(*operands):
        return stack.cli("cp", *operands, status=125).stderr

    stack.cli("cp", "--user", "root", tmp_path / "owned", f"{shared.id}:/opt")
    assert shared.sh("stat -c %U:%a /opt/owned/inner{,/key}").split() == ["root:755", "root:600"]
    denied = b"berth: /opt/owned: Permission denied\nnothing was copied\n"
    assert refusal(tmp_path / "owned", f"{shared.id}:/opt") == denied
    assert b"/inner/key: Permission denied" in refusal(f"{shared.id}:/opt/owned", tmp_path / "back")
    shared.sh("chmod 700 /opt/owned/inner", user="root")
    assert b"/inner: Permission denied" in refusal(f"{shared.id}:/opt/owned", tmp_path / "closed")
    shared.sh("chmod 744 /opt/owned/inner", user="root")
    assert b"Permission denied" in refusal(f"{shared.id}:/opt/owned", tmp_path / "listable")


def test_cp_keeps_a_mode_that_allows_nothing(stack, shared, tmp_path):
    (tmp_path / "locked").mkdir()
    for name, size in ("batched", 1), ("streamed", 1 << 20):
        (tmp_path / "locked" / name).write_bytes(bytes(size))
        (tmp_path / "locked" / name).chmod(0)
    stack.cli("cp", tmp_path / "locked", f"{shared.id}:")
    assert shared.sh("stat -c %a:%s locked/*").split() == ["0:1", "0:1048576"]


def test_cp_follows_no_link_that_a_guest_planted(stack, shared, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    shared.sh(f"mkdir trap && ln -s {outside} trap/door")
    stack.cli("cp", f"{shared.id}:trap", tmp_path)
    shared.sh("rm trap/door && mkdir trap/door && touch trap/door/planted")
    stack.cli("cp", f"{shared.id}:trap", tmp_path, status=125)
    stack.cli("cp", f"{shared.id}:trap/door", tmp_path / "trap", status=125)
    assert list(outside.iterdir()) == []


def test_a_git_repository_is_copied_again_and_again(stack, shared, tmp_path):
    repository = tmp_path / "repository"
    git = "git", "-C", repository, "-c", "user.name=A", "-c", "user.email=a@example.com"
    subprocess.run(["git", "init", "-q", repository], check=True)
    (repository / "module").mkdir()
    (repository / "module/twin").touch()
    os.link(repository / "module/twin", repository / "other-twin")
    (repository / "module/up").symlink_to("../other-twin")
    (repository / ("long " * 50)).touch()
    (tmp_path / "back").mkdir(0o700)
    shared.sh("mkdir -m 750 repo && echo mine > repo/kept")

    for version in "one", "two":
        (repository / "module/file").write_text(version)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", version], check=True)
        (repository / "module").chmod(0o555)
        for path in "module/file", "module":
            os.utime(repository / path, (LONG_AGO, LONG_AGO))
        stack.cli("cp", f"{repository}/.", f"{shared.id}:repo")
        assert (
            shared.sh("cd repo; git log -1 --format=%s; cat module/file") == f"{version}\n{version}"
        )
        assert shared.sh("stat -c %a repo; stat -c %h repo/other-twin").split() == ["750", "2"]
        stack.cli("cp", f"{shared.id}:repo/.", tmp_path / "back")
        assert (tmp_path / "back/kept").read_text() == "mine\n"
        (tmp_path / "back/kept").unlink()
        assert snapshot_of(tmp_path / "back") == snapshot_of(repository)
    assert (tmp_path / "back").stat().st_mode & 0o777 == 0o700


def test_one_file_replaces_a_read_only_one_and_keeps_its_time(stack, shared, tmp_path):
    file = tmp_path / "single"
    for content in "one", "two":
        file.write_text(content)
        file.chmod(0o4555)
        os.utime(file, (LONG_AGO, LONG_AGO))
        stack.cli("cp", file, f"{shared.id}:~")
        assert shared.sh("stat -c %a:%Y: single; cat single") == f"555:{LONG_AGO}:\n{content}"
        stack.cli("cp", f"{shared.id}:single", tmp_path / "back")
        assert (tmp_path / "back").read_text() == content
        assert (tmp_path / "back").stat().st_mtime == LONG_AGO

    shared.sh("install -o user /dev/null /etc/mine; ln -s /etc/mine /etc/link", user="root")
    stack.cli("cp", file, f"{shared.id}:/etc/link")
    assert shared.sh("cat /etc/mine") == "two"
    shared.sh("ln -sf single relative")
    stack.cli("cp", f"{shared.id}:relative", tmp_path / "followed")
    assert (tmp_path / "followed").stat().st_mode == 0o100555
    stack.cli("cp", "/proc/sys/kernel/ostype", f"{shared.id}:new/parents/")
    assert shared.sh("cat new/parents/ostype") == "Linux"


def test_what_cannot_be_copied_is_named_and_the_rest_arrives(stack, shared, tmp_path):
    (tmp_path / "odd/clash").mkdir(parents=True)
    os.mkfifo(tmp_path / "odd/fifo")
    (tmp_path / "odd/plain").write_text("arrived")
    shared.sh("mkdir odd && touch odd/clash && mkfifo odd/pipe")
    errors = stack.cli("cp", tmp_path / "odd", f"{shared.id}:", status=125).stderr
    assert b"odd/fifo" in errors and b"odd/clash" in errors
    assert shared.sh("cat odd/plain") == "arrived"

    errors = stack.cli("cp", f"{shared.id}:odd", tmp_path, status=125).stderr
    assert b"odd/clash already exists and is a directory" in errors
    shared.sh("install -m 600 /dev/null ~user/odd/a-secret", user="root")
    errors = stack.cli("cp", f"{shared.id}:odd", tmp_path / "back", status=125).stderr
    assert b"odd/pipe" in errors and b"odd/a-secret: Permission denied" in errors
    assert sorted(os.listdir(tmp_path / "back")) == ["clash", "plain"]


@pytest.fixture
def big_tree(tmp_path):
    """Its small file is copied before the one that does not fit, or takes long."""
    (tmp_path / "big").mkdir()
    (tmp_path / "big/a").write_text("new")
    with open(tmp_path / "big/b", "wb") as file:
        file.truncate(1 << 30)
    return tmp_path / "big"


def test_a_full_disk_changes_nothing(stack, shared, big_tree):
    shared.sh("mkdir /small && mount -t tmpfs -o size=1m tmpfs /small", user="root")
    shared.sh("mkdir /small/big && echo old > /small/big/a")
    errors = stack.cli("cp", big_tree, f"{shared.id}:/small", status=125).stderr
    assert b"No space left on device" in errors and b"nothing was copied" in errors
    assert shared.sh("cd /small; find * ; cat big/a").split() == ["big", "big/a", "old"]


def test_a_full_local_disk_changes_nothing(stack, shared, tmp_path):
    shared.sh("mkdir bulky && echo new > bulky/a && truncate -s 2M bulky/b")
    script = """mount -t tmpfs -o size=1m tmpfs . && cd "$PWD" && echo old > a
        "$0" cp "$1":bulky/. .; echo $?; ls -A; cat a"""
    command = ["unshare", "--mount", "sh", "-c", script, stack.program, shared.id]
    done = subprocess.run(command, cwd=tmp_path, env=stack.environment, capture_output=True)
    assert done.stdout.split() == [b"125", b"a", b"old"]
    assert b"bulky/b" in done.stderr and b"No space left on device" in done.stderr


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)], ids=str
)
def test_an_interrupted_upload_changes_nothing(stack, shared, big_tree, number):
    shared.sh("mkdir -p big && echo old > big/a")
    with stack.popen("cp", big_tree, f"{shared.id}:", stderr=subprocess.PIPE) as copy:
        eventually(lambda: shared.sh("find big -name b"))
        copy.send_signal(number)
        assert (b"nothing was copied" in copy.stderr.read()) == (number == signal.SIGINT)
    eventually(lambda: shared.sh("ls -A big") == "a", timeout=300, interval=2)
    assert shared.sh("cat big/a") == "old"
    eventually(lambda: shared.sh("pgrep -f '[.]berth-cp-|^sleep' || true") == "")


def test_an_interrupted_download_changes_nothing(stack, shared, tmp_path):
    shared.sh("mkdir huge && echo new > huge/a && truncate -s 4G huge/b")
    (tmp_path / "a").write_text("old")
    with stack.popen("cp", f"{shared.id}:huge/.", tmp_path, stderr=subprocess.PIPE) as copy:
        eventually(lambda: list(tmp_path.rglob("b")))
        copy.send_signal(signal.SIGINT)
        assert b"nothing was copied" in copy.stderr.read()
    assert os.listdir(tmp_path) == ["a"] and (tmp_path / "a").read_text() == "old"
