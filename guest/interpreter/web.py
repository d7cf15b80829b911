"""As much of an HTTP server as five routes need, with replies that stream."""

import asyncio
import contextlib
import http.client
import io
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

LARGEST_BODY = 64 << 20
LARGEST_BACKLOG = 1 << 20
# Output that comes this close together leaves in one packet.
GATHER_SECONDS = 0.03


class Refusal(Exception):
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
            raise Refusal(400, f"The body is not JSON: {error}") from None
        if not isinstance(fields, dict):
            raise Refusal(400, "The body must be a JSON object")
        return fields


class Connection(asyncio.StreamReaderProtocol):
    """Serves a client's requests in turn. `on_hangup` is called if it leaves during one."""

    def __init__(self, handle: "Callable[[Request, Connection], Awaitable[None]]") -> None:
        super().__init__(asyncio.StreamReader(limit=1 << 20), self._serve)
        self.on_hangup: Callable[[], None] | None = None
        self.has_hung_up = False
        self._handle = handle
        self._head = b""
        self._gathered = bytearray()
        self._flusher: asyncio.TimerHandle | None = None

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self.has_hung_up = True
        if self.on_hangup:
            self.on_hangup()

    def reply(self, status: int, content_type: str, body: bytes) -> None:
        self._writer.write(_head(status, content_type, f"Content-Length: {len(body)}") + body)

    def reply_json(self, value: object) -> None:
        self.reply(200, "application/json", json.dumps(value).encode())

    def begin_stream(self) -> None:
        self._head = _head(200, "application/x-ndjson", "Transfer-Encoding: chunked")

    def stream(self, data: bytes | bytearray) -> None:
        self._gathered += data
        if not self._flusher:
            self._flusher = asyncio.get_running_loop().call_later(GATHER_SECONDS, self._flush)

    def end_stream(self) -> None:
        self._flush(b"0\r\n\r\n")

    @property
    def is_behind(self) -> bool:
        return self._writer.transport.get_write_buffer_size() > LARGEST_BACKLOG

    async def await_room(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._writer.drain()

    def _flush(self, tail: bytes = b"") -> None:
        chunk = b"%x\r\n%b\r\n" % (len(self._gathered), self._gathered) if self._gathered else b""
        if self._flusher:
            self._flusher.cancel()
        if not self._writer.is_closing():
            self._writer.write(self._head + chunk + tail)
        self._head, self._gathered, self._flusher = b"", bytearray(), None

    def _refuse(self, status: int, message: str) -> None:
        self.reply(status, "text/plain; charset=utf-8", message.encode(errors="replace"))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        try:
            while True:
                request = await _read_request(reader)
                try:
                    await self._handle(request, self)
                except Refusal as refusal:
                    self._refuse(refusal.status, str(refusal))
                if request.headers.get("Connection", "").lower() == "close":
                    break
        except (ValueError, http.client.HTTPException, asyncio.LimitOverrunError) as error:
            self._refuse(400, f"The request cannot be read: {error}")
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
        if len(body) + size > LARGEST_BODY:
            raise ValueError(f"its body exceeds {LARGEST_BODY >> 20} MiB")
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
