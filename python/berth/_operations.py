"""Runs operations, which change a sandbox, and cleans up after those that are cut short."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ._api import Api, Request
from ._backends import Cleanup
from ._errors import BerthError, NotFoundError, OperationError, ServerError, TransportError
from ._retries import was_not_sent

WAIT = {"Prefer": "wait=30"}


async def operate(api: Api[Any], request: Request) -> dict[str, Any]:
    """Returns the operation once it has succeeded, or raises OperationError."""
    accepted = await api.send(replace(request, headers=WAIT, waits=True))
    operation: dict[str, Any] | None = accepted.get("operation")
    while not operation or not operation["completed_at"]:
        path = f"/operations/{accepted['operation_id']}"
        operation = await api.send(Request("GET", path, headers=WAIT, waits=True))
    if operation["state"] != "succeeded":
        error = operation["terminal_error"]
        raise OperationError(
            error["message"] if error else f"the operation was {operation['state']}",
            operation["terminal_error_code"],
            details={"operation_id": operation["id"], "sandbox_id": operation["target_id"]},
        )
    return operation


async def create_sandbox(api: Api[Any], body: dict[str, Any]) -> str:
    """Returns the id of a running sandbox. It is deleted if it fails or this is interrupted."""
    request = Request("POST", "/sandboxes", body)

    async def undo() -> None:
        # The answer may not have come, but a repeat with the same key gives the same id.
        await delete_sandboxes(api, [(await api.send(request))["sandbox_id"]])

    try:
        return str((await operate(api, request))["target_id"])
    except OperationError as error:
        await delete_after(api, error, [error.details["sandbox_id"]])
        raise
    except BaseException as error:
        if needs_undoing(error):
            await clean_up(api, error, undo)
        raise


async def fork_sandbox(api: Api[Any], request: Request) -> list[str]:
    """Returns the ids of the copies. If this fails or is interrupted, none is left."""

    async def make_copies() -> list[str]:
        return list((await operate(api, request))["result"]["sandbox_ids"])

    async def undo() -> None:
        await delete_sandboxes(api, await make_copies())

    try:
        return await make_copies()
    except BaseException as error:
        if needs_undoing(error):
            await clean_up(api, error, undo)
        raise


async def delete_sandboxes(api: Api[Any], ids: Iterable[str]) -> None:
    """Waits until they are gone. All are asked to go first, so that they do so side by side."""
    requests = [Request("DELETE", f"/sandboxes/{each}") for each in ids]
    for request in requests[1:]:
        with suppress(NotFoundError):
            await api.send(request)
    for request in requests:
        with suppress(NotFoundError):
            await operate(api, request)


def needs_undoing(error: BaseException) -> bool:
    """Whether a request may have taken effect in spite of `error`, and the API may still be up."""
    if isinstance(error, ServerError | TransportError):
        return not was_not_sent(error)
    # What remains is a refusal, or else Ctrl-C, a cancellation or a signal handler's exception.
    return not isinstance(error, BerthError | TypeError | ValueError)


async def delete_after(api: Api[Any], cause: BaseException, ids: list[str]) -> None:
    """Deletes sandboxes while `cause` is being raised."""
    await clean_up(api, cause, lambda: delete_sandboxes(api, ids))


async def clean_up(api: Api[Any], cause: BaseException, cleanup: Cleanup) -> None:
    """Runs `cleanup` while `cause` is being raised. Its failure becomes a note on `cause`."""
    try:
        await api.backend.shield(cleanup)
    except BerthError as error:
        cause.add_note(f"Berth could not clean up after this: {error}")
