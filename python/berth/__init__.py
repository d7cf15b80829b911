"""The Python client of Berth, which gives each task of an AI agent its own microVM.

    from berth import Sandbox

    with Sandbox.create() as box:
        print(box.run("uname -r").stdout)

`AsyncSandbox` and `AsyncClient` have the same methods for asyncio.
"""

from ._backends import Async, Blocking
from ._client import AsyncClient, Client
from ._commands import CommandOptions, Process
from ._create import CreateOptions
from ._errors import (
    APIError,
    AuthenticationError,
    BerthError,
    BuildError,
    CommandError,
    ConfigurationError,
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    LimitError,
    NotFoundError,
    OperationError,
    OutputLostError,
    PreconditionError,
    ProgramError,
    ServerError,
    TransportError,
)
from ._models import (
    Change,
    Decision,
    Denial,
    Event,
    FileInfo,
    HostList,
    Output,
    Port,
    ProcessInfo,
    Release,
    Resources,
    Result,
    SandboxInfo,
    Secret,
    Snapshot,
    Template,
)
from ._sandbox import AsyncSandbox, Sandbox

__all__ = [
    "APIError",
    "Async",
    "AsyncClient",
    "AsyncSandbox",
    "AuthenticationError",
    "BerthError",
    "Blocking",
    "BuildError",
    "Change",
    "Client",
    "CommandError",
    "CommandOptions",
    "ConfigurationError",
    "ConflictError",
    "CreateOptions",
    "Decision",
    "Denial",
    "Event",
    "FileInfo",
    "ForbiddenError",
    "HostList",
    "InvalidRequestError",
    "LimitError",
    "NotFoundError",
    "OperationError",
    "Output",
    "OutputLostError",
    "Port",
    "PreconditionError",
    "Process",
    "ProcessInfo",
    "ProgramError",
    "Release",
    "Resources",
    "Result",
    "Sandbox",
    "SandboxInfo",
    "Secret",
    "ServerError",
    "Snapshot",
    "Template",
    "TransportError",
]
