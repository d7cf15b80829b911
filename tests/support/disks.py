"""A stack on a small file system of its own, which a test can fill and cut the power of."""

import ctypes
import errno
import fcntl
import functools
import os
import shutil
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.stack import Stack, kill_each, stop_tree
from support.waiting import eventually

MIB, GIB = 1 << 20, 1 << 30
BLOCK = 4096
CLONE_NEWNS = 0x20000
EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@functools.cache
def enter_mount_namespace():
    """What this process mounts from now on ends with it and its children."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        raise OSError(ctypes.get_errno(), "unshare")
    run("mount", "--make-rslave", "/")


def take_all_space(path):
    """Grows a file until its file system, which must be one that the test made, has no room."""
    with open(path, "ab") as file:
        step = GIB
        while step >= BLOCK:
            try:
                os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, step)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                step //= 4


class Disk:
    """ext4 on a loop device, mounted at `path`. Its image is sparse, and has no name."""

    def __init__(self, size):
        enter_mount_namespace()
        self.path = Path(tempfile.mkdtemp(prefix="berth-disk-"))
        self.filler = self.path / "filler"
        with tempfile.NamedTemporaryFile(prefix="berth-disk-") as image:
            image.truncate(size)
            lazily = "lazy_itable_init=1,lazy_journal_init=1"
            run("mkfs.ext4", "-q", "-m", "0", "-b", str(BLOCK), "-E", lazily, image.name)
            self.mount(image.name, "loop")
        self.device = run("findmnt", "--noheadings", "--output", "SOURCE", self.path)
        # The loop device lasts until this is closed, so its number stays over a power cut.
        self.device_fd = os.open(self.device, os.O_RDONLY)

    def mount(self, source, *options):
        # With no timed commits, what nobody has synced is seldom saved by luck.
        options = ",".join(["noinit_itable", "commit=600", *options])
        self.path.mkdir(exist_ok=True)
        run("mount", "-t", "ext4", "-o", options, source, self.path)

    def unmount(self):
        run("umount", "--lazy", self.path)
        # This also unmounts the copies in namespaces that have been made since.
        self.path.rmdir()

    def close(self):
        self.unmount()
        os.close(self.device_fd)

    def free_bytes(self):
        return shutil.disk_usage(self.path).free

    def fill(self, leaving=0):
        """Takes all the free space except `leaving` bytes."""
        take_all_space(self.filler)
        os.truncate(self.filler, max(0, self.filler.stat().st_size - leaving))

    def make_room(self):
        self.filler.unlink()
        # Freed blocks can be used only once the journal has been committed.
        directory = os.open(self.path, os.O_RDONLY)
        os.fsync(directory)
        os.close(directory)

    def cut_power(self):
        """From now on nothing reaches the device, not even what has been written and not synced."""
        directory = os.open(self.path, os.O_RDONLY)
        try:
            assert os.fstat(directory).st_dev == os.fstat(self.device_fd).st_rdev
            fcntl.ioctl(directory, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(directory)

    def restore_power(self):
        """Mounts what had reached the device. Whoever was using the disk must have been killed."""
        self.unmount()
        eventually(self.is_unused)
        self.mount(self.device)

    def is_unused(self):
        try:
            os.close(os.open(self.device, os.O_RDONLY | os.O_EXCL))
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return False
        return True


class DiskStack(Stack):
    """Its state directory, with the database, the store and the objects, is on `disk`."""

    def __init__(self, *arguments, disk_size=16 * GIB, **keywords):
        self.disk = Disk(disk_size)
        super().__init__(*arguments, **keywords)
        self.state = self.disk.path / "state"
        self.environment["BERTH_STATE"] = str(self.state)
        # A stack would outlive a test that is killed, and keep the disk mounted.
        self.cleaner = subprocess.Popen(
            ["sh", "-c", 'read -r _; exec "$0" down --purge', self.program],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=self.environment,
            start_new_session=True,
        )

    def __exit__(self, *_):
        try:
            self.disk.filler.unlink(missing_ok=True)
            super().__exit__()
        finally:
            self.cleaner.communicate()
            self.disk.close()

    def fill(self, leaving=0):
        self.disk.fill(leaving)

    def make_room(self):
        self.disk.make_room()

    @contextmanager
    def full_disk(self):
        self.fill()
        try:
            yield
        finally:
            self.make_room()

    def cut_power(self):
        """Every process ends, and what was not synced is lost. `up` starts the stack again."""
        # They are killed last, since their end unmounts the store, which would sync it.
        processes = stop_tree(self.supervisor())
        try:
            self.disk.cut_power()
        finally:
            kill_each(processes)
        self.disk.restore_power()
