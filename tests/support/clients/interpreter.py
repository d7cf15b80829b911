"""A client of the code interpreter, through a port that the sandbox exposes."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

from support.api import b64

TEMPLATE = "code-interpreter-v1"


@dataclass
class Execution:
    events: list

    def all(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def output(self, stream="stdout"):
        return "".join(event["text"] for event in self.all(stream))

    @property
    def error(self):
        return next(iter(self.all("error")), None)

    @property
    def count(self):
        return self.all("number_of_executions")[0]["execution_count"]


class Interpreter:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        exposure = sandbox.api.post(f"{sandbox.path}/ports/49999/open", {"visibility": "public"})
        self.host = urlsplit(exposure["exposure"]["url"]).netloc

    def request(self, method, path, status=200, environment=None, **arguments):
        headers = {"Host": self.host}
        if environment is not None:
            headers["X-Berth-Environment"] = b64(json.dumps(environment))
        api = self.sandbox.api
        response = api.session.request(
            method, api.url + path, headers=headers, timeout=300, **arguments
        )
        assert response.status_code == status, response.text
        return response

    def open(self, code, environment=None, **fields):
        body = {"code": code, **fields}
        return self.request("POST", "/execute", json=body, environment=environment, stream=True)

    def run(self, code, **fields):
        with self.open(code, **fields) as response:
            events = [json.loads(line) for line in response.content.decode("ascii").splitlines()]
        assert events[-1] == {"type": "end_of_execution"}
        return Execution(events)

    def results(self, code, **fields):
        execution = self.run(code, **fields)
        assert not execution.error, execution.error
        return execution.all("result")

    def value(self, code, **fields):
        """The text of a cell's last expression."""
        (main,) = (result for result in self.results(code, **fields) if result["is_main_result"])
        return main["text"]

    def new_context(self, **fields):
        return self.request("POST", "/contexts", json=fields).json()["id"]

    def context_ids(self):
        return [context["id"] for context in self.request("GET", "/contexts").json()]
