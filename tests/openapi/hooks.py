"""Schemathesis's hooks, for tests/e2e/api/test_schemathesis.py, which lists the real resources.

They put real ids in place of generated ones, so that requests get past 404, and pin whatever names
a host, so that nothing generated is ever dialled.
"""

import json
import os
import re
import zlib
from pathlib import Path

import schemathesis

HOME = Path(os.environ["BERTH_TEST_RESOURCES"])
RESOURCES = json.loads((HOME / "resources.json").read_text())
REAL_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7|'local'|'default'")
HOSTS = {
    "allow": "mcp.test",
    "cidr": "198.51.100.0/24",
    "domain": "rule.test",
    "exact_host": "secret.test",
    "hosts": "secret.test",
    "image": "registry.test/app:1",
    "ip": "198.51.100.1",
    "wildcard_domain": "*.rule.test",
}


def rewrite(value, change, name=None):
    """Puts change(name, text) in place of each text. An array's items go by its name."""
    if isinstance(value, dict):
        return {key: rewrite(inner, change, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [rewrite(inner, change, name) for inner in value]
    return change(name, value) if isinstance(value, str) else value


def known_for(case):
    """The real values that fit this operation, by name. A later row beats an earlier one."""
    label = f"{case.operation.method.upper()} {case.operation.path}"
    known = {}
    for endings, values in RESOURCES:
        if any(label.endswith(ending) or label.startswith(ending) for ending in endings):
            known |= values
    return known


def is_left_wrong(case, location):
    parts = case.meta.components if case.meta else {}
    return any(key.value == location and part.mode.is_negative for key, part in parts.items())


def make_harmless(case):
    """Keeps a request from destroying what others need, and from lasting forever."""
    body = case.body if isinstance(case.body, dict) else {}
    if isinstance(body.get("count"), int) and 2 < body["count"] <= 100:
        body["count"] = 2
    if case.path.endswith((":remove", ":rename")):
        for name in body.keys() & {"path", "old_path"}:
            body[name] = "/tmp/doomed" if isinstance(body[name], str) else body[name]
    follow = case.query.get("follow", "true")
    if case.path.endswith(("/v1/events", "/output")) and (
        follow == "true" or not isinstance(follow, str)
    ):
        case.query["follow"] = "false"


@schemathesis.hook
def before_call(context, case, kwargs):
    known = known_for(case)
    checksum = zlib.crc32(ascii([case.path_parameters, case.query, case.body]).encode())
    keeps_generated_text = checksum % 4 == 0

    def pin(name, text):
        return HOSTS.get(name) or (text if keeps_generated_text else known.get(name, text))

    # Schemathesis also takes ids from replies, and so might close or delete what others need.
    has_real_id = REAL_ID.search(str(case.path_parameters))
    if has_real_id or (checksum % 8 and not is_left_wrong(case, "path")):
        case.path_parameters = {
            name: known.get(name, value) for name, value in case.path_parameters.items()
        }
    case.query = rewrite(case.query, pin)
    if isinstance(case.body, dict | list):
        case.body = rewrite(case.body, pin)
    make_harmless(case)
    case.headers["Authorization"] = f"Bearer {known['token']}"


@schemathesis.hook
def after_call(context, case, response):
    with open(HOME / "replies", "a") as replies:
        route = f"{case.method.upper()} {case.operation.path}"
        print(route, response.elapsed, response.status_code, file=replies)
