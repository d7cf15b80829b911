"""A context: one language's variables, and a queue of cells that run one at a time."""

import asyncio
import uuid
from functools import cached_property

from .kernel import Kernel, error_event, event
from .languages import Cell, Language
from .web import Connection

KEEPALIVE_SECONDS = 5


class Context:
    def __init__(self, language: Language, cwd: str, is_default: bool = False) -> None:
        self.language = language
        self.cwd = cwd
        self.is_default = is_default
        self._lock = asyncio.Lock()
        self._kernel: Kernel | None = None
        self._is_closed = False

    @cached_property
    def id(self) -> str:
        """Generated on first use, so that sandboxes from one base snapshot get different ids."""
        return str(uuid.uuid4())

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language.name, "cwd": self.cwd}

    def restart(self) -> None:
        """Kills the kernel. The next cell starts a new one."""
        if self._kernel:
            self._kernel.kill("The context was restarted or removed.")
        self._kernel = None

    def close(self) -> None:
        self._is_closed = True
        self.restart()

    async def execute(self, cell: Cell, client: Connection) -> None:
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def keep_alive() -> None:
            nonlocal timer
            client.stream(event("keepalive"))
            timer = loop.call_later(KEEPALIVE_SECONDS, keep_alive)

        timer = loop.call_later(KEEPALIVE_SECONDS, keep_alive)
        client.begin_stream()
        try:
            # A busy kernel needs no warm-up, and the warm pool must not wait for it.
            if not (cell.is_warm_up and self._lock.locked()):
                async with self._lock:
                    await self._run(cell, client)
        except OSError as error:
            client.stream(error_event("ContextError", f"The context could not start: {error}"))
        finally:
            timer.cancel()
        client.stream(event("end_of_execution"))
        client.end_stream()

    async def _run(self, cell: Cell, client: Connection) -> None:
        if not self._is_closed and (not self._kernel or self._kernel.has_ended):
            self._kernel = await Kernel.start(self.language, self.cwd, cell.environment or {})
        if self._is_closed:
            self.restart()
            client.stream(error_event("ContextError", "The context was removed."))
        elif self._kernel and not client.is_disconnected:
            await self._kernel.run(cell, client)
