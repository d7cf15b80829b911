"""nginx as a site for real clients, and the two policies that let a sandbox reach it."""

import json
import os
import secrets
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.waiting import eventually

from .guests import policy
from .internet import SHARED, Site, Streams, run

WEB_PORT, GRPC_PORT = 9443, 9444
CLIENTS = Path(__file__).parent / "clients"
# scripts/test downloads these.
DOWNLOADS = Path(os.environ["BERTH_CACHE"]) / "tests"

# api.test refuses every request that lacks the secret.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    types { text/html html; text/javascript js; }
    log_format short "$host $server_protocol $request_uri $status";
    access_log access.log short;
    client_body_temp_path body; proxy_temp_path proxy; client_max_body_size 0;
    gzip on; gzip_types *; gzip_min_length 1;
    map "$host $http_authorization" $refused { "~^api.test Bearer %(secret)s$" 0; ~^api 1; }
    server {
        listen %(port)d ssl http2;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate %(home)s/site.pem; ssl_certificate_key %(home)s/site.key;
        root files;
        if ($refused) { return 401; }
        location = /hello { return 200 "hello over $server_protocol"; }
        location /git/ { proxy_pass http://%(address)s; proxy_set_header Authorization ""; }
        location /model/ { proxy_pass http://%(address)s:%(model)d; proxy_buffering off; }
    }
}
"""


class Model(Site):
    """Repeats a chat's question, one word for each request to /model/next."""

    turns = threading.Semaphore(0)

    def serve_model(self):
        if self.command == "GET":
            self.turns.release()
            return self.answer(b"")
        question = json.loads(b"".join(self.body_parts()))["messages"][0]["content"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for word in question.split():
            chunk = {"choices": [{"index": 0, "delta": {"content": word}}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
            assert self.turns.acquire(timeout=300)
        self.wfile.write(b"data: [DONE]\n\n")


@dataclass
class Route:
    host: str
    policy: dict
    credential: str = ""  # the Authorization that the gateway adds

    @property
    def url(self):
        return f"https://{self.host}:{WEB_PORT}"


class Origin:
    def __init__(self, api, home):
        self.home, self.files = home, home / "files"
        self.files.mkdir()
        self.secret = f"sk-{secrets.token_hex(16)}"
        hosts = [f"api.test:{port}" for port in (WEB_PORT, GRPC_PORT)]
        name = f"KEY_{secrets.token_hex(4)}"
        body = {"provider": "berth", "name": name, "value": self.secret, "hosts": hosts}
        reference = api.post("/credential-references", body, 201)["credential_reference_id"]
        binding = {
            "header_name": "Authorization",
            "prefix": "Bearer ",
            "credential_reference_id": reference,
        }
        rules = [
            {
                "rule_id": f"port-{port}",
                "destination": {"exact_host": "api.test", "port": port},
                "credential_header_bindings": [binding],
            }
            for port in (WEB_PORT, GRPC_PORT)
        ]
        with_secret = policy("allowed.test", "api.test", network_credential_rules=rules)
        self.routes = {
            "domain": Route("allowed.test", policy("allowed.test", "api.test")),
            "secret": Route("api.test", with_secret, f"Bearer {self.secret}"),
        }

    def write(self, name, content):
        path = self.files / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def requests(self):
        """A line for each: its host, protocol, path and status."""
        return (self.home / "access.log").read_text().splitlines()


@contextmanager
def serve_origin(api, internet, home):
    origin = Origin(api, home)
    settings = {
        "secret": origin.secret,
        "port": WEB_PORT,
        "home": internet.home,
        "address": SHARED,
        "model": internet.inside(internet.listen, Streams, SHARED, 0, Model),
    }
    (home / "nginx.conf").write_text(NGINX % settings)
    nginx = ["nginx", "-p", home, "-c", "nginx.conf", "-g", "user root;"]
    inside = ["nsenter", f"--net={internet.namespace}"]
    run(*inside, "ip", "link", "set", "lo", "up")
    with subprocess.Popen([*inside, *nginx]) as server:
        try:
            eventually((home / "nginx.pid").exists)
            yield origin
        finally:
            server.terminate()


def install_directory(sandbox, directory, name):
    """Brings a directory to /opt/NAME. An emulated guest mounts one far faster than it unpacks."""
    with tempfile.NamedTemporaryFile() as image:
        run("mksquashfs", directory, image.name, "-noappend", "-all-root", "-comp", "lz4")
        sandbox.put(f"/var/tmp/{name}.img", image)
    sandbox.sh(f"mkdir /opt/{name}; mount -r -t squashfs /var/tmp/{name}.img /opt/{name}", user="0")
