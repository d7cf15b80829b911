"""Runs the `berth` program, which has the only code that reads repositories and Dockerfiles."""

import logging
import os
import shutil
import signal
import subprocess
from collections.abc import Awaitable, Callable
from tempfile import TemporaryFile
from typing import IO, Any

from ._api import Api
from ._errors import ConfigurationError, ProgramError
from ._operations import clean_up

MAX_MESSAGE_LENGTH = 4000

logger = logging.getLogger("berth")


def find_program() -> str:
    if program := shutil.which("berth"):
        return program
    raise ConfigurationError(
        "repositories and Dockerfiles need the berth program, which is not on PATH; "
        "install Berth on this machine"
    )


def flags(**options: object) -> list[str]:
    """Returns --NAME=VALUE for each value or item of a list, and --NAME for True."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                words.append(flag if item is True else f"{flag}={item}")
    return words


async def run_program(
    api: Api[Any],
    *arguments: str,
    input: bytes = b"",
    log_level: int = logging.WARNING,
    undo: Callable[[str], Awaitable[None]] | None = None,
) -> str:
    """Returns the program's output, and logs its remarks. It uses the same API and key.

    An interruption is passed on to the program, which cleans up after itself. If it has succeeded
    all the same, `undo` gets its output.
    """
    environment = {**os.environ, "BERTH_URL": api.profile.url, "BERTH_TOKEN": api.profile.token}
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(input)
        stdin.seek(0)
        # In a session of its own it gets a Ctrl-C only once. A second would cut its cleanup short.
        process = subprocess.Popen(
            [find_program(), *arguments],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            start_new_session=True,
        )

        async def finish() -> None:
            if await api.backend.offload(process.wait) == 0 and undo:
                await undo(_text_of(stdout))

        try:
            status = await api.backend.offload(process.wait)
        except BaseException as error:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
            await clean_up(api, error, finish)
            raise
        remarks = _text_of(stderr)
        if status != 0:
            raise ProgramError(remarks[-MAX_MESSAGE_LENGTH:] or f"berth exited with {status}")
        if remarks:
            logger.log(log_level, "%s", remarks)
        return _text_of(stdout)


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").strip()
