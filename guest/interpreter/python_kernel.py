"""A Python kernel: IPython's shell, with its results turned into events. See kernel.py."""

import contextlib
import io
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from . import results
from .identity import Identity


class Channel:
    """Sends events to the server. An interrupt is deferred until the current line is complete."""

    def __init__(self) -> None:
        self.control: socket.socket | None = None
        self.is_interruptible = False
        self._writing = threading.RLock()
        self._writer: int | None = None
        self._was_interrupted = False

    def on_interrupt(self, *_: object) -> None:
        if self._writer == threading.get_ident():
            self._was_interrupted = self.is_interruptible
        elif self.is_interruptible:
            raise KeyboardInterrupt

    def send(self, event: dict[str, Any] | None) -> None:
        """Sends an event, or the end of the cell if `event` is None."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):  # a cell may close it
                stream.flush()
        line = json.dumps(event).encode() + b"\n" if event else b"\n"
        with self._writing:
            self._writer = threading.get_ident()
            try:
                if self.control:
                    self.control.sendall(line)
            finally:
                self._writer = None
        if self._was_interrupted:
            self._was_interrupted = False
            raise KeyboardInterrupt


channel = Channel()


class ResultHook(DisplayHook):  # type: ignore[misc]
    """Sends the value of a cell's last expression."""

    def write_output_prompt(self) -> None:
        pass

    def compute_format_data(self, result: object) -> Any:
        # Trying a dozen formatters would be half of a small cell's time.
        only = ["text/plain"] if type(result) in (bool, int, float, str) else None
        return self.shell.display_formatter.format(result, include=only)

    def write_format_data(self, format_dict: dict[str, Any], md_dict: object = None) -> None:
        channel.send(results.event(format_dict, is_main=True))

    def update_user_ns(self, result: object) -> None:
        if not self.shell.is_warming_up:
            super().update_user_ns(result)

    def finish_displayhook(self) -> None:
        self._is_active = False


class Publisher(DisplayPublisher):  # type: ignore[misc]
    """Sends what a cell displays."""

    def publish(self, data: dict[str, Any], *_: object, **__: object) -> None:
        channel.send(results.event(data, is_main=False))

    def clear_output(self, wait: bool = False) -> None:
        pass


class Shell(InteractiveShell):  # type: ignore[misc]
    is_warming_up = False
    # `!command` then writes straight to the kernel's pipes, with no terminal between.
    system = InteractiveShell.system_raw

    def enable_gui(self, gui: object = None) -> None:
        pass

    def ask_exit(self) -> None:
        raise SystemExit

    def show_usage_error(self, error: Exception) -> None:
        self._showtraceback(type(error), error, [f"{type(error).__name__}: {error}"])

    def _showtraceback(self, kind: type, error: BaseException, lines: list[str]) -> None:
        try:
            value = str(error)
        except Exception:
            value = "<unprintable>"
        trace = "\n".join(lines)
        channel.send({"type": "error", "name": kind.__name__, "value": value, "traceback": trace})


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def _overriding(variables: dict[str, str]) -> Iterator[None]:
    previous = {name: os.environ.get(name) for name in variables}
    _set_variables(variables)
    try:
        yield
    finally:
        _set_variables(previous)


class PythonKernel:
    def __init__(self) -> None:
        config = Config()
        config.HistoryManager.enabled = False  # its database and thread would not survive a fork
        config.PlainTextFormatter.max_seq_length = 0
        self._identity = Identity()
        self._shell = Shell.instance(
            config=config,
            colors="nocolor",
            display_page=True,
            displayhook_class=ResultHook,
            display_pub_class=Publisher,
        )
        self._shell.enable_matplotlib("inline")
        results.install(self._shell)

    def warm_up(self, code: str) -> None:
        """Runs code, and forgets its variables."""
        names = set(self._shell.user_ns)
        self._run(code, is_warm_up=True).raise_error()
        for name in set(self._shell.user_ns) - names:
            del self._shell.user_ns[name]

    def serve(self, control: socket.socket) -> None:
        channel.control = control
        signal.signal(signal.SIGINT, channel.on_interrupt)
        for stream in (sys.stdout, sys.stderr):
            assert isinstance(stream, io.TextIOWrapper)
            stream.reconfigure(line_buffering=True, write_through=False)
        for line in control.makefile("rb"):
            request = json.loads(line)
            self._identity.refresh(is_warm_up=request["rehearsal"])
            _set_variables(request["changes"])
            with _overriding(request["overrides"]), contextlib.suppress(KeyboardInterrupt):
                try:
                    channel.is_interruptible = True
                    self._run(request["code"], request["rehearsal"])
                finally:
                    channel.is_interruptible = False
            channel.send(None)

    def _run(self, code: str, is_warm_up: bool) -> Any:
        self._shell.is_warming_up = is_warm_up
        return self._shell.run_cell(code, store_history=not is_warm_up)
