"""The values that methods return. Their fields are named as in the API's contract."""

import base64
import functools
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


@dataclass(frozen=True)
class Resources:
    vcpu: int
    memory_mib: int
    disk_mib: int


@dataclass(frozen=True)
class SandboxInfo:
    id: str
    name: str | None
    state: str
    """Such as running, paused, suspended, stopped or failed."""
    template: str | None
    resources: Resources
    metadata: dict[str, str | int | bool]
    parent_id: str | None
    latest_snapshot_id: str | None
    conditions: list[dict[str, str]]
    recovery: dict[str, Any] | None
    idle_timeout: str | None
    expires_at: datetime | None
    created_at: datetime


@dataclass(frozen=True)
class Snapshot:
    id: str
    sandbox_id: str
    parent_id: str | None
    label: str | None
    origin: str
    state: str
    durable: bool
    stored_bytes: int | None
    created_at: datetime


@dataclass(frozen=True)
class Change:
    path: str
    change: Literal["added", "removed", "modified"]


@dataclass(frozen=True)
class FileInfo:
    path: str
    file_type: Literal["file", "directory", "symlink", "other"]
    size_bytes: int
    mode: int
    modified_at: datetime
    owner_uid: int
    owner_gid: int
    symlink_target: str | None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Result:
    """How a command ended. `stdout` and `stderr` have U+FFFD for bytes that are not UTF-8."""

    exit_code: int
    """128 plus the signal's number, if a signal ended the command."""
    stdout_bytes: bytes
    stderr_bytes: bytes
    timed_out: bool
    out_of_memory: bool
    truncated: bool
    """Whether some output is missing, as it is beyond 16 MiB of either stream."""

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Output:
    """A piece of a command's output. It need not be a whole line."""

    stream: Literal["stdout", "stderr"]
    data: bytes

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


@dataclass(frozen=True)
class ProcessInfo:
    process_id: str
    pid: int
    command: list[str]
    cwd: str
    user: str
    exit_code: int | None
    """None while the process runs."""


@dataclass(frozen=True)
class Port:
    port: int
    visibility: Literal["private", "public"]
    url: str
    """That of a private port contains its key."""


@dataclass(frozen=True)
class Denial:
    host: str
    port: int | None
    protocol: str
    rule: str
    allow: str | None
    """What to give to `network.allow`, or None if that would not help."""


@dataclass(frozen=True)
class Decision:
    time: datetime
    protocol: str
    host: str
    port: int | None
    verdict: Literal["allow", "deny"]
    rule: str
    error: str | None
    bytes_sent: int
    bytes_received: int


@dataclass(frozen=True)
class HostList:
    name: str
    hosts: list[str]


@dataclass(frozen=True)
class Secret:
    credential_reference_id: str
    name: str
    hosts: list[str]
    header_name: str
    updated_at: datetime


@dataclass(frozen=True)
class Release:
    reference: str
    content_hash: str
    resources: Resources


@dataclass(frozen=True)
class Template:
    name: str
    description: str | None
    variants: list[Release]


@dataclass(frozen=True)
class Event:
    id: int
    """Give it as `after` to continue from this event."""
    type: str
    subject_id: str
    time: datetime
    body: dict[str, Any]


def parse(model: type[T], fields: dict[str, Any]) -> T:
    """Makes a model from JSON, and leaves out the fields that it does not have.

    Bytes that are not UTF-8, which come as NAME_base64, become surrogates as in `os.listdir`.
    """
    values = {}
    for name, kind in _field_types(model).items():
        if encoded := fields.get(f"{name}_base64"):
            values[name] = base64.b64decode(encoded).decode(errors="surrogateescape")
        else:
            values[name] = _convert(kind, fields.get(name))
    return model(**values)


_field_types: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def _convert(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is UnionType:
        return _convert(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_convert(get_args(kind)[0], item) for item in value]
    if kind is datetime:
        return datetime.fromisoformat(value)
    return parse(kind, value) if isinstance(kind, type) and is_dataclass(kind) else value
