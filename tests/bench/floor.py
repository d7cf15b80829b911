"""The floor: QEMU and the agent, with no jail and no service in between."""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import msgpack
from support.docker import run

AGENT = ("192.0.0.2", 1023)
CHUNK = 60 * 1024
FICLONE, TUNSETIFF = 0x40049409, 0x400454CA
TAP_FLAGS = 0x5002  # IFF_TAP | IFF_NO_PI | IFF_VNET_HDR


class Agent:
    """The guest protocol of schemas/records/guest.def."""

    def __init__(self, connection):
        self.connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect(AGENT)
        self.input = connection.makefile("rb")

    @classmethod
    def beside(cls, vmm):
        """Of the guest of a VMM that Berth runs."""
        enter = ctypes.CDLL(None).setns
        with open("/proc/self/ns/net") as home, open(f"/proc/{vmm}/ns/net") as away:
            assert enter(away.fileno(), 0) == 0
            connection = socket.socket()
            assert enter(home.fileno(), 0) == 0
        return cls(connection)

    def close(self):
        self.input.close()
        self.connection.close()

    def send(self, name, **fields):
        frame = name.encode() + b"\0" + msgpack.packb(fields)
        self.connection.sendall(struct.pack(">I", len(frame)) + frame)

    def until(self, wanted):
        """Returns the fields of the next frame of that name."""
        while True:
            (length,) = struct.unpack(">I", self.input.read(4))
            name, _, fields = self.input.read(length).partition(b"\0")
            assert name != b"failure", msgpack.unpackb(fields)
            if name.decode() == wanted:
                return msgpack.unpackb(fields)

    def greet(self):
        self.send("hello")
        self.until("greeting")

    def run(self, *command):
        self.send("process_start", process_id=uuid.uuid4().hex, argv=command, awaited=True)
        assert not self.until("process_exited").get("exit_code")

    def upload(self, path, data):
        self.send("file_write", place={"path": path})
        self.until("done")
        for start in range(0, len(data), CHUNK):
            self.send("chunk", data=data[start : start + CHUNK])
        self.send("done")
        assert self.until("done")["count"] == len(data)

    def download(self, path):
        self.send("file_read", place={"path": path})
        assert self.until("done")["count"] == self.until("done")["count"]


class BareVmm:
    """Restores snapshots as Berth's own VMM `model` was restored, but needs no namespace made."""

    def __init__(self, stack, model, mib):
        self.arguments = Path(f"/proc/{model}/cmdline").read_text().split("\0")[1:-1]
        at = self.arguments.index("-readconfig")
        memory = "memory-backend-file,id=ram,mem-path=/snapshot/memory,readonly=on,rom=off"
        modules = "id=modules,if=none,format=raw,read-only=on,file.locking=off"
        self.arguments[at : at + 2] = [
            *("-accel", f"tcg,tb-size={mib // 8}", "-m", f"{mib}M"),
            *("-object", f"{memory},size={mib}M"),
            *("-drive", f"{modules},file=/snapshot/modules"),
            *("-device", "virtio-blk-device,drive=modules"),
            *("-device", "virtio-balloon-device,free-page-reporting=on"),
        ]
        self.firmware = f"/proc/{model}/root/firmware"
        self.directory = stack.store / "floor"
        run("ip", "tuntap", "add", "floor", "mode", "tap", "vnet_hdr")
        run("ip", "link", "set", "floor", "address", "06:00:c0:00:00:01", "up")
        run("ip", "address", "add", "192.0.0.1/30", "dev", "floor")

    def command(self, snapshot, tap):
        places = {
            "/firmware": self.firmware,
            "/vm/": f"{self.directory}/",
            "/snapshot/": f"{snapshot}/",
            "fd=3": f"fd={tap}",
        }
        yield "qemu-system-x86_64"
        for argument in self.arguments:
            place = next((place for place in places if place in argument), None)
            yield argument.replace(place, places[place]) if place else argument

    @contextmanager
    def tap(self):
        with open("/dev/net/tun", "r+b", buffering=0) as tap:
            fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", b"floor", TAP_FLAGS))
            neighbour = (AGENT[0], "lladdr", "06:00:c0:00:00:02", "dev", "floor")
            run("ip", "neighbour", "replace", *neighbour)
            self.directory.mkdir()
            try:
                yield tap.fileno()
            finally:
                shutil.rmtree(self.directory)

    @contextmanager
    def restore(self, snapshot, tap):
        with open(snapshot / "disk", "rb") as source, open(self.directory / "disk", "wb") as disk:
            fcntl.ioctl(disk, FICLONE, source.fileno())
        with open(os.devnull, "r+b") as nothing:
            command = list(self.command(snapshot, tap))
            vmm = subprocess.Popen(command, stdin=nothing, stdout=nothing, pass_fds=[tap])
        try:
            agent = Agent(socket.socket())
            # A restored guest runs no program until this.
            agent.send("refresh", time_us=time.time_ns() // 1000)
            agent.until("done")
            yield agent
            agent.close()
        finally:
            vmm.kill()
            vmm.wait()
