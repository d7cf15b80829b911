"""Builds that use the network: a registry, and a package index."""

import base64
import hashlib
import json
import os
import subprocess

import pytest
from support.clients.programs import python_with, run_with_env
from support.templates import Build, Image, Index, busybox, run, sha256, tar

from .guests import policy
from .internet import make_npm_package, make_wheel
from .registry import PASSWORD, USER, serve_registry

FROM_IMAGE = f"""
from e2b import Sandbox, Template
image = Template().from_image("allowed.test:5000/team/tiny:1", "{USER}", "{PASSWORD}")
Template.build(image.run_cmd("id -un > built-by"), "by-sdk")
with Sandbox.create("by-sdk") as sandbox:
    print(sandbox.commands.run("pwd; cat built-by").stdout, end="")
"""
PLATFORMS = Index(Image({"bin": None, "bin/arm": b""}, architecture="arm64"), Image(busybox()))


@pytest.fixture(scope="module")
def registry(internet):
    """Serves on port 5000 of each of the internet's addresses. Gives its log."""
    with serve_registry(internet, {"team/tiny": Image(busybox()), "team/both": PLATFORMS}) as log:
        yield log


def test_an_image_from_a_registry_that_wants_a_password(stack, api, registry, tmp_path):
    (tmp_path / "Dockerfile").write_text(
        "FROM allowed.test:5000/team/tiny:1\nCOPY Dockerfile etc/\nRUN ! wget allowed.test/hello\n"
    )
    environment = {**stack.environment, "BERTH_REGISTRY_PASSWORD": PASSWORD}
    stack.cli("template", "build", "tiny", tmp_path, "--registry-user", USER, env=environment)
    assert stack.cli("run", "-t", "tiny", "--", "sh", "-c", "id -u; ls etc/D*").stdout.split() == [
        b"0",
        b"etc/Dockerfile",
    ]
    stored = [stack.log(), stack.sql("SELECT * FROM builds, build_logs"), json.dumps(api.history())]
    assert not any(PASSWORD in text for text in stored)


@pytest.mark.slow
def test_e2bs_sdk_builds_on_an_image_with_no_bash_and_runs_commands_in_it(stack, registry):
    assert run_with_env(stack, python_with("baseline"), "-c", FROM_IMAGE) == "/home/user\nuser\n"


@pytest.mark.slow
def test_a_copy_from_one_platform_by_digest_with_dockers_logins(stack, registry, tmp_path):
    login = {"auth": base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}
    (tmp_path / "config.json").write_text(json.dumps({"auths": {"allowed.test:5000": login}}))
    image = f"allowed.test:5000/team/both:moved@{sha256(PLATFORMS.manifest)}"
    (tmp_path / "Dockerfile").write_text(f"FROM scratch\nCOPY --from={image} / /\n")
    environment = {**stack.environment, "DOCKER_CONFIG": str(tmp_path)}
    stack.cli("template", "build", "copied", tmp_path, env=environment)
    assert stack.cli("run", "-t", "copied", "--", "sh", "-c", "ls /bin").stdout == b"busybox\nsh\n"

    # The registry says that a tag is missing only to one who has logged in.
    (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {"allowed.test:5000": "a"}}))
    reply = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper = tmp_path / "docker-credential-a"
    helper.write_text(f"#!/bin/sh\ngrep -qx allowed.test:5000 && echo '{reply}'\n")
    helper.chmod(0o755)
    environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    missing = ["copied", "--from", "allowed.test:5000/team/both:2"]
    failed = stack.cli("template", "build", *missing, env=environment, status=125)
    assert b"manifest unknown" in failed.stderr


@pytest.mark.slow
def test_a_start_command_has_its_builds_network_and_then_its_sandboxes(stack, api, internet):
    internet.expected = b"Bearer for-the-start"
    (internet.home / "members").write_text("for key holders ")
    stack.cli("secret", "set", "START", "--host", "api.test", input=b"for-the-start")
    fetch = "curl -sf https://api.test/packages/members http://allowed.test/hello other.test/hello"
    start = ["--start", f"{fetch} > /dev/shm/got; touch /dev/shm/up", "--ready", "ls /dev/shm/up"]
    network = ["--secret", "START", "--allow", "allowed.test"]
    stack.cli("template", "build", "fetcher", "--from", "seed", *start, *network)

    # At another size, the release boots again after its build has ended.
    own = {"resources": {"memory_mib": 640}, "network_policy": policy("other.test")}
    with api.create(template="fetcher", **own) as sandbox:
        assert sandbox.sh("cat /dev/shm/got") == "for key holders hello from allowed.test"
        assert sandbox.sh(fetch) == "hello from other.test"
        api.operate("POST", f"{sandbox.path}:stop")
        api.operate("POST", f"{sandbox.path}:start")
        assert sandbox.sh("cat /dev/shm/got") == "hello from other.test"


@pytest.mark.slow
def test_add_fetches_urls_and_repositories_and_sees_them_change(stack, api, internet, tmp_path):
    static, repository = internet.home / "static", internet.home / "added.git"
    static.mkdir(exist_ok=True)
    (static / "news").write_text("old\n")
    (static / "packed.tar").write_bytes(packed := tar({"unpacked": b"unpacked\n"}))
    (repository / "docs").mkdir(parents=True)
    (repository / "docs/page").write_text("page\n")
    (repository / "docs/draft").touch()
    commit = (
        "git init -q && git add . && git -c user.name=A -c user.email=a@example.com commit -m A"
    )
    subprocess.run(f"{commit} && git tag v1", shell=True, cwd=repository, check=True)
    (tmp_path / "Dockerfile").write_text(f"""FROM seed
        ADD --unpack --checksum={sha256(packed)} http://allowed.test/static/packed.tar /out/
        ADD --exclude=draft http://allowed.test/git/added.git#v1:docs /out/docs
        RUN --network=none ! curl -fsS -m 20 allowed.test/hello
        ADD http://allowed.test/static/news?query /out/
        RUN curl -fsS allowed.test/hello
    """)

    def count_cached_steps():
        done = stack.cli("template", "build", "added", tmp_path, "--allow", "allowed.test")
        return done.stderr.count(b"(cached)")

    internet.expected = b""
    assert count_cached_steps() == 0
    (static / "news").write_text("new\n")
    assert count_cached_steps() == 3
    with api.create(template="added") as sandbox:
        script = "cd /out; sudo cat unpacked docs/* news; stat -c '%a %U' news; ls -A docs"
        assert sandbox.sh(script).split() == ["unpacked", "page", "new", "600", "root", "page"]


def test_a_registry_at_a_private_address_is_out_of_reach(api, registry):
    base = {"image": "private.test:5000/team/private:1", "insecure": True}
    build = Build(api, "private", **{"from": base})
    assert build.finish("failed")["failed_step"] == "base"
    assert any("denied private.test" in line for line in build.log), build.log
    assert "private.test" not in registry.read_text()


def test_a_step_installs_from_a_host_that_the_policy_allows(api, internet):
    make_wheel(internet.home, "tiny")
    internet.expected = b""
    packages = ["http://allowed.test/packages/tiny-1-py3-none-any.whl"]
    steps = [
        {"type": "install", "manager": "pip", "packages": packages},
        run("ls /usr/local/lib/python3*/*/tiny.py && curl -fsS other.test"),
    ]
    build = Build(api, "installed", steps=steps, network_policy=policy("allowed.test"))
    assert build.finish("failed")["failed_step"] == "2"
    assert any(line.endswith("/tiny.py") for line in build.log)
    assert "denied other.test" in build.log[-1]


@pytest.mark.slow
@pytest.mark.heavy
def test_steps_install_with_apt_and_npm(api, internet):
    archive = internet.home / "static/debian"
    (archive / "tiny/DEBIAN").mkdir(parents=True)
    control = "Package: tiny\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
    (archive / "tiny/DEBIAN/control").write_text(control)
    (archive / "tiny/from-apt").touch()
    subprocess.run(["dpkg-deb", "--build", "tiny"], cwd=archive, check=True)
    package = (archive / "tiny.deb").read_bytes()
    where = (
        f"Filename: tiny.deb\nSize: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n"
    )
    (archive / "Packages").write_text(control + where)
    source = "deb [trusted=yes] http://allowed.test/static/debian ./"
    steps = [
        run(f"echo '{source}' | sudo tee /etc/apt/sources.list"),
        {"type": "install", "manager": "apt", "packages": ["tiny"]},
        {"type": "env", "env": {"npm_config_registry": make_npm_package(internet.home, "tool")}},
        {"type": "install", "manager": "npm", "packages": ["tool"]},
        run("ls /from-apt /usr/local/lib/node_modules/tool/index.js"),
    ]
    recipe = {"from": {"template": "base"}, "network_policy": policy("allowed.test")}
    Build(api, "packaged", steps=steps, **recipe).finish()
