"""What sandboxes may reach."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._api import Request
from ._arguments import Duration, duration, segment, strings
from ._backends import B
from ._errors import NotFoundError
from ._methods import Resource, SandboxResource, method
from ._models import Decision, Denial, HostList, parse
from ._operations import operate


class Network(SandboxResource[B]):
    """A sandbox's network policy. A change is in force when its method returns.

    A host is a name, *.name, address or range, each with an optional :PORT; or @LIST, or all.
    """

    @method
    async def allow(self, hosts: Iterable[str], *, replace: bool = False) -> None:
        """Allows more hosts. With `replace`, allows only these and the hosts of its secrets."""
        body = {"hosts": strings("hosts", hosts), "replace": replace}
        await operate(self._api, Request("POST", f"{self._path}:allow", body))

    @method
    async def deny(self, hosts: Iterable[str]) -> None:
        body = {"hosts": strings("hosts", hosts)}
        await operate(self._api, Request("POST", f"{self._path}:deny", body))

    @method
    async def policy(self) -> dict[str, Any] | None:
        """Returns the policy as the API has it, or None if there is none and nothing gets out."""
        try:
            return dict(await self._api.call("GET", f"{self._path}/network-policy"))
        except NotFoundError:
            await self._api.call("GET", self._path)  # raises if it is the sandbox that is missing
            return None

    @method
    async def set_policy(self, policy: Mapping[str, Any] | None) -> None:
        """Replaces the whole policy, with its rules for secrets. None lets nothing out."""
        change: dict[str, Any] = {"mode": "inherit_template_default"}
        if policy is not None:
            change = {"mode": "set", "policy": dict(policy)}
        await operate(self._api, Request("PATCH", self._path, {"network_policy": change}))

    @method
    async def denials(self, *, since: Duration | None = None) -> list[Denial]:
        """Returns the first 20 distinct denials of that much recent time, and what would help."""
        reply = await self._api.call("GET", f"{self._path}/denials", since=duration("since", since))
        return [parse(Denial, each) for each in reply["denials"]]

    @method
    async def decisions(self) -> list[Decision]:
        """Returns the gateway's decisions, oldest first. The newest may take a moment to appear."""
        return [parse(Decision, each) for each in await self._api.collect(f"{self._path}/egress")]


class HostLists(Resource[B]):
    """The organization's lists of hosts, which are used as @NAME."""

    @method
    async def set(self, name: str, hosts: Iterable[str]) -> HostList:
        """Creates or replaces a list. Sandboxes that exist are not affected."""
        path = f"/host-lists/{segment('name', name)}"
        return parse(
            HostList, await self._api.call("PUT", path, {"hosts": strings("hosts", hosts)})
        )

    @method
    async def delete(self, name: str) -> None:
        await self._api.delete(f"/host-lists/{segment('name', name)}")

    @method
    async def list(self) -> list[HostList]:
        return [parse(HostList, each) for each in await self._api.collect("/host-lists")]
