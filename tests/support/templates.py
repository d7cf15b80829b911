"""Builds, and the archives and images that they are made from."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path

from support.api import read_events

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
GZIP = ("gzip", lambda layer: gzip.compress(layer, 1, mtime=0))


class Build:
    def __init__(self, api, name, **recipe):
        recipe.setdefault("from", {"template": "seed"})
        self.api = api
        self.id = api.post(f"/templates/{name}/builds", recipe, 202)["id"]
        self.path = f"/templates/{name}/builds/{self.id}"

    def events(self, after=None):
        headers = {"Last-Event-ID": after}
        with self.api.request("GET", f"{self.path}/events", 200, headers=headers, stream=True) as r:
            yield from read_events(r)

    def await_line(self, line):
        for event in self.events():
            if event.data.get("message") == line:
                return
        raise AssertionError(event.data)

    def finish(self, state="succeeded"):
        """Sets `log`, and returns the record."""
        *lines, end = self.events()
        self.log = [line.data["message"] for line in lines]
        assert (end.name, end.data["state"]) == ("finished", state), (end.data, self.log)
        return end.data


def copy_seed(stack, org, name):
    """Gives an organization a template of its own, without the wait for a build."""
    for table in ("template_releases", "template_tags"):
        stack.sql(
            f"INSERT INTO {table} SELECT (jsonb_populate_record(t, jsonb_build_object("
            f"'org_id', orgs.id, 'name', '{name}'))).* FROM {table} t, orgs"
            f" WHERE (org_id, t.name, orgs.name) = ('', 'seed', '{org}')"
        )


def run(command, **fields):
    return {"type": "run", "command": command, **fields}


def upload(api, content):
    digest = hashlib.sha256(content).hexdigest()
    api.request("PUT", f"/build-contexts/{digest}", 200, data=content)
    return digest


def tar(entries):
    """Each value is a file's bytes, a link's target as text, or None for a directory."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, bytes):
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
            else:
                entry.type = tarfile.SYMTYPE if content else tarfile.DIRTYPE
                entry.linkname = content or ""
                archive.addfile(entry)
    return packed.getvalue()


def busybox():
    """A layer with nothing but BusyBox, whose shell finds the other programs in itself."""
    return {"bin": None, "bin/busybox": Path("/bin/busybox").read_bytes(), "bin/sh": "busybox"}


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def describe_blob(media_type, blob):
    return {"mediaType": media_type, "digest": sha256(blob), "size": len(blob)}


class Image:
    def __init__(self, *layers, architecture="amd64", compression=GZIP, **config):
        suffix, compress = compression
        self.blobs, self.platform = {}, {"architecture": architecture, "os": "linux"}
        self.layers = [tar(layer) for layer in layers]
        rootfs = {"type": "layers", "diff_ids": [sha256(layer) for layer in self.layers]}
        whole = {**self.platform, "config": config, "rootfs": rootfs}
        self.config = json.dumps(whole).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self.add("application/vnd.oci.image.config.v1+json", self.config),
            "layers": [
                self.add(f"application/vnd.oci.image.layer.v1.tar+{suffix}", compress(layer))
                for layer in self.layers
            ],
        }
        self.manifest = json.dumps(manifest).encode()

    def add(self, media_type, blob):
        self.blobs[sha256(blob)] = blob
        return describe_blob(media_type, blob)

    def oci_archive(self):
        index = {"schemaVersion": 2, "manifests": [self.add(MANIFEST_TYPE, self.manifest)]}
        files = {f"blobs/{name.replace(':', '/')}": blob for name, blob in self.blobs.items()}
        layout = b'{"imageLayoutVersion": "1.0.0"}'
        return tar({"oci-layout": layout, "index.json": json.dumps(index).encode(), **files})

    def docker_archive(self):
        layers = {f"{i}.tar": layer for i, layer in enumerate(self.layers)}
        manifest = json.dumps([{"Config": "config.json", "Layers": list(layers)}]).encode()
        return tar({"manifest.json": manifest, "config.json": self.config, **layers})

    def push(self, session, repository, tag):
        """`repository` is the URL of one, up to and with its name."""
        for digest, blob in self.blobs.items():
            place = session.post(f"{repository}/blobs/uploads/").headers["Location"]
            session.put(place, params={"digest": digest}, data=blob).raise_for_status()
        headers = {"Content-Type": MANIFEST_TYPE}
        pushed = session.put(f"{repository}/manifests/{tag}", self.manifest, headers=headers)
        pushed.raise_for_status()


class Index:
    """One image for each of several platforms."""

    def __init__(self, *images):
        self.images = images
        manifests = [
            {**describe_blob(MANIFEST_TYPE, image.manifest), "platform": image.platform}
            for image in images
        ]
        index = {"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests}
        self.manifest = json.dumps(index).encode()

    def push(self, session, repository, tag):
        for image in self.images:
            image.push(session, repository, sha256(image.manifest))
        headers = {"Content-Type": INDEX_TYPE}
        pushed = session.put(f"{repository}/manifests/{tag}", self.manifest, headers=headers)
        pushed.raise_for_status()
