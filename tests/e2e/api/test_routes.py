"""Routes that the other tests reach only through the CLI, a browser or a cluster, or not at all."""

import pytest
from support import contract
from support.guest import act, checkpoint, serve_any_method
from support.templates import Build, copy_seed, run, tar, upload
from support.waiting import eventually


@pytest.fixture(scope="module")
def echo_session(shared):
    return shared.api.post(f"{shared.path}/port-sessions", {"port": serve_any_method(shared)}, 201)


@pytest.mark.parametrize("method", [method.upper() for method in contract.METHODS])
def test_a_port_session_passes_each_method_on(api, echo_session, method):
    path, token = f"/sessions/{echo_session['id']}/proxy", echo_session["attach"]["token"]
    assert api.request(method, path, 200, token=token, data="body").text == f"{method} / body"


def test_rolling_checkpoints_are_turned_off_and_on(shared):
    for verb, expected in (("disable_snapshots", False), ("enable_snapshots", True)):
        act(shared, verb)
        assert shared.record()["rolling_checkpoints"] is expected


def test_resume_and_restore_wake_too(shared):
    for verb in ("resume", "restore"):
        act(shared, "pause")
        act(shared, verb)
        assert shared.sh("echo awake") == "awake"


def test_usage_has_samples_of_this_guest(shared):
    sample = eventually(lambda: shared.api.get(f"{shared.path}/usage")["samples"])[-1]
    assert 0 < sample["memory_used_bytes"] < sample["memory_total_bytes"] <= 512 << 20
    assert sample["time"] >= shared.record()["created_at"][:19]


def test_a_snapshot_is_read_under_its_own_sandbox_alone(api, shared, sandbox):
    snapshot = checkpoint(shared, label="here")
    assert api.get(f"{shared.path}/snapshots/{snapshot}")["label"] == "here"
    api.request("GET", f"{sandbox.path}/snapshots/{snapshot}", 404)
    assert snapshot in [each["id"] for each in api.all_of("/snapshots")]
    api.request("DELETE", f"/snapshots/{snapshot}", 204)
    assert snapshot not in [each["id"] for each in api.all_of(f"{shared.path}/snapshots")]


def test_builds_are_listed_newest_first_and_contexts_found(stack):
    api, content = stack.new_organization("builders"), tar({"file": b"content"})
    assert api.get(f"/build-contexts/{upload(api, content)}")["size_bytes"] == len(content)
    builds = [Build(api, name, **{"from": {"template": "none"}}) for name in ("a", "b", "a")]
    newest_first = [build.id for build in reversed(builds)]
    assert [each["id"] for each in api.all_of("/builds", limit=2)] == newest_first
    assert [each["id"] for each in api.all_of("/templates/a/builds")] == newest_first[::2]
    assert builds[0].finish("failed") == api.get(builds[0].path)


def test_a_node_is_closed_drained_opened_and_forgotten(stack, api):
    """With sandboxes on it, this takes a cluster: see test_cluster.py."""
    stack.add_lost_node("spare")
    try:
        for verb, expected in (("close", "t|f"), ("drain", "t|t"), ("open", "f|f")):
            assert api.post(f"/nodes/spare:{verb}") == {"remaining": 0, "failures": []}
            assert stack.sql("SELECT closed, draining FROM nodes WHERE id = 'spare'") == expected
    finally:
        api.request("DELETE", "/nodes/spare", 204)
    assert [node["id"] for node in api.all_of("/nodes")] == ["local"]
    api.request("DELETE", "/nodes/local", 409)


def test_the_console_and_mcp_answer_as_the_contract_says(api):
    ping = {"jsonrpc": "2.0", "id": 7, "method": "ping"}
    for method, path, body, expected in (
        ("GET", "/", None, "/console/main.js"),
        ("GET", "/console/main.js", None, "import "),
        ("POST", "/mcp", ping, '"id":7,"result":{}'),
    ):
        reply = api.session.request(
            method, api.url + path, json=body, headers={"X-API-Key": api.token}
        )
        contract.check(reply)
        assert expected in reply.text


def test_a_build_is_canceled_once(api):
    path = Build(api, "canceled", steps=[run("sleep 1d")]).path
    canceled = api.post(f"{path}:cancel")
    assert canceled["state"] == "canceled" and api.post(f"{path}:cancel") == canceled
    api.request("GET", "/templates/canceled", 404)


def test_a_tag_and_a_pool_come_and_go(stack, api):
    member = stack.new_organization("taggers")
    copy_seed(stack, "taggers", "tagged")
    member.request("PUT", "/templates/tagged/tags/v1", 200, json={"release": "tagged"})
    body = {"org": "taggers", "template": "tagged:v1", "minimum": 0, "maximum": 1}
    pool = api.request("PUT", "/pools", 200, json=body).json()["pool"]
    assert pool in api.all_of("/pools") and pool["template"] == "tagged:v1"
    member.request("DELETE", "/templates/tagged/tags/v1", 204)
    assert [each["reference"] for each in member.get("/templates/tagged")["variants"]] == [
        "tagged:latest"
    ]
    assert pool["id"] not in [each["id"] for each in api.all_of("/pools")]
    member.request("DELETE", "/templates/tagged", 204)


def test_an_organization_keeps_the_limits_that_a_change_leaves_out(api):
    api.post("/orgs", {"name": "patched", "limits": {"vcpu": 2, "sandboxes": 3}}, 201)
    change = {"limits": {"vcpu": None, "memory_mib": 512}}
    limits = api.request("PATCH", "/orgs/patched", 200, json=change).json()["limits"]
    assert limits == {"sandboxes": 3, **change["limits"]} | dict.fromkeys(
        ("stored_gib", "requests_per_second")
    )


def test_signing_out_ends_the_token_and_not_its_key(api):
    token = api.post("/sign-ins:redeem", api.post("/sign-ins", status=201))["token"]
    api.request("DELETE", "/sign-ins/current", 204, token=token)
    api.request("GET", "/sandboxes", 401, token=token)
    api.get("/sandboxes")
