"""Asking NATS about the stream that keeps the history of events."""

import json
import secrets

from support.clients.bus import Bus

# That of an event that is kept, and that no service minds.
SUBJECT = "berth.nowhere.gateway.nowhere.started"


def request(settings, subject, payload=b""):
    """The answer's JSON. Having none within a few seconds is a failed assertion."""
    inbox = f"_INBOX.{secrets.token_hex(8)}"
    try:
        with Bus(settings) as bus:
            bus.socket.settimeout(3)
            bus.subscribe(inbox)
            bus.socket.sendall(f"PUB {subject} {inbox} {len(payload)}\r\n".encode())
            bus.socket.sendall(payload + b"\r\n")
            return json.loads(next(bus.messages())[1])
    except (OSError, StopIteration) as error:
        raise AssertionError(f"no answer to {subject}") from error


def stream_info(settings):
    info = request(settings, "$JS.API.STREAM.INFO.BERTH")
    assert "error" not in info, info
    return info


def is_kept(settings):
    """Whether the stream takes an event now."""
    try:
        return "error" not in request(settings, SUBJECT)
    except AssertionError:
        return False
