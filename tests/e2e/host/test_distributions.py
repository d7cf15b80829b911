"""What differs between distributions and between the versions of their libraries."""

import io
import socketserver
import struct
import threading
import time
import zipfile
from pathlib import Path

import pytest
from support.prepared import PreparedStack
from support.stack import BIN
from support.waiting import eventually

SLOW_SECONDS = 3


def wheel_of(name):
    """A wheel of version 999."""
    info = f"{name}-999.dist-info"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", "__version__ = '999'\n")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 999\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return archive.getvalue()


@pytest.mark.slow
def test_pip_upgrades_packages_that_apt_installed(sandbox):
    """`wheel` comes with the template, and `egg` stands for one that a user installs later."""
    for name in "wheel", "egg":
        sandbox.put(f"/tmp/{name}-999-py3-none-any.whl", wheel_of(name))
    sandbox.sh("""set -e; cd /tmp
        files=egg/usr/lib/python3/dist-packages
        mkdir -p egg/DEBIAN $files/egg $files/egg-1.egg-info
        printf 'Package: egg\\nVersion: 1\\nArchitecture: all\\n' > egg/DEBIAN/control
        printf 'Metadata-Version: 1.1\\nName: egg\\nVersion: 1\\n' > $files/egg-1.egg-info/PKG-INFO
        echo egg > $files/egg-1.egg-info/top_level.txt
        touch $files/egg/__init__.py
        dpkg-deb --root-owner-group --build egg
        sudo apt-get install --yes ./egg.deb
        pip install --no-index --upgrade ./*.whl""")
    program = "import egg, wheel; print(egg.__version__, wheel.__version__)"
    assert sandbox.sh(f"python3 -c '{program}'").split() == ["999", "999"]


def stack_inside(tmp_path, namespaces, preparation, *options):
    """A stack whose `berth up` runs in new namespaces, after a shell command."""
    stack = PreparedStack("--pool", "0", *options)
    stack.program = tmp_path / "berth"
    stack.program.write_text(f"""#!/bin/bash
        [ "$1" = up ] || exec {BIN}/berth "$@"
        exec unshare {namespaces} bash -ec '{preparation}; exec {BIN}/berth "$@"' bash "$@"
    """)
    stack.program.chmod(0o755)
    return stack


class NameServer(socketserver.BaseRequestHandler):
    """Has every name but gone.example.com. Like a cache, it is slow only at first for slow.*."""

    def handle(self):
        query, connection = self.request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode().lower())
            at += length + 1
        name = ".".join(labels)
        first_asked = self.server.asked.setdefault(name, time.monotonic())
        if labels[0] == "slow":
            time.sleep(max(0, first_asked + SLOW_SECONDS - time.monotonic()))
        exists = name != "gone.example.com"
        head = struct.pack("!5H", 0x8180 if exists else 0x8183, 1, exists, 0, 0)
        record = struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 10, 9, 0, 1) if exists else b""
        connection.sendto(query[:2] + head + query[12 : at + 5] + record, self.client_address)


@pytest.fixture
def name_server():
    with socketserver.ThreadingUDPServer(("127.0.0.1", 0), NameServer) as server:
        server.asked = {}
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_names_are_looked_up_as_they_are_and_slow_answers_are_awaited(tmp_path, name_server):
    options = "--dns", f"127.0.0.1:{name_server.server_address[1]}"
    options += "--allow-private", "10.9.0.0/24"
    with stack_inside(tmp_path, "--uts", "hostname host.corp.example", *options) as stack:
        names = [f"{label}.example.com" for label in ("gone", "a", "b", "c", "d", "slow")]
        script = 'for name; do getent ahostsv4 "$name" > /dev/null; echo $?; done'
        run = "run", "--allow", "*.example.com", "--", "env", "RES_OPTIONS=attempts:1 timeout:30"
        statuses = stack.cli(*run, "sh", "-c", script, "sh", *names).stdout.split()
    assert statuses == [b"2", b"0", b"0", b"0", b"0", b"0"]
    assert list(name_server.asked) == names


@pytest.mark.skipif(
    not Path("/sys/fs/cgroup/cgroup.controllers").exists(),
    reason="needs cgroup v2, which tests/nested/run has",
)
def test_a_stack_runs_in_a_container_on_cgroup_v2(tmp_path):
    """What a container takes for the root cgroup is an ordinary one, and holds its processes."""
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu +memory +pids")
    container = Path("/sys/fs/cgroup", tmp_path.name)
    container.mkdir()
    enter = f"echo 0 > {container}/cgroup.procs; umount -l /sys/fs/cgroup"
    view = 'exec unshare --cgroup bash -ec "mount -t cgroup2 none /sys/fs/cgroup; \\"\\$@\\"" bash'
    try:
        preparation = f'{enter}; {view} {BIN}/berth "$@"'
        with stack_inside(tmp_path, "--mount", preparation) as stack, stack.api.create() as sandbox:
            assert sandbox.sh("echo contained").strip() == "contained"
            (limit,) = container.glob(f"berth-*/{stack.vm_of(sandbox)}/memory.max")
            assert int(limit.read_text()) == (512 + 384) << 20
    finally:
        eventually(lambda: "populated 0" in (container / "cgroup.events").read_text())
        for procs in sorted(container.rglob("cgroup.procs"), key=lambda path: -len(path.parts)):
            procs.parent.rmdir()
