"""Builds that use the network: a registry, and a package index."""

import base64
import hashlib
import json
import os
import subprocess

import pytest
from support.clients.programs import python_with, run_with_env
from support.templates import Build, Image, Index, busybox, run, sha256, tar
from support.waiting import eventually

from .guests import policy
from .internet import basic, make_npm_package, make_wheel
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

    # A pool is the first to boot it at this size. Its VM keeps nothing of the build's network.
    pool = {"template": "fetcher", "resources": {"memory_mib": 576}}
    pool_id = api.request("PUT", "/pools", 200, json={**pool, "minimum": 1, "maximum": 1}).json()[
        "pool"
    ]["id"]
    eventually(
        lambda: any(p["id"] == pool_id and p["ready"] for p in api.all_of("/pools")), 300, 0.2
    )
    with api.create(template="fetcher", **{**own, "resources": pool["resources"]}) as sandbox:
        assert eventually(lambda: api.history(type="vm.claimed", sandbox_id=sandbox.id))[0]["body"][
            "warm"
        ]
        api.request("PUT", "/pools", 200, json={**pool, "minimum": 0, "maximum": 0})
        assert sandbox.sh("cat /dev/shm/got") == "for key holders hello from allowed.test"
        assert sandbox.sh(fetch) == "hello from other.test"


def make_repository(repository):
    """It has the tag v1."""
    (repository / "docs").mkdir(parents=True)
    (repository / "docs/page").write_text("page\n")
    (repository / "docs/draft").touch()
    git = "git -c user.name=A -c user.email=a@example.com"
    commit = f"git init -q && git add . && {git} commit -m A && {git} tag -m A v1"
    subprocess.run(commit, shell=True, cwd=repository, check=True)


@pytest.mark.slow
def test_add_fetches_urls_and_repositories_and_sees_them_change(stack, api, internet, tmp_path):
    static = internet.home / "static"
    static.mkdir(exist_ok=True)
    (static / "news").write_text("old\n")
    (static / "packed.tar").write_bytes(packed := tar({"unpacked": b"unpacked\n"}))
    make_repository(internet.home / "added.git")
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


@pytest.mark.slow
def test_a_kept_git_directory_has_its_tag_and_not_the_login(stack, internet, tmp_path):
    make_repository(internet.home / "private.git")
    internet.expected = basic("reader", "hunter2")
    (tmp_path / "Dockerfile").write_text("""FROM seed
        ARG LOGIN
        ADD --keep-git-dir --chown=user http://$LOGIN@allowed.test/git/private.git#v1 /src
        RUN git -C /src describe && ! grep -r "$LOGIN" /src
        ADD http://$LOGIN@allowed.test/static/missing /
    """)
    options = ["--allow", "allowed.test", "--build-arg", "LOGIN=reader:hunter2"]
    log = stack.cli("template", "build", "cloned", tmp_path, *options, status=125).stderr.decode()
    assert log.endswith("cannot fetch http://allowed.test/static/missing\n")
    assert "    v1\n" in log and "hunter2" not in log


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


@pytest.mark.slow
def test_a_mistyped_stage_is_said_to_have_been_taken_for_an_image(stack, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM seed AS first\nFROM seed\nCOPY --from=frist a b\n")
    failed = stack.cli("template", "build", "mistyped", tmp_path, status=125)
    assert b"berth: 'frist' was taken for an image" in failed.stderr
