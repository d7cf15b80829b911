"""Generated requests, good and bad, get no 5xx and no reply outside schemas/openapi.yaml."""

import json
import os
import signal
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest
from support import contract
from support.guest import act, checkpoint, serve_any_method
from support.prepared import PreparedStack
from support.templates import copy_seed, tar, upload

pytestmark = [pytest.mark.slow, pytest.mark.sweep, pytest.mark.heavy]

# scripts/test --schemathesis sets these.
IS_LONG = "BERTH_TEST_EXAMPLES" in os.environ
EXAMPLES = os.environ.get("BERTH_TEST_EXAMPLES", "5")
SEED = os.environ.get("BERTH_TEST_SEED", "1")
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
CHANGES = "pause suspend wake resume restore stop kill start checkpoint rollback fork".split()


@contextmanager
def halted(stack, *members):
    pids = [stack.pid_of(member) for member in members]
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        stack.sql("DELETE FROM builds; DELETE FROM pools")
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def make_resources(stack):
    """Rows of (beginnings or endings of `METHOD path`, the real values for those operations)."""
    api = stack.api
    running, stopped = api.create(network_policy={"version": "v1"}), api.create()
    expiring = api.create()
    snapshots = [checkpoint(stopped) for _ in range(3)]
    act(stopped, "stop")
    # What is created, forked or started from here on fails for want of memory, and costs no VM.
    api.request("PATCH", "/orgs/default", 200, json={"limits": {"memory_mib": 512}})
    failed = api.operate("POST", "/sandboxes", {}, "failed")

    def credential(name):
        secret = {"name": name, "value": "value", "hosts": ["secret.test"]}
        return api.post("/credential-references", secret, 201)["credential_reference_id"]

    def attaching(session):
        return {"session_id": session["id"], "token": session["attach"]["token"]}

    def session(kind, **body):
        return api.post(f"{running.path}/{kind}-sessions", body, 201)

    def redeemed():
        return api.post("/sign-ins:redeem", api.post("/sign-ins", status=201))["token"]

    for name in ("mine", "doomed", "untagged"):
        copy_seed(stack, "default", name)
    for name in ("spare", "doomed"):
        stack.add_lost_node(name)
    build = api.post("/templates/mine/builds", {"from": {"template": "seed"}}, 202)["id"]
    api.post(f"/templates/mine/builds/{build}:cancel")
    reader = "trap '' {1..64}; cat > /dev/null"
    everywhere = {
        "token": api.token,
        "sandbox_id": running.id,
        "operation_id": failed["id"],
        "process_id": running.command("bash", "-c", reader, keep_stdin_open=True).start().id,
        "session_id": session("port", port=1)["id"],
        **dict.fromkeys(("snapshot_id", "snapshot_name"), snapshots[0]),
        "to": snapshots[1],
        **dict.fromkeys(("hash", "context"), upload(api, tar({"file": b""}))),
        **{"template_name": "mine", "template": "mine", "release": "mine", "build_id": build},
        "credential_reference_id": credential("kept"),
        "org": api.post("/orgs", {"name": "spare"}, 201)["id"],
        **{"node_id": "spare", "file": "main.js", "user": "user", "cursor": "", "since": "1m"},
        **{"path": "/etc/passwd", "cwd": "/tmp", "command": "true", "value": "value"},
        **{"state": "running", "code": api.post("/sign-ins", status=201)["code"]},
    }
    changes = [f"}}:{verb}" for verb in CHANGES]
    return [
        ([""], everywhere),
        (["PUT /v1/sandboxes", ":write", ":write_batch", ":mkdir"], {"path": "made"}),
        (["/file-watch-sessions"], {"path": "/tmp"}),
        (["/files:list"], {"path": "/etc/apt"}),
        (["/files:restore"], {"path": "/etc/hostname", "user": "root"}),
        (
            [*changes, "PATCH /v1/sandboxes", "/snapshots", "/snapshots/{snapshot_id}"],
            {"sandbox_id": stopped.id},
        ),
        ([":set_timeout"], {"sandbox_id": expiring.id}),
        (["{process_id}:kill"], {"sandbox_id": running.id}),
        (["{process_id}:kill"], {"process_id": running.command("sleep", "1d").start().id}),
        # These would last for as long as a sandbox that runs.
        (["/metrics-stream"], {"sandbox_id": stopped.id}),
        (["/lifecycle-events"], {"sandbox_id": f"sbx_{failed['id'][3:-4]}0000"}),
        (["{session_id}/events", "/attach"], attaching(session("process", command=["true"]))),
        (["/proxy"], attaching(session("port", port=serve_any_method(running)))),
        (["PUT /v1/pools"], {"org": "default"}),
        (
            ["DELETE "],
            {
                "snapshot_id": snapshots[2],
                "credential_reference_id": credential("doomed"),
                "api_key_id": api.post("/api-keys", {"name": "doomed"}, 201)["api_key"]["id"],
                **{"template_name": "doomed", "node_id": "doomed"},
            },
        ),
        (["DELETE /v1/sandboxes"], {"sandbox_id": failed["target_id"]}),
        (["/sessions/{session_id}"], {"sandbox_id": running.id}),
        (["DELETE /v1/templates/{template_name}/"], {"template_name": "untagged", "tag": "latest"}),
        (["/sign-ins/current"], {"token": redeemed()}),
    ]


@pytest.mark.timeout(0 if IS_LONG else 1200)
def test_generated_requests_get_only_what_the_contract_promises(tmp_path):
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 0))
    options = ("--pool", "0", "--dns", f"127.0.0.1:{resolver.getsockname()[1]}")
    # No recipe is carried out and no pool is filled: the API's replies do not wait for either.
    with resolver, PreparedStack(*options) as stack, halted(stack, "berth-builder", "berth-pool"):
        resources = make_resources(stack)
        (tmp_path / "resources.json").write_text(json.dumps(resources))
        server = stack.pid_of("berth-api")
        done = subprocess.run(
            [f"{os.environ['BERTH_TEST_SCHEMATHESIS']}/bin/schemathesis", "run"]
            + [f"{stack.api.url}/openapi.json", f"--checks={','.join(CHECKS)}", f"--seed={SEED}"]
            + [f"--phases={'examples,coverage,' * IS_LONG}fuzzing", f"--max-examples={EXAMPLES}"]
            + ["--max-redirects=0", "--request-timeout=120", "--suppress-health-check=all"]
            + ["--generation-database=none", "--no-shrink", "--warnings=off"],
            cwd=tmp_path,
            env={
                "SCHEMATHESIS_HOOKS": str(contract.REPOSITORY / "tests/openapi/hooks.py"),
                "BERTH_TEST_RESOURCES": str(tmp_path),
                "PYTHONDONTWRITEBYTECODE": "1",
                "PYTHONHASHSEED": "0",
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        assert stack.pid_of("berth-api") == server
        _, everywhere = resources[0]
        assert stack.api.get(f"/sandboxes/{everywhere['sandbox_id']}")["state"] == "running"

    replies = [line.split() for line in (tmp_path / "replies").read_text().splitlines()]
    succeeded = {(method, path) for method, path, _, status in replies if status < "400"}
    missed = sorted(contract.operations().keys() - succeeded)
    print(f"seed {SEED}: {sorted(Counter(status for *_, status in replies).items())}")
    print(f"{len(replies)} requests; never succeeded: {missed}")
    print("slowest:", sorted(replies, key=lambda reply: -float(reply[2]))[:3])
    assert len(missed) < len(succeeded) / 3, "most requests no longer get past their ids"
