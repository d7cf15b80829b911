"""Sends requests to the API, repeats those that fail in passing, and raises for the others."""

import functools
import json
import secrets
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

import httpx

from ._arguments import given
from ._backends import B
from ._connection import transport_options
from ._errors import APIError, NotFoundError, ServerError, TransportError, api_error
from ._profile import Profile, find_profile
from ._retries import DEFAULT_RETRIES, Retries, was_not_sent

T = TypeVar("T")

PAGE_SIZE = 1000
# A little more than the API itself waits for a guest that is silent.
TIMEOUT = httpx.Timeout(330, connect=10)

# httpx is slow to parse a URL, and a program uses the same few again and again.
_parse_url = functools.lru_cache(maxsize=256)(httpx.URL)


@dataclass
class Request:
    """`path` is below /v1. Every attempt has the same idempotency key."""

    method: str
    path: str
    body: dict[str, Any] | None = None
    query: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    content: bytes | Path | None = None
    repeatable: bool = True
    """False if the route takes no idempotency key, and a repeat would have a further effect."""
    waits: bool = False
    """Whether the server may rightly take a long time to answer."""
    timeout: httpx.Timeout = field(default_factory=lambda: TIMEOUT)
    key: str = field(default_factory=lambda: secrets.token_hex(16))


class Api(Generic[B]):
    def __init__(
        self,
        backend: type[B],
        profile: Profile,
        retries: int = DEFAULT_RETRIES,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self.profile = profile
        self.backend = backend(**transport_options(httpx.URL(profile.url), ssl_context))
        self._retries = retries
        self._has_connected = False

    async def call(
        self, verb: str, path: str, body: dict[str, Any] | None = None, /, **query: Any
    ) -> Any:
        """Returns the JSON of a request that is safe to repeat."""
        return await self.send(Request(verb, path, body, query))

    async def send(self, request: Request) -> Any:
        """Returns the response's JSON, or None if it has no body."""
        body = await self.exchange(request, self.read)
        try:
            return json.loads(body) if body else None
        except ValueError:
            raise ServerError(f"{self.profile.url} does not answer as Berth does") from None

    async def collect(self, path: str, /, **query: Any) -> list[Any]:
        """Returns the items of all the pages of a list."""
        items: list[Any] = []
        cursor = None
        while True:
            page = await self.call("GET", path, **query, limit=PAGE_SIZE, cursor=cursor)
            items += page["data"]
            if not (cursor := page["next_cursor"]):
                return items

    async def delete(self, path: str) -> None:
        """Raises NotFoundError only if no earlier attempt can have deleted the object."""
        request = Request("DELETE", path)
        retries = self.retries_for(request)
        is_repeat = False
        while True:
            try:
                async with self.open(request) as response:
                    await self.read(response)
                return
            except (APIError, TransportError) as error:
                if is_repeat and isinstance(error, NotFoundError):
                    return
                await self.back_off(retries, error)
                is_repeat = True

    async def exchange(
        self, request: Request, consume: Callable[[httpx.Response], Awaitable[T]]
    ) -> T:
        """Returns what `consume` makes of a response. It starts afresh with each attempt."""
        retries = self.retries_for(request)
        while True:
            try:
                async with self.open(request) as response:
                    return await consume(response)
            except (APIError, TransportError) as error:
                await self.back_off(retries, error)

    def retries_for(self, request: Request) -> Retries:
        return Retries(self._retries, repeatable=request.repeatable, waits=request.waits)

    async def back_off(self, retries: Retries, error: APIError | TransportError) -> None:
        """Waits until it is time for the next attempt, or raises `error` if there is none."""
        # A wrong URL, or a stack that is down, is reported at once.
        if was_not_sent(error) and not self._has_connected:
            raise error
        delay = retries.delay_after(error)
        if delay is None:
            raise error
        await self.backend.sleep(delay)

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[httpx.Response]:
        """Makes one attempt, and gives a successful response whose body is still to be read."""
        try:
            response = await self._start(request)
            self._has_connected = True
            try:
                if not response.is_success:
                    raise self._error_in(response, await self.read(response))
                yield response
            finally:
                await self.backend.release(response)
        except httpx.RequestError as error:
            is_down = isinstance(error, httpx.ConnectError) and self.profile.is_local
            advice = "; start the stack with sudo berth up --detach" if is_down else ""
            cause = str(error) or type(error).__name__
            raise TransportError(f"{self.profile.url}: {cause}{advice}") from error

    async def read(self, response: httpx.Response) -> bytes:
        return b"".join([chunk async for chunk in self.backend.chunks(response)])

    async def _start(self, request: Request) -> httpx.Response:
        url = f"{self.profile.url}/v1{request.path}"
        if query := given(**request.query):
            url += "?" + urlencode(query, errors="surrogateescape", quote_via=quote)
        headers = {
            "Authorization": f"Bearer {self.profile.token}",
            "User-Agent": "berth-python",
            **request.headers,
        }
        if request.method != "GET":
            headers["Idempotency-Key"] = request.key
        with ExitStack() as files:
            content: Any = request.content
            if isinstance(content, Path):
                content = self.backend.read_file(files.enter_context(content.open("rb")))
            message = httpx.Request(
                request.method,
                _parse_url(url),
                headers=headers,
                content=content,
                json=request.body,
                extensions={"timeout": request.timeout.as_dict()},
            )
            return await self.backend.send(message)

    def _error_in(self, response: httpx.Response, body: bytes) -> APIError:
        status = response.status_code
        try:
            error = json.loads(body)
            return api_error(error.get("error", error), status)
        except (ValueError, KeyError, TypeError, AttributeError):
            # This is not Berth's answer, but that of a proxy or of another server.
            return ServerError(
                f"{self.profile.url} answered {status} {response.reason_phrase}",
                status=status,
                retryable=status in (429, 502, 503, 504),
            )


def default_api(backend: type[B]) -> Api[B]:
    """Returns the connections that are shared by all sandboxes that have no client."""
    api: Api[B] = _shared_api(backend, find_profile())
    return api


@functools.cache
def _shared_api(backend: Any, profile: Profile) -> Api[Any]:
    return Api(backend, profile)
