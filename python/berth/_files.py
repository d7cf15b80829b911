"""Changes a sandbox's files."""

import os
import stat
from pathlib import Path

from ._api import Api, Request
from ._arguments import StrPath, given, path_field, to_bytes
from ._backends import B
from ._commands import execute
from ._methods import method
from ._models import Snapshot
from ._reading import LiveFiles
from ._snapshots import resolve_snapshot
from ._upload import batches, read_batch, scan

# The API has no route that makes a link. Paths start at the home, wherever commands start.
LINK_SCRIPT = """cd && while [ $# -gt 0 ]; do
    mkdir -p -- "${2%/*}/" && ln -sfT -- "$1" "$2" && shift 2 || exit
done"""
LINKS_PER_COMMAND = 30


class Files(LiveFiles[B]):
    """A sandbox's files.

    A path is absolute, or relative to the user's home. `user` is by default the template's.
    """

    def __init__(self, api: Api[B], sandbox_id: str) -> None:
        super().__init__(api, f"/sandboxes/{sandbox_id}")
        self._sandbox_id = sandbox_id

    @method
    async def write(
        self, path: StrPath, data: str | bytes, *, mode: int | None = None, user: str | None = None
    ) -> None:
        """Replaces a file whole or not at all, and creates its parents. Text becomes UTF-8."""
        if mode == 0:
            raise ValueError("mode must not be 0")
        await self._put(path, to_bytes("data", data), mode, user)

    @method
    async def upload(self, source: StrPath, to: StrPath, *, user: str | None = None) -> None:
        """Like `write`, for a local file of any size. It keeps its permissions."""
        mode = os.stat(source).st_mode
        if not stat.S_ISREG(mode):
            advice = "; use upload_tree" if stat.S_ISDIR(mode) else ""
            raise ValueError(f"{source} is not a regular file{advice}")
        await self._put(to, Path(source), mode & 0o777, user)

    @method
    async def upload_tree(self, source: StrPath, to: StrPath, *, user: str | None = None) -> None:
        """Copies what is in a local directory into the directory `to`, which it creates if need be.

        Files keep their permissions and replace those that are there. Nothing is deleted. Symbolic
        links are copied as links. If this fails midway, the files that were sent stay.
        """
        api = self._api
        if not os.fspath(to):
            raise ValueError("to must not be empty; the home directory is '.'")
        tree = await api.backend.offload(scan, Path(source), os.fspath(to))
        for directory in tree.empty_directories:
            await self._call("mkdir", directory, user)
        for batch in batches(tree.small_files):
            entries = await api.backend.offload(read_batch, batch)
            body = given(entries=entries, parents=True, user=user)
            await api.call("POST", f"{self._path}:write_batch", body)
        for file in tree.large_files:
            await self._put(file.destination, file.source, file.mode, user)
        links = [(target, link.removeprefix("~/")) for link, target in tree.links.items()]
        for start in range(0, len(links), LINKS_PER_COMMAND):
            words = [word for pair in links[start : start + LINKS_PER_COMMAND] for word in pair]
            command = ["/bin/sh", "-c", LINK_SCRIPT, "sh", *words]
            await execute(api, self._sandbox_id, command, None, {"user": user}, check=True)

    @method
    async def mkdir(self, path: StrPath, *, user: str | None = None) -> None:
        """Creates a directory with its parents, unless it exists."""
        await self._call("mkdir", path, user)

    @method
    async def remove(
        self, path: StrPath, *, recursive: bool = False, user: str | None = None
    ) -> None:
        """Removes a file or directory, if it exists."""
        await self._call("remove", path, user, recursive=recursive)

    @method
    async def rename(self, path: StrPath, to: StrPath, *, user: str | None = None) -> None:
        body = given(**path_field("old_path", path), **path_field("new_path", to), user=user)
        await self._api.call("POST", f"{self._path}:rename", body)

    @method
    async def restore(
        self, snapshot: Snapshot | str, path: StrPath, *, to: StrPath | None = None
    ) -> int:
        """Brings a file or tree back from a snapshot, and returns the number of files.

        It goes to the same path unless `to` is given. Files that the snapshot lacks stay.
        """
        body = {
            "snapshot_id": await resolve_snapshot(self._api, snapshot, self._sandbox_id),
            **path_field("path", path),
            **path_field("destination", to),
        }
        request = Request("POST", f"{self._path}:restore", body, waits=True)
        return int((await self._api.send(request))["files_restored"])

    async def _put(
        self, path: StrPath, content: bytes | Path, mode: int | None, user: str | None
    ) -> None:
        query = {"path": os.fspath(path), "mode": mode, "user": user}
        await self._api.send(Request("PUT", self._path, query=query, content=content))
