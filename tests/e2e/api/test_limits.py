"""docs/reference/limits.md at each limit and one past it, and the operator's commands."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support.api import WAIT, Api, Sandbox, b64
from support.guest import act, checkpoint
from support.limits import limit
from support.templates import copy_seed, run, tar
from support.waiting import eventually

TRUE = {"command": ["true"]}
NO_TEMPLATE = {"template": "none"}
STAGE = {"condition_set": "access_idle", "at": "9d", "action": "none"}


def many(count, value=""):
    return {f"K{number}": value for number in range(count)}


def of_total_size(size, part):
    """Names and values of `size` bytes together."""
    return {f"K{at // part:03}": "x" * (min(part, size - at) - 4) for at in range(0, size, part)}


def nested(depth):
    return {"unknown": nested(depth - 1)} if depth > 1 else {}


def padded(size):
    return json.dumps(TRUE).encode().ljust(size)


def policy(**fields):
    return {**NO_TEMPLATE, "network_policy": fields}


def credential_rules(rules=1, headers=1, methods=1):
    bindings = [{"header_name": name, "value": "plain"} for name in many(headers)]
    rule = {"credential_header_bindings": bindings, "supported_http_methods": ["GET"] * methods}
    each = [
        {"rule_id": name, "destination": {"exact_host": f"{name}.test"}} for name in many(rules)
    ]
    return policy(network_credential_rules=[rule | own for own in each])


def recipe(**fields):
    return {"from": NO_TEMPLATE, **fields}


def secret(**fields):
    return {"name": "large", "value": "value", "hosts": ["secret.test"], **fields}


def batch(count, size):
    return {"entries": [{"path": "batch", "data_base64": b64("x" * size)}] * count}


STAGES = "Earlier stages; mounts of a step; a secret for a mount"
TMPFS = {"type": "tmpfs", "target": "/a"}
EXEC, FILES, CREATE, BUILD = "{}:exec", "{}/files:", "/sandboxes", "/templates/large/builds"
NAMES = "Name of a sandbox; label of a snapshot; E2B's name for one"
# The row and which of its numbers; a path to POST, and a body for that number; the status at it.
# Where taking the request would cost a VM, it asks for what is not there.
# fmt: off
SIZES = [
    ("JSON body", 0, EXEC, padded, 200),
    ("JSON body", 1, FILES + "write", padded, 400),
    ("JSON structure", 0, EXEC, lambda n: TRUE | nested(n), 200),
    ("JSON structure", 1, EXEC, lambda n: TRUE | {"unknown": [0] * (n - 3)}, 200),
    (NAMES, 0, CREATE, lambda n: NO_TEMPLATE | {"name": "x" * n}, 404),
    (NAMES, 1, "{}:rollback", lambda n: {"snapshot_name": "x" * n}, 202),
    ("Reference to a template", 0, CREATE, lambda n: {"snapshot_id": "x" * n}, 404),
    ("Variables", 0, EXEC, lambda n: TRUE | {"env": many(n)}, 200),
    ("Variables", 1, EXEC, lambda n: TRUE | {"env": {"K" * n: ""}}, 200),
    ("Variables", 2, EXEC, lambda n: TRUE | {"env": {"K": "x" * n}}, 200),
    ("Variables", 3, EXEC, lambda n: TRUE | {"env": of_total_size(n, 8000)}, 200),
    ("Metadata", 0, CREATE, lambda n: NO_TEMPLATE | {"metadata": many(n)}, 404),
    ("Metadata", 1, CREATE, lambda n: NO_TEMPLATE | {"metadata": {"K" * n: ""}}, 404),
    ("Metadata", 2, CREATE, lambda n: NO_TEMPLATE | {"metadata": {"K": "x" * n}}, 404),
    ("Metadata", 3, CREATE, lambda n: NO_TEMPLATE | {"metadata": of_total_size(n, 1000)}, 404),
    ("Duration", 0, EXEC, lambda n: TRUE | {"timeout": f"{n / 1000}s"}, 200),
    ("Size", 0, BUILD, lambda n: recipe(resources={"vcpu": n}), 202),
    ("Size", 2, BUILD, lambda n: recipe(resources={"memory_mib": -(-n >> 20)}), 202),
    ("Size", 3, BUILD, lambda n: recipe(resources={"disk_mib": -(-n >> 20)}), 202),
    ("Copies in a fork", 0, "{}:fork", lambda n: {"count": n, "snapshot_id": "none"}, 202),
    ("Stages of an idle policy", 0, CREATE,
     lambda n: NO_TEMPLATE | {"auto_lifecycle": {"stages": [STAGE] * n}}, 404),
    ("Command", 0, EXEC, lambda n: {"command": ["true"] * n}, 200),
    ("Command", 1, EXEC,
     lambda n: {"command": ["true", "x" * 100000, "x" * 100000, "x" * (n - 200004)]}, 200),
    ("Path; user", 0, "{}/file-watch-sessions", lambda n: {"path": "x" * n}, 201),
    ("Path; user", 1, "{}/commands", lambda n: TRUE | {"user": "x" * n}, 201),
    ("`files:read`, `files:write`", 0, FILES + "read",
     lambda n: {"path": "/etc/passwd", "length": n}, 200),
    ("`files:read`, `files:write`", 0, FILES + "write",
     lambda n: {"path": "/none/x", "data_base64": b64("x" * n)}, 404),
    ("`files:write_batch`", 0, FILES + "write_batch", lambda n: batch(n, 0), 200),
    ("`files:write_batch`", 1, FILES + "write_batch", lambda n: batch(1, n), 200),
    ("`files:list`", 2, FILES + "list", lambda n: {"path": "/etc/apt", "depth": n}, 200),
    ("A credential", 0, "/credential-references", lambda n: secret(value="x" * n), 201),
    ("A credential", 1, "/credential-references",
     lambda n: secret(name="wide", hosts=[f"{name}.test" for name in many(n)]), 201),
    ("Recipe", 0, BUILD, lambda n: recipe(steps=[run("true")] * n), 202),
    ("Recipe", 1, BUILD, lambda n: recipe(tags=list(many(n))), 202),
    (STAGES, 0, BUILD, lambda n: recipe(stages=[{"from": {"template": "none"}}] * n), 202),
    (STAGES, 1, BUILD, lambda n: recipe(steps=[run("true", mounts=[TMPFS] * n)]), 202),
    (STAGES, 2, BUILD, lambda n: recipe(secrets={"a": b64(bytes(n))}), 202),
    ("A step's command", 0, BUILD, lambda n: recipe(steps=[run(["true"] * n)]), 202),
    ("A step's command", 1, BUILD, lambda n: recipe(steps=[run("x" * n)]), 202),
    ("Other text in a recipe; a registry's password", 0, BUILD,
     lambda n: recipe(description="x" * n), 202),
    ("Policy", 1, CREATE, lambda n: policy(egress={"deny": [{"domain": "a.test"}] * n}), 404),
    ("Policy", 2, CREATE,
     lambda n: policy(egress={"deny": [{"domain": "a.test", "ports": [80] * n}]}), 404),
    ("Credential rules", 0, CREATE, lambda n: credential_rules(rules=n), 404),
    ("Credential rules", 1, CREATE, lambda n: credential_rules(headers=n), 404),
    ("Credential rules", 2, CREATE, lambda n: credential_rules(methods=n), 404),
]

SNAPSHOTS = (
    "snapshots (id, org_id, sandbox_id, label, type, state, node_id, vcpu, memory_mib, disk_mib)"
    " SELECT filler, org, {}, 'disk', 'creating', 'none', 1, 1, 1 FROM known"
)
# The row and which of its numbers; an INSERT of filler; a request for the n-th more.
COUNTS = [
    ("API keys; sign-ins of each", 0,
     "api_keys (id, org_id, name, secret_hash) SELECT filler, org, '', filler FROM known"
     " WHERE n > 1",
     lambda n: ("POST", "/api-keys", {"name": "more", "org": "counted"})),
    ("API keys; sign-ins of each", 1,
     "sign_ins SELECT filler, secret_hash, true, later FROM known JOIN api_keys ON org_id = org"
     " WHERE name = 'counted'",
     lambda n: ("POST", "/sign-ins", None)),
    ("Credentials", 0,
     "credentials (id, org_id, name, sealed, hosts, header)"
     " SELECT filler, org, filler, '', '[]', '{}' FROM known",
     lambda n: ("POST", "/credential-references", secret(name=f"s{n}"))),
    ("Sessions that are pending or open", 0,
     "sessions (id, sandbox_id, kind, token_hash, token_expires_at, expires_at)"
     " SELECT filler, sandbox, 'port', filler, later, later FROM known",
     lambda n: ("POST", "{}/commands", TRUE)),
    ("Open ports", 0,
     "exposures SELECT filler, sandbox, 2000 + n, true, 'private' FROM known",
     lambda n: ("POST", f"{{}}/ports/{n}/open", None)),
    ("Snapshots", 0, SNAPSHOTS.format("sandbox, NULL"),
     lambda n: ("POST", "{}:checkpoint", None)),
    ("Labelled snapshots", 0, SNAPSHOTS.format("'gone', filler"),
     lambda n: ("POST", "{}:checkpoint", {"label": "more"})),
    ("Releases of templates; tags", 1,
     "template_tags (org_id, name, tag, digest) SELECT org, name, filler, digest"
     " FROM known JOIN template_releases ON org_id = org WHERE n > 1",
     lambda n: ("PUT", f"/templates/counted/tags/t{n}", {"release": "counted"})),
    ("Build contexts", 0,
     "build_contexts SELECT org, filler, 'none', 0, 1, later FROM known",
     lambda n: ("PUT", f"/build-contexts/{n}", tar({}))),
]
# fmt: on


def send(sandbox, method, path, body, status=None):
    form = "data" if isinstance(body, bytes) else "json"
    path = path.format(sandbox.path)
    return sandbox.api.request(method, path, status, headers=WAIT, **{form: body})


@pytest.fixture(scope="module")
def size_sandbox(stack):
    with stack.new_organization("sized").create() as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def counted(stack):
    """A sandbox of an organization that has one key, and one template with one tag."""
    api = stack.new_organization("counted")
    copy_seed(stack, "counted", "counted")
    with api.create() as sandbox:
        act(sandbox, "disable_snapshots")
        yield sandbox
    api.request("DELETE", "/templates/counted", 204)
    for snapshot in list(api.all_of("/snapshots")):
        api.request("DELETE", f"/snapshots/{snapshot['id']}")


@pytest.mark.parametrize(
    "row, index, path, body, status", SIZES, ids=[f"{row}-{index}" for row, index, *_ in SIZES]
)
def test_a_size_is_accepted_at_its_limit_and_refused_above_it(
    size_sandbox, row, index, path, body, status
):
    send(size_sandbox, "POST", path, body(limit(row, index)), status)
    send(size_sandbox, "POST", path, body(limit(row, index) + 1), 413 if body is padded else 400)


@pytest.mark.parametrize(
    "row, index, rows, more", COUNTS, ids=[f"{row}-{index}" for row, index, *_ in COUNTS]
)
def test_a_count_can_reach_its_limit_and_not_exceed_it(stack, counted, row, index, rows, more):
    maximum, table = limit(row, index), rows.split()[0]
    caller = Sandbox(stack.api, counted.id) if table == "api_keys" else counted
    stack.sql(
        "WITH known AS (SELECT n, 'filler' || n filler, now() + interval '1 hour' later,"
        f" id sandbox, org_id org FROM generate_series(1, {maximum - 1}) n, sandboxes"
        f" WHERE id = '{counted.id}') INSERT INTO {rows}"
    )
    try:
        assert send(caller, *more(1)).ok
        refusal = send(caller, *more(2), 429).json()
        assert refusal["code"] == "quota_exceeded" and f"may have {maximum} " in refusal["message"]
    finally:
        stack.sql(f"DELETE FROM {table} t WHERE t::text ~ 'filler[0-9]'")
    assert send(caller, *more(2)).ok


def test_closed_ports_are_forgotten(counted):
    maximum_closed = limit("Open ports", 1)
    for port in range(3000, 3000 + maximum_closed + 1):
        counted.api.post(f"{counted.path}/ports/{port}/close")
    listed = counted.api.get(f"{counted.path}/ports")["exposures"]
    closed = [exposure["port"] for exposure in listed if exposure["desired_state"] == "closed"]
    assert closed == list(range(3001, 3001 + maximum_closed))


def test_a_head_past_its_limit_is_refused(api):
    maximum = limit("Request line and headers")
    api.get("/sandboxes", headers={"X-Long": "x" * (maximum // 4)})
    assert api.session.get(api.url, headers={"X-Long": "x" * maximum}).status_code == 431
    assert api.session.get(f"{api.url}/?{'x' * maximum}").status_code == 414


def test_one_organization_has_half_of_the_event_streams(tenant, other_org):
    with ExitStack() as streams:
        for _ in range(limit("Streams of `/v1/events`") // 2 + 1):
            last = streams.enter_context(tenant.request("GET", "/events", stream=True))
        assert last.status_code == 429 and "event streams" in last.json()["message"]
        other_org.history()
    eventually(lambda: tenant.request("GET", "/events", 200, params={"follow": "false"}))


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


def test_full_storage_refuses_new_snapshots_but_never_a_suspend(stack, tenant):
    tenant.limit("--stored-gib", "1")
    sandbox = tenant.create()
    keyed = {"status": 202, "headers": {**WAIT, "Idempotency-Key": "fills"}}
    filling = tenant.post(f"{sandbox.path}:checkpoint", **keyed)["operation"]
    snapshot = filling["result"]["snapshot_id"]
    eventually(lambda: tenant.get(f"/snapshots/{snapshot}")["durable"], 300)
    stack.sql(f"UPDATE snapshots SET stored_bytes = 1 << 30 WHERE id = '{snapshot}'")
    for path, body in (("{}:checkpoint", {}), ("{}:fork", {}), (BUILD, recipe())):
        assert "may take 1 GiB" in send(sandbox, "POST", path, body, 429).json()["message"]
    assert tenant.post(f"{sandbox.path}:checkpoint", **keyed)["operation"]["id"] == filling["id"]
    act(sandbox, "suspend")
    tenant.request("DELETE", f"/snapshots/{snapshot}", 204)
    checkpoint(sandbox)


def test_a_rate_limit_applies_to_one_organization_only(tenant, other_org):
    tenant.limit("--rate", "1")
    refusal = eventually(lambda: [r for r in [tenant.request("GET", "/sandboxes")] if not r.ok])[0]
    assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
    assert refusal.headers["Retry-After"]
    for _ in range(5):
        other_org.get("/sandboxes")
    eventually(lambda: tenant.get("/sandboxes"))


@pytest.mark.parametrize("limits", [{"vcpu": -1}, {"vcpu": "1"}, {"cpus": 1}, [], {"vcpu": 2**40}])
def test_a_bad_limit_is_refused_by_name(api, limits):
    reply = api.request("PATCH", "/orgs/default", 400, json={"limits": limits})
    assert "limits" in reply.json()["message"]


def test_keys_are_listed_and_revoked(stack):
    name = "Ünï's 100% org/1"
    stack.cli("org", "create", name, "--sandboxes", "3")
    stack.cli("org", "set", name, "--rate", "50", "--stored-gib", "77")
    assert re.search(rb" 77 +50 ", stack.cli("org", "ls").stdout)
    client = Api(stack.api.url, stack.cli("key", "create", "k", "--org", name).stdout.decode()[:-1])
    assert b"operator's key" in stack.cli("node", "ls", "--token", client.token, status=125).stderr

    keys = json.loads(stack.cli("key", "ls", "--json").stdout)
    stack.cli("key", "rm", next(key["id"] for key in keys if key["org_name"] == name))
    client.request("GET", "/sandboxes", 401)
    assert b"no organization" in stack.cli("org", "set", "nobody", "--rate=1", status=125).stderr
    assert b"no node 'nowhere'" in stack.cli("node", "drain", "nowhere", status=125).stderr
