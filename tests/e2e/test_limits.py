"""Organizations' quotas and rates, and the operator's commands."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import WAIT, Api, Sandbox
from support.guest import act
from support.waiting import eventually


@pytest.fixture
def tenant(stack, request):
    """A client in a new organization, named for the test."""
    stack.cli("org", "create", request.node.name)
    key = stack.cli("key", "create", "ci", "--org", request.node.name).stdout.decode().strip()
    client = Api(stack.api.url, key)
    client.limit = lambda *options: stack.cli("org", "set", request.node.name, *options)
    yield client
    client.limit("--rate", "none")
    for record in list(client.all_of("/sandboxes")):
        Sandbox(client, record["id"]).delete()


def test_creates_that_race_do_not_pass_the_quota_of_sandboxes(tenant):
    def create(_):
        return Api(tenant.url, tenant.token).request("POST", "/sandboxes", json={}, headers=WAIT)

    tenant.limit("--sandboxes", "1")
    with ThreadPoolExecutor(6) as threads:
        replies = sorted(threads.map(create, range(6)), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [202] + [429] * 5
    refusal = replies[1].json()
    assert (refusal["code"], refusal["retryable"]) == ("quota_exceeded", False)
    assert "may have 1 sandboxes" in refusal["message"]

    only = Sandbox(tenant, replies[0].json()["sandbox_id"])
    assert act(only, "fork", "failed")["code"] == "quota_exceeded"
    assert only.sh("echo alive") == "alive"


def test_only_sandboxes_with_a_vm_count_against_vcpus_and_memory(stack, tenant, request):
    tenant.limit("--vcpu", "1")
    first = tenant.create()
    refused = tenant.operate("POST", "/sandboxes", {}, "failed")
    assert refused["terminal_error_code"] == "quota_exceeded"
    act(first, "suspend")

    tenant.limit("--vcpu", "none", "--memory-mib", "1000")
    tenant.create()
    assert "1000 MiB of memory at once, and uses 512" in act(first, "wake", "failed")["message"]
    assert first.record()["state"] == "suspended"
    orgs = json.loads(stack.cli("org", "ls", "--json").stdout)
    assert next(org["used"] for org in orgs if org["name"] == request.node.name) == {
        "sandboxes": 3,
        "vcpu": 1,
        "memory_mib": 512,
    }


def test_a_rate_holds_one_organization_back_and_no_other(tenant, stranger):
    tenant.limit("--rate", "1")
    refusal = eventually(lambda: [r for r in [tenant.request("GET", "/sandboxes")] if not r.ok])[0]
    assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
    assert refusal.headers["Retry-After"]
    for _ in range(5):
        stranger.get("/sandboxes")
    eventually(lambda: tenant.get("/sandboxes"))


@pytest.mark.parametrize("limits", [{"vcpu": -1}, {"vcpu": "1"}, {"cpus": 1}, [], {"vcpu": 2**40}])
def test_a_bad_limit_is_refused_by_name(api, limits):
    reply = api.request("PATCH", "/orgs/default", 400, json={"limits": limits})
    assert "limits" in reply.json()["message"]


def test_keys_are_listed_and_revoked(stack):
    name = "Ünï's 100% org/1"
    stack.cli("org", "create", name, "--sandboxes", "3")
    stack.cli("org", "set", name, "--rate", "50")
    client = Api(stack.api.url, stack.cli("key", "create", "k", "--org", name).stdout.decode()[:-1])
    assert b"operator's key" in stack.cli("node", "ls", "--token", client.token, status=125).stderr

    keys = json.loads(stack.cli("key", "ls", "--json").stdout)
    stack.cli("key", "rm", next(key["id"] for key in keys if key["org_name"] == name))
    client.request("GET", "/sandboxes", 401)
    assert b"no organization" in stack.cli("org", "set", "nobody", status=125).stderr
    assert b"no such node" in stack.cli("node", "drain", "nowhere", status=125).stderr
