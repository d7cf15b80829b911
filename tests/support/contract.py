"""Checks replies against schemas/openapi.yaml."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema
import yaml

REPOSITORY = Path(__file__).resolve().parents[2]
METHODS = ("get", "put", "post", "delete", "patch")
# Each (METHOD, path template) that has been answered with no error.
succeeded = set()


@cache
def document():
    return yaml.load((REPOSITORY / "schemas/openapi.yaml").read_text(), yaml.CSafeLoader)


@cache
def operations():
    """Each (METHOD, path template) with its description."""
    return {
        (method.upper(), path): item[method]
        for path, item in document().get("paths", {}).items()
        for method in METHODS
        if method in item
    }


@cache
def pattern_of(template):
    return re.compile("[^/:]+".join(map(re.escape, re.split(r"\{\w+\}", template))))


def resolve(node):
    while "$ref" in node:
        parts, node = node["$ref"].split("/")[1:], document()
        for part in parts:
            node = node[part]
    return node


def validate(value, schema):
    whole = {**schema, "components": document()["components"]}
    jsonschema.Draft202012Validator(whole).validate(value)


def media_types_for(method, url, status):
    """The media types of that reply; None if the contract does not have the route."""
    path = urlsplit(url).path
    for (known_method, template), operation in operations().items():
        if known_method != method or not pattern_of(template).fullmatch(path):
            continue
        replies = operation["responses"]
        reply = replies.get(str(status)) or replies.get(
            "default" if status >= 400 else f"{status // 100}XX"
        )
        assert reply, f"{method} {template} does not promise {status}"
        if status < 400:
            succeeded.add((method, template))
        return resolve(reply).get("content", {})
    return None


def check(response):
    content = media_types_for(response.request.method, response.request.url, response.status_code)
    if content is None or "*/*" in content:
        return
    media_type = response.headers.get("Content-Type", "").partition(";")[0]
    assert media_type in content if content else not media_type, (response.url, media_type)
    if media_type == "application/json":
        validate(response.json(), content[media_type]["schema"])
