"""The organization's events."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from . import _streams
from ._api import Api, Request
from ._arguments import Duration, duration, seconds
from ._models import Event, parse


async def read_events(
    api: Api[Any],
    sandbox_id: str | None,
    type: str | None,
    since: Duration | None,
    after: int | None,
    follow: bool,
) -> AsyncGenerator[Event, None]:
    if since is not None and after is not None:
        raise ValueError("give either since or after, not both")
    start = None if since is None else time.monotonic() - seconds("since", since)
    if start is None and after is None and not follow:
        after = 0

    def make_request() -> Request:
        # `since` counts back from each request, and applies until there is an id to resume from.
        elapsed = None if start is None else duration("since", time.monotonic() - start)
        query = {"sandbox_id": sandbox_id, "type": type, "since": elapsed}
        return Request("GET", "/events", query={**query, "follow": str(follow).lower()})

    async with aclosing(_streams.follow(api, make_request, after, ends=not follow)) as messages:
        async for message in messages:
            yield parse(Event, {**message.data, "id": message.id})
