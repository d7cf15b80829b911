"""Templates, which are the disks that sandboxes start from."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from ._api import Request
from ._arguments import StrPath, segment, strings
from ._backends import B
from ._errors import BuildError
from ._methods import Resource, method
from ._models import Template, parse
from ._operations import WAIT, clean_up, needs_undoing
from ._program import flags, run_program
from ._streams import follow


class Templates(Resource[B]):
    """The organization's templates, and the built-in ones."""

    @method
    async def build(
        self,
        name: str,
        directory: StrPath = ".",
        *,
        dockerfile: StrPath | None = None,
        target: str | None = None,
        build_args: Mapping[str, str] | None = None,
        allow: Iterable[str] = (),
        secrets: Iterable[str] = (),
        no_cache: bool = False,
    ) -> str:
        """Builds NAME or NAME:TAG from a Dockerfile, and returns the release as NAME@sha256:DIGEST.

        Steps reach only what `allow` and `secrets` give them. This runs `berth template build`, and
        raises ProgramError with the end of the log. An interruption cancels the build.
        """
        options = flags(
            file=None if dockerfile is None else os.fspath(dockerfile),
            target=target,
            build_arg=[f"{key}={value}" for key, value in (build_args or {}).items()],
            allow=strings("allow", allow),
            secret=strings("secrets", secrets),
            no_cache=no_cache,
        )
        arguments = "template", "build", *options, "--", name, os.fspath(directory)
        return await run_program(self._api, *arguments, log_level=logging.INFO)

    @method
    async def build_recipe(
        self,
        name: str,
        recipe: Mapping[str, Any],
        *,
        on_log: Callable[[str], object] | None = None,
    ) -> str:
        """Builds from one of the API's recipes, and returns the release as NAME@sha256:DIGEST.

        `on_log` gets each line of the log. A failure raises BuildError, and an interruption cancels
        the build.
        """
        api, builds = self._api, f"{_path(name)}/builds"
        request = Request("POST", builds, dict(recipe), waits=True)

        async def cancel() -> None:
            # The answer may not have come, but a repeat with the same key gives the same id.
            await api.call("POST", f"{builds}/{(await api.send(request))['id']}:cancel")

        events = None
        try:
            build = await api.send(replace(request, headers=WAIT))
            events = Request("GET", f"{builds}/{build['id']}/events")
            async with aclosing(follow(api, lambda: events, None)) as log:
                while (message := await anext(log)).name != "finished":
                    if on_log:
                        on_log(message.data["message"])
        except BaseException as error:
            if events or needs_undoing(error):
                await clean_up(api, error, cancel)
            raise
        build = message.data
        if build["state"] != "succeeded":
            cause = build["error"] or f"the build was {build['state']}"
            raise BuildError(cause, build["state"], details={"build_id": build["id"]})
        return f"{name}@{build['digest']}"

    @method
    async def get(self, name: str) -> Template:
        return parse(Template, await self._api.call("GET", _path(name)))

    @method
    async def tag(self, release: str, tag: str) -> None:
        """Points a tag at a release, which is NAME, NAME:TAG or NAME@sha256:DIGEST."""
        name = release.partition("@")[0].partition(":")[0]
        path = f"{_path(name)}/tags/{segment('tag', tag)}"
        await self._api.call("PUT", path, {"release": release})

    @method
    async def delete(self, name: str) -> None:
        """Deletes a template with its releases, or for NAME:TAG only the tag. Sandboxes run on."""
        name, colon, tag = name.partition(":")
        await self._api.delete(_path(name) + (f"/tags/{segment('tag', tag)}" if colon else ""))

    @method
    async def list(self) -> list[Template]:
        return [parse(Template, each) for each in await self._api.collect("/templates")]


def _path(name: str) -> str:
    return f"/templates/{segment('name', name)}"
