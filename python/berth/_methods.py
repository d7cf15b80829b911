"""Decorators that make one coroutine both a blocking method and an async one, with exact types.

Which it is depends on the object's backend. Code in this package cannot know that, so it never
calls a decorated method; what two methods share is a plain coroutine.
"""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

from ._api import Api
from ._backends import Async, B, Blocking

P = ParamSpec("P")
T = TypeVar("T")


class Resource(Generic[B]):
    """An object whose methods call the API."""

    def __init__(self, api: Api[B]) -> None:
        self._api = api


class SandboxResource(Resource[B]):
    """An object whose methods call the routes of one sandbox."""

    def __init__(self, api: Api[B], sandbox_id: str) -> None:
        super().__init__(api)
        self._sandbox_id = sandbox_id
        self._path = f"/sandboxes/{sandbox_id}"


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise RuntimeError("a blocking call tried to wait for an event loop")


def _bind(instance: Any, blocking: Callable[..., Any], asynchronous: Callable[..., Any]) -> Any:
    if instance is None:
        return blocking  # for help() and inspect
    return MethodType(blocking if instance._api.backend.blocks else asynchronous, instance)


class method(Generic[P, T]):
    """Decorates a coroutine function."""

    def __init__(self, function: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        @functools.wraps(function)
        def blocking(*arguments: Any, **options: Any) -> T:
            return run_blocking(function(*arguments, **options))

        self._variants = blocking, function

    @overload
    def __get__(self, instance: Resource[Blocking], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, instance: Resource[Async], owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        return _bind(instance, *self._variants)


class generator(Generic[P, T]):
    """Decorates an async generator function."""

    def __init__(self, function: Callable[Concatenate[Any, P], AsyncGenerator[T, None]]) -> None:
        @functools.wraps(function)
        def blocking(*arguments: Any, **options: Any) -> Generator[T, None, None]:
            items = function(*arguments, **options)
            try:
                while True:
                    yield run_blocking(items.asend(None))
            except StopAsyncIteration:
                return
            finally:
                run_blocking(items.aclose())

        self._variants = blocking, function

    @overload
    def __get__(
        self, instance: Resource[Blocking], owner: type
    ) -> Callable[P, Generator[T, None, None]]: ...
    @overload
    def __get__(
        self, instance: Resource[Async], owner: type
    ) -> Callable[P, AsyncGenerator[T, None]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        return _bind(instance, *self._variants)
