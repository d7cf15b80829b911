"""The exceptions. An argument of the wrong type or form raises TypeError or ValueError instead."""

from typing import Any

from ._models import Result

MAX_STDERR_IN_MESSAGE = 2000


class BerthError(Exception):
    """The base of this package's exceptions."""


class ConfigurationError(BerthError):
    """No stack was found, or the `berth` program is needed and missing."""


class TransportError(BerthError):
    """The API could not be reached or the connection broke. The request may have taken effect."""


class APIError(BerthError):
    """The server refused a request, or could not carry it out. `message` is the server's own."""

    def __init__(
        self,
        message: str,
        code: str | None = None,
        status: int | None = None,
        retryable: bool = False,
        request_id: str | None = None,
        details: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.retryable = retryable
        self.request_id = request_id
        self.details = details or {}


class InvalidRequestError(APIError):
    """A value was refused. `details` names the field."""


class AuthenticationError(APIError):
    """The key is wrong, or has been revoked."""


class ForbiddenError(APIError):
    """The key, or the user in the sandbox, lacks the right."""


class NotFoundError(APIError):
    """There is no such sandbox, file or other object."""


class ConflictError(APIError):
    """The object's state does not allow this, as when a sandbox is not running."""


class PreconditionError(APIError):
    """Something must be put right first, such as a full disk or a secret that is in use."""


class LimitError(APIError):
    """A quota or a rate has been exceeded."""


class ServerError(APIError):
    """Berth, or a proxy in front of it, has failed or is unavailable."""


class OperationError(APIError):
    """A change to a sandbox was accepted, and then failed. `details` has its `operation_id`."""


class BuildError(APIError):
    """A template's build failed or was cancelled. `details` has its `build_id`."""


class OutputLostError(BerthError):
    """Output is missing: the guest discarded it before it was read, or went back in time."""


class ProgramError(BerthError):
    """The `berth` program failed. The message is what it printed."""


class CommandError(BerthError):
    """A command that was run with `check=True` failed."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
        cause = ", out of memory" if result.out_of_memory else ""
        stderr = result.stderr[-MAX_STDERR_IN_MESSAGE:].strip()
        return f"the command {ending}{cause}" + (f": {stderr}" if stderr else "")


_BY_CODE: dict[str, type[APIError]] = {
    "invalid_request": InvalidRequestError,
    "unauthorized": AuthenticationError,
    "invalid_token": AuthenticationError,
    "forbidden": ForbiddenError,
    "not_found": NotFoundError,
    "conflict": ConflictError,
    "idempotency_conflict": ConflictError,
    "failed_precondition": PreconditionError,
    "rate_limited": LimitError,
    "quota_exceeded": LimitError,
    "service_unavailable": ServerError,
    "upstream_error": ServerError,
    "internal": ServerError,
}


def api_error(error: dict[str, Any], status: int | None = None) -> APIError:
    """Returns the exception for one of the API's error objects."""
    return _BY_CODE.get(error["code"], APIError)(
        error["message"],
        error["code"],
        status,
        error["retryable"],
        error.get("request_id"),
        {detail["key"]: detail["value"] for detail in error.get("details", ())},
    )
