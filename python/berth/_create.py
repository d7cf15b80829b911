"""The options of a new sandbox, and the ways to find one that exists."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from ._api import Api
from ._arguments import (
    Duration,
    Metadata,
    StrPath,
    check_keywords,
    duration,
    given,
    strings,
    to_dict,
)
from ._errors import ConflictError, NotFoundError
from ._models import Snapshot
from ._operations import create_sandbox
from ._repositories import create_with_repository
from ._snapshots import resolve_snapshot

SANDBOX_ID = re.compile("sbx_[0-9a-f-]{36}")


class CreateOptions(TypedDict, total=False):
    """None is the same as leaving an option out."""

    template: str | None
    """NAME, NAME:TAG or NAME@sha256:DIGEST. The default is seed."""
    snapshot: Snapshot | str | None
    """A snapshot, its id or its label, to start from in place of a template."""
    repo: StrPath | None
    """The directory or URL of a git repository to copy in. Commands then start in the copy."""
    name: str | None
    """One that no other sandbox has."""
    env: Mapping[str, str] | None
    metadata: Metadata | None
    allow: Iterable[str] | None
    """What it may reach: names, *.names, addresses, ranges, @LISTs or all. By default, nothing."""
    secrets: Iterable[str] | None
    """The names of secrets that it may use. This also allows their hosts."""
    network_policy: Mapping[str, Any] | None
    """A whole policy, in place of `allow` and `secrets`."""
    vcpu: int | None
    memory_mib: int | None
    disk_mib: int | None
    idle_timeout: Duration | None
    """How long it may go unused before `idle_action`. The default is six hours."""
    idle_action: Literal["suspend", "delete"] | None
    auto_lifecycle: Mapping[str, Any] | None
    """An idle policy with stages, in place of `idle_timeout` and `idle_action`."""
    max_lifetime: Duration | None
    """It is deleted after this long, whatever it is doing."""


async def create(api: Api[Any], options: CreateOptions) -> str:
    """Returns the id of a new, running sandbox."""
    check_keywords(options, CreateOptions.__annotations__)
    body = given(
        template=options.get("template"),
        **name_fields(options.get("name")),
        env=to_dict("env", options.get("env")),
        metadata=to_dict("metadata", options.get("metadata")),
        allow=strings("allow", options.get("allow") or ()) or None,
        secrets=strings("secrets", options.get("secrets") or ()) or None,
        network_policy=to_dict("network_policy", options.get("network_policy")),
        resources=given(
            vcpu=options.get("vcpu"),
            memory_mib=options.get("memory_mib"),
            disk_mib=options.get("disk_mib"),
        ),
        idle_timeout=duration("idle_timeout", options.get("idle_timeout")),
        idle_action=options.get("idle_action"),
        auto_lifecycle=to_dict("auto_lifecycle", options.get("auto_lifecycle")),
        max_lifetime=duration("max_lifetime", options.get("max_lifetime")),
    )
    _check_policies(body)
    if (snapshot := options.get("snapshot")) is not None:
        body["snapshot_id"] = await resolve_snapshot(api, snapshot)
    if (repo := options.get("repo")) is not None:
        return await create_with_repository(api, body, repo)
    return await create_sandbox(api, body)


def name_fields(name: str | None) -> dict[str, Any]:
    """Returns the fields of a request that give a sandbox a name that no other has."""
    if isinstance(name, str) and SANDBOX_ID.fullmatch(name):
        raise ValueError("a name that looks like an id would never be looked up; choose another")
    return {} if name is None else {"name": name, "unique_name": name != ""}


def _check_policies(body: dict[str, Any]) -> None:
    """The API checks this too, but does not see these fields together if `repo` is a URL."""
    if "network_policy" in body and ("allow" in body or "secrets" in body):
        raise ValueError("network_policy cannot be given with allow or secrets")
    if "auto_lifecycle" in body and "idle_timeout" in body:
        raise ValueError("auto_lifecycle cannot be given with idle_timeout")
    if "idle_action" in body and "idle_timeout" not in body:
        raise ValueError("idle_action needs idle_timeout")
    if body.get("idle_action") not in (None, "suspend", "delete"):
        raise ValueError(f"idle_action must be 'suspend' or 'delete', not {body['idle_action']!r}")


async def resolve_sandbox(api: Api[Any], reference: str) -> str:
    """Returns the id of the sandbox that has this id or name."""
    if not isinstance(reference, str):
        raise TypeError(f"expected a sandbox's id or name, not {reference!r}")
    if SANDBOX_ID.fullmatch(reference):
        await api.call("GET", f"/sandboxes/{reference}")
        return reference
    ids = [each["id"] for each in await api.collect("/sandboxes") if each["name"] == reference]
    if not ids:
        raise NotFoundError(f"there is no sandbox {reference!r}", "not_found")
    if len(ids) > 1:
        raise ConflictError(f"{len(ids)} sandboxes are named {reference!r}; give an id", "conflict")
    return str(ids[0])
