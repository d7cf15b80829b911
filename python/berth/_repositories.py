"""Git repositories, which the `berth` program moves in and out of sandboxes."""

import os
import re
import subprocess
from typing import Any

from ._api import Api, Request
from ._arguments import StrPath, given
from ._operations import create_sandbox, delete_after, delete_sandboxes, operate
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
        await delete_after(api, error, [sandbox_id])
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
    """Only `berth create` clones a URL. What it has no option for is changed afterwards."""
    resources = body["resources"]
    metadata = body.get("metadata", {})
    text_metadata = {
        key: value for key, value in metadata.items() if isinstance(value, str) and "=" not in key
    }
    options = flags(
        repo=url,
        template=body.get("template"),
        snapshot=body.get("snapshot_id"),
        name=body.get("name"),
        env_file="/dev/stdin",  # every user of this machine could read the values of --env
        allow=body.get("allow"),
        secret=body.get("secrets"),
        metadata=[f"{key}={value}" for key, value in text_metadata.items()],
        vcpu=resources.get("vcpu"),
        memory=resources.get("memory_mib"),
        disk=resources.get("disk_mib"),
        idle_timeout=body.get("idle_timeout"),
        max_lifetime=body.get("max_lifetime"),
    )
    changes = _policy_changes(body)
    if text_metadata != metadata:
        changes["metadata"] = metadata
    sandbox_id = await run_program(
        api,
        "create",
        *options,
        input=_env_file(body.get("env", {})),
        undo=lambda output: delete_sandboxes(api, [output]),
    )
    try:
        if changes:
            await operate(api, Request("PATCH", f"/sandboxes/{sandbox_id}", changes))
    except BaseException as error:
        await delete_after(api, error, [sandbox_id])
        raise
    return sandbox_id


def _policy_changes(body: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields of a PATCH that gives a sandbox the policies of a create request."""
    policies = given(
        network_policy=body.get("network_policy"), auto_lifecycle=body.get("auto_lifecycle")
    )
    if body.get("idle_action") == "delete":
        stage = {"condition_set": "access_idle", "at": body["idle_timeout"], "action": "delete"}
        policies["auto_lifecycle"] = {"stages": [stage]}
    return {name: {"mode": "set", "policy": policy} for name, policy in policies.items()}


def _env_file(env: dict[str, Any]) -> bytes:
    """Returns variables in the format of cli/client/env_file.c."""
    lines = []
    for name, value in env.items():
        if not isinstance(value, str):
            raise TypeError(f"env[{name!r}] must be a string, not {type(value).__name__}")
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(f"env: {name!r} is not the name of a variable")
        if re.search("[\r\0]", value):
            raise ValueError(f"env[{name!r}] can have no carriage return or NUL when repo is a URL")
        escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
        lines.append(f'{name}="{escaped}"\n')
    return "".join(lines).encode()
