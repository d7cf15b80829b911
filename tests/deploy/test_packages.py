"""Berth built from a clone, and installed from there and from its .deb."""

import os

import pytest
from support.contract import REPOSITORY
from support.docker import run
from support.stack import Stack
from support.waiting import eventually

from deploy.docker import PROXY

pytestmark = pytest.mark.timeout(3600)
PYTHON = ("run", "--", "python3", "-c", "print(6 * 7)")
RIGHTS = [
    *("--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--cap-add=SYS_PTRACE"),
    *("--device=/dev/loop-control", "--device-cgroup-rule=b 7:* rwm", "--device=/dev/net/tun"),
    *("--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Of what is committed. The clone is gone by the time that either is used."""
    top = tmp_path_factory.mktemp("packages")
    clone = top / "clone"
    run("git", "-c", "safe.directory=*", "clone", f"file://{REPOSITORY}", clone)
    run("cmake", "-G", "Ninja", "-B", "build", cwd=clone)
    run("cmake", "--build", "build", "--target", "package", cwd=clone)
    run("cmake", "--install", "build", "--prefix", top / "prefix", cwd=clone)
    next(clone.glob("build/*.deb")).rename(top / "berth.deb")
    run("rm", "-r", clone)
    return top


def test_an_installed_clone_runs_a_sandbox(built):
    stack = Stack("--pool", "0")
    stack.program = built / "prefix/bin/berth"
    with stack:
        assert stack.cli(*PYTHON).stdout == b"42\n"


def test_the_package_runs_under_systemd_and_an_upgrade_loses_nothing(docker, built):
    docker.build("packages", "packages")
    (built / "Dockerfile").write_text(f"""FROM packages
        ENV http_proxy={PROXY}
        RUN apt-get install --yes --no-install-recommends systemd
        COPY berth.deb /
        RUN apt-get install --yes --no-install-recommends /berth.deb
        RUN mkdir /etc/berth && echo http_proxy={PROXY} > /etc/berth/berth.env
        RUN systemctl mask getty.target systemd-sysctl systemd-binfmt systemd-modules-load
        RUN systemctl disable postgresql
        ENV container=docker http_proxy=
    """)
    docker("build", "--tag", "host", built)
    # Its view of the host's cgroups is its own part of them, and of /dev only the loop devices.
    boot = """
        findmnt -lnt cgroup,cgroup2 -o TARGET | xargs -n1 mount -o remount,bind,rw
        for n in $(seq 0 255); do mknod /dev/loop$n b 7 $n; done
        mount --bind /proc/sys/net /proc/sys/net; mount -o remount,bind,rw /proc/sys/net
        exec /lib/systemd/systemd"""
    seed = f"--volume={os.environ['BERTH_CACHE']}/templates/seed:/var/cache/berth/templates/seed:ro"
    host = docker(
        "run", "--detach", *RIGHTS, "--tmpfs=/run", seed, "host", "sh", "-c", boot
    ).strip()

    def shell(script):
        return docker("exec", host, "sh", "-ec", script)

    try:
        eventually(lambda: shell("systemctl is-active basic.target"), 120, 1)
        shell("systemctl enable --now berth")
        assert docker("exec", host, "berth", *PYTHON) == "42\n"
        shell("berth create --name work; berth exec work -- sh -c 'echo kept > /dev/shm/note'")
        first = shell("systemctl show --property MainPID berth")
        shell("dpkg --install /berth.deb")
        assert shell("systemctl show --property MainPID berth") not in (first, "MainPID=0\n")
        assert shell("berth exec work -- cat /dev/shm/note") == "kept\n"

        shell("""tr '\\0' '\\n' < /proc/$(pidof berth-pool)/environ > /etc/berth/pool.env
            echo BERTH_HEALTH_ADDRESS=127.0.0.1:7079 >> /etc/berth/pool.env
            systemctl start berth@pool""")
        eventually(lambda: shell("curl -fsS http://127.0.0.1:7079/readyz && echo ready"))

        shell("dpkg --purge berth; test -d /var/lib/berth/postgres")
        assert shell("pidof berth berth-keeper berth-pool || true") == ""
    finally:
        print(shell("journalctl --lines 40; tail -n 20 /var/lib/berth/berth.log || true"))
        docker("rm", "--force", host)
