"""Secrets, which the API calls credential references."""

from collections.abc import Iterable

from ._arguments import given, strings
from ._backends import B
from ._errors import NotFoundError
from ._methods import Resource, method
from ._models import Secret, parse

PATH = "/credential-references"


class Secrets(Resource[B]):
    """The organization's secrets. Berth adds them to requests outside the VM, and returns none."""

    @method
    async def set(
        self,
        name: str,
        value: str,
        *,
        hosts: Iterable[str] | None = None,
        header: str | None = None,
        prefix: str | None = None,
        basic_user: str | None = None,
    ) -> None:
        """Stores a secret, or replaces its value in running sandboxes too.

        A new secret needs `hosts`, which alone may receive it. It is sent as `Authorization: Bearer
        VALUE` unless `header`, `prefix` or `basic_user` says otherwise. An existing secret keeps
        what is left out. A byte order mark and trailing white space are not part of the value.
        """
        if not isinstance(value, str):
            raise TypeError(f"value must be a string, not {type(value).__name__}")
        body = given(
            value=value.removeprefix("\ufeff").rstrip(),
            hosts=None if hosts is None else strings("hosts", hosts),
            header_name=header,
            prefix=prefix,
            basic_user=basic_user,
        )
        if path := await self._find(name):
            await self._api.call("PUT", path, body)
        else:
            await self._api.call("POST", PATH, {**body, "name": name})

    @method
    async def delete(self, name: str) -> None:
        """Raises PreconditionError while a sandbox's policy uses the secret."""
        if not (path := await self._find(name)):
            raise NotFoundError(f"there is no secret {name!r}", "not_found")
        await self._api.delete(path)

    @method
    async def list(self) -> list[Secret]:
        return [parse(Secret, each) for each in await self._api.collect(PATH)]

    async def _find(self, name: str) -> str | None:
        """Returns the secret's path."""
        for secret in await self._api.collect(PATH):
            if secret["name"] == name:
                return f"{PATH}/{secret['credential_reference_id']}"
        return None
