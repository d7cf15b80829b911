"""Reads files, in a sandbox or in a snapshot."""

import io
import os
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import httpx

from ._api import Api, Request
from ._arguments import StrPath, given, path_field
from ._backends import B
from ._download import download_file, download_tree
from ._errors import BerthError
from ._methods import Resource, method
from ._models import FileInfo, parse

ENTRIES_PER_PAGE = 500
MAX_READ_SIZE = 16 * 1024 * 1024
# So that a guest cannot fill this machine's memory, as it could with a sparse file.
MAX_IN_MEMORY_MIB = 256


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any, /) -> int:
        if self.tell() + len(data) > MAX_IN_MEMORY_MIB * 1024 * 1024:
            raise BerthError(f"the file is larger than {MAX_IN_MEMORY_MIB} MiB; use download")
        return super().write(data)


class ReadableFiles(Resource[B], ABC):
    """A path is absolute, or relative to the user's home. `user` is by default the template's."""

    def __init__(self, api: Api[B], owner_path: str) -> None:
        super().__init__(api)
        self._path = f"{owner_path}/files"

    @method
    async def read_bytes(self, path: StrPath, *, user: str | None = None) -> bytes:
        """Returns a whole file of up to 256 MiB. For a larger one, use `download`."""
        return await self._read(path, user)

    @method
    async def read_text(
        self, path: StrPath, *, encoding: str = "utf-8", user: str | None = None
    ) -> str:
        """Like `read_bytes`. Line endings stay as they are."""
        return (await self._read(path, user)).decode(encoding)

    @method
    async def download(self, path: StrPath, to: StrPath, *, user: str | None = None) -> None:
        """Copies a file of any size to the local file `to`, which changes only if that succeeds."""
        await download_file(partial(self._copy, path, user=user), Path(to))

    @method
    async def download_tree(self, path: StrPath, to: StrPath, *, user: str | None = None) -> None:
        """Copies a directory to `to`, which must be new or empty, and appears only when whole.

        Files keep their times, and permissions up to 0o755. Links are copied and not followed, so
        they may point anywhere. Sockets, FIFOs and devices are left out with a warning.
        """
        await download_tree(
            partial(self._list, user=user), partial(self._copy, user=user), path, Path(to)
        )

    @method
    async def stat(self, path: StrPath, *, user: str | None = None) -> FileInfo:
        """Describes a file without following a link, or raises NotFoundError."""
        return parse(FileInfo, (await self._call("stat", path, user))["entry"])

    async def _call(self, verb: str, path: StrPath, user: str | None, **fields: Any) -> Any:
        body = given(**path_field("path", path), user=user, **fields)
        return await self._api.call("POST", f"{self._path}:{verb}", body)

    async def _read(self, path: StrPath, user: str | None) -> bytes:
        content = _BoundedBuffer()
        await self._copy(path, content, user)
        return content.getvalue()

    async def _append(self, request: Request, file: BinaryIO) -> int:
        """Writes a response's body at the file's position, and returns its length."""
        start, backend = file.tell(), self._api.backend

        async def consume(response: httpx.Response) -> int:
            file.seek(start)
            file.truncate()
            async for chunk in backend.chunks(response):
                await backend.offload(file.write, chunk)
            return file.tell() - start

        return await self._api.exchange(request, consume)

    @abstractmethod
    async def _copy(self, path: StrPath, file: BinaryIO, user: str | None) -> None: ...

    @abstractmethod
    async def _list(self, path: StrPath, user: str | None) -> list[FileInfo]: ...

    @method
    async def list(self, path: StrPath = ".", *, user: str | None = None) -> list[FileInfo]:
        """Returns a directory's entries, sorted by name. In a snapshot it may have 10,000."""
        return await self._list(path, user)


class SnapshotFiles(ReadableFiles[B]):
    """The files on a snapshot's disk."""

    async def _copy(self, path: StrPath, file: BinaryIO, user: str | None) -> None:
        length = MAX_READ_SIZE
        while length == MAX_READ_SIZE:
            body = given(**path_field("path", path), user=user, offset=file.tell(), length=length)
            length = await self._append(Request("POST", f"{self._path}:read", body), file)

    async def _list(self, path: StrPath, user: str | None) -> list[FileInfo]:
        return [parse(FileInfo, each) for each in (await self._call("list", path, user))["entries"]]


class LiveFiles(ReadableFiles[B]):
    """The files of a running sandbox."""

    async def _copy(self, path: StrPath, file: BinaryIO, user: str | None) -> None:
        # The file may change meanwhile, so a transfer that breaks starts again.
        query = {"path": os.fspath(path), "user": user}
        await self._append(Request("GET", self._path, query=query), file)

    async def _list(self, path: StrPath, user: str | None) -> list[FileInfo]:
        entries: list[FileInfo] = []
        while True:
            after = path_field("after", entries[-1].name if entries else "")
            page = (await self._call("list", path, user, **after))["entries"]
            entries += [parse(FileInfo, each) for each in page]
            if len(page) < ENTRIES_PER_PAGE:
                return entries
