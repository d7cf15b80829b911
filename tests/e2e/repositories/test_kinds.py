"""Repositories that are not a plain clone."""

import os

import pytest


def test_a_repository_with_no_commit(empty):
    with empty.sandbox("unborn") as sandbox:
        empty.write({"a": "a\n"}).berth("push", "unborn")
        assert sandbox.sh("git status --short --branch") == "## No commits yet on main\n?? a"
        empty.berth("pull", "unborn")
        sandbox.sh("git add a; git commit -qm First")
        empty.berth("pull", "unborn")
        assert empty.git("log", "--format=%s", "berth/unborn") == "First"


def test_the_first_commit_is_pushed(empty):
    with empty.write({"a": "a\n"}).sandbox("first") as sandbox:
        empty.commit({"b": "b\n"}, "First").berth("push", "first")
        assert sandbox.sh("git status --short; git log --format=%s") == "First"


def test_a_detached_worktree_of_a_shallow_clone(repo):
    repo.commit({"a": "2\n"}, "Second").git("clone", "--depth=1", repo.path.as_uri(), "../shallow")
    repo.at("../shallow").git("worktree", "add", "--detach", "../linked")
    linked = repo.at("../linked")
    with linked.sandbox("linked") as sandbox:
        sandbox.sh("git fsck; echo 3 > a; git commit -qam Third; echo 4 > a")
        linked.berth("pull", "linked")
        log = linked.git("log", "--format=%s", "berth/linked")
        assert log == "Uncommitted changes in the sandbox\nThird\nSecond"
        linked.git("fsck")


def test_sha256_and_a_merge_conflict(empty):
    repo = empty.at("../sha256").init("--object-format=sha256").commit({"a": "1\n"})
    repo.write({"a": "2\n"}).git("stash")
    with pytest.raises(AssertionError, match="CONFLICT"):
        repo.commit({"a": "3\n"}).git("stash", "pop")
    with repo.sandbox("conflict") as sandbox:
        sandbox.sh("grep '<<<<' a && echo resolved > a")
        repo.berth("pull", "conflict")
        assert repo.git("show", "berth/conflict:a") == "resolved"


def test_a_url_that_is_not_http_is_cloned_on_the_host(repo):
    assert repo.berth("run", "--repo", repo.path.as_uri(), "--", "cat", "a") == "a\n"


def test_submodules(repo):
    library = repo.at("../library").init().commit({"lib": "1\n"})
    repo.git("submodule", "add", library.path, "vendor/the lib")
    repo.git("submodule", "add", library.path, "unused")
    repo.commit({}).git("submodule", "deinit", "unused")
    submodule = repo.at("vendor/the lib").write({"untracked": "mine\n"})
    with repo.sandbox("modules") as sandbox:
        assert sandbox.sh("git submodule status; cat vendor/*/*").split() == [
            *repo.git("submodule", "status").split(),
            "1",
            "mine",
        ]
        sandbox.sh(
            "git init -q own; git -C own -c user.name=A -c user.email=a commit -qm A --allow-empty"
            "; cd vendor/*; echo 2 > lib; git commit -qam Two; echo 3 > lib"
        )
        summary = repo.berth("pull", "modules")
        assert "vendor/the lib/lib  +1 -1" in summary
        assert "own/ is a repository of its own, and its files were not pulled" in summary
        commit = repo.git("rev-parse", "berth/modules:vendor/the lib")
        assert commit == submodule.git("rev-parse", "berth/modules")
        assert submodule.git("show", f"{commit}:lib", f"{commit}^:lib") == "3\n2"

        # A conflict in the submodule takes back what was done to its parent.
        repo.write({"a": "2\n"})
        submodule.write({"lib": "mine\n"})
        assert "own changes to:\n  lib" in repo.berth("push", "modules", status=125)
        assert sandbox.sh("cat a") == "a"


def test_lfs(repo):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"one.bin": "one\n"}).write({"two.bin": "two\n"})
    with repo.sandbox("large") as sandbox:
        content = os.urandom(5000)
        repo.write({"two.bin": "three\n"}).berth("push", "large")
        assert sandbox.sh("cat *.bin") == "one\nthree"
        sandbox.put("my project/one.bin", content)
        repo.berth("pull", "large")
        assert repo.git("show", "berth/large:one.bin").startswith("version https://git-lfs")
        repo.git("restore", "--source=berth/large", "one.bin")
        assert (repo.path / "one.bin").read_bytes() == content
