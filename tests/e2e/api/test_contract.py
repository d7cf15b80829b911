"""The route tables, the OpenAPI file and the rules that hold for every route."""

import pytest
import requests
from support import contract
from support.api import details
from support.routes import routes

UUID = "01900000-0000-7000-8000-000000000000"
NATIVE = ("management", "data_plane", "top")


def test_the_tables_and_the_contract_list_the_same_routes():
    served = set()
    for _, method, path, _ in (route for route in routes() if route.table in NATIVE):
        methods = contract.METHODS if method == "*" else [method]
        served |= {(each.upper(), path.replace("*", "")) for each in methods}
    assert served == set(contract.operations())


@pytest.mark.parametrize("name", ["openapi", "openapi-m1", "openapi-full"])
def test_the_contract_is_served(api, name):
    response = requests.get(f"{api.url}/{name}.json")
    assert response.json() == contract.document()
    contract.check(response)


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/llms.txt"])
def test_public_routes_need_no_key(api, path):
    response = requests.get(api.url + path)
    assert response.status_code == 200 and response.content
    contract.check(response)


def test_a_revoked_key_stops_working(api):
    made = api.post("/api-keys", {"name": "short-lived"}, 201)
    api.get("/sandboxes", token=made["secret"])
    assert made["api_key"] in api.all_of("/api-keys")
    api.request("DELETE", f"/api-keys/{made['api_key']['id']}", 204)
    api.request("GET", "/sandboxes", 401, token=made["secret"])


def test_keys_are_stored_as_hashes(stack, other_org):
    stored = stack.sql("SELECT * FROM api_keys")
    assert "other-org" in stored and stack.api.token not in stored and other_org.token not in stored
    assert "other-org" in [org["name"] for org in stack.api.all_of("/orgs")]


@pytest.mark.parametrize(
    "body, status, cause",
    [
        (b'{"name": "secret-value', 400, "not valid JSON at line 1"),
        (b'{"name": "a", "name": "b"}', 400, "duplicate"),
        (b"[1]", 400, "must be a JSON object"),
        (b'{"name": "\xff"}', 400, "not valid JSON"),
        (b'{"a":' * 2000 + b"1" + b"}" * 2000, 400, "more than 64 levels"),
        (b'{"a":[' + b"{}," * 60000 + b"{}]}", 400, "50000 values"),
        (b'{"name": "' + b"x" * (3 << 20) + b'"}', 413, "larger than"),
    ],
    ids=["cut", "duplicate", "array", "latin-1", "deep", "many", "oversized"],
)
def test_malformed_json_is_refused_with_its_cause(api, body, status, cause):
    response = api.request(
        "POST", "/sandboxes", status, data=body, headers={"Content-Type": "application/json"}
    )
    assert cause in response.json()["message"] and "secret-value" not in response.text


def test_an_oversized_body_of_unknown_length_is_refused(api):
    parts = (b" " * 65536 for _ in range(64))
    api.request("POST", "/sandboxes", 413, data=parts, headers={"Content-Type": "application/json"})


def test_json_as_windows_saves_it_is_read(shared):
    body = b'\xef\xbb\xbf{\r\n  "command": ["true"]\r\n}\r\n'
    headers = {"Content-Type": "Application/JSON; charset=UTF-8"}
    assert (
        shared.api.request("POST", f"{shared.path}:exec", 200, data=body, headers=headers).json()[
            "exit_code"
        ]
        == 0
    )


def test_wrong_type_method_path_and_id(api):
    api.request("POST", "/sandboxes", 415, data="a=b", headers={"Content-Type": "text/plain"})
    assert "POST" in api.request("PUT", "/sandboxes", 405).headers["Allow"]
    api.request("GET", "/nothing", 404)
    assert details(api.request("GET", "/sandboxes/abc", 400)) == {"field": "sandbox_id"}
    assert details(api.request("GET", "/sandboxes/sbx_%00", 400)) == {"field": "sandbox_id"}
    api.request("GET", f"/sandboxes/sbx_{UUID}", 404)
    api.request("GET", f"/operations/op_{UUID}", 404)


def test_head_and_the_second_prefix(api):
    head = api.request("HEAD", "/sandboxes", 200)
    assert head.content == b""
    other = requests.get(
        f"{api.url}/api/v1/templates/seed", headers={"Authorization": f"Bearer {api.token}"}
    )
    assert other.json() == api.get("/templates/seed") and other.json() in api.all_of("/templates")


def test_request_ids(api):
    echoed = api.request("GET", "/nothing", headers={"X-Request-Id": "mine:1"})
    assert echoed.headers["X-Request-Id"] == echoed.json()["request_id"] == "mine:1"
    assert (
        api.request("GET", "/nothing", headers={"X-Request-Id": "a b"})
        .json()["request_id"]
        .startswith("req_")
    )


def test_the_operator_key_from_the_settings_cannot_be_revoked(api):
    [own] = [key for key in api.all_of("/api-keys") if key["name"] == "operator"]
    assert "operator-key" in api.request("DELETE", f"/api-keys/{own['id']}", 409).text
