"""A mock of the model APIs that coding agents call, and a registry with their packages."""

import json
import subprocess
from urllib.parse import unquote

from .internet import SecureSite, Site, Streams

KEY = "a-model-key-0123456789"
# The model asks for this to be run, and then gives the answer.
COMMAND = "echo edited >> notes; env > variables"
ANSWER = "All finished now"
USAGE = {"input_tokens": 1, "output_tokens": 1}


def anthropic_events(request):
    turns = [message for message in request["messages"] if message["role"] != "system"]
    shells = [tool["name"] for tool in request.get("tools", []) if tool["name"].lower() == "bash"]
    call = shells and '"tool_result"' not in json.dumps(turns[-1])
    if call:
        block = {"type": "tool_use", "id": f"toolu_{len(turns)}", "name": shells[0], "input": {}}
        arguments = {"command": COMMAND, "description": "Edit the notes"}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
    message = {"id": f"msg_{len(turns)}", "type": "message", "role": "assistant", "content": []}
    yield "message_start", {"message": {**message, "model": request["model"], "usage": USAGE}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield "message_delta", {"delta": stop, "usage": USAGE}
    yield "message_stop", {}


def openai_events(request):
    number = len(request["input"])
    last = [item for item in request["input"] if item["type"] != "configuration_update"][-1]
    if last.get("role") == "user":
        # Codex has its model call tools from JavaScript.
        script = f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))"
        item = {
            "type": "custom_tool_call",
            "call_id": f"call_{number}",
            "name": "exec",
            "input": script,
        }
    else:
        text = {"type": "output_text", "text": ANSWER}
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": [text]}
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": f"resp_{number}"}}


class ModelSite(SecureSite):
    def serve_v1(self):
        body = b"".join(self.body_parts())
        events, has_key = {
            "/v1/messages": (anthropic_events, self.headers["x-api-key"] == KEY),
            "/v1/responses": (openai_events, self.credential == f"Bearer {KEY}".encode()),
        }.get(self.url.path, (None, False))
        if not has_key:
            return self.answer(b"{}", 401 if events else 404)
        self.conversations.append(body.decode())
        stream = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
            for kind, fields in events(json.loads(body))
        )
        return self.answer(stream.encode(), Content_Type="text/event-stream")


class RegistrySite(Site):
    """Serves the packages in `modules`, which npm has unpacked there without running them."""

    def serve_npm(self):
        name = unquote(self.url.path).removeprefix("/npm/")
        versions = {}
        for path in self.modules.glob("**/package.json"):
            release = json.loads(path.read_text())
            if release.get("name") == name:
                directory = path.parent.relative_to(self.modules)
                url = f"http://{self.headers['Host']}/tarballs/{directory}.tgz"
                versions[release["version"]] = {**release, "dist": {"tarball": url}}
        if not versions:
            return self.answer(b"{}", 404)
        index = {"name": name, "dist-tags": {"latest": min(versions)}, "versions": versions}
        return self.answer(json.dumps(index).encode(), Content_Type="application/json")

    def serve_tarballs(self):
        directory = self.modules / self.url.path.removeprefix("/tarballs/").removesuffix(".tgz")
        command = [
            "tar",
            "-c",
            "-Igzip -1",
            "--hard-dereference",
            "--transform=s/^[.]/package/",
            ".",
        ]
        with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE) as tar:
            self.answer_in_parts(iter(lambda: tar.stdout.read(1 << 20), b""))


class Model:
    """`conversations` has the body of each request that came with the key."""

    def __init__(self, internet):
        self.conversations = []
        site = type("Site", (ModelSite,), {"conversations": self.conversations})
        self.host = f"api.test:{internet.inside(internet.listen, Streams, '0.0.0.0', 0, site)}"
        self.url = f"https://{self.host}"


def start_registry(internet, modules):
    site = type("Site", (RegistrySite,), {"modules": modules})
    port = internet.inside(internet.listen, Streams, "0.0.0.0", 0, site)
    return f"http://allowed.test:{port}/npm/"
