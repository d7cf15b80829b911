"""Writes a guest's files on this machine. The guest chooses their names, and is not trusted."""

import errno
import logging
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import BinaryIO

from ._arguments import StrPath
from ._errors import BerthError
from ._models import FileInfo

logger = logging.getLogger("berth")


async def download_file(copy: Callable[[BinaryIO], Awaitable[None]], destination: Path) -> None:
    if destination.exists() and not destination.is_file():
        # A device or a pipe must not be replaced, nor can it be rewound for a retry.
        raise ValueError(f"{destination} is not a regular file")
    with _staging_directory(destination) as staging:
        draft = Path(staging, "file")
        with draft.open("xb") as file:
            await copy(file)
        if destination.is_file():
            shutil.copymode(destination, draft)
        draft.replace(destination)


async def download_tree(
    list_directory: Callable[[StrPath], Awaitable[list[FileInfo]]],
    copy: Callable[[StrPath, BinaryIO], Awaitable[None]],
    source: StrPath,
    destination: Path,
) -> None:
    """Creates each entry exclusively, in a directory that this made, so it follows no link."""
    destination = destination.resolve()
    if destination.exists() and any(destination.iterdir()):
        raise FileExistsError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), str(destination))
    with _staging_directory(destination) as staging:
        draft = Path(staging, "tree")
        draft.mkdir()
        pending = [(source, draft)]
        while pending:
            remote, local = pending.pop()
            for entry in await list_directory(remote):
                path = local / _checked_name(entry)
                if entry.file_type == "directory":
                    path.mkdir(entry.mode & 0o777 | 0o700)
                    pending.append((entry.path, path))
                elif entry.file_type == "file":
                    with path.open("xb") as file:
                        await copy(entry.path, file)
                    path.chmod(entry.mode & 0o755)
                    os.utime(path, (entry.modified_at.timestamp(),) * 2)
                elif entry.symlink_target:
                    path.symlink_to(entry.symlink_target)
                else:
                    logger.warning("%r is a socket, FIFO or device, and is left out", entry.path)
        if destination.exists():
            # It may be a working directory or a mount point, so it must stay.
            for path in draft.iterdir():
                path.rename(destination / path.name)
        else:
            draft.rename(destination)


def _staging_directory(destination: Path) -> tempfile.TemporaryDirectory[str]:
    """Returns one on the same file system as `destination`."""
    parent = destination if destination.is_dir() else destination.parent
    if not parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(parent))
    return tempfile.TemporaryDirectory(prefix=".berth-", dir=parent)


def _checked_name(entry: FileInfo) -> str:
    name = entry.name
    if name in ("", "..") or Path(name).name != name:
        raise BerthError(f"the guest listed {entry.path!r}, which does not name a file")
    return name
