"""Runs commands, to their end or in the background."""

import base64
import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ._api import Api, Request
from ._arguments import (
    Duration,
    StrPath,
    check_keywords,
    duration,
    given,
    path_field,
    segment,
    to_base64,
    to_bytes,
    to_dict,
)
from ._backends import B
from ._errors import CommandError, ConflictError, OutputLostError
from ._methods import Resource, generator, method
from ._models import Output, ProcessInfo, Result, parse
from ._operations import clean_up
from ._streams import Message, follow

Command = str | Sequence[StrPath]
"""Text for /bin/sh, or a program and its arguments, which no shell interprets."""

# More input than this may not fit in the request that starts the command.
MAX_INLINE_INPUT = 1024 * 1024
# As for :exec, so that a guest cannot fill this machine's memory.
MAX_OUTPUT = 16 * 1024 * 1024


class CommandOptions(TypedDict, total=False):
    """None is the same as leaving an option out."""

    cwd: StrPath | None
    """Absolute, or relative to the user's home."""
    env: Mapping[str, str] | None
    """Variables that are added to the sandbox's own."""
    user: str | None
    timeout: Duration | None
    """After this long, the command and all that it has started are killed."""


@dataclass
class _Collected:
    """Output that has been received, and not yet returned."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    truncated: bool = False

    def add(self, piece: Output) -> None:
        data = self.stdout if piece.stream == "stdout" else self.stderr
        room = MAX_OUTPUT - len(data)
        data += piece.data[:room]
        self.truncated |= len(piece.data) > room

    def take(self) -> Output | None:
        """Removes and returns all that one of the streams has."""
        piece = None
        if self.stdout:
            piece, self.stdout = Output("stdout", bytes(self.stdout)), bytearray()
        elif self.stderr:
            piece, self.stderr = Output("stderr", bytes(self.stderr)), bytearray()
        return piece


class Process(Resource[B]):
    """A command in a sandbox. It runs on whatever becomes of this object or of this program.

    One thread or task may read its output while another writes its input.
    """

    def __init__(self, api: Api[B], sandbox_id: str, process_id: str, stream: Request) -> None:
        """`stream` asks for the command's output."""
        super().__init__(api)
        self.id = process_id
        self._path = _process_path(sandbox_id, process_id)
        self._stream = stream
        self._position: int | None = None
        self._ending: dict[str, Any] | None = None
        # This outlasts a `wait` that is cancelled or fails, so that the next call loses nothing.
        self._collected = _Collected()

    def __repr__(self) -> str:
        return f"<Process {self.id}>"

    @generator
    async def output(self) -> AsyncGenerator[Output, None]:
        """Yields the output that has not been read yet, as it comes, until the command ends.

        A broken connection loses and repeats nothing. The guest keeps only so much unread output;
        if it has discarded some, this raises OutputLostError, and another call continues.
        """
        while earlier := self._collected.take():
            yield earlier
        if self._collected.truncated:
            self._collected.truncated = False
            raise OutputLostError("an earlier wait could not keep all of the output")
        async with aclosing(self._read()) as pieces:
            async for piece in pieces:
                if piece is None:
                    raise OutputLostError("the guest discarded output before it was read")
                yield piece

    @method
    async def wait(self, *, check: bool = False) -> Result:
        """Waits for the end, and returns the output that has not been read yet.

        `check` is as in `Sandbox.run`. If this is interrupted, the next call still has the output.
        """
        return _checked(await self._wait(), check)

    @method
    async def info(self) -> ProcessInfo:
        """Returns the command's state, which is kept for 15 minutes after its end."""
        return parse(ProcessInfo, await self._api.call("GET", self._path))

    @method
    async def write(self, data: str | bytes) -> None:
        """Writes to a command that was started with `stdin=True`, and waits until it has room.

        This is never sent twice, so after a TransportError any part of it may have arrived.
        """
        await self._write(to_bytes("data", data), close=False)

    @method
    async def close_stdin(self) -> None:
        await self._write(b"", close=True)

    @method
    async def signal(self, number: int) -> None:
        """Sends a signal to the command's process group."""
        body = {"signal": number}
        await self._api.send(Request("POST", f"{self._path}:signal", body, repeatable=False))

    @method
    async def kill(self) -> None:
        """Kills the command and every process that it has started."""
        await self._kill()

    async def _kill(self) -> None:
        await self._api.call("POST", f"{self._path}:kill")

    async def _write(self, data: bytes, close: bool) -> None:
        query = {"close": str(close).lower()}
        path = f"{self._path}/stdin"
        await self._api.send(Request("POST", path, query=query, content=data, repeatable=not data))

    def _attach(self) -> aclosing[AsyncGenerator[Message, None]]:
        return aclosing(follow(self._api, lambda: self._stream, self._position))

    async def _start(self) -> None:
        """The first attach starts a command."""
        async with self._attach() as messages:
            async for message in messages:
                if message.name == "process_started":
                    return

    async def _read(self) -> AsyncGenerator[Output | None, None]:
        """Yields None in place of output that the guest has discarded."""
        if self._ending:
            return
        async with self._attach() as messages:
            async for message in messages:
                self._position = message.id or self._position
                match message.name:
                    case "stdout" | "stderr" as stream:
                        yield Output(stream, base64.b64decode(message.data["data_base64"]))
                    case "resync_required" if message.data["reason"] == "cursor_out_of_window":
                        yield None
                    case "resync_required":
                        self._collected = _Collected()
                        raise OutputLostError(
                            "the sandbox was rolled back or recovered; if the command still runs, "
                            "its output starts again from the beginning"
                        )
                    case "process_exited":
                        self._ending = message.data
                        return

    async def _wait(self) -> Result:
        async with aclosing(self._read()) as pieces:
            async for piece in pieces:
                if piece is None:
                    self._collected.truncated = True
                else:
                    self._collected.add(piece)
        assert self._ending
        output, self._collected = self._collected, _Collected()
        return _result(self._ending, bytes(output.stdout), bytes(output.stderr), output.truncated)


async def execute(
    api: Api[Any],
    sandbox_id: str,
    command: Command,
    input: str | bytes | None,
    options: CommandOptions,
    check: bool,
) -> Result:
    data = b"" if input is None else to_bytes("input", input)
    if len(data) > MAX_INLINE_INPUT:
        process = await start(api, sandbox_id, command, True, options)
        try:
            await process._write(data, close=True)
        except ConflictError:
            pass  # a command need not read all of its input
        except BaseException as error:
            # It would wait for the rest for ever, and closing its input would pass a part for all.
            await clean_up(api, error, process._kill)
            raise
        return _checked(await process._wait(), check)
    body = _request_body(command, options)
    if data:
        body["stdin_base64"] = to_base64("input", data)
    reply = await api.send(Request("POST", f"/sandboxes/{sandbox_id}:exec", body, waits=True))
    stdout, stderr = (base64.b64decode(reply[f"{name}_base64"]) for name in ("stdout", "stderr"))
    return _checked(_result(reply, stdout, stderr, reply["output_truncated"]), check)


async def start(
    api: Api[B], sandbox_id: str, command: Command, stdin: bool, options: CommandOptions
) -> Process[B]:
    body = {**_request_body(command, options), "keep_stdin_open": stdin}
    created = await api.call("POST", f"/sandboxes/{sandbox_id}/commands", body)
    process_id = created["process_id"]
    headers = {"Authorization": f"Bearer {created['attach']['token']}"}
    stream = Request("GET", f"/sessions/{process_id}/events", headers=headers)
    process = Process(api, sandbox_id, process_id, stream)
    await process._start()
    return process


async def attach(api: Api[B], sandbox_id: str, process_id: str) -> Process[B]:
    path = _process_path(sandbox_id, process_id)
    await api.call("GET", path)  # raises if there is no such process
    return Process(api, sandbox_id, process_id, Request("GET", f"{path}/output"))


def _process_path(sandbox_id: str, process_id: str) -> str:
    return f"/sandboxes/{sandbox_id}/processes/{segment('process id', process_id)}"


def _request_body(command: Command, options: CommandOptions) -> dict[str, Any]:
    """Arguments and variables go in base64, because they need not be UTF-8."""
    check_keywords(options, CommandOptions.__annotations__)
    if isinstance(command, str):
        command = ["/bin/sh", "-c", command]
    if not isinstance(command, Sequence) or not all(
        isinstance(word, str | os.PathLike) for word in command
    ):
        raise TypeError(f"command must be a string or a list of strings, not {command!r}")
    env = to_dict("env", options.get("env")) or {}
    return given(
        command_base64=[to_base64("command", os.fspath(word)) for word in command],
        env_base64={name: to_base64(f"env[{name!r}]", env[name]) for name in env} or None,
        **path_field("cwd", options.get("cwd")),
        user=options.get("user"),
        timeout=duration("timeout", options.get("timeout")),
    )


def _result(ending: dict[str, Any], stdout: bytes, stderr: bytes, truncated: bool) -> Result:
    return Result(
        ending["exit_code"],
        stdout,
        stderr,
        timed_out=ending["status"] == "timed_out",
        out_of_memory=ending.get("reason") == "out_of_memory",
        truncated=truncated,
    )


def _checked(result: Result, check: bool) -> Result:
    if check and result.exit_code != 0:
        raise CommandError(result)
    if check and result.truncated:
        raise OutputLostError(
            "the command's output was truncated; stream it, or write it to a file"
        )
    return result
