import subprocess

from support.contract import REPOSITORY
from support.stack import Stack


def test_an_installation_runs_a_sandbox(tmp_path):
    subprocess.run(["cmake", "--install", REPOSITORY / "build", "--prefix", tmp_path], check=True)
    stack = Stack("--pool", "0")
    stack.program = tmp_path / "bin/berth"
    with stack:
        assert stack.cli("run", "--", "echo", "installed").stdout == b"installed\n"
    assert (tmp_path / "lib/systemd/system/berth.service").exists()
    for name in ("man/man1/berth.1", "bash-completion/completions/berth"):
        assert "berth" in (tmp_path / "share" / name).read_text()
