"""All that differs between blocking code and asyncio.

The rest of the package is written once, as coroutines that wait only through a `Backend`. Those
of `Blocking` block and never suspend, so they run to their end with no event loop.

They use httpx's transports and not its clients, whose cookies, redirects and hooks Berth does not
need, and which slow down every request.
"""

import asyncio
import os
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, BinaryIO, ClassVar, TypeVar, cast

import httpx

T = TypeVar("T")
Cleanup = Callable[[], Coroutine[Any, Any, object]]
"""It must be safe to call again after it has been cut short."""

CHUNK_SIZE = 256 * 1024


class Backend(ABC):
    blocks: ClassVar[bool]

    @abstractmethod
    def __init__(self, **options: Any) -> None:
        """`options` are those of httpx's transports."""

    @abstractmethod
    def read_file(self, file: BinaryIO) -> Iterator[bytes] | AsyncIterator[bytes]:
        """Returns a file as the content of a request."""

    @abstractmethod
    async def send(self, request: httpx.Request) -> httpx.Response:
        """Returns once the headers have arrived. The caller must `release` the response."""

    @abstractmethod
    def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """Yields the body as it arrives."""

    @abstractmethod
    async def release(self, response: httpx.Response) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def offload(self, function: Callable[..., T], *arguments: Any) -> T:
        """Calls a function that blocks, without blocking an event loop."""

    @abstractmethod
    async def shield(self, cleanup: Cleanup) -> None:
        """Runs `cleanup` to its end even if the task is cancelled. Ctrl-C still ends it."""


class Blocking(Backend):
    """Marks the objects of a `Client`, as in `Process[Blocking]`."""

    blocks = True

    def __init__(self, **options: Any) -> None:
        self._options = options
        # A child process that used its parent's connections would read the parent's responses.
        self._pools: dict[int, httpx.HTTPTransport] = {}

    def _pool(self) -> httpx.HTTPTransport:
        pid = os.getpid()
        if pid not in self._pools:
            pool = httpx.HTTPTransport(**self._options)
            weakref.finalize(self, pool.close)
            self._pools.setdefault(pid, pool)
        return self._pools[pid]

    def read_file(self, file: BinaryIO) -> Iterator[bytes]:
        while chunk := file.read(CHUNK_SIZE):
            yield chunk

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._pool().handle_request(request)

    async def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        for chunk in cast(httpx.SyncByteStream, response.stream):
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def close(self) -> None:
        self._pool().close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    async def shield(self, cleanup: Cleanup) -> None:
        await cleanup()


class Async(Backend):
    """Marks the objects of an `AsyncClient`, as in `Process[Async]`."""

    blocks = False

    def __init__(self, **options: Any) -> None:
        self._options = options
        # A connection belongs to one event loop, and a program may run several.
        self._pools: dict[
            asyncio.AbstractEventLoop, tuple[httpx.AsyncHTTPTransport, AsyncGenerator[None, None]]
        ] = {}

    async def _pool(self) -> httpx.AsyncHTTPTransport:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            lifetime = self._pool_lifetime(loop)
            self._pools[loop] = httpx.AsyncHTTPTransport(**self._options), lifetime
            await anext(lifetime)
        return self._pools[loop][0]

    async def _pool_lifetime(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
        """A loop closes its unfinished generators when it ends, and so closes its connections."""
        try:
            yield
        finally:
            await self._pools.pop(loop)[0].aclose()

    async def read_file(self, file: BinaryIO) -> AsyncIterator[bytes]:
        while chunk := await self.offload(file.read, CHUNK_SIZE):
            yield chunk

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await (await self._pool()).handle_async_request(request)

    def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        return aiter(cast(httpx.AsyncByteStream, response.stream))

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def close(self) -> None:
        if pool := self._pools.get(asyncio.get_running_loop()):
            await pool[1].aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.to_thread(function, *arguments)

    async def shield(self, cleanup: Cleanup) -> None:
        task = asyncio.create_task(cleanup())
        cancellation = None
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancellation = error
            # When the main task ends, asyncio.run cancels all the others, and this one too.
            if task.cancelled():
                task = asyncio.create_task(cleanup())
        if cancellation:
            raise cancellation from task.exception()
        task.result()


B = TypeVar("B", bound=Backend)
