"""Checks arguments, and gives them the forms that the API takes. The server checks their values."""

import base64
import difflib
import math
import os
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote

Duration = float | timedelta
"""A number is in seconds."""
StrPath = str | os.PathLike[str]
Metadata = Mapping[str, str | int | bool]


def given(**fields: Any) -> dict[str, Any]:
    """Returns the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def check_keywords(options: Iterable[str], known: Collection[str]) -> None:
    """Python does not check `**options` against its TypedDict."""
    for name in options:
        if name not in known:
            similar = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
            advice = f"; did you mean {similar[0]!r}?" if similar else ""
            raise TypeError(f"unexpected keyword argument {name!r}{advice}")


def seconds(name: str, value: Duration) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{name} must be a number of seconds or a timedelta, not {value!r}")
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}")
    return number


def duration(name: str, value: Duration | None) -> str | None:
    return None if value is None else f"{max(seconds(name, value), 0.001):.3f}s"


def strings(name: str, values: Iterable[str]) -> list[str]:
    """Refuses a single string, which would otherwise be taken letter by letter."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        items = list(values)
        if all(isinstance(item, str) for item in items):
            return items
    raise TypeError(f"{name} must be a list of strings, not {values!r}")


def to_dict(name: str, value: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a mapping, not {type(value).__name__}")
    return None if value is None else dict(value)


def to_bytes(name: str, value: str | bytes) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise TypeError(f"{name} must be str or bytes, not {type(value).__name__}")


def to_base64(name: str, value: str | bytes) -> str:
    return base64.b64encode(to_bytes(name, value)).decode()


def path_field(name: str, path: StrPath | None) -> dict[str, str]:
    """Returns the field of a request for a path in a guest, which need not be UTF-8."""
    if path is None:
        return {}
    text = os.fspath(path)
    return {name: text} if text.isprintable() else {f"{name}_base64": to_base64(name, text)}


def segment(name: str, value: str) -> str:
    """Returns a name as one segment of a URL's path."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    if value in ("", ".", "..") or "/" in value:
        raise ValueError(f"{value!r} is not a valid {name}")
    return quote(value, safe="")
