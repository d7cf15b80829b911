"""Reads server-sent events, and resumes a stream that breaks with no gap and no repetition."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

import httpx

from ._api import Api, Request
from ._errors import APIError, TransportError, api_error

# The API sends a comment every 15 seconds, so a stream that is silent for this long has broken.
TIMEOUT = httpx.Timeout(45, connect=10)


@dataclass(frozen=True)
class Message:
    id: int | None
    name: str
    data: dict[str, Any]


async def follow(
    api: Api[Any], make_request: Callable[[], Request], after: int | None, *, ends: bool = False
) -> AsyncGenerator[Message, None]:
    """Yields the messages after the id `after`, and raises for an `error` message.

    Unless the stream `ends` by itself, it is resumed until the caller has seen its last message.
    """
    retries = api.retries_for(replace(make_request(), waits=True))
    while True:
        request = replace(make_request(), timeout=TIMEOUT)
        if after is not None:
            request.headers = {**request.headers, "Last-Event-ID": str(after)}
        try:
            async with (
                api.open(request) as response,
                aclosing(_parse(api.backend.chunks(response))) as messages,
            ):
                if start := response.headers.get("Last-Event-ID"):
                    after = int(start)
                async for message in messages:
                    if message.name == "error":
                        raise api_error(message.data)
                    if message.id is not None:
                        after = message.id
                        retries.reset()
                    yield message
            if ends:
                return
            raise TransportError(f"{api.profile.url}: the stream ended early")
        except (APIError, TransportError) as error:
            await api.back_off(retries, error)


async def _parse(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Message, None]:
    """Berth ends lines with LF, and puts an event's data on one line. Half an event is dropped.

    httpx's own lines would also end at characters such as U+2028, which JSON may contain.
    """
    rest = b""
    async for chunk in chunks:
        *blocks, rest = (rest + chunk).split(b"\n\n")
        for block in blocks:
            fields = dict(line.partition(b": ")[::2] for line in block.split(b"\n"))
            if b"data" in fields:
                event_id = int(fields[b"id"]) if b"id" in fields else None
                yield Message(event_id, fields[b"event"].decode(), json.loads(fields[b"data"]))
