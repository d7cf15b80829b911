"""A repository goes into a sandbox, later edits follow it, and its work comes back."""

import os

import pytest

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
