"""The server's side of a kernel, which is the process that holds a context's variables.

A kernel reads cells from its control socket and writes events there, one JSON object to a line,
ready to be sent to the client. An empty line ends a cell. Its standard output and error are pipes,
so that what its children and native libraries print is captured too.
"""

import asyncio
import codecs
import contextlib
import json
import os
import signal
import socket
from datetime import UTC, datetime

from .languages import Cell, Language
from .web import Connection

READ_SIZE = 1 << 16
INTERRUPT_INTERVAL_SECONDS = 2


def event(kind: str, **fields: object) -> bytes:
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def error_event(name: str, value: str) -> bytes:
    return event("error", name=name, value=value, traceback=f"{name}: {value}")


class _Output:
    def __init__(self, name: str) -> None:
        self.name = name
        self.fd, self.kernel_fd = os.pipe()
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        os.set_blocking(self.fd, False)


class Kernel:
    def __init__(self, language: Language) -> None:
        self.has_ended = False
        self._language = language
        self._loop = asyncio.get_running_loop()
        self._outputs = [_Output("stdout"), _Output("stderr")]
        self._control, self._kernel_control = socket.socketpair()
        self._control.setblocking(False)
        self._pid = 0
        self._exit_reason = "The context's process ended, by itself or for lack of memory."
        self._count = 0
        self._environment: dict[str, str] = {}
        self._unread = bytearray()
        self._client: Connection | None = None
        self._finished = asyncio.Event()
        self._interrupt_timer: asyncio.TimerHandle | None = None
        self._resume_task: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, language: Language, cwd: str, environment: dict[str, str]) -> "Kernel":
        kernel = cls(language)
        fds = [kernel._kernel_control.detach(), *(o.kernel_fd for o in kernel._outputs)]
        try:
            kernel._pid = await language.start(cwd, environment, *fds)
            pidfd = os.pidfd_open(kernel._pid)
        except OSError:
            kernel._close()
            raise
        finally:
            for fd in fds:
                os.close(fd)
        kernel._loop.add_reader(pidfd, kernel._on_exit, pidfd)
        kernel._listen()
        return kernel

    async def run(self, cell: Cell, client: Connection) -> None:
        # Discard any output that was printed between cells.
        self._read_outputs()
        self._count += not cell.is_warm_up
        self._client = client
        self._finished.clear()
        client.on_disconnect = self._interrupt
        client.stream(event("number_of_executions", execution_count=self._count))
        try:
            request = self._language.encode(cell, self._environment_changes(cell))
            with contextlib.suppress(OSError):  # _on_exit reports a kernel that has died
                await self._loop.sock_sendall(self._control, request)
            await self._finished.wait()
        finally:
            client.on_disconnect = self._client = None
            if self._interrupt_timer:
                self._interrupt_timer.cancel()

    def kill(self, cause: str) -> None:
        self._exit_reason = cause
        self._signal(signal.SIGKILL)

    def _environment_changes(self, cell: Cell) -> dict[str, str | None]:
        """Returns only changes, so that a cell's own values are kept. None means unset."""
        if cell.environment is None or cell.is_warm_up:
            return {}
        old, new = self._environment, cell.environment
        self._environment = new
        return {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}

    def _signal(self, number: int) -> None:
        if not self.has_ended:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, number)

    def _interrupt(self) -> None:
        """Repeats the signal, because a kernel ignores one that arrives before the cell starts."""
        self._signal(signal.SIGINT)
        self._interrupt_timer = self._loop.call_later(INTERRUPT_INTERVAL_SECONDS, self._interrupt)

    def _listen(self) -> None:
        self._loop.add_reader(self._control.fileno(), self._on_readable)
        for output in self._outputs:
            self._loop.add_reader(output.fd, self._on_readable)

    def _stop_listening(self) -> None:
        for fd in (self._control.fileno(), *(output.fd for output in self._outputs)):
            self._loop.remove_reader(fd)

    def _on_readable(self) -> None:
        self._read_all()
        if self._client and self._client.is_behind:
            self._stop_listening()
            self._resume_task = self._loop.create_task(self._listen_after(self._client))

    async def _listen_after(self, client: Connection) -> None:
        await client.drain()
        if not self.has_ended:
            self._listen()

    def _read(self, fd: int) -> bytes:
        try:
            data = os.read(fd, READ_SIZE)
        except BlockingIOError:
            return b""
        except ConnectionError:
            data = b""
        if not data:
            self._loop.remove_reader(fd)
        return data

    def _read_outputs(self) -> None:
        for output in self._outputs:
            text = output.decoder.decode(self._read(output.fd))
            if text and self._client:
                now = datetime.now(UTC).isoformat()
                self._client.stream(event(output.name, text=text, timestamp=now))

    def _read_all(self) -> None:
        """Reads events first and sends them last, so that none overtakes earlier output."""
        data = self._read(self._control.fileno())
        self._read_outputs()
        self._unread += data
        if b"\n" not in data:
            return
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            if not line:
                self._finish()
            elif self._client:
                self._client.stream(line + b"\n")

    def _finish(self) -> None:
        self._client = None
        self._finished.set()

    def _on_exit(self, pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        self._read_all()
        self.has_ended = True
        with contextlib.suppress(ChildProcessError):  # a Python kernel is the zygote's child
            os.waitpid(self._pid, 0)
        if self._client:
            cause = f"{self._exit_reason} Its variables are lost."
            self._client.stream(error_event("ContextError", cause))
        self._finish()
        self._close()

    def _close(self) -> None:
        self._stop_listening()
        self._control.close()
        for output in self._outputs:
            os.close(output.fd)
