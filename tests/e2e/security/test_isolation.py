"""On every route of every table: no key, and another organization's, get and change nothing."""

import re
from types import SimpleNamespace

import pytest
import requests
from support import contract
from support.api import WAIT, Sandbox
from support.guest import act, checkpoint, serve_any_method
from support.routes import routes
from support.templates import copy_seed, tar, upload
from support.waiting import eventually

pytestmark = pytest.mark.sweep

# These routes need no key, or check their own credentials. A new one must be added here on purpose.
OPEN = {
    *("GET /", "GET /console/{file}", "GET /healthz", "GET /readyz", "GET /llms.txt"),
    *("GET /openapi.json", "GET /openapi-m1.json", "GET /openapi-full.json", "* /volumecontent*"),
    *("POST /v1/sign-ins:redeem", "PUT /templates/{template}/files/{hash}", "* *"),
}
# Each organization has names of its own, so these find nothing rather than refuse.
PER_ORG_NAMES = {
    "GET /templates/{template}/files/{hash}": 201,
    "GET /v1/templates/{template_name}/builds": 200,
    "POST /v1/templates/{template_name}/builds": 400,
    "PUT /v1/build-contexts/{hash}": 400,
    "PUT /v1/host-lists/{list_name}": 400,
}
# What clocks and the node change by themselves.
VOLATILE_COLUMNS = "{accessed_at,commanded_at,busy_at,expires_at,token_expires_at}"


def call(tenant, method, path, headers=None, **arguments):
    """With the tenant's key, unless there are other headers."""
    headers = {"Authorization": f"Bearer {tenant.api.token}"} if headers is None else headers
    method, url = method.replace("*", "GET"), tenant.api.url + path
    with requests.Session() as session:
        # Searching the environment for proxies would take longer than the request.
        session.trust_env = False
        response = session.request(method, url, headers=headers, timeout=300, **arguments)
    contract.check(response)
    return response


def use_tool(tenant, name, **arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    reply = call(
        tenant, "POST", "/mcp", json={**message, "params": {"name": name, "arguments": arguments}}
    )
    result = reply.json()["result"]
    return result["isError"], "".join(part["text"] for part in result["content"])


def populated_org(stack, name):
    """An organization with one of everything. `names` has them by their parameters in a path."""
    tenant = SimpleNamespace(api=stack.new_organization(name))
    api = tenant.api
    sandbox = tenant.sandbox = Sandbox(api, use_tool(tenant, "create_sandbox")[1])
    act(sandbox, "disable_snapshots")
    sandbox.put("mine", name)
    snapshot = checkpoint(sandbox, label=f"e2b:{name}-snapshot:default")
    eventually(lambda: api.get(f"/snapshots/{snapshot}")["durable"], 300)
    process = sandbox.command("sleep", "1d", keep_stdin_open=True).start()
    copy_seed(stack, name, f"{name}-template")
    build = call(tenant, "POST", "/v3/templates", json={"name": f"{name}-template"}).json()
    secret = {"name": f"{name}-secret", "value": "value", "hosts": ["secret.test"]}
    connected = call(tenant, "POST", f"/sandboxes/{sandbox.id}/connect").json()
    tenant.attach_token = process.reply["attach"]["token"]
    tenant.access_token = connected["envdAccessToken"]
    tenant.traffic_token = connected["trafficAccessToken"]
    tenant.names = {
        **api.post("/credential-references", secret, 201),
        **dict.fromkeys(("process_id", "session_id"), process.id),
        **dict.fromkeys(("template", "template_name"), f"{name}-template"),
        **{"sandbox_id": sandbox.id, "sandbox": connected["sandboxID"], "snapshot_id": snapshot},
        **{"build": build["buildID"], "build_id": f"bld_{build['buildID']}"},
        "operation_id": api.operate("PATCH", sandbox.path, {})["id"],
        "hash": upload(api, tar({name: b""})),
        "secret": secret["name"],
        "org": stack.sql(f"SELECT id FROM orgs WHERE name = '{name}'"),
        "api_key_id": stack.sql(f"SELECT id FROM api_keys WHERE name = '{name}'"),
    }
    return tenant


def records_of(stack, tenant):
    org, sandbox = tenant.names["org"], tenant.sandbox.id
    tables = stack.sql(
        "SELECT table_name FROM information_schema.columns WHERE table_schema = 'public'"
        " AND column_name IN ('org_id', 'sandbox_id') UNION SELECT 'orgs'"
    )
    rows = " UNION ALL ".join(f"SELECT to_jsonb(t) r FROM {table} t" for table in tables.split())
    return stack.sql(
        f"SELECT r - '{VOLATILE_COLUMNS}'::text[] FROM ({rows}) rows"
        f" WHERE r ->> 'sandbox_id' = '{sandbox}' OR '{org}' IN (r ->> 'org_id', r ->> 'id')"
        " ORDER BY 1"
    ).splitlines()


@pytest.fixture(scope="module")
def orgs(stack):
    owner, intruder = populated_org(stack, "owner"), populated_org(stack, "intruder")
    with owner.sandbox, intruder.sandbox:
        owner.port = serve_any_method(owner.sandbox)
        opened = owner.api.post(f"{owner.sandbox.path}/ports/{owner.port}/open")
        owner.host = opened["exposure"]["url"].split("/")[2]
        yield owner, intruder
    for tenant in (owner, intruder):
        tenant.api.request("DELETE", f"/templates/{tenant.names['template']}", 204)
        tenant.api.request("DELETE", f"/snapshots/{tenant.names['snapshot_id']}", 204)


@pytest.fixture
def owner(stack, orgs):
    """The organization whose resources the tests ask for. Each must leave it unchanged."""
    owner = orgs[0]
    before = records_of(stack, owner)
    yield owner
    assert records_of(stack, owner) == before and len(before) > 12
    assert owner.sandbox.fetch("mine").content == b"owner"
    assert "state" not in owner.api.get(
        f"{owner.sandbox.path}/processes/{owner.names['process_id']}"
    )


@pytest.fixture
def intruder(orgs):
    return orgs[1]


def request_for(route, names, **query):
    """The arguments of a request that would be valid, and about these things."""
    names = {"port": "80", "tag": "latest", "node_id": "local", "key": "k", "file": "x", **names}
    body = {
        **dict.fromkeys(("path", "old_path", "new_path"), "mine"),
        **dict.fromkeys(("snapshot_id", "snapshot_name", "templateID"), names["snapshot_id"]),
        **dict.fromkeys(("release", "target"), names["template"]),
        **{"command": ["true"], "signal": 9, "length": 1, "data_base64": "", "entries": []},
        **{"port": 80, "from": {"archive": names["hash"]}, "fromTemplate": "seed"},
        "timeout": "60s" if route.table == "management" else 60,
    }
    if "{credential" in route.pattern or "{secret" in route.pattern:
        body = {"value": "another"}
    if route.pattern.endswith((":allow", ":deny")):
        body = {"hosts": ["example.com"]}
    if "{list_name}" in route.pattern:
        body, names = {"hosts": ["not a host"]}, {"list_name": "mine", **names}
    if route.pattern == "/templates/tags":
        body |= {"name": names["template"], "tags": ["latest"]}
    return {
        "method": route.method,
        "path": re.sub(r"\{(\w+)\}", lambda part: names[part[1]], route.pattern.rstrip("*")),
        "params": {"path": "mine", "to": names["snapshot_id"], "follow": "false", "since": "1h"}
        | query,
        "json": None if "{hash}" in route.pattern else body,
    }


def test_only_these_routes_are_open():
    assert {str(route) for route in routes() if route.access == "ANYONE"} == OPEN


def test_no_route_takes_a_missing_or_wrong_key(owner):
    """The owner's own credentials are wrong too, where another kind is due."""
    forged = owner.access_token[:-1] + ("0" if owner.access_token[-1] != "0" else "1")
    kinds = [
        ({}, ("ATTACHING",)),
        ({"Authorization": "Bearer " + "0" * 64, "X-Access-Token": forged}, ()),
        ({"X-API-Key": "e2b_" + "0" * 64}, ("ATTACHING",)),
        ({"Authorization": f"Bearer {owner.api.token}"}, ("MEMBER", "OPERATOR")),
        ({"Authorization": f"Bearer {owner.attach_token}"}, ("ATTACHED", "ATTACHING")),
        ({"X-Access-Token": owner.access_token}, ("E2B_ACCESS", "E2B_SIGNED", "ATTACHING")),
    ]
    for route in routes():
        for headers, accepted_by in kinds:
            if route.access not in ("ANYONE", *accepted_by):
                reply = call(owner, headers=headers, **request_for(route, owner.names))
                assert reply.status_code == 401, (route, headers, reply.text)


def test_no_route_gives_another_organization_anything(owner, intruder):
    address = {"E2b-Sandbox-Id": owner.names["sandbox"], "E2b-Sandbox-Port": "49983"}
    envd = {"X-Access-Token": intruder.access_token, **address}, 401
    attached = {"Authorization": f"Bearer {intruder.attach_token}"}, 403
    ways = {
        **{"MEMBER": (None, 404), "OPERATOR": (None, 403), "BUILDER": (None, 401)},
        **{"ATTACHED": attached, "ATTACHING": attached, "E2B_ACCESS": envd, "E2B_SIGNED": envd},
    }
    for route in (route for route in routes() if route.access != "ANYONE"):
        headers, status = ways[route.access]
        reply = call(intruder, headers=headers, **request_for(route, owner.names))
        if route.access != "MEMBER" or "{" in route.pattern:
            assert reply.status_code == PER_ORG_NAMES.get(str(route), status), (route, reply.text)
        if reply.ok:
            text = re.sub(r'"url":"[^"]*"', "", reply.text)
            assert [name for name in owner.names.values() if name in text] == [], route
            assert '"present":true' not in text


def test_no_request_can_mix_resources_of_two_organizations(owner, intruder):
    theirs, sandbox = owner.names, intruder.sandbox
    for route in routes():
        if route.access == "MEMBER" and "{sandbox_id}" in route.pattern:
            request = request_for(route, {**theirs, "sandbox_id": sandbox.id})
            if route.pattern.count("_id}") > 1 or route.pattern.endswith("files:restore"):
                assert call(intruder, **request).status_code == 404, route
    for verb, field in (("rollback", "snapshot_name"), ("fork", "snapshot_id")):
        assert act(sandbox, verb, "failed", **{field: theirs["snapshot_id"]})["code"] == "not_found"

    binding = {"header_name": "X", "credential_reference_id": theirs["credential_reference_id"]}
    rule = {"rule_id": "r", "destination": {"exact_host": "secret.test"}}
    policy = {"network_credential_rules": [{**rule, "credential_header_bindings": [binding]}]}
    diff = f"/v1/snapshots/{intruder.names['snapshot_id']}/diff?to={theirs['snapshot_id']}"
    for method, path, body, status in (
        ("POST", "/v1/sandboxes", {"snapshot_id": theirs["snapshot_id"]}, 404),
        ("POST", "/v1/sandboxes", {"template": theirs["template"]}, 404),
        ("POST", "/v1/sandboxes", {"network_policy": policy}, 400),
        ("POST", "/sandboxes", {"templateID": "owner-snapshot"}, 404),
        ("DELETE", "/templates/owner-snapshot", None, 404),
        ("GET", diff, None, 404),
    ):
        reply = call(intruder, method, path, json=body)
        assert reply.status_code == status and "there is no" in reply.text, (path, reply.text)

    recipe = {"from": {"template": theirs["template"]}}
    build = intruder.api.post("/templates/copy/builds", recipe, 202, headers=WAIT)["id"]
    error = eventually(lambda: intruder.api.get(f"/templates/copy/builds/{build}")["error"])
    assert "there is no template" in error


def test_no_port_is_open_to_another_organization(owner, intruder):
    theirs = {
        "Authorization": f"Bearer {intruder.api.token}",
        "X-Access-Token": intruder.access_token,
        "E2B-Traffic-Access-Token": intruder.traffic_token,
    }
    e2b_host = f"{owner.port}-{owner.names['sandbox']}.localhost"
    interpreter_host = f"49999-{owner.names['sandbox']}.localhost"
    for host, status in ((owner.host, 401), (e2b_host, 403), (interpreter_host, 401)):
        for headers in ({}, theirs):
            assert call(intruder, "GET", "/x", {"Host": host, **headers}).status_code == status
    own = {"Host": e2b_host, "E2B-Traffic-Access-Token": owner.traffic_token}
    assert call(owner, "GET", "/x", own).text == "GET /x "


def test_no_mcp_tool_reaches_another_organization(owner, intruder):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    tools = call(intruder, "POST", "/mcp", json=listing).json()["result"]["tools"]
    theirs = {"checkpoint": owner.names["snapshot_id"], "template": owner.names["template"]}
    for tool in tools:
        takes = tool["inputSchema"]["properties"].keys()
        arguments = dict.fromkeys(tool["inputSchema"]["required"], "mine")
        arguments |= {"port": 80} if "port" in takes else {}
        arguments |= {name: theirs[name] for name in takes & theirs.keys()}
        for sandbox in [owner.sandbox] + [intruder.sandbox] * ("checkpoint" in takes):
            arguments |= {"sandbox": sandbox.id} if "sandbox" in takes else {}
            is_error, text = use_tool(intruder, tool["name"], **arguments)
            if takes:
                assert is_error and re.search("(is|has|have) no", text), (tool["name"], text)
            else:
                assert intruder.sandbox.id in text and owner.sandbox.id not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "odd", ["%FF", "%00", "%27%22%5C%0A", "%E2%82%AC" * 2000], ids=lambda odd: odd[:12]
)
def test_odd_text_in_a_path_or_query_is_no_failure_of_the_server(api, intruder, odd):
    """Schemathesis does not try this: it keeps to UTF-8, and to the native routes."""
    words = {"username", "metadata", "metadata.KEY", "nextToken", "sandboxID", "startedAfter"}
    words |= {"name", "start", "logsOffset", "signature", "cursor", "limit", "path", "to", "user"}
    words |= {"state", "kind", "type", "template", "sandbox_id", "operation_id", "since"}
    headers = {"X-API-Key": intruder.api.token, "X-Access-Token": intruder.access_token}
    for route in routes():
        key = {"X-API-Key": api.token} if route.access == "OPERATOR" else {}
        tries = [
            request_for(route, {**intruder.names, name: odd})
            for name in re.findall(r"\{(\w+)\}", route.pattern)
            if name != "tag" or route.method == "GET"
        ]
        if route.method == "GET" and not route.pattern.endswith(("events", "stream", "output")):
            plain = request_for(route, intruder.names)
            tries += [{**plain, "params": f"{word}={odd}"} for word in words]
        for request in tries:
            reply = call(intruder, headers=headers | key, **request)
            assert reply.status_code < 500, (route, request["params"], reply.text)
