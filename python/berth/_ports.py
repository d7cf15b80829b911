"""URLs for a sandbox's ports."""

import operator

from ._backends import B
from ._methods import SandboxResource, method
from ._models import Port, parse


class Ports(SandboxResource[B]):
    """A sandbox's HTTP and WebSocket ports. None can be reached until it is opened."""

    @method
    async def open(self, port: int, *, public: bool = False) -> Port:
        """Gives a port a URL, even one on loopback. Unless it is `public`, the URL has a key."""
        if not isinstance(public, bool):
            raise TypeError(f"public must be True or False, not {public!r}")
        body = {"visibility": "public" if public else "private"}
        path = f"{self._path}/ports/{operator.index(port)}/open"
        return parse(Port, (await self._api.call("POST", path, body))["exposure"])

    @method
    async def close(self, port: int) -> None:
        """Invalidates the port's URL, and closes its connections."""
        await self._api.call("POST", f"{self._path}/ports/{operator.index(port)}/close")

    @method
    async def list(self) -> list[Port]:
        """Returns the open ports."""
        ports = (await self._api.call("GET", f"{self._path}/ports"))["exposures"]
        return [parse(Port, each) for each in ports if each["desired_state"] == "open"]
