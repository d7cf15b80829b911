"""`berth` in a terminal, as a person runs it."""

import fcntl
import os
import pty
import re
import struct
import termios
import threading
from contextlib import suppress

from support.waiting import eventually

ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\].*?(\x07|\x1b\\))")


class Terminal:
    def __init__(self, stack, *arguments, **options):
        self.keyboard, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.process = stack.popen(
            *arguments, stdin=device, stdout=device, stderr=device, **options
        )
        os.close(device)
        self.output = b""
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()
        os.close(self.keyboard)
        print(self.text[-3000:])

    def read(self):
        with suppress(OSError):
            while data := os.read(self.keyboard, 1 << 16):
                self.output += data

    @property
    def text(self):
        return ESCAPE_SEQUENCE.sub("", self.output.decode(errors="replace"))

    def expect(self, text, timeout=120):
        """Spaces are ignored, because a full-screen program may move the cursor instead."""

        def is_shown():
            return text.replace(" ", "") in self.text.replace(" ", "")

        eventually(lambda: is_shown() or not self.reader.is_alive(), timeout)
        assert is_shown(), self.text

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def wait(self):
        self.reader.join()
        return self.process.wait()
