"""All that differs between blocking code and asyncio.

The rest of the package is written once, as coroutines that wait only through a `Backend`. Those
of `Blocking` block and never suspend, so they run to their end with no event loop.
"""

import asyncio
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, BinaryIO, ClassVar, TypeVar

import httpx

T = TypeVar("T")

CHUNK_SIZE = 256 * 1024


class Backend(ABC):
    blocks: ClassVar[bool]

    @abstractmethod
    def __init__(self, **options: Any) -> None:
        """`options` are those of httpx's clients."""

    @abstractmethod
    async def send(
        self, method: str, url: str, content: bytes | BinaryIO | None, **options: Any
    ) -> httpx.Response:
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
    async def shield(self, cleanup: Coroutine[Any, Any, T]) -> T:
        """Runs `cleanup` to its end even if the task is cancelled. Ctrl-C still ends it."""


class Blocking(Backend):
    """Marks the objects of a `Client`, as in `Process[Blocking]`."""

    blocks = True

    def __init__(self, **options: Any) -> None:
        self._http = httpx.Client(**options)
        weakref.finalize(self, self._http.close)

    async def send(
        self, method: str, url: str, content: bytes | BinaryIO | None, **options: Any
    ) -> httpx.Response:
        body = content if isinstance(content, bytes | None) else self._read(content)
        request = self._http.build_request(method, url, content=body, **options)
        return self._http.send(request, stream=True)

    def _read(self, file: BinaryIO) -> Iterator[bytes]:
        while chunk := file.read(CHUNK_SIZE):
            yield chunk

    async def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        for chunk in response.iter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def close(self) -> None:
        self._http.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    async def shield(self, cleanup: Coroutine[Any, Any, T]) -> T:
        return await cleanup


class Async(Backend):
    """Marks the objects of an `AsyncClient`, as in `Process[Async]`."""

    blocks = False

    def __init__(self, **options: Any) -> None:
        self._options = options
        # A connection belongs to one event loop, and a program may run several.
        self._pools: dict[
            asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, AsyncGenerator[None, None]]
        ] = {}

    async def _pool(self) -> httpx.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            lifetime = self._pool_lifetime(loop)
            self._pools[loop] = httpx.AsyncClient(**self._options), lifetime
            await anext(lifetime)
        return self._pools[loop][0]

    async def _pool_lifetime(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
        """A loop closes its unfinished generators when it ends, and so closes its connections."""
        try:
            yield
        finally:
            await self._pools.pop(loop)[0].aclose()

    async def send(
        self, method: str, url: str, content: bytes | BinaryIO | None, **options: Any
    ) -> httpx.Response:
        http = await self._pool()
        body = content if isinstance(content, bytes | None) else self._read(content)
        request = http.build_request(method, url, content=body, **options)
        return await http.send(request, stream=True)

    async def _read(self, file: BinaryIO) -> AsyncIterator[bytes]:
        while chunk := await self.offload(file.read, CHUNK_SIZE):
            yield chunk

    def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        return response.aiter_bytes()

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def close(self) -> None:
        if pool := self._pools.get(asyncio.get_running_loop()):
            await pool[1].aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.to_thread(function, *arguments)

    async def shield(self, cleanup: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(cleanup)
        cancellation = None
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation
        return task.result()


B = TypeVar("B", bound=Backend)
