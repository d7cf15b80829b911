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

        # A conflict in the submodule leaves its parent as it was.
        (repo.path / "a").unlink()
        repo.write({"a/inside": "2\n"})
        submodule.write({"lib": "mine\n"})
        assert "own changes to:\n  vendor/the lib/lib" in repo.berth("push", "modules", status=125)
        assert sandbox.sh("cat a") == "a"

        sandbox.sh("cd vendor/*; git reset -q --hard HEAD^; echo 5 > lib")
        repo.git("clone", ".", "../bare-bones")
        summary = repo.at("../bare-bones").berth("pull", "modules")
        assert "vendor/the lib/ is a repository of its own" in summary


def test_a_home_directory_is_not_sent(repo):
    for home in (repo.path, repo.path / "src"):
        inside = repo.at("src")
        inside.environment["HOME"] = str(home)
        assert "contains your home directory" in inside.berth("create", "--repo", ".", status=125)


def test_what_is_not_sent_is_named(repo, sandbox):
    def push(directory):
        done = repo.stack.cli("push", sandbox.id, cwd=repo.path / directory, env=repo.environment)
        return done.stderr.decode().splitlines()

    repo.git("config", "status.showUntrackedFiles", "no")
    repo.write({"a": "2\n", "key": "hunter2"}).at("nested").init().commit({"key": "hunter2"})
    assert push("src") == [
        f"Using the repository at {repo.path}.",
        "Not sent to the sandbox:",
        "  untracked files, because status.showUntrackedFiles is no",
    ]
    assert sandbox.sh("cat a; ls").split() == ["2", "a", "b", "src"]

    repo.git("config", "--unset", "status.showUntrackedFiles")
    repo.at("unborn").init().write({"file": ""})
    repo.git("worktree", "add", ".worktrees/x", "-b", "private")
    repo.at(".worktrees/x").commit({"plan": ""})
    assert push(".") == [
        "Not sent to the sandbox:",
        "  .worktrees/x is a linked worktree",
        "  unborn/ is a repository with no commit",
    ]
    assert sandbox.sh("ls -A").split() == ".git .gitignore a b key nested src".split()
    assert repo.berth("pull", sandbox.id).endswith(": no changes\n")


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
