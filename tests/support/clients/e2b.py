"""E2B's routes and process stream, without an SDK."""

import json
import struct

import requests

# A program for the Python SDK.
USES_NAMES = """
import httpx, time
from e2b import Sandbox
with Sandbox.create("seed") as sandbox:
    sandbox.files.write("page", "served")
    sandbox.commands.run("python3 -m http.server 8000", background=True)
    url = f"https://{sandbox.get_host(8000)}/page"
    while (reply := httpx.get(url, timeout=60)).status_code == 502:
        assert "port is not open" in reply.text
        time.sleep(0.1)
    signed = httpx.get(sandbox.download_url("page"))
    print(url.replace(sandbox.sandbox_id, "ID"), reply.text, signed.text)
"""


def call(api, method, path, headers=None, **arguments):
    headers = {"X-API-Key": api.token} if headers is None else headers
    return api.session.request(method, api.url + path, headers=headers, timeout=300, **arguments)


def create(api, **body):
    reply = call(api, "POST", "/v2/sandboxes", json={"templateID": "seed", **body})
    assert reply.status_code == 201, reply.text
    return reply.json()


def envd(api, e2b_sandbox, path, headers=None, **arguments):
    return call(
        api,
        "POST",
        path,
        {"X-Access-Token": e2b_sandbox["envdAccessToken"], **(headers or {})},
        **arguments,
    )


def connect(api, key, sandbox):
    """Returns E2B's description of the sandbox, with tokens that belong to that key."""
    url = f"{api.url}/sandboxes/{sandbox.id}/connect"
    reply = api.session.post(url, headers={"X-API-Key": key}, json={"timeout": 900}, timeout=300)
    assert reply.ok, reply.text
    return reply.json()


def start_process(api, key, sandbox, script):
    """Returns once it runs, with an iterator over the further messages of its stream."""
    body = json.dumps({"process": {"cmd": "/bin/sh", "args": ["-c", script]}}).encode()
    headers = {
        "X-Access-Token": connect(api, key, sandbox)["envdAccessToken"],
        "Content-Type": "application/connect+json",
    }
    reply = requests.post(
        f"{api.url}/process.Process/Start",
        struct.pack(">BI", 0, len(body)) + body,
        headers=headers,
        stream=True,
        timeout=300,
    )

    def messages():
        with reply:
            while head := reply.raw.read(5):
                yield json.loads(reply.raw.read(struct.unpack(">BI", head)[1]))

    stream = messages()
    assert "start" in next(stream)["event"]
    return stream
