"""`berth template pull` and `berth refresh`, against a package source of the tests' own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.stack import Stack
from support.waiting import eventually

CACHE = Path(os.environ.get("BERTH_CACHE", "/var/cache/berth"))
TEMPLATE = "image-importer"  # the smallest, and its recipe adds nothing to the packages

# Stands in for mmdebstrap, which needs the real sources: the present template, with skopeo updated.
MMDEBSTRAP = f"""#!/bin/sh -e
for argument; do case $argument in */root) root=$argument ;; esac; done
mkdir "$root"
debugfs -R "rdump / $root" {CACHE}/templates/{TEMPLATE}/disk
rmdir "$root/lost+found"
touch "$root/etc/dpkg/dpkg.cfg.d/99mmdebstrap"
sed -i '/^Package: skopeo$/,/^$/s/^Version: .*/Version: 99/' "$root/var/lib/dpkg/status"
echo updated > "$root/etc/news"
"""


def shell(script, directory):
    subprocess.run(["bash", "-ec", script], cwd=directory, check=True)


def publish(directory):
    """Makes an archive of the packages in a directory."""
    shell(
        """for deb in *.deb; do
            dpkg-deb --field $deb
            echo "Filename: ./$deb"
            echo "Size: $(stat -c %s $deb)"
            echo "SHA256: $(sha256sum < $deb | cut -c-64)"
            echo
        done > Packages
        printf 'Origin: Debian\\nLabel: Debian\\nDate: %s\\nSHA256:\\n %s %s Packages\\n' \\
            "$(date -Ru)" $(sha256sum < Packages | cut -c-64) $(stat -c %s Packages) > Release""",
        directory,
    )


def add_package(directory, name, depends="", contents=""):
    tree = directory / name
    (tree / "DEBIAN").mkdir(parents=True)
    control = f"Package: {name}\nVersion: 99\nArchitecture: amd64\nMaintainer: m\nDescription: d\n"
    (tree / "DEBIAN/control").write_text(control + (f"Depends: {depends}\n" if depends else ""))
    shell(f"{contents}\ndpkg-deb -Znone --build . ../{name}_99_amd64.deb", tree)


@pytest.fixture
def host(tmp_path):
    """A stack, not yet started, with its own cache, package lists and mmdebstrap."""
    cache = tmp_path / "cache"
    for packages in "boot/packages", "boot/ssh-packages":
        shutil.copytree(CACHE / packages, cache / packages)
    for name in "seed", TEMPLATE:
        (cache / "templates" / name).mkdir(parents=True)
        (cache / "templates" / name / "disk").symlink_to(CACHE / "templates" / name / "disk")
        for file in "release.json", "version", "dpkg-status":
            shutil.copy(CACHE / "templates" / name / file, cache / "templates" / name)
    for directory in "archive", "lists/partial", "programs", "none":
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] copy:{tmp_path}/archive ./\n")
    (tmp_path / "apt.conf").write_text(f"""
        Dir::Etc::sourcelist "{tmp_path}/sources.list"; Dir::State::lists "{tmp_path}/lists";
        Dir::Etc::sourceparts "{tmp_path}/none"; Dir::Etc::parts "{tmp_path}/none";
        Dir::Cache "{tmp_path}/none"; Dir::State::status "/dev/null"; APT::Sandbox::User "root";
    """)
    (tmp_path / "programs/mmdebstrap").write_text(MMDEBSTRAP)
    (tmp_path / "programs/mmdebstrap").chmod(0o755)
    add_package(tmp_path / "archive", "unrelated")
    publish(tmp_path / "archive")

    stack = Stack("--pool", "1")
    stack.environment |= {
        "BERTH_CACHE": str(cache),
        "APT_CONFIG": str(tmp_path / "apt.conf"),
        "PATH": f"{tmp_path}/programs:{os.environ['PATH']}",
    }
    subprocess.run(["apt-get", "-qq", "update"], env=stack.environment, check=True)
    yield stack
    shutil.rmtree(stack.home, ignore_errors=True)


def stale(stack):
    lines = stack.cli("doctor", status=None).stdout.decode().splitlines()
    assert not any(line.startswith("unknown") for line in lines)
    return {line.split()[1].rstrip(":"): line for line in lines if line.startswith("stale")}


def offer_updates(archive):
    """The new kernel and SSH server are the present ones in other packages."""
    add_package(archive, "skopeo")
    add_package(archive, "linux-image-cloud-amd64", "linux-image-next")
    unpack = f"for deb in {CACHE}/boot/packages/*.deb; do dpkg-deb -x $deb .; done"
    add_package(archive, "linux-image-next", contents=unpack)
    add_package(archive, "openssh-server", contents=unpack.replace("/packages", "/ssh-packages"))
    publish(archive)


@pytest.mark.slow
@pytest.mark.heavy
def test_new_sandboxes_get_the_updates_and_older_ones_keep_working(host, tmp_path):
    def news(name):
        command = "cat /etc/news /root/note 2> /dev/null; true"
        return host.cli("exec", "--user", "root", name, "--", "sh", "-c", command).stdout.split()

    with host:
        assert stale(host) == {}
        host.cli("create", "--name", "old", "--template", TEMPLATE)
        host.cli("exec", "--user", "root", "old", "--", "sh", "-c", "echo kept > /root/note")
        host.cli("checkpoint", "old", "before")
        host.cli("suspend", "old")
        (warm,) = eventually(host.vms, timeout=120)

        offer_updates(tmp_path / "archive")
        subprocess.run(["apt-get", "-qq", "update"], env=host.environment, check=True)
        found = stale(host)
        assert found.keys() == {"kernel", "ssh", TEMPLATE}
        assert "updates for 1 of its packages; run sudo berth refresh" in found[TEMPLATE]

        old_image = (host.state / "boot-image").read_text().strip()
        assert b"up to date" in host.cli("refresh").stdout
        assert stale(host) == {}
        new_image = (host.state / "boot-image").read_text().strip()
        assert new_image != old_image
        eventually(lambda: warm not in host.vms())
        # So that nothing below can be using it.
        shutil.rmtree(tmp_path / "cache/boot" / old_image)

        host.cli("create", "--name", "new", "--template", TEMPLATE)
        assert news("new") == [b"updated"]
        assert host.cli("ssh", "new", "--", "cat /etc/news").stdout == b"updated\n"
        host.cli("wake", "old")
        assert news("old") == [b"kept"]
        load = "/dev/.berth/modules/modprobe dummy && ls /sys/module/dummy"
        host.cli("exec", "--user", "root", "old", "--", "sh", "-c", load)
        for command in ("stop", "old"), ("start", "old"), ("rollback", "old", "before"):
            host.cli(*command)
        assert news("old") == [b"kept"]


def test_an_old_template_is_stale_and_a_failed_refresh_keeps_it(host, tmp_path):
    version = tmp_path / "cache/templates" / TEMPLATE / "version"
    os.utime(version, (0, 0))
    assert "over 30 days ago" in stale(host)[TEMPLATE]
    (tmp_path / "programs/mmdebstrap").write_text("#!/bin/sh\nexit 1\n")
    assert b"could not be made" in host.cli("refresh", status=125).stderr
    assert version.stat().st_mtime == 0

    os.utime(version)
    (tmp_path / "archive/Packages").unlink()
    (tmp_path / "archive/Release").unlink()
    assert b"updates may be missing" in host.cli("refresh", status=125).stderr


def test_a_recipe_inherits_no_descriptor(host, tmp_path):
    """mmdebstrap gives the number of a descriptor to sh, which takes only one digit."""
    shutil.rmtree(tmp_path / "cache/templates" / TEMPLATE)
    listing = tmp_path / "descriptors"
    (tmp_path / "programs/mmdebstrap").write_text(
        f"#!/bin/sh\nls -l /proc/$$/fd > {listing}; false"
    )
    with open(tmp_path / "inherited", "w") as inherited:
        host.cli("template", "pull", TEMPLATE, status=125, pass_fds=[inherited.fileno()])
    assert "/dev/null" in listing.read_text()
    assert inherited.name not in listing.read_text()
