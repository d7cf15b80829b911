"""Asking NATS about the stream that keeps the history of events."""

import json
import secrets

from support.clients.bus import Bus

# The subject of an event that the history stores, and that no service handles.
SUBJECT = "berth.nowhere.gateway.nowhere.started"


def request(settings, subject, payload=b""):
    """Returns the reply's JSON. No reply within a few seconds is a failed assertion."""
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


def accepts_events(settings):
    """Whether the stream stores an event that is published now."""
    try:
        return "error" not in request(settings, SUBJECT)
    except AssertionError:
        return False
