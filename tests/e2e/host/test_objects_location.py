"""A stack does not start with object storage other than the one that has its snapshots."""

import subprocess

import pytest
from support.guest import put_word_in_memory, word_in_memory
from support.prepared import PreparedStack

pytestmark = pytest.mark.slow


def test_snapshots_move_only_when_the_operator_has_copied_them():
    with PreparedStack("--pool", "0") as stack:
        stack.home.chmod(0o755)
        old, new = stack.state / "objects", stack.home / "objects"
        sandbox = stack.api.create()
        put_word_in_memory(sandbox, "word")
        stack.down()

        def refusal(*flags):
            done = stack.cli("up", "-d", "--port", str(stack.port), *flags, status=125)
            return done.stderr.decode()

        assert "an absolute path, not 'objects'" in refusal("--objects", "objects")
        assert f"{old} holds snapshots; copy its contents to {new}" in refusal("--objects", new)
        subprocess.run(["cp", "--archive", old, new], check=True)
        old.rename(stack.state / "objects.old")
        assert "Permission denied" in refusal("--objects", stack.home / "mistyped")
        stack.up("--objects", new)
        assert word_in_memory(sandbox) == "word"

        stack.down()
        for flags in (), ("--objects", stack.home / "mistyped"):
            assert f"keeps its snapshots in {new}, so give --objects" in refusal(*flags)

        (stack.home / "link").symlink_to(new)
        for spelling in f"{stack.home}/link/", new.relative_to("/"):
            stack.up("--objects", spelling)
            assert word_in_memory(sandbox) == "word"
            stack.down()
