"""A connection to one Berth, and what belongs to the organization rather than to a sandbox."""

import ssl
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from typing import Generic, Self, Unpack

from ._api import Api
from ._arguments import Duration, Metadata, strings
from ._backends import Async, B, Blocking
from ._create import CreateOptions, create, resolve_sandbox
from ._events import read_events
from ._methods import Resource, generator, method
from ._models import Event, SandboxInfo, parse
from ._network import HostLists
from ._profile import find_profile
from ._retries import DEFAULT_RETRIES
from ._sandbox import AsyncSandbox, S, Sandbox
from ._secrets import Secrets
from ._snapshots import Snapshots
from ._templates import Templates


class Sandboxes(Resource[B], Generic[B, S]):
    """The organization's sandboxes."""

    def __init__(self, api: Api[B], sandbox_class: Callable[[Api[B], str], S]) -> None:
        super().__init__(api)
        self._sandbox_class = sandbox_class

    @method
    async def create(self, **options: Unpack[CreateOptions]) -> S:
        """Like `Sandbox.create`."""
        return self._sandbox_class(self._api, await create(self._api, options))

    @method
    async def get(self, id_or_name: str) -> S:
        """Returns a sandbox that exists, in whatever state it is."""
        return self._sandbox_class(self._api, await resolve_sandbox(self._api, id_or_name))

    @method
    async def list(
        self, *, states: Iterable[str] | None = None, metadata: Metadata | None = None
    ) -> list[SandboxInfo]:
        """Returns those that are in one of the states and have all the metadata, newest first."""
        query = {
            f"metadata.{key}": str(value).lower() if isinstance(value, bool) else value
            for key, value in (metadata or {}).items()
        }
        if states is not None:
            query["state"] = ",".join(strings("states", states))
            if not query["state"]:
                return []
        return [parse(SandboxInfo, each) for each in await self._api.collect("/sandboxes", **query)]


class BaseClient(Resource[B], Generic[B, S]):
    _backend_class: type[B]
    _sandbox_class: Callable[[Api[B], str], S]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        context: str | None = None,
        retries: int = DEFAULT_RETRIES,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """Sends nothing yet, and raises ConfigurationError if it finds no stack.

        Give `url` and `token`, the API key, or a `context` that `berth login` has saved. By default
        it uses the stack that the `berth` program would. A saved key is never sent to another URL.
        `retries` is how often in a row a request is repeated; the default lasts nearly half a
        minute.
        """
        if not isinstance(retries, int) or retries < 0:
            raise ValueError(f"retries must be a whole number from 0, not {retries!r}")
        api = Api(self._backend_class, find_profile(url, token, context), retries, ssl_context)
        super().__init__(api)
        self.sandboxes = Sandboxes(api, self._sandbox_class)
        self.snapshots = Snapshots(api)
        self.templates = Templates(api)
        self.secrets = Secrets(api)
        self.host_lists = HostLists(api)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._api.profile.url}>"

    @generator
    async def events(
        self,
        *,
        type: str | None = None,
        since: Duration | None = None,
        after: int | None = None,
        follow: bool = True,
    ) -> AsyncGenerator[Event, None]:
        """Yields events of one `type`, such as sandbox.running or sandbox, or else of all types.

        They start when the iteration does, `since` that long before it, or `after` an event's id.
        Without `follow`, they start by default at the oldest that is kept, and end at the newest.
        A broken connection loses and repeats nothing.
        """
        async with aclosing(read_events(self._api, None, type, since, after, follow)) as events:
            async for event in events:
                yield event

    @method
    async def close(self) -> None:
        """Closes its connections, as leaving its `with` block does. Its sandboxes run on."""
        await self._api.backend.close()


class Client(BaseClient[Blocking, Sandbox]):
    """A client for blocking code. Threads may share it."""

    _backend_class = Blocking
    _sandbox_class = Sandbox

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(BaseClient[Async, AsyncSandbox]):
    """A client for asyncio. Tasks may share it."""

    _backend_class = Async
    _sandbox_class = AsyncSandbox

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
