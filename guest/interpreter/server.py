"""The routes that E2B's code interpreter SDKs call."""

import asyncio
import base64
import json
import os
from typing import Any

from .context import Context
from .languages import LANGUAGES, Cell, Language
from .web import Connection, HttpError, Request

PORT = 49999
DEFAULT_CWD = "/home/user"
# A sandbox's environment is kept outside the guest, so the API sends it with each request.
ENVIRONMENT_HEADER = "X-Berth-Environment"


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if value is not None and not isinstance(value, str):
        raise HttpError(400, f"{name} must be a string")
    return value or ""


def _variables(value: object, name: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise HttpError(400, f"{name} must be an object")
    for key, text in value.items():
        if not key or "=" in key or not isinstance(text, str) or "\0" in key + text:
            raise HttpError(400, f"{name}: {key!r} cannot be an environment variable")
    return value


def _sandbox_environment(request: Request) -> dict[str, str] | None:
    header = request.headers.get(ENVIRONMENT_HEADER)
    try:
        return _variables(json.loads(base64.b64decode(header)), "environment") if header else None
    except ValueError:
        raise HttpError(400, f"{ENVIRONMENT_HEADER} must be a JSON object in base64") from None


def _language(fields: dict[str, Any]) -> Language:
    name = _text(fields, "language").strip().lower() or "python"
    if name not in LANGUAGES:
        raise HttpError(400, f"The language {name} is not supported; use {', '.join(LANGUAGES)}")
    return LANGUAGES[name]


class Interpreter:
    def __init__(self) -> None:
        self._contexts: list[Context] = []
        for name in ("python", "javascript"):
            self._default_context(LANGUAGES[name])

    def _default_context(self, language: Language) -> Context:
        for context in self._contexts:
            if context.is_default and context.language is language:
                return context
        self._contexts.append(Context(language, DEFAULT_CWD, is_default=True))
        return self._contexts[-1]

    def _find(self, context_id: str) -> Context:
        for context in self._contexts:
            if context.id == context_id:
                return context
        raise HttpError(404, f"Context {context_id} not found")

    def _create(self, fields: dict[str, Any]) -> Context:
        cwd = os.path.join(DEFAULT_CWD, _text(fields, "cwd") or DEFAULT_CWD)
        if not os.path.isdir(cwd):
            raise HttpError(400, f"cwd: {cwd} is not a directory")
        self._contexts.append(Context(_language(fields), cwd))
        return self._contexts[-1]

    async def _execute(self, request: Request, client: Connection) -> None:
        fields = request.fields()
        context_id = _text(fields, "context_id")
        if fields.get("code") is None:
            raise HttpError(400, "code is required")
        if context_id and fields.get("language"):
            raise HttpError(400, "Only one of context_id or language can be provided")
        cell = Cell(
            _text(fields, "code"),
            _sandbox_environment(request),
            _variables(fields.get("env_vars") or {}, "env_vars"),
            fields.get("rehearsal") is True,
        )
        context = self._find(context_id) if context_id else self._default_context(_language(fields))
        await context.execute(cell, client)

    async def handle(self, request: Request, client: Connection) -> None:
        match request.method, request.path.strip("/").split("/"):
            case "POST", ["execute"]:
                await self._execute(request, client)
            case "GET", ["health"]:
                client.reply_json("OK")
            case "GET", ["contexts"]:
                client.reply_json([context.describe() for context in self._contexts])
            case "POST", ["contexts"]:
                client.reply_json(self._create(request.fields()).describe())
            case "POST", ["contexts", context_id, "restart"]:
                self._find(context_id).restart()
                client.reply_json(None)
            case "DELETE", ["contexts", context_id]:
                context = self._find(context_id)
                self._contexts.remove(context)
                context.close()
                client.reply_json(None)
            case _:
                raise HttpError(404, f"There is no route {request.method} {request.path}")


async def serve() -> None:
    interpreter = Interpreter()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(interpreter.handle), "127.0.0.1", PORT)
    await server.serve_forever()
