"""A client of the API that adds as little as Python can to what is measured."""

import http.client
import json
import time
from urllib.parse import urlsplit

from support.api import WAIT
from support.waiting import eventually

# Long enough for what a call leaves behind, such as a VMM's end, to be over.
REST_SECONDS = 0.3


class Client:
    def __init__(self, api):
        self.connection = http.client.HTTPConnection(urlsplit(api.url).netloc)
        self.token = api.token

    def send(self, method, path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}", **WAIT}
        self.connection.request(method, f"/v1{path}", body, headers)
        response = self.connection.getresponse()
        assert response.status < 300, response.read()
        return response

    def drain(self, path, **options):
        """Returns how many bytes a GET gave."""
        response, room = self.send("GET", path, **options), bytearray(1 << 18)
        return sum(iter(lambda: response.readinto(room), 0))

    def call(self, method, path, **body):
        return json.load(self.send(method, path, json.dumps(body).encode() if body else None))

    def operate(self, method, path, **body):
        operation = self.call(method, path, **body)["operation"]
        assert operation["state"] == "succeeded", operation
        return operation

    def create(self, **body):
        return self.operate("POST", "/sandboxes", template="seed", **body)["target_id"]

    def act(self, sandbox, verb):
        return self.operate("POST", f"/sandboxes/{sandbox}:{verb}").get("result")

    def delete(self, sandbox):
        self.operate("DELETE", f"/sandboxes/{sandbox}")

    def run(self, sandbox, *command):
        reply = self.call("POST", f"/sandboxes/{sandbox}:exec", command=command)
        assert reply["exit_code"] == 0, reply
        return reply

    def settle(self, warm_vms):
        """Waits until the pool is full, so that no measurement competes with its refill."""
        time.sleep(REST_SECONDS)  # for the node to report what was taken
        eventually(lambda: self.call("GET", "/nodes")["data"][0]["warm_vms"] >= warm_vms, 300)
        time.sleep(REST_SECONDS)
