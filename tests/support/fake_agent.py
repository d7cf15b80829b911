"""Run as root in a guest, this stops the agent and answers in its place.

A test says how by writing JSON to the file /replies. It has a reply for each kind of request, or
for "*": bytes to send `first`, bytes to send `again` forever with a `pause` in between, and whether
to `close` the connection afterwards.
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
replies = {"*": {"first": "", "again": "", "pause": 0, "close": True}}


def frames(connection):
    with connection.makefile("rb") as reader:
        while len(head := reader.read(4)) == 4:
            yield reader.read(*struct.unpack(">I", head))


def receive_replies(connection, incoming):
    global replies
    text = b""
    connection.sendall(DONE)
    while (frame := next(incoming)).startswith(CHUNK_START):
        value = frame.removeprefix(CHUNK_START)
        text += value[{0xC4: 2, 0xC5: 3}[value[0]] :]
    replies = json.loads(text)
    connection.sendall(DONE)


def serve(connection):
    with connection, contextlib.suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        incoming = frames(connection)
        for frame in incoming:
            name = frame.partition(b"\0")[0].decode()
            if name == "file_write" and b"/replies" in frame:
                receive_replies(connection, incoming)
                continue
            reply = replies.get(name) or replies["*"]
            connection.sendall(b64decode(reply["first"]))
            again = b64decode(reply["again"])
            while again:
                time.sleep(reply["pause"])
                connection.sendall(again)
            if reply["close"]:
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
