"""Finds the API and its key, by the rules of cli/client/profile.c."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from ._errors import ConfigurationError

CLIENT_FILE = "client.json"
DEFAULT_STATE = "/var/lib/berth"


@dataclass(frozen=True)
class Profile:
    url: str
    token: str = field(repr=False)
    is_local: bool = False


def find_profile(url: str | None = None, token: str | None = None) -> Profile:
    """Takes what is not given from the environment, and then from the file of the local stack."""
    if url == "" or token == "":
        raise ConfigurationError("the URL or the key is empty; give None for the local stack's")
    url = url or os.environ.get("BERTH_URL")
    token = token or os.environ.get("BERTH_TOKEN")
    if url and token:
        return _checked(url, token, is_local=False)
    local_url, local_token = _read(_client_file())
    if url and url.rstrip("/") != local_url:
        raise ConfigurationError(f"{url} is not the local stack, so it needs token or BERTH_TOKEN")
    return _checked(local_url, token or local_token, is_local=True)


def _client_file() -> Path:
    if state := os.environ.get("BERTH_STATE"):
        return Path(state, CLIENT_FILE)
    in_home = _home() / ".config/berth" / CLIENT_FILE
    return in_home if os.path.exists(in_home) else Path(DEFAULT_STATE, CLIENT_FILE)


def _home() -> Path:
    """Under sudo, this is the home of the user who ran it."""
    if "SUDO_UID" in os.environ and os.geteuid() == 0:
        import pwd  # which only Unix has

        with suppress(KeyError, ValueError):
            return Path(pwd.getpwuid(int(os.environ["SUDO_UID"])).pw_dir)
    return Path(os.path.expanduser("~"))


def _read(path: Path) -> tuple[str, str]:
    try:
        match json.loads(path.read_bytes()):
            case {"url": str(url), "token": str(token)}:
                return url, token
    except OSError as error:
        raise ConfigurationError(
            f"no stack was found ({path}: {error.strerror}); run sudo berth up --detach, "
            "or set BERTH_URL and BERTH_TOKEN"
        ) from None
    except ValueError:
        pass
    raise ConfigurationError(f"{path} is damaged; run sudo berth up to write it again")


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
