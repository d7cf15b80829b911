"""Run as root in a guest, this stops the agent and answers in its place, as it is told to.

A file written to /lie is JSON that gives a play for each kind of request, or for "*": bytes to send
`first`, bytes to send `again` for ever with a `pause` between, and whether to `hang_up`.
"""

import contextlib
import ctypes
import json
import os
import socket
import struct
import threading
import time
from base64 import b64decode

PTRACE_ATTACH, SYS_PIDFD_GETFD = 16, 438
DONE = b"\0\0\0\6done\0\x80"
CHUNK_START = b"chunk\0\x81\xa4data"
libc = ctypes.CDLL(None)
plays = {"*": {"first": "", "again": "", "pause": 0, "hang_up": True}}


def frames(connection):
    with connection.makefile("rb") as reader:
        while len(head := reader.read(4)) == 4:
            yield reader.read(*struct.unpack(">I", head))


def learn(connection, incoming):
    global plays
    text = b""
    connection.sendall(DONE)
    while (frame := next(incoming)).startswith(CHUNK_START):
        value = frame.removeprefix(CHUNK_START)
        text += value[{0xC4: 2, 0xC5: 3}[value[0]] :]
    plays = json.loads(text)
    connection.sendall(DONE)


def serve(connection):
    with connection, contextlib.suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        incoming = frames(connection)
        for frame in incoming:
            name = frame.partition(b"\0")[0].decode()
            if name == "file_write" and b"/lie" in frame:
                learn(connection, incoming)
                continue
            play = plays.get(name) or plays["*"]
            connection.sendall(b64decode(play["first"]))
            again = b64decode(play["again"])
            while again:
                time.sleep(play["pause"])
                connection.sendall(again)
            if play["hang_up"]:
                return


def take_the_agents_listener():
    agent = os.pidfd_open(1)
    assert libc.ptrace(PTRACE_ATTACH, 1, None, None) == 0
    os.waitpid(1, 0)
    for fd in os.listdir("/proc/1/fd"):
        if os.readlink(f"/proc/1/fd/{fd}").startswith("socket:"):
            taken = socket.socket(fileno=libc.syscall(SYS_PIDFD_GETFD, agent, int(fd), 0))
            if taken.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                listener = taken
            elif taken.family == socket.AF_INET:
                with contextlib.suppress(OSError):
                    taken.shutdown(socket.SHUT_RDWR)
    listener.setblocking(True)
    return listener


if __name__ == "__main__":
    listener = take_the_agents_listener()
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
