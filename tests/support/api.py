"""A client of the native API. It checks every reply against the OpenAPI contract."""

import base64
import json
from dataclasses import dataclass

import requests

from support import contract

WAIT = {"Prefer": "wait=300"}


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


@dataclass
class Event:
    id: str | None
    name: str
    data: dict


def read_events(response):
    """The server-sent events of a streamed reply."""
    fields = {}
    for line in response.iter_lines(chunk_size=None):
        if line:
            name, _, value = line.decode().partition(": ")
            fields[name] = value
            continue
        if "data" in fields:
            yield Event(fields.get("id"), fields["event"], json.loads(fields["data"]))
        fields = {}


def output_of(events, stream="stdout"):
    return b"".join(base64.b64decode(e.data["data_base64"]) for e in events if e.name == stream)


def exit_of(events):
    return next(event.data for event in events if event.name == "process_exited")


def details(response):
    body = response.json()
    return {item["key"]: item["value"] for item in body.get("error", body).get("details", [])}


class Api:
    def __init__(self, url, token, checks_contract=True):
        self.url = url
        self.token = token
        self.checks_contract = checks_contract
        self.session = requests.Session()
        self.session.trust_env = False

    def request(self, method, path, status=None, token=None, headers=None, **arguments):
        """`path` is under /v1. Asserts the status, if one is given."""
        headers = {"Authorization": f"Bearer {token or self.token}", **(headers or {})}
        arguments.setdefault("timeout", 400)
        response = self.session.request(
            method, f"{self.url}/v1{path}", headers=headers, **arguments
        )
        assert status in (None, response.status_code), f"{response.status_code} {response.text}"
        if self.checks_contract:
            contract.check(response)
        return response

    def get(self, path, **arguments):
        return self.request("GET", path, 200, **arguments).json()

    def post(self, path, body=None, status=200, **arguments):
        return self.request("POST", path, status, json=body, **arguments).json()

    def operate(self, method, path, body=None, outcome="succeeded"):
        """Returns the finished operation."""
        operation = self.request(method, path, 202, json=body, headers=WAIT).json()["operation"]
        assert operation["state"] == outcome, operation
        return operation

    def create(self, **body):
        return Sandbox(self, self.operate("POST", "/sandboxes", body)["target_id"])

    def all_of(self, path, **parameters):
        while True:
            page = self.get(path, params=parameters)
            yield from page["data"]
            if not page["next_cursor"]:
                return
            parameters["cursor"] = page["next_cursor"]

    def history(self, **filters):
        """The organization's events so far."""
        response = self.request(
            "GET",
            "/events",
            200,
            params={"follow": "false", **filters},
            headers={"Last-Event-ID": "0"},
            stream=True,
        )
        return [event.data for event in read_events(response)]


@dataclass
class Result:
    exit_code: int
    stdout: bytes
    stderr: bytes
    reply: dict


class Command:
    def __init__(self, sandbox, reply):
        self.sandbox = sandbox
        self.reply = reply
        self.id = reply["process_id"]
        self.path = f"{sandbox.path}/processes/{self.id}"

    def open(self, after=None, status=200):
        return self.sandbox.api.request(
            "GET",
            f"/sessions/{self.id}/events",
            status,
            token=self.reply["attach"]["token"],
            headers={"Last-Event-ID": after},
            stream=True,
        )

    def events(self, after=None):
        with self.open(after) as response:
            yield from read_events(response)

    def start(self):
        """Attaches just long enough to start it."""
        assert any(event.name == "process_started" for event in self.events())
        return self


class Sandbox:
    def __init__(self, api, sandbox_id):
        self.api = api
        self.id = sandbox_id
        self.path = f"/sandboxes/{sandbox_id}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.api.request("GET", self.path).status_code == 200:
            self.delete()

    def record(self):
        return self.api.get(self.path)

    def delete(self):
        return self.api.operate("DELETE", self.path)

    def exec(self, *command, **fields):
        reply = self.api.post(f"{self.path}:exec", {"command": command, **fields})
        streams = (base64.b64decode(reply[f"{name}_base64"]) for name in ("stdout", "stderr"))
        return Result(reply["exit_code"], *streams, reply)

    def sh(self, script, **fields):
        """Runs a script that must succeed, and returns its output as stripped text."""
        result = self.exec("bash", "-c", script, **fields)
        assert result.exit_code == 0, result
        return result.stdout.decode().strip()

    def command(self, *command, **fields):
        return Command(
            self, self.api.post(f"{self.path}/commands", {"command": command, **fields}, 201)
        )

    def files(self, verb, status=200, headers=None, **body):
        return self.api.request(
            "POST", f"{self.path}/files:{verb}", status, json=body, headers=headers
        )

    def put(self, path, data, status=200, **parameters):
        return self.api.request(
            "PUT", f"{self.path}/files", status, params={"path": path, **parameters}, data=data
        )

    def fetch(self, path, status=200, **arguments):
        return self.api.request(
            "GET", f"{self.path}/files", status, params={"path": path}, **arguments
        )
