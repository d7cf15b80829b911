"""How connections to the API are made."""

import ssl
import urllib.request
from typing import Any

import httpx

# A running command holds a connection, so a limit would make the others wait for it.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


def transport_options(url: httpx.URL, ssl_context: ssl.SSLContext | None) -> dict[str, Any]:
    """Returns the options for httpx's transports."""
    return {"limits": LIMITS, "proxy": _proxy_for(url), "verify": ssl_context or _trust_for(url)}


def _proxy_for(url: httpx.URL) -> str | None:
    """Follows HTTPS_PROXY, NO_PROXY and the like, but keeps a local stack's key from any proxy."""
    is_loopback = url.host in ("localhost", "::1") or url.host.startswith("127.")
    if is_loopback or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _trust_for(url: httpx.URL) -> ssl.SSLContext:
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # unused, so it loads no certificates
    # httpx has its own authorities, whereas the berth program trusts those of this machine.
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context
