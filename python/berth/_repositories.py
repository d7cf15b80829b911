"""Git repositories, which the `berth` program moves in and out of sandboxes."""

import os
import re
import subprocess
from typing import Any

from ._api import Api
from ._arguments import StrPath
from ._operations import clean_up, create_sandbox, delete_sandboxes
from ._program import find_program, flags, run_program


async def push(api: Api[Any], sandbox_id: str, directory: StrPath, force: bool = False) -> None:
    await run_program(api, "push", *flags(repo=os.fspath(directory), force=force), sandbox_id)


async def pull(
    api: Api[Any], sandbox_id: str, directory: StrPath, branch: str | None, allow_ignored: bool
) -> str:
    options = flags(repo=os.fspath(directory), branch=branch, allow_ignored=allow_ignored)
    return await run_program(api, "pull", *options, sandbox_id)


async def create_with_repository(api: Api[Any], body: dict[str, Any], repo: StrPath) -> str:
    """Like `create_sandbox`. `repo` is a directory or a URL."""
    source = os.fspath(repo)
    find_program()
    # As in git, a colon before the first slash makes a URL.
    if re.match("[^/]*:", source) and not os.path.exists(source):
        return await _create_from_url(api, body, source)
    await api.backend.offload(_check_repository, source)
    sandbox_id = await create_sandbox(api, body)
    try:
        await push(api, sandbox_id, source)
    except BaseException as error:
        await clean_up(api, error, delete_sandboxes(api, [sandbox_id]))
        raise
    return sandbox_id


def _check_repository(directory: str) -> None:
    if not os.path.isdir(directory):
        raise ValueError(f"repo must be a directory or a URL, and {directory!r} is neither")
    git = subprocess.run(
        ["git", "-C", directory, "rev-parse", "--show-toplevel"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if git.returncode != 0:
        raise ValueError(f"repo {directory!r}: {git.stderr.decode(errors='replace').strip()}")


async def _create_from_url(api: Api[Any], body: dict[str, Any], url: str) -> str:
    """Only `berth create` clones a URL, so the request must fit its options."""
    # It does have --env, but every user of this machine could read the values.
    for name in ("env", "network_policy", "auto_lifecycle", "idle_action"):
        if body.get(name):
            raise ValueError(f"{name} cannot be given when repo is a URL; give a clone of it")
    metadata = body.get("metadata", {})
    if not all(isinstance(value, str) and "=" not in key for key, value in metadata.items()):
        raise ValueError("when repo is a URL, metadata must be strings, with no = in a key")
    resources = body["resources"]
    options = flags(
        repo=url,
        template=body.get("template"),
        snapshot=body.get("snapshot_id"),
        name=body.get("name"),
        allow=body.get("allow"),
        secret=body.get("secrets"),
        metadata=[f"{key}={value}" for key, value in metadata.items()],
        vcpu=resources.get("vcpu"),
        memory=resources.get("memory_mib"),
        disk=resources.get("disk_mib"),
        idle_timeout=body.get("idle_timeout"),
        max_lifetime=body.get("max_lifetime"),
    )
    return await run_program(api, "create", *options, undo=lambda id: delete_sandboxes(api, [id]))
