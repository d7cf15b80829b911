"""Takes, finds and compares snapshots."""

import os
import re
from datetime import datetime
from typing import Any

from ._api import Api, Request
from ._arguments import StrPath, given
from ._backends import B
from ._errors import ConflictError, NotFoundError
from ._methods import Resource, method
from ._models import Change, Snapshot, parse
from ._operations import operate
from ._reading import SnapshotFiles


class Snapshots(Resource[B]):
    """The organization's snapshots. Each method takes a `Snapshot`, its id or its label."""

    @method
    async def get(self, snapshot: Snapshot | str) -> Snapshot:
        return await _read(self._api, await resolve_snapshot(self._api, snapshot))

    @method
    async def delete(self, snapshot: Snapshot | str) -> None:
        """Deletes a snapshot. This harms no sandbox and no other snapshot."""
        await self._api.delete(f"/snapshots/{await resolve_snapshot(self._api, snapshot)}")

    @method
    async def diff(
        self, old: Snapshot | str, new: Snapshot | str, *, path: StrPath = "/"
    ) -> list[Change]:
        """Returns the files at or below `path` that differ. No VM is started."""
        api = self._api
        return await diff(
            api, await resolve_snapshot(api, old), await resolve_snapshot(api, new), path
        )

    @method
    async def files(self, snapshot: Snapshot | str) -> SnapshotFiles[B]:
        """Returns the snapshot's files, which can be read with no VM."""
        return SnapshotFiles(self._api, f"/snapshots/{await resolve_snapshot(self._api, snapshot)}")

    @method
    async def list(self) -> list[Snapshot]:
        """Returns them all, newest first, with those that have outlived their sandboxes."""
        return [parse(Snapshot, each) for each in await self._api.collect("/snapshots")]


async def resolve_snapshot(
    api: Api[Any], snapshot: Snapshot | str, sandbox_id: str | None = None
) -> str:
    """Returns an id. A label means that sandbox's newest snapshot with it, or else the only one."""
    if isinstance(snapshot, Snapshot):
        return snapshot.id
    if not isinstance(snapshot, str):
        raise TypeError(f"expected a Snapshot, its id or its label, not {snapshot!r}")
    if re.fullmatch("snap_[0-9a-f-]{36}", snapshot):
        return snapshot
    everything = await api.collect("/snapshots")
    found = [each for each in everything if each["label"] == snapshot and each["state"] == "ready"]
    found = [each for each in found if each["sandbox_id"] == sandbox_id][:1] or found
    if not found:
        raise NotFoundError(f"there is no snapshot {snapshot!r}", "not_found")
    if len(found) > 1:
        raise ConflictError(
            f"{len(found)} snapshots are labelled {snapshot!r}; give an id", "conflict"
        )
    return str(found[0]["id"])


async def checkpoint(api: Api[Any], sandbox_id: str, label: str | None) -> Snapshot:
    request = Request("POST", f"/sandboxes/{sandbox_id}:checkpoint", given(label=label))
    return await _read(api, (await operate(api, request))["result"]["snapshot_id"])


async def diff(api: Api[Any], old_id: str, new_id: str, path: StrPath) -> list[Change]:
    changes = await api.collect(f"/snapshots/{old_id}/diff", to=new_id, path=os.fspath(path))
    return [parse(Change, each) for each in changes]


async def diff_with_sandbox(
    api: Api[Any], old_id: str, sandbox_id: str, path: StrPath
) -> list[Change]:
    """The API compares only snapshots, so this takes one for the purpose."""
    request = Request("POST", f"/sandboxes/{sandbox_id}:checkpoint", {"rolling": True})
    operation = await operate(api, request)
    now = await _read(api, operation["result"]["snapshot_id"])
    # A sandbox that has no VM gives the snapshot that it has already, which must stay.
    requested_at = datetime.fromisoformat(operation["created_at"])
    is_new = now.origin == "rolling" and now.created_at >= requested_at
    try:
        return await diff(api, old_id, now.id, path)
    finally:
        if is_new:
            await api.backend.shield(lambda: api.delete(f"/snapshots/{now.id}"))


async def _read(api: Api[Any], snapshot_id: str) -> Snapshot:
    return parse(Snapshot, await api.call("GET", f"/snapshots/{snapshot_id}"))
