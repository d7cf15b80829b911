"""A minimal HTTP server for the interpreter's routes, with streaming replies."""

import asyncio
import contextlib
import http.client
import io
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

MAX_BODY_SIZE = 64 << 20
MAX_BACKLOG_SIZE = 1 << 20
# Output is buffered for this long, so that nearby writes share one packet.
FLUSH_DELAY_SECONDS = 0.03


class HttpError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes

    def fields(self) -> dict[str, Any]:
        try:
            fields = json.loads(self.body or b"{}")
        except (ValueError, RecursionError) as error:
            raise HttpError(400, f"The body is not JSON: {error}") from None
        if not isinstance(fields, dict):
            raise HttpError(400, "The body must be a JSON object")
        return fields


class Connection(asyncio.StreamReaderProtocol):
    """Serves a client's requests in order. Calls `on_disconnect` if it leaves during one."""

    def __init__(self, handle: "Callable[[Request, Connection], Awaitable[None]]") -> None:
        super().__init__(asyncio.StreamReader(limit=1 << 20), self._serve)
        self.on_disconnect: Callable[[], None] | None = None
        self.is_disconnected = False
        self._handle = handle
        self._head = b""
        self._buffered = bytearray()
        self._flush_timer: asyncio.TimerHandle | None = None

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self.is_disconnected = True
        if self.on_disconnect:
            self.on_disconnect()

    def reply(self, status: int, content_type: str, body: bytes) -> None:
        self._writer.write(_head(status, content_type, f"Content-Length: {len(body)}") + body)

    def reply_json(self, value: object) -> None:
        self.reply(200, "application/json", json.dumps(value).encode())

    def begin_stream(self) -> None:
        self._head = _head(200, "application/x-ndjson", "Transfer-Encoding: chunked")

    def stream(self, data: bytes | bytearray) -> None:
        self._buffered += data
        if not self._flush_timer:
            self._flush_timer = asyncio.get_running_loop().call_later(
                FLUSH_DELAY_SECONDS, self._flush
            )

    def end_stream(self) -> None:
        self._flush(b"0\r\n\r\n")

    @property
    def is_behind(self) -> bool:
        return self._writer.transport.get_write_buffer_size() > MAX_BACKLOG_SIZE

    async def drain(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._writer.drain()

    def _flush(self, tail: bytes = b"") -> None:
        chunk = b"%x\r\n%b\r\n" % (len(self._buffered), self._buffered) if self._buffered else b""
        if self._flush_timer:
            self._flush_timer.cancel()
        if not self._writer.is_closing():
            self._writer.write(self._head + chunk + tail)
        self._head, self._buffered, self._flush_timer = b"", bytearray(), None

    def _reply_error(self, status: int, message: str) -> None:
        self.reply(status, "text/plain; charset=utf-8", message.encode(errors="replace"))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        try:
            while True:
                request = await _read_request(reader)
                try:
                    await self._handle(request, self)
                except HttpError as error:
                    self._reply_error(error.status, str(error))
                if request.headers.get("Connection", "").lower() == "close":
                    break
        except (ValueError, http.client.HTTPException, asyncio.LimitOverrunError) as error:
            self._reply_error(400, f"The request cannot be read: {error}")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()


def _head(status: int, content_type: str, framing: str) -> bytes:
    line = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"
    return f"{line}\r\nContent-Type: {content_type}\r\n{framing}\r\n\r\n".encode()


async def _read_request(reader: asyncio.StreamReader) -> Request:
    head = io.BytesIO(await reader.readuntil(b"\r\n\r\n"))
    method, target, _ = head.readline().decode("latin-1").split()
    headers = http.client.parse_headers(head)
    body = bytearray()

    async def read(size: int) -> int:
        if len(body) + size > MAX_BODY_SIZE:
            raise ValueError(f"its body exceeds {MAX_BODY_SIZE >> 20} MiB")
        body.extend(await reader.readexactly(size))
        return size

    if "chunked" in headers.get("Transfer-Encoding", "").lower():
        while await read(int((await reader.readline()).partition(b";")[0], 16)):
            await reader.readline()
        while (await reader.readline()).strip():
            pass
    else:
        await read(int(headers.get("Content-Length", 0)))
    return Request(method, target.partition("?")[0], headers, bytes(body))
