"""Decides whether to try a request again, and when."""

import random
import time

import httpx

from ._errors import APIError, LimitError, TransportError

DEFAULT_RETRIES = 10
FIRST_DELAY = 0.1
MAX_DELAY = 5.0
# After a rate limit the API asks for a second.
RATE_LIMIT_DELAY = 1.0
# A wait that breaks after this long had reached the server. Proxies end long requests.
LONG_WAIT = 20.0


class Retries:
    """Counts the failures in a row of one request or stream."""

    def __init__(self, maximum: int, *, repeatable: bool, waits: bool) -> None:
        self._maximum = maximum
        self._repeatable = repeatable
        self._waits = waits
        self._failures = 0
        self._attempt_began = time.monotonic()

    def reset(self) -> None:
        """Records that a stream has made progress."""
        self._failures = 0

    def delay_after(self, error: APIError | TransportError) -> float | None:
        """Returns the seconds until the next attempt, or None if there must be none."""
        if self._waits and time.monotonic() - self._attempt_began > LONG_WAIT:
            self.reset()
        if self._failures >= self._maximum or not self._may_retry(error):
            return None
        delay = min(FIRST_DELAY * 2.0 ** min(self._failures, 10), MAX_DELAY)
        delay *= random.uniform(0.75, 1)
        if isinstance(error, LimitError):
            delay += RATE_LIMIT_DELAY
        self._failures += 1
        self._attempt_began = time.monotonic() + delay
        return delay

    def _may_retry(self, error: APIError | TransportError) -> bool:
        if isinstance(error, APIError):
            return error.retryable and (self._repeatable or isinstance(error, LimitError))
        return self._repeatable or was_not_sent(error)


def was_not_sent(error: BaseException) -> bool:
    return isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
