"""The quick checks of what is shipped. scripts/test --deploy runs it all for real."""

import re
import subprocess

import yaml
from support.contract import REPOSITORY
from support.stack import BIN

MANIFESTS = [*REPOSITORY.glob("compose/*.yaml"), *REPOSITORY.glob("k8s/base/*.yaml")]


def values(tree, keys):
    if isinstance(tree, dict):
        yield from (value for key, value in tree.items() if key in keys)
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from values(branch, keys)


def declared(path, *keys):
    return list(values(list(yaml.safe_load_all(path.read_text())), keys))


def test_compose_and_kubernetes_run_every_service_with_flags_that_it_has():
    run = {"compose": set(), "base": set()}
    for path in MANIFESTS:
        for command in declared(path, "command", "args"):
            program, *words = command.split() if isinstance(command, str) else command
            if program.startswith("berth-"):
                run[path.parent.name].add(program)
                usage = subprocess.check_output([BIN / program, "--help"], text=True)
                flags = {word.split("=")[0] for word in words if word.startswith("--")}
                assert flags <= set(re.findall(r"--[a-z0-9-]+", usage)), (path, command)
    # These are no services: `berth up` runs one to check NATS, and the keeper the other for a VM.
    services = {path.name for path in BIN.glob("berth-*")} - {"berth-probe", "berth-lazyfs"}
    assert run["compose"] == run["base"] == services


def test_images_are_tagged_with_this_version():
    version = re.search(r"berth VERSION (\S+)", (REPOSITORY / "CMakeLists.txt").read_text())[1]
    paths = [*MANIFESTS, *REPOSITORY.glob("k8s/overlays/*/*.yaml")]
    images = {image for path in paths for image in declared(path, "image")}
    ours = {image for image in images if image.startswith("berth")}
    assert ours == {f"berth:{version}", f"berth-s3:{version}"}


def test_cluster_init_gives_the_services_every_database_host(tmp_path):
    hosts = "db-1.example.com,db-2.example.com"
    flags = ["--advertise", "nats", "--database-host", hosts, "--objects", "s3://berth"]
    command = [BIN / "berth", "cluster", "init", *flags, tmp_path]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT) == b""
    assert f"@{hosts}/berth?" in (tmp_path / "api.env").read_text()
