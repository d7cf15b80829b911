"""Finds the API and its key, by the rules of cli/client/profile.c."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from ._errors import ConfigurationError

CLIENT_FILE = "client.json"
CONTEXTS_FILE = "contexts.json"
LOCAL_CONTEXT = "local"
DEFAULT_STATE = "/var/lib/berth"


@dataclass(frozen=True)
class Profile:
    url: str
    token: str = field(repr=False)
    is_local: bool = False


def find_profile(
    url: str | None = None, token: str | None = None, context: str | None = None
) -> Profile:
    """The arguments are as the flags --url, --token and --context."""
    for name, value in {"url": url, "token": token, "context": context}.items():
        if value == "":
            raise ConfigurationError(f"{name} is empty; give it a value, or leave it out")
    if url and context:
        raise ConfigurationError("url and context both select a stack; give one of them")
    url = url or os.environ.get("BERTH_URL")
    if not (context or url):
        context = os.environ.get("BERTH_CONTEXT")
    if context:
        # BERTH_TOKEN is then the key of some other stack.
        found = _read_context(context)
        return _checked(found.url, token or found.token, found.is_local)

    token = token or os.environ.get("BERTH_TOKEN")
    if url and token:
        return _checked(url, token, is_local=False)
    found = _read_local() if url or os.environ.get("BERTH_STATE") else _read_context(None)
    if url and url.rstrip("/") != found.url:
        raise ConfigurationError(f"{url} is not the local stack, so it needs token or BERTH_TOKEN")
    return _checked(found.url, token or found.token, found.is_local)


def _read_context(name: str | None) -> Profile:
    """Reads what `berth login` has saved. None is the current context."""
    path = _config_path(CONTEXTS_FILE)
    contexts: dict[str, Any] = {}
    if name != LOCAL_CONTEXT and os.path.exists(path):
        match _read_json(path, "repair or remove it"):
            case {"current": str(current), "contexts": dict(contexts)}:
                name = name or current
            case _:
                raise ConfigurationError(f"{path} is damaged; remove it, and run berth login again")
    if name is None or name == LOCAL_CONTEXT:
        return _read_local()
    match contexts.get(name):
        case {"url": str(url), "token": str(token)}:
            return Profile(url, token)
    raise ConfigurationError(f"there is no context {name!r}; see berth context ls")


def _read_local() -> Profile:
    """Reads what `berth up` has saved."""
    state, path = os.environ.get("BERTH_STATE"), _config_path(CLIENT_FILE)
    if state or not os.path.exists(path):
        path = Path(state or DEFAULT_STATE, CLIENT_FILE)
    advice = "no stack was found, so run sudo berth up --detach, or berth login URL"
    match _read_json(path, advice):
        case {"url": str(url), "token": str(token)}:
            return Profile(url, token, is_local=True)
    raise ConfigurationError(f"{path} is damaged; run sudo berth up to write it again")


def _read_json(path: Path, advice: str) -> Any:
    """Returns None if the file is not JSON. `advice` is for one that cannot be read."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise ConfigurationError(f"{path}: {error.strerror}; {advice}") from None
    except ValueError:
        return None


def _config_path(name: str) -> Path:
    """Under sudo, this is in the home of the user who ran it."""
    home = os.path.expanduser("~")
    if "SUDO_UID" in os.environ and os.geteuid() == 0:
        import pwd  # which only Unix has

        with suppress(KeyError, ValueError):
            home = pwd.getpwuid(int(os.environ["SUDO_UID"])).pw_dir
    return Path(home, ".config/berth", name)


def _checked(url: str, token: str, is_local: bool) -> Profile:
    # A key that was read from a file often has a line ending, or a byte order mark.
    url, token = url.strip().rstrip("/"), token.lstrip("\ufeff").strip()
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ConfigurationError(f"the API's URL is not valid: {error}") from None
    if parts.userinfo or parts.query or parts.fragment:
        raise ConfigurationError("the API's URL must have no user, password, query or fragment")
    if parts.scheme not in ("http", "https") or not parts.host:
        raise ConfigurationError(f"the API's URL must start with http:// or https://, not {url!r}")
    if not (token and token.isascii() and token.isprintable()):
        raise ConfigurationError("the API key must be one line of ASCII")
    return Profile(url, token, is_local)
