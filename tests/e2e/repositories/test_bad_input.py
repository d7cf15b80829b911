"""What cannot be done gets a clear error, and both sides stay as they were."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from select import select

import pytest
from support.repositories import Repository
from support.waiting import eventually

FAILED = 125
# Stands in for the guest's git, and answers a pull with the files that a test has uploaded.
FAKE_GIT = """#!/bin/sh
case $1 in
write-tree) cat /tmp/tree ;;
rev-parse) cat /tmp/head ;;
pack-objects) cat /tmp/pack ;;
esac
"""


def names(api):
    return {each["name"] for each in api.all_of("/sandboxes")}


def test_what_is_not_the_repository(repo, api, shared):
    outside = repo.at("..")
    for source, cause in ((".", "not in the working tree of a git"), ("missing", "No such file")):
        assert cause in outside.berth("create", "--name=never", "--repo", source, status=FAILED)
    url = "https://zoe:hunter2@example.com/app"
    refusal = outside.berth("create", "--name=never", "--repo", url, status=FAILED)
    assert "berth secret set" in refusal and "hunter2" not in refusal
    assert "never" not in names(api)

    assert "has no repository" in repo.berth("pull", shared.id, status=FAILED)
    repo.berth("push", shared.id)
    other = repo.at("../other").init().commit({"z": "z"})
    before = other.state()
    assert "no history in common" in other.berth("pull", shared.id, status=FAILED)
    assert "Push from the same repository" in other.berth("push", shared.id, status=FAILED)
    assert other.state() == before


def test_a_directory_in_the_way_is_kept(repo, sandbox):
    sandbox.put("my project/file", b"kept")
    assert "already exists" in repo.berth("push", sandbox.id, status=FAILED)
    assert sandbox.sh("cat 'my project'/*; ls -A 'my project'") == "keptfile"


def test_a_full_disk(repo):
    with repo.sandbox("full") as sandbox:
        # A small file system of its own, so that the host's store is not filled.
        sandbox.sh(
            "cp -a ~ /tmp/home; sudo mount -t tmpfs -o size=2M,uid=$UID none ~; cp -a /tmp/home/. ~"
        )
        checksums = "find ~ -type f -exec cksum {} + | sort"
        before = sandbox.sh(checksums)
        (repo.path / "b").unlink()
        # The first does not fit as it arrives, and the second only once it is unpacked.
        for content in (os.urandom(3 << 20), b"x" * (3 << 20)):
            repo.write({"a": "2\n", "added": "", "b/file": "", "large": content})
            assert "disk is full" in repo.berth("push", "full", status=FAILED)
            assert sandbox.sh(checksums) == before
        repo.write({"large": "small\n"}).berth("push", "full")
        assert sandbox.sh("cat a large") == "2\nsmall"


@contextmanager
def breaking_proxy(port, length):
    """Gives a URL whose first connection is cut once the client has sent that many bytes."""

    def relay():
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as api:
            sent = 0
            while sent < length:
                (source, *_), _, _ = select([client, api], [], [])
                if not (data := source.recv(1 << 16)):
                    return
                (api if source is client else client).sendall(data)
                sent += len(data) * (source is client)
            listener.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_an_interrupted_push(repo, stack, api):
    with repo.sandbox("cut") as sandbox, breaking_proxy(stack.port, 1 << 20) as url:
        before = sandbox.sh("find ~ -type f")
        repo.write({"large": os.urandom(2 << 20)})
        refusal = repo.berth("push", "cut", "--url", url, "--token", api.token, status=FAILED)
        assert refusal.startswith("berth: send the repository: ")
        eventually(lambda: sandbox.sh("find ~ -type f") == before)
        assert not list(repo.path.glob(".git/objects/tmp*"))


def test_a_lock_a_hook_and_a_push_that_never_ends(repo):
    with repo.sandbox("stuck") as sandbox:
        hook = "my project/.git/hooks/reference-transaction"
        sandbox.put(hook, "#!/bin/sh\ntouch /tmp/hook-ran\n", mode=0o755)
        sandbox.sh("touch .git/index.lock")
        checksums = "find ~ -type f -exec cksum {} + | sort"
        before = sandbox.sh(checksums)
        assert "index.lock" in repo.commit({"a": "2\n"}).berth("push", "stuck", status=FAILED)
        assert sandbox.sh(checksums) == before
        sandbox.sh("rm .git/index.lock")
        repo.berth("push", "stuck")
        assert sandbox.sh("cat a; find .git -name '*.lock'; ls /tmp/hook-ran || true") == "2"

        sandbox.put("/usr/local/bin/git", "#!/bin/sh\nexec sleep 1000\n", mode=0o755)
        with repo.stack.popen("push", "stuck", cwd=repo.path, stderr=subprocess.PIPE) as push:
            eventually(lambda: sandbox.exec("pgrep", "-x", "sleep").exit_code == 0)
            push.send_signal(signal.SIGINT)
            push.send_signal(signal.SIGTERM)
            assert b"may still finish the push" in push.communicate()[1]


def test_an_interrupted_pull(repo):
    with repo.sandbox("slow") as sandbox:
        stalling = '#!/bin/sh\n/usr/bin/git "$@"; [ $1 != pack-objects ] || exec sleep 1000\n'
        sandbox.put("/usr/local/bin/git", stalling, mode=0o755)
        sandbox.sh("echo 2 > a")
        before = repo.state()
        with repo.stack.popen("pull", "slow", cwd=repo.path, stderr=subprocess.PIPE) as pull:
            eventually(lambda: sandbox.exec("pgrep", "-x", "sleep").exit_code == 0)
            pull.send_signal(signal.SIGINT)
            assert pull.communicate()[1] == b"berth: interrupted\n"
        assert repo.state() == before


@pytest.fixture(scope="module")
def hostile(stack, tmp_path_factory):
    repo = Repository(stack, tmp_path_factory.mktemp("hostile") / "repo").init().commit({"a": "a"})
    with repo.sandbox("hostile") as sandbox:
        sandbox.sh("git switch --detach")
        sandbox.put("/usr/local/bin/git", FAKE_GIT, mode=0o755)
        yield repo, sandbox


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("dot git", "hasDotgit"),
        ("dot dot", "hasDotdot"),
        ("missing object", "did not receive expected object"),
        ("cut short", "was refused"),
        ("blob as tree", "its commit or its tree is missing"),
        ("ref as head", "did not answer with a commit and a tree"),
        ("wrong LFS content", "has the wrong content"),
    ],
)
def test_what_a_guest_sends_is_checked(hostile, empty, fault, cause):
    repo, sandbox = hostile

    def store(kind, content):
        return empty.git("hash-object", "-w", "--literally", "--stdin", "-t", kind, input=content)

    oid = "ab" * 32
    blob = store(
        "blob", f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 1\n".encode()
    )
    name = {"dot git": b".GIT", "dot dot": b".."}.get(fault, b"file")
    tree = store("tree", b"100644 " + name + b"\0" + bytes.fromhex(blob))
    objects = [tree] if fault == "missing object" else [tree, blob]
    checksum = empty.git("pack-objects", "out", input="\n".join([*objects, ""]).encode())
    pack = (empty.path / f"out-{checksum}.pack").read_bytes()
    sandbox.put("/tmp/pack", pack[:-30] if fault == "cut short" else pack)
    sandbox.put("/tmp/tree", f"{blob if fault == 'blob as tree' else tree}\n")
    sandbox.put("/tmp/head", "--all\n" if fault == "ref as head" else "\n")
    sandbox.put(f"repo/.git/lfs/objects/ab/ab/{oid}", b"x")

    before = repo.state()
    assert cause in repo.berth("pull", "hostile", status=FAILED)
    assert repo.state() == before
