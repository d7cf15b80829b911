"""`berth ssh` and `berth ssh-config`, with OpenSSH's own clients, rsync and git."""

import os
import pty
import shlex
import socket
import subprocess

import pytest
from support.guest import act
from support.stack import Program, free_port
from support.templates import Build, run
from support.waiting import eventually

OWN_SETTINGS = b"# Mine\r\nHost *\r\n    User someone\r\n    ForwardAgent yes\r\n"


class User:
    """Someone who has run `berth ssh-config`, and whose programs know nothing else of Berth."""

    def __init__(self, stack, home, *options):
        self.stack = stack
        self.home = home
        self.config = home / ".ssh/config"
        self.options = options
        # ssh takes its home directory from the password database, so it is given the file.
        self.ssh = ["ssh", "-F", str(self.config)]
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "GIT_SSH_COMMAND": shlex.join(self.ssh),
        }

    def set_up(self, status=0):
        environment = {**self.stack.environment, "HOME": str(self.home)}
        return self.stack.cli("ssh-config", *self.options, env=environment, status=status)

    def run(self, *command, status=0, input=b""):
        done = subprocess.run(
            command, env=self.environment, cwd=self.home, input=input, capture_output=True
        )
        assert done.returncode == status, done
        return done

    def sh(self, host, script, *options, **more):
        done = self.run(*self.ssh, *options, f"{host}.berth", script, **more)
        assert done.stderr == b""
        return done.stdout.decode().strip()

    def settings(self, host):
        lines = self.run(*self.ssh, "-G", host).stdout.decode().splitlines()
        return dict(line.split(" ", 1) for line in lines)


@pytest.fixture(scope="module")
def user(stack, tmp_path_factory):
    someone = User(stack, tmp_path_factory.mktemp("a home"))
    someone.config.parent.mkdir()
    someone.config.write_bytes(OWN_SETTINGS)
    someone.set_up()
    return someone


def test_berth_ssh_needs_no_set_up_and_wakes_the_sandbox(stack, api):
    with api.create(name="Over-SSH", env={"NOTE": "two\nlines 'quoted'"}) as sandbox:
        act(sandbox, "suspend")
        script = 'echo "$USER $PWD $NOTE"; cat; echo no >&2; env | grep BERTH_SSH; exit 7'
        done = stack.cli("ssh", "Over-SSH", "--", script, input=bytes(range(256)), status=7)
        assert done.stdout == b"user /home/user two\nlines 'quoted'\n" + bytes(range(256))
        assert done.stderr == b"no\n"
        assert stack.cli("ssh", "-u", "root", sandbox.id, "--", "id", "-u").stdout == b"0\n"
        act(sandbox, "stop")
        assert b"berth start Over-SSH" in stack.cli("ssh", sandbox.id, status=125).stderr
    assert b"no sandbox 'nonesuch'" in stack.cli("ssh", "nonesuch", status=125).stderr


def test_a_login_has_a_terminal_and_opens_no_port(stack, shared):
    listening = shared.sh("ss -Hltn")
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = {**stack.environment, "TERM": "vt100"}
    with Program([stack.program, "ssh", shared.id], env=environment, **terminal) as login:
        os.close(theirs)
        os.write(ours, b'echo "$TERM on $(tty)"\n')
        screen = b""
        while b"vt100 on /dev/pts/" not in screen:
            screen += os.read(ours, 4096)
        assert shared.sh("ss -Hltn") == listening
        os.write(ours, b"exit 3\n")
        assert login.wait() == 3
    os.close(ours)


def test_scp_sftp_and_rsync_copy_both_ways(user, shared):
    host, content = f"{shared.id}.berth", os.urandom(2 << 20)
    (user.home / "tree").mkdir()
    (user.home / "tree/file").write_bytes(content)
    user.run("scp", "-F", user.config, "-r", "tree", f"{host}:by-scp")
    batch = b"get by-scp/file by-sftp\n"
    user.run("sftp", "-F", user.config, "-b", "-", host, input=batch)
    rsync = "rsync", "-a", "-e", shlex.join(user.ssh)
    user.run(*rsync, "by-sftp", f"{host}:by-rsync")
    user.run(*rsync, f"{host}:by-rsync", "back")
    assert (user.home / "back").read_bytes() == content


def test_git_clones_and_pushes(user, shared):
    shared.sh("git init -q --bare -b main project.git")
    user.run("git", "clone", "-q", f"{shared.id}.berth:project.git")
    git = "git", "-C", "project", "-c", "user.name=A", "-c", "user.email=a@example.com"
    user.run(*git, "commit", "--allow-empty", "-m", "From the host")
    user.run(*git, "push", "origin", "HEAD:main")
    assert shared.sh("git -C project.git log --format=%s") == "From the host"


def test_ports_are_forwarded_both_ways(user, shared):
    """The two forwards meet in the guest, so the bytes go in and come out again."""
    port = free_port()
    with socket.create_server(("127.0.0.1", 0)) as server:
        forwards = [
            f"-L127.0.0.1:{port}:127.0.0.1:4000",
            f"-R4000:127.0.0.1:{server.getsockname()[1]}",
        ]
        command = [*user.ssh, *forwards, f"{shared.id}.berth", "echo ready; cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with Program(command, env=user.environment, **pipes) as tunnel:
            assert tunnel.stdout.readline() == b"ready\n"
            with socket.create_connection(("127.0.0.1", port)) as client, server.accept()[0] as far:
                client.sendall(b"there")
                assert far.recv(5, socket.MSG_WAITALL) == b"there"
                far.sendall(b"back")
                assert client.recv(4, socket.MSG_WAITALL) == b"back"


def test_a_fork_has_its_own_host_key_and_a_name_can_be_reused(user, stack, api):
    def host_key(name):
        log = user.run(*user.ssh, "-v", f"{name}.berth", "true").stderr.decode()
        return next(line for line in log.splitlines() if "Server host key:" in line)

    with api.create(name="reused") as parent:
        first = host_key("reused")
        fork = stack.cli("fork", parent.id).stdout.decode().strip()
        assert host_key(fork) != first
        stack.cli("rm", fork)
        act(parent, "pause")
        assert host_key("reused") == first
    with api.create(name="reused"):
        assert user.sh("reused", "echo no warning") == "no warning"
    assert not (user.home / ".ssh/known_hosts").exists()


@pytest.mark.parametrize("number", [2, 9], ids=["interrupted", "killed"])
def test_the_server_ends_with_its_client_and_leaves_detached_programs(user, shared, number):
    script = f"setsid sleep 90{number} &> /dev/null & echo ready; yes"
    command = [*user.ssh, f"{shared.id}.berth", script]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with Program(command, env=user.environment, start_new_session=True, **pipes) as client:
        assert client.stdout.readline() == b"ready\n"
        (os.killpg if number == 2 else os.kill)(client.pid, number)
    eventually(lambda: shared.sh("pgrep -f '[s]sh/serve|^yes' || true") == "")
    assert shared.sh(f"pgrep -fc '^sleep 90{number}'; ls -A /dev/shm") == "1"


@pytest.mark.slow
def test_an_image_needs_no_libraries_and_keeps_its_settings(user, api):
    """Its user is root, whose account is locked, and its only programs are a static BusyBox."""
    busybox = "/dev/.berth/modules/busybox"
    steps = [
        {"type": "user", "user": "root"},
        run("mkdir /srv/app && usermod --lock --shell /bin/sh root"),
        {"type": "workdir", "path": "/srv/app"},
        {"type": "env", "env": {"PATH": "/opt/bin:/bin"}},
    ]
    Build(api, "for-ssh", steps=steps).finish()
    with api.create(template="for-ssh") as sandbox:
        sandbox.sh(f"{busybox} ln -sf {busybox} /bin/sh; {busybox} rm -r /usr/lib/*-linux-gnu")
        assert user.sh(sandbox.id, 'echo "$USER $PWD $PATH"') == "root /srv/app /opt/bin:/bin"
        listing = user.run("sftp", "-F", user.config, "-b-", f"{sandbox.id}.berth", input=b"pwd")
        assert b"directory: /srv/app" in listing.stdout


def test_the_configuration_changes_nothing_for_other_hosts(user, shared):
    ours, other = user.settings("work.berth"), user.settings("example.com")
    assert (ours["forwardagent"], ours["stricthostkeychecking"]) == ("no", "true")
    assert (other["forwardagent"], other["user"]) == ("yes", "someone")
    assert other["stricthostkeychecking"] == "ask" and "proxycommand" not in other
    assert user.sh(f"root@{shared.id}", "whoami") == "root"
    assert b"no user 'ghost'" in user.run(*user.ssh, f"ghost@{shared.id}.berth", status=255).stderr
    assert b"no sandbox 'nonesuch'" in user.run(*user.ssh, "nonesuch.berth", status=255).stderr


def test_the_configuration_is_included_once_and_a_link_stays_a_link(stack, tmp_path):
    someone = User(stack, tmp_path)
    someone.config.parent.mkdir()
    someone.config.symlink_to(tmp_path / "dotfile")
    assert b"first line of that file: Include" in someone.set_up(status=125).stderr
    (tmp_path / "dotfile").write_bytes(OWN_SETTINGS)
    (tmp_path / "dotfile").chmod(0o640)
    for _ in range(2):
        someone.set_up()
        include = f'Include "{tmp_path}/.ssh/berth/config"\n\n'.encode()
        assert (tmp_path / "dotfile").read_bytes() == include + OWN_SETTINGS
    assert someone.config.is_symlink() and someone.config.stat().st_mode & 0o777 == 0o640


def test_a_key_from_the_command_line_is_stored_privately(stack, api, shared, tmp_path):
    wrong = User(stack, tmp_path, "--url", api.url, "--token", "wrong")
    wrong.set_up(status=125)
    assert list(tmp_path.iterdir()) == []
    someone = User(stack, tmp_path, "--url", api.url, "--token", api.token)
    someone.set_up()
    assert someone.sh(shared.id, "whoami") == "user"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files if api.token in path.read_text()] == ["client.json"]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
