"""A repository goes into a sandbox, later edits follow it, and its work comes back."""

import os

import pytest
from support.api import Sandbox

FAILED = 125
ODD_NAME = "-odd $(name) 'é'\n\udcff"


def test_a_repository_goes_in_as_it_is_but_without_secrets(repo):
    repo.git("tag", "--annotate", "v1", "--message", "One")
    repo.git("switch", "--create", "private")
    repo.commit({"plan": "hunter2"})
    repo.git("switch", "--create", "topic", "main")
    repo.git("remote", "add", "origin", "https://zoe:hunter2@example.com/app.git?key=hunter2")
    repo.git("remote", "add", "slash", "https://zoe:a/hunter2@example.com/app")
    repo.git("remote", "add", "path", "ssh://git@example.com:22/@zoe/app")
    repo.git("config", "http.extraHeader", "Authorization: hunter2")
    repo.write({"a": "staged\n", "new": "staged\n"}).git("add", "a", "new")
    repo.write({"a": "edited\n", ODD_NAME: "odd", "run": "", "key.env": "hunter2"})
    repo.write({".git/info/exclude": "mine", "mine": "hunter2", ".git/hooks/pre-commit": "hunter2"})
    (repo.path / "run").chmod(0o755)
    (repo.path / "link").symlink_to("/etc/passwd")
    (repo.path / "b").unlink()
    status = repo.git("status", "--short", "--branch")
    before = repo.state(but="objects")

    with repo.at("src").sandbox("in") as sandbox:
        assert repo.state(but="objects") == before
        assert sandbox.sh("git status --short --branch") == status
        assert sandbox.sh(
            "pwd; cat a; git show :a; git describe; git config user.name; git remote get-url origin"
            "; git remote get-url path; readlink link; test -x run && git fsck --no-dangling"
        ).splitlines() == [
            "/home/user/my project",
            "edited",
            "staged",
            "v1",
            'Zoë "Z" Tester',
            "https://example.com/app.git",
            "ssh://git@example.com:22/@zoe/app",
            "/etc/passwd",
        ]
        everything = "git cat-file --batch-all-objects --batch; find ~ -type f -exec cat {} +"
        assert b"hunter2" not in sandbox.exec("sh", "-c", everything).stdout
        assert repo.berth("pull", "in") == "berth/in: no changes\n"
        assert repo.git("show", f"berth/in:{ODD_NAME}") == "odd"


def test_run_starts_in_the_repository(repo):
    assert repo.berth("run", "--repo", ".", "--", "cat", "src/c") == "c\n"


def test_work_comes_back_as_a_branch_and_nothing_else_changes(repo):
    with repo.sandbox("my work") as sandbox:
        sandbox.sh(
            "echo 2 >> a; git commit -qam $'Fix \\e[31mit'; git tag theirs; git branch other"
            "; rm b; echo new > $'new\\e'; echo x > x.env"
        )
        repo.write({"src/c": "mine\n"})
        before = repo.state(but="objects")
        summary = repo.berth("pull", "my work").splitlines()

        assert summary[0] == "berth/my-work: 1 commit, 3 files changed, +2 -1"
        assert summary[1].endswith(" Fix \\x1b[31mit")
        assert summary[2:] == ["  a  +1 -0", "  b  +0 -1", "  new\\x1b  +1 -0"]
        after = repo.state(but="objects")
        assert before.items() <= after.items()
        assert {path.name for path in after.keys() - before.keys()} == {"my-work"}
        assert not list(repo.path.glob(".git/objects/tmp*"))
        assert repo.git("rev-parse", "berth/my-work^") == sandbox.sh("git rev-parse HEAD")
        assert sandbox.sh("git status --short").startswith("D b\n??")
        repo.git("fsck", "--strict")

        tip = repo.git("rev-parse", "berth/my-work")
        repo.berth("pull", "my work")
        assert repo.git("rev-parse", "berth/my-work") == tip


def test_a_pull_keeps_the_users_commits_and_checkout(repo):
    with repo.sandbox("keep") as sandbox:
        sandbox.sh("echo 1 > a")
        repo.berth("pull", "keep")
        repo.git("switch", "berth/keep")
        sandbox.sh("echo 2 > a")
        assert "is checked out" in repo.berth("pull", "keep", status=FAILED)

        repo.commit({"b": "mine\n"}).git("switch", "main")
        before = repo.state()
        assert "commits that the sandbox does not have" in repo.berth("pull", "keep", status=FAILED)
        assert "checked out" in repo.berth("pull", "keep", "--branch", "main", status=FAILED)
        assert "not a valid name" in repo.berth("pull", "keep", "--branch=-x", status=FAILED)
        assert repo.state() == before
        repo.berth("pull", "keep", "--branch", "other")
        assert repo.git("show", "other:a") == "2"

    # Another sandbox of the same name may not replace this one's work.
    with repo.sandbox("keep"):
        assert "does not have" in repo.berth("pull", "keep", "--branch", "other", status=FAILED)


def test_a_push_keeps_the_sandboxs_own_work(repo):
    with repo.sandbox("push") as sandbox:
        sandbox.sh("echo theirs > a; echo theirs > extra; echo built > out.env")
        (repo.path / "src/c").unlink()
        repo.write({"b": "mine\n", "new": "mine\n"}).berth("push", "push")
        assert sandbox.sh("cat a b new extra; ls").split() == (
            "theirs mine mine theirs a b extra new out.env".split()
        )

        repo.write({"a": "mine\n", "b": "again\n", "extra": "mine\n"})
        checksums = "find ~ -type f ! -path '*/objects/??/*' -exec cksum {} +"
        before = sandbox.sh(checksums)
        assert "own changes to:\n  a\n  extra\n" in repo.berth("push", "push", status=FAILED)
        assert sandbox.sh(checksums) == before

        sandbox.sh("git add -A; git commit -qm Theirs")
        repo.commit({})
        assert "commits of its own" in repo.berth("push", "push", status=FAILED)
        repo.berth("push", "--force", "push")
        assert sandbox.sh("git status --short; git rev-parse HEAD; cat a out.env").split() == [
            repo.git("rev-parse", "HEAD"),
            "mine",
            "built",
        ]


def test_a_push_replaces_a_directory_with_a_file_and_back(repo):
    with repo.sandbox("swap") as sandbox:
        repo.git("rm", "-r", "src", "a")
        repo.write({"src": "file\n", "a/inside": "directory\n"}).berth("push", "swap")
        assert sandbox.sh("cat src a/inside") == "file\ndirectory"
        repo.write({"only-new": "new\n"}).berth("push", "swap")
        assert sandbox.sh("git status --short") == repo.git("status", "--short")


def test_work_goes_back_and_forth(repo):
    with repo.sandbox("loop") as sandbox:
        for number in (1, 2):
            sandbox.sh(f"echo {number} > a")
            repo.berth("pull", "loop")
            repo.git("merge", "--ff-only", "berth/loop")
        repo.commit({"a": "3\n"}).berth("push", "loop")
        assert sandbox.sh("git status --short; cat a") == "3"

        sandbox.sh("echo 4 > a; git commit -qam Four; echo unfinished > b")
        repo.berth("pull", "loop")
        repo.git("switch", "--create", "next", "berth/loop^")
        repo.commit({"a": "5\n"}).berth("push", "loop")
        assert sandbox.sh("git status --short --branch; cat a") == "## next\n M b\n5"


def test_a_push_after_a_merge_undoes_nothing(repo):
    with repo.sandbox("merged") as sandbox:

        def pull_and_merge():
            repo.berth("pull", "merged")
            repo.git("merge", "--no-edit", "berth/merged")

        def status_after_push():
            repo.berth("push", "merged")
            status = sandbox.sh("git diff --name-status; git ls-files -o; git checkout -q .")
            return status.split()

        # The sandbox takes back what the user has merged.
        sandbox.sh("echo bad > a; echo 1 > debug")
        pull_and_merge()
        sandbox.sh("echo a > a; rm debug; echo 2 > b")
        assert status_after_push() == "M a M b D debug".split()

        # The user takes back what they have merged.
        sandbox.sh("echo 1 > junk")
        pull_and_merge()
        (repo.path / "junk").unlink()
        repo.commit({})
        sandbox.sh("echo 2 > b")
        assert status_after_push() == "M b".split()

        # Another push comes between the pull and the merge.
        sandbox.sh("echo worse > a")
        repo.berth("pull", "merged")
        repo.commit({"src/c": "mine\n"}).berth("push", "merged")
        repo.git("merge", "--no-edit", "berth/merged")
        sandbox.sh("echo bad > a; echo c > src/c")
        assert status_after_push() == "M a M src/c".split()

        # The pull reads a copy, and the push wakes the sandbox.
        sandbox.sh("echo 1 > junk")
        repo.berth("suspend", "merged")
        pull_and_merge()
        (repo.path / "junk").unlink()
        repo.commit({}).berth("wake", "merged")
        sandbox.sh("echo 2 > b")
        repo.berth("suspend", "merged")
        assert status_after_push() == "M b".split()

        # The user takes the files without a commit.
        sandbox.sh("echo 3 > b")
        repo.berth("pull", "merged")
        repo.git("restore", "--source=berth/merged", ".")
        sandbox.sh("echo b > b")
        assert status_after_push() == []


@pytest.mark.parametrize("way", ["squash", "restore", "squash from a copy"])
def test_a_push_does_not_bring_back_what_the_sandbox_has_undone(repo, way):
    with repo.sandbox("undone") as sandbox:

        def assert_refused():
            refusal = repo.berth("push", "undone", status=FAILED)
            assert "undone changes that you pulled:\n  a\n  debug\n  src/c\nRun" in refusal
            assert sandbox.sh("cat a src/c; ls").split() == "a c a b good src".split()

        sandbox.sh("echo bad | tee a debug; rm src/c; echo 1 > good")
        if "copy" in way:
            repo.berth("suspend", "undone")
        repo.berth("pull", "undone")
        if way == "restore":
            repo.git("restore", "--source=berth/undone", ".")
            repo.write({"b": "mine\n"})
        else:
            repo.git("merge", "--squash", "berth/undone")
            repo.commit({"a": "bad, and edited\n", "b": "mine\n"})
        repo.git("branch", "-D", "berth/undone")
        if "copy" in way:
            repo.berth("wake", "undone")
        sandbox.sh("git checkout -q a src/c; rm debug; git gc -q --prune=now")
        assert_refused()

        # Git sees nothing to merge in a change that has been undone.
        repo.berth("pull", "undone")
        if way != "restore":
            repo.git("merge", "--no-edit", "berth/undone")
        assert_refused()

        (repo.path / "debug").unlink()
        repo.git("restore", "--source=berth/undone", "a", "src/c")
        repo.berth("push", "undone")
        assert sandbox.sh("cat a b good") == "a\nmine\n1"
        for content in ("2", "3"):
            repo.write({"good": content}).berth("push", "undone")
        assert sandbox.sh("cat good") == "3"
        assert sandbox.record()["metadata"] == {}
        repo.berth("push", "--force", "undone")
        assert sandbox.sh("git for-each-ref 'refs/berth-pulled-*'; git fsck --no-dangling") == ""


def test_other_clones_and_forks_know_of_a_pull_from_a_copy(repo):
    other = repo.at("../other")
    repo.git("clone", "--no-local", ".", str(other.path))
    with repo.sandbox("parent", "--metadata", "team=blue") as parent:
        before = repo.berth("checkpoint", "parent").strip()
        parent.sh("echo bad > a")
        repo.berth("suspend", "parent")
        repo.berth("pull", "parent")
        repo.berth("wake", "parent")
        parent.sh("git checkout -q a")
        parent.api.operate("PATCH", parent.path, {"metadata": {"team": "red"}})
        undone = "undone changes that you pulled:\n  a\n"

        # The second fork never had the work, so a merge must not count as a state that both had.
        repo.git("merge", "berth/parent")
        for options in ([], ["--snapshot", before]):
            with Sandbox(parent.api, repo.berth("fork", "parent", *options).strip()) as fork:
                assert undone in repo.berth("push", fork.id, status=FAILED)
                assert fork.sh("cat a") == "a"

        other.write({"a": "bad\n", "b": "2\n"})
        assert "lacks what was taken" in other.berth("push", "parent", status=FAILED)
        other.git("fetch", "origin")
        assert undone in other.berth("push", "parent", status=FAILED)

        # A push that delivers the pull also keeps its tree from git gc.
        other.write({"a": "a\n"}).berth("push", "parent")
        assert parent.record()["metadata"] == {"team": "red"}
        parent.sh("git gc -q --prune=now")
        assert undone in other.write({"a": "bad\n"}).berth("push", "parent", status=FAILED)


def test_what_is_not_pulled_is_named(repo):
    with repo.sandbox("rest") as sandbox:
        sandbox.sh(
            "git switch -qc side; git commit -q --allow-empty -m Side; git switch -q main"
            "; echo 2 > a; git stash -q; git worktree add -q --detach inner; git init -q unborn"
            "; mkdir closed; touch closed/file secret; chmod 0 closed secret"
            "; git worktree add -q --detach $'/tmp/out\\e'"
        )
        summary = repo.berth("pull", "rest").splitlines()
        assert summary[:2] == ["berth/rest: no changes; not all was pulled", "Left in the sandbox:"]
        assert sorted(summary[2:]) == [
            "  /tmp/out\\x1b is a linked worktree",
            "  closed/ cannot be read",
            "  inner is a linked worktree",
            "  refs/stash has stashed changes",
            "  secret cannot be read",
            "  side is another branch with new commits",
            "  unborn/ is a repository with no commit",
        ]
        repo.commit({"b": "2\n"}).berth("push", "rest")
        assert sandbox.sh("cat b") == "2"


def test_ignored_files_are_overwritten_on_neither_side(repo):
    with repo.write({"z.env": "mine", "y.env": "mine"}).sandbox("ignored") as sandbox:
        sandbox.sh(
            "touch $(seq 30) z.env only-there.env; mkdir y.env; touch y.env/file; git add -f ."
            "; git commit -qm All; git rm -qr y.env; git commit -qm Less"
        )
        before = repo.state()
        assert repo.berth("pull", "ignored", status=FAILED).endswith(":\n  y.env\n  z.env\n")
        assert repo.state() == before
        summary = repo.berth("pull", "ignored", "--allow-ignored")
        assert summary.endswith("overwrites files that you ignore:\n  y.env\n  z.env\n")

        sandbox.sh("echo theirs | tee a.env b.env same.env; mkdir c; echo theirs > c/file")
        files = {"a.env": "mine", "b.env/file": "mine", "c": "mine", "same.env": "theirs\n"}
        repo.write(files).git("add", "--force", *files)
        refusal = repo.berth("push", "ignored", status=FAILED)
        assert "own changes to:\n  a.env\n  b.env\n  c/file\nRun" in refusal
        assert sandbox.sh("cat a.env b.env c/file same.env").split() == ["theirs"] * 4
        repo.berth("push", "--force", "ignored")
        assert sandbox.sh("cat a.env b.env/file c") == "mine" * 3


def test_only_what_changed_is_sent(repo):
    repo.write({"large": os.urandom(1 << 20)})
    with repo.sandbox("small") as sandbox:
        repo.write({"a": "2\n"}).berth("push", "small")
        assert sandbox.sh("find .git -name '*.pack' -size +2k | wc -l") == "1"
        sandbox.sh("echo 3 > b")
        repo.berth("pull", "small")
        (pack,) = repo.path.glob(".git/objects/pack/*.pack")
        assert pack.stat().st_size < 2048


@pytest.mark.parametrize(
    ("action", "state"),
    [("suspend", "suspended"), pytest.param("stop", "stopped", marks=pytest.mark.slow)],
)
def test_a_pull_leaves_a_sandbox_that_is_not_running_as_it_is(repo, api, action, state):
    with repo.sandbox("resting") as sandbox:
        sandbox.sh("echo 2 > a")
        repo.berth(action, "resting")
        before = {each["id"] for each in api.all_of("/sandboxes")}
        repo.berth("pull", "resting")
        assert repo.git("show", "berth/resting:a") == "2"
        assert sandbox.record()["state"] == state
        assert {each["id"] for each in api.all_of("/sandboxes")} <= before


def test_a_rollback_and_a_snapshot_know_what_they_were_sent(repo):
    with repo.sandbox("rewound") as sandbox:
        snapshot = repo.berth("checkpoint", "rewound").strip()
        sandbox.sh("echo 2 > a; git commit -qam Two")
        repo.write({"b": "2\n"}).berth("push", "rewound")
        repo.berth("pull", "rewound")
        repo.berth("rollback", "rewound", snapshot)
        assert repo.berth("pull", "rewound") == "berth/rewound: no changes\n"
        assert repo.git("rev-parse", "berth/rewound") == repo.git("rev-parse", "main")
        assert repo.berth("run", "--snapshot", snapshot, "--repo", ".", "cat", "b") == "2\n"
