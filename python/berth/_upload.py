"""Plans the upload of a local directory."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._arguments import path_field, to_base64

# Larger files are streamed. The API takes batches of up to 3 MiB, which leaves files room to grow.
MAX_BATCHED_FILE_SIZE = 256 * 1024
MAX_BATCH_SIZE = 2 * 1024 * 1024
MAX_BATCH_FILES = 256


@dataclass(frozen=True)
class LocalFile:
    source: Path
    destination: str
    mode: int
    size: int


@dataclass
class Tree:
    empty_directories: list[str] = field(default_factory=list)
    small_files: list[LocalFile] = field(default_factory=list)
    large_files: list[LocalFile] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """The target of each link."""


def scan(directory: Path, destination: str) -> Tree:
    """Raises for what cannot be sent, so that this is known before anything is."""
    tree = Tree()
    pending = [(directory, destination)]
    while pending:
        local, remote = pending.pop()
        names = sorted(os.listdir(local))
        if not names:
            tree.empty_directories.append(remote)
        for name in names:
            source, target = local / name, f"{remote}/{name}"
            status = source.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending.append((source, target))
            elif stat.S_ISLNK(status.st_mode):
                tree.links[target] = os.readlink(source)
            elif stat.S_ISREG(status.st_mode):
                source.open("rb").close()
                is_small = status.st_size <= MAX_BATCHED_FILE_SIZE
                file = LocalFile(source, target, status.st_mode & 0o777, status.st_size)
                (tree.small_files if is_small else tree.large_files).append(file)
            else:
                raise ValueError(f"{source} is a socket, FIFO or device, and cannot be uploaded")
    return tree


def batches(files: list[LocalFile]) -> Iterator[list[LocalFile]]:
    batch: list[LocalFile] = []
    size = 0
    for file in files:
        if len(batch) == MAX_BATCH_FILES or size + file.size > MAX_BATCH_SIZE:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


def read_batch(batch: list[LocalFile]) -> list[dict[str, Any]]:
    """Returns the `entries` of files:write_batch."""
    return [
        {
            **path_field("path", file.destination),
            "mode": file.mode,
            "data_base64": to_base64("data", file.source.read_bytes()),
        }
        for file in batch
    ]
