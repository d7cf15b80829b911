"""Statuses, wording and names on which agent frameworks and E2B's own tests depend."""

import json
import struct
import sys
import uuid
from datetime import datetime
from urllib.parse import urlsplit

import pytest
from support.api import Sandbox
from support.clients.e2b import USES_NAMES, call, create, envd, start_process
from support.clients.programs import NODE, python_with, run_with_env
from support.prepared import PreparedStack
from support.waiting import eventually

MATCHES_ERRORS = """
import pytest
from e2b import FileNotFoundException, InvalidArgumentException, Sandbox

with Sandbox.create("seed") as sandbox:
    sandbox.files.write("file", "")
    for attempt, text in (
        (lambda: sandbox.files.make_dir("file"), "already exists but it is not a directory"),
        (lambda: sandbox.commands.run("true", cwd="/none"), "cwd '/none' does not exist"),
        (lambda: sandbox.files.read("/tmp"), "path '/tmp' is a directory"),
        (lambda: sandbox.files.write("/tmp", ""), "path is a directory"),
        (lambda: sandbox.files.write("file/below", ""), "(?i)not a directory"),
    ):
        with pytest.raises(InvalidArgumentException, match=text):
            attempt()
    with pytest.raises(FileNotFoundException, match="path '/none' does not exist"):
        sandbox.files.read("/none")
"""
ECHOES_REQUEST = """exec python3 -c '
import socket
connection, _ = socket.create_server(("", 8000)).accept()
head = connection.recv(4096)
connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + head)'
"""
FETCHES_WHEN_OPEN = """
let reply;
while ((reply = await fetch(process.argv[1])).status === 502);
console.log(await reply.text());
"""


def kill(api, sandbox):
    assert call(api, "DELETE", f"/sandboxes/{sandbox['sandboxID']}").status_code == 204


def assert_full(reply):
    assert reply.status_code == 429 and "maximum number of concurrent" in reply.text, reply.text


def test_errors_have_envds_wording(stack):
    run_with_env(stack, python_with("newest"), "-c", MATCHES_ERRORS)


def test_a_port_has_a_host_name_that_any_client_resolves(stack, api):
    sandbox = create(api)
    envd(api, sandbox, "/files?path=page", data=b"served")
    native = Sandbox(api, f"sbx_{uuid.UUID(sandbox['sandboxID'])}")
    server = start_process(api, api.token, native, "python3 -m http.server 8000")
    show = "import e2b, sys; print(e2b.Sandbox.connect(sys.argv[1]).get_host(8000))"
    host = run_with_env(stack, sys.executable, "-c", show, sandbox["sandboxID"]).strip()

    fetch = (NODE, "--input-type=module", "-e", FETCHES_WHEN_OPEN, f"https://{host}/page")
    assert run_with_env(stack, *fetch) == "served\n"
    # OpenAI Agents keeps only these two parts.
    url = "http://{0.hostname}:{0.port}/page".format(urlsplit(f"//{host}"))
    assert api.session.get(url).text == "served"

    kill(api, sandbox)
    assert "killed or reached its end of life" in list(server)[-1]["error"]["message"]
    assert api.session.get(url).json() == {
        "code": 502,
        "message": "The sandbox was not found",
        "sandboxId": sandbox["sandboxID"],
        "port": 8000,
    }


def test_a_server_sees_the_masked_host(api):
    def fetch():
        reply = api.session.get(url)
        return reply.status_code != 502 and reply.text

    sandbox = create(api, network={"maskRequestHost": "masked.example.com:${PORT}"})
    url = f"http://8000-{sandbox['sandboxID']}.{sandbox['domain']}/"
    native = Sandbox(api, f"sbx_{uuid.UUID(sandbox['sandboxID'])}")
    start_process(api, api.token, native, ECHOES_REQUEST)
    assert "\r\nhost: masked.example.com:8000\r\n" in eventually(fetch).lower()
    kill(api, sandbox)


def test_a_command_whose_sandbox_is_killed_before_it_starts_finds_no_sandbox(api):
    sandbox = create(api)
    message = json.dumps({"process": {"cmd": "true"}}).encode()

    def body():
        yield struct.pack(">BI", 0, len(message))
        envd(api, sandbox, "/process.Process/List", json={})  # by now the first call has begun
        kill(api, sandbox)
        yield message

    headers = {"Content-Type": "application/connect+json"}
    reply = envd(api, sandbox, "/process.Process/Start", headers, data=body())
    error = json.loads(reply.content[5:])["error"]
    assert error["code"] == "unavailable" and "The sandbox was not found" in error["message"]


def test_python_reaches_a_port_where_no_name_resolves(stack, tmp_path):
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    before = f"mount --bind {tmp_path}/nsswitch.conf /etc/nsswitch.conf"
    hint, output = run_with_env(stack, sys.executable, "-c", USES_NAMES, before=before).splitlines()
    assert "install libnss-myhostname" in hint
    assert output == f"https://8000-ID.sbx@127.0.0.1:{stack.port}/page served served"


def test_a_list_and_a_log_include_their_start_time(api, other_org):
    sandbox = create(api)
    path = f"/sandboxes/{sandbox['sandboxID']}"
    since = {"startedAfter": call(api, "GET", path).json()["startedAt"]}
    listed = call(api, "GET", "/v2/sandboxes", params=since).json()
    assert [item["sandboxID"] for item in listed] == [sandbox["sandboxID"]]

    kill(api, sandbox)
    entries = call(api, "GET", f"{path}/logs").json()["logEntries"]
    assert [entry["message"] for entry in entries] == [
        "create_sandbox succeeded",
        "delete_sandbox succeeded",
    ]
    start = int(datetime.fromisoformat(entries[1]["timestamp"]).timestamp() * 1000)
    assert call(api, "GET", f"{path}/logs?start={start}").json()["logEntries"] == entries[1:]
    assert call(other_org, "GET", f"{path}/logs").status_code == 404


@pytest.mark.parametrize("limit", ["sandboxes", "vcpu"])
def test_a_quota_says_that_there_will_be_room(stack, api, limit):
    tenant = stack.new_organization(f"few-{limit}")
    first = create(tenant)
    used = call(tenant, "GET", f"/sandboxes/{first['sandboxID']}").json()["cpuCount"]
    limits = {limit: used if limit == "vcpu" else 1}
    api.request("PATCH", f"/orgs/few-{limit}", 200, json={"limits": limits})
    assert_full(call(tenant, "POST", "/sandboxes", json={"templateID": "seed"}))
    kill(tenant, first)


@pytest.mark.slow
def test_a_full_node_says_that_there_will_be_room_and_a_small_one_does_not():
    with PreparedStack("--pool", "0", "--queue-timeout", "1s", "--cpu-overcommit", "1") as stack:
        vcpu = int(stack.sql("SELECT vcpu FROM nodes"))
        create(stack.api)
        body = {"templateID": "seed", "cpuCount": vcpu}
        assert_full(call(stack.api, "POST", "/sandboxes", json=body))
        too_large = call(stack.api, "POST", "/sandboxes", json={**body, "memoryMB": 524288})
        assert too_large.status_code == 503 and "no node is large enough" in too_large.text
