"""Starts each language's kernel, and encodes cells for it."""

import asyncio
import json
import os
import re
import shlex
import signal
import socket
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
CONTROL_FD = 200


@dataclass
class Cell:
    code: str
    environment: dict[str, str] | None  # the sandbox's variables, if the request had them
    overrides: dict[str, str]  # for this cell alone
    is_warm_up: bool  # only warms caches; it is not counted, and leaves no history


def _spawn(argv: list[str], environment: dict[str, str], fds: dict[int, int]) -> int:
    """Starts a program in a new session. `fds` maps the child's descriptors to ours."""
    return os.posix_spawn(
        argv[0],
        argv,
        os.environ | environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, ours, its) for its, ours in fds.items()],
        setsid=True,
        setsigdef=(signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE),
    )


@dataclass
class Language(ABC):
    name: str

    @abstractmethod
    async def start(self, cwd: str, environment: dict[str, str], *fds: int) -> int:
        """Returns the pid of a new kernel. `fds` are its control socket, stdout and stderr."""

    def encode(self, cell: Cell, changes: dict[str, str | None]) -> bytes:
        request = {
            "code": cell.code,
            "changes": changes,
            "overrides": cell.overrides,
            "rehearsal": cell.is_warm_up,
        }
        return json.dumps(request).encode() + b"\n"


class Python(Language):
    """Kernels are forked from a zygote, which has imported everything."""

    _zygote: socket.socket | None = None
    _zygote_pid = 0
    _lock = asyncio.Lock()

    async def start(self, cwd: str, environment: dict[str, str], *fds: int) -> int:
        async with self._lock:
            # A zygote exits if its libraries were replaced, so try once more with a new one.
            pid = await self._fork(cwd, fds) or await self._fork(cwd, fds)
        if not pid:
            raise OSError("Python's libraries do not load; see /var/log/berth-interpreter.log")
        return pid

    async def _fork(self, cwd: str, fds: tuple[int, ...]) -> int:
        if not self._zygote:
            self._zygote, zygote_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self._zygote.setblocking(False)
            with zygote_end:
                argv = [sys.executable, "-m", f"{__package__}.zygote", str(CONTROL_FD)]
                self._zygote_pid = _spawn(argv, {}, {CONTROL_FD: zygote_end.fileno()})
        try:
            socket.send_fds(self._zygote, [os.fsencode(cwd)], fds)
            return int(await asyncio.get_running_loop().sock_recv(self._zygote, 32))
        except (ConnectionError, ValueError):
            self._zygote.close()
            self._zygote = None
            await asyncio.to_thread(os.waitpid, self._zygote_pid, 0)
            return 0


@dataclass
class Script(Language):
    """A kernel that is started for each context, with its directory and descriptor as arguments."""

    argv: list[str]

    async def start(self, cwd: str, environment: dict[str, str], *fds: int) -> int:
        argv = [*self.argv, cwd, str(CONTROL_FD), self.name]
        return _spawn(argv, environment, dict(zip((CONTROL_FD, 1, 2), fds, strict=True)))


class Bash(Script):
    def encode(self, cell: Cell, changes: dict[str, str | None]) -> bytes:
        """Returns a command for the kernel to evaluate, because bash cannot read JSON."""

        def settable(variables: dict[str, str | None]) -> list[tuple[str, str | None]]:
            return [item for item in variables.items() if re.fullmatch(r"(?a)(?!\d)\w+", item[0])]

        words = [
            f"unset {name};" if value is None else f"export {name}={shlex.quote(value)};"
            for name, value in settable(changes)
        ]
        words += [
            f"{name}={shlex.quote(text or '')}" for name, text in settable({**cell.overrides})
        ]
        words.append(f"source /dev/fd/201 201<<<{shlex.quote(cell.code)} {CONTROL_FD}>&-")
        return " ".join(words).replace("\0", "").encode(errors="replace") + b"\0"


_NODE = ["/usr/bin/node", str(HERE / "node_kernel.js")]
_JAVASCRIPT = Script("javascript", _NODE)
_TYPESCRIPT = Script("typescript", _NODE)

LANGUAGES: dict[str, Language] = {
    "python": Python("python"),
    "javascript": _JAVASCRIPT,
    "js": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "ts": _TYPESCRIPT,
    "bash": Bash("bash", ["/bin/bash", str(HERE / "bash_kernel.sh")]),
}
