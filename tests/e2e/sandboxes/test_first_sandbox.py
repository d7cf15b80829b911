"""SPACE's first-sandbox example, request by request, with no help from Berth's additions."""

import re
import uuid

import requests
from support.api import output_of, read_events
from support.waiting import eventually


def test_first_sandbox(stack):
    exports = stack.cli("env").stdout.decode()
    settings = dict(re.findall(r"export (\w+)='(.*)'", exports))

    def call(method, path, step=None, body=None):
        headers = {
            "Authorization": f"Bearer {settings['SPACE_API_TOKEN']}",
            "Accept": "application/json",
        }
        if step:
            headers["Idempotency-Key"] = f"first-sandbox-{step}-{uuid.uuid4().hex}"
        url = f"{settings['SPACE_API_URL']}/v1{path}"
        response = requests.request(method, url, headers=headers, json=body, allow_redirects=False)
        assert 200 <= response.status_code < 300, response.text
        return response.json()

    def await_state(path, goal):
        ends = {
            goal,
            "failed",
            "canceled",
            "expired",
            "deleted",
            "deleting",
            "stopped",
            "paused",
            "suspended",
        }
        eventually(lambda: call("GET", path)["state"] in ends, timeout=300)
        assert call("GET", path)["state"] == goal

    created = call("POST", "/sandboxes", "create", {"template": "seed:latest", "runtime": "fc"})
    assert created["sandbox_id"].startswith("sbx_") and created["operation_id"].startswith("op_")
    sandbox, operation = (
        f"/sandboxes/{created['sandbox_id']}",
        f"/operations/{created['operation_id']}",
    )
    await_state(operation, "succeeded")
    await_state(sandbox, "running")
    assert call("GET", f"{sandbox}/processes?limit=1")["data"] == []

    request = {"command": ["sh", "-c", "printf 'hello from the sandbox\\n'"], "timeout": "30s"}
    command = call("POST", f"{sandbox}/commands", "command", request)
    assert command["session_id"] == command["process_id"] and command["session_id"].startswith(
        "proc_"
    )
    assert command["attach"]["events_url"] == f"/v1/sessions/{command['session_id']}/events"

    stream = requests.get(
        settings["SPACE_DATA_PLANE_URL"] + command["attach"]["events_url"],
        headers={
            "Authorization": f"Bearer {command['attach']['token']}",
            "Accept": "text/event-stream",
        },
        stream=True,
    )
    events = list(read_events(stream))
    assert [e.data["type"] for e in events] == [
        "attached",
        "process_started",
        "stdout",
        "process_exited",
        "closed",
    ]
    assert output_of(events) == b"hello from the sandbox\n"
    assert (events[3].data["exit_code"], events[3].data["output_truncated"]) == (0, False)

    assert created["sandbox_id"] in [s["id"] for s in call("GET", "/sandboxes?limit=10")["data"]]
    assert call("GET", f"{sandbox}/processes?limit=10")["data"] == []
    await_state(f"/operations/{call('DELETE', sandbox, 'delete')['operation_id']}", "succeeded")
