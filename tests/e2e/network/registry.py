"""A container registry in the tests' internet."""

import json
import subprocess
from contextlib import contextmanager

import requests
from support.waiting import eventually

from .internet import SHARED

USER, PASSWORD = "reader", "open sesame"
BCRYPT = "$2b$04$YuPBiQxAFxoRizP4Zedo1OAdSrL/QETz/.TzSZHu/ewxxF0F25Pdm"


@contextmanager
def serve_registry(internet, images):
    """Serves each of the images, by name, with the tag 1 on port 5000. Gives the log's path."""
    home = internet.home
    (home / "htpasswd").write_text(f"{USER}:{BCRYPT}\n")
    tls = {"certificate": str(home / "site.pem"), "key": str(home / "site.key")}
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(home / "registry")}},
        "http": {"addr": ":5000", "tls": tls},
        "auth": {"htpasswd": {"realm": "test", "path": str(home / "htpasswd")}},
    }
    (home / "registry.yml").write_text(json.dumps(settings))
    session = requests.Session()
    session.trust_env, session.verify, session.auth = False, internet.roots, (USER, PASSWORD)
    serve = ["docker-registry", "serve", home / "registry.yml"]
    with (home / "registry.log").open("w") as log:
        command = ["nsenter", f"--net={internet.namespace}", *serve]
        server = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        eventually(lambda: "listening on" in (home / "registry.log").read_text())
        for name, image in images.items():
            image.push(session, f"https://{SHARED}:5000/v2/{name}", "1")
        yield home / "registry.log"
    finally:
        server.kill()
        server.wait()
