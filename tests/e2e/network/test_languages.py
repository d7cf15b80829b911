"""Tools and languages against nginx and grpcio: under a domain rule, and with a secret."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.clients.programs import NODE
from support.templates import tar

from .guests import set_policy
from .internet import SHARED, make_wheel, run
from .origin import CLIENTS, GRPC_PORT, install_directory, serve_origin

pytestmark = [pytest.mark.slow, pytest.mark.heavy, pytest.mark.timeout(1800)]

# Where nothing is intercepted, a client must be told about the root of the tests' internet.
ROOT = "/opt/tools/root.pem"
ROOT_VARIABLES = {
    **dict.fromkeys(
        "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT NODE_EXTRA_CA_CERTS".split(), ROOT
    ),
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": ROOT,
    "JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=/opt/tools/root.jks",
}
PYTHON = "PYTHONPATH=/opt/packages python3"


@pytest.fixture(scope="module")
def origin(api, internet, tmp_path_factory):
    with serve_origin(api, internet, tmp_path_factory.mktemp("origin")) as running:
        yield running


@pytest.fixture(scope="module")
def tools(internet, tmp_path_factory):
    """The programs that the guest lacks, compiled here. Its JRE is as if from a tarball."""
    tools = tmp_path_factory.mktemp("tools") / "tools"
    shutil.copytree(CLIENTS, tools)
    shutil.copy(internet.roots, tools / "root.pem")
    shutil.copy(NODE, tools)
    run("go", "build", "fetch.go", cwd=tools, env={**os.environ, "CGO_ENABLED": "0"})
    jdk = Path(shutil.which("javac")).resolve().parent
    run(jdk / "javac", "Fetch.java", cwd=tools)
    modules = "--add-modules=java.net.http,jdk.crypto.ec"
    run(jdk / "jlink", modules, "--output=jre", cwd=tools)
    store = "-keystore root.jks -storetype JKS -storepass changeit".split()
    run(jdk / "keytool", "-importcert", "-noprompt", "-file", "root.pem", *store, cwd=tools)
    return tools


@pytest.fixture(scope="module")
def machine(api, origin, tools):
    """It has no policy at first. Its tools arrive after the gateway's certificate."""
    with api.create(template="base", resources={"memory_mib": 1024}) as sandbox:
        set_policy(sandbox, origin.routes["secret"].policy)
        install_directory(sandbox, tools, "tools")
        packages = next(Path(os.environ["BERTH_TEST_CLIENTS"]).glob("lib/python3*/site-packages"))
        install_directory(sandbox, packages, "packages")
        yield sandbox


@pytest.fixture(scope="module", params=["domain", "secret"])
def route(request, machine, origin):
    set_policy(machine, origin.routes[request.param].policy)
    return origin.routes[request.param]


@pytest.fixture
def sh(machine, route):
    """Runs a script in an empty directory."""

    def run_script(script, **fields):
        variables = {} if route.credential else ROOT_VARIABLES
        return machine.sh(
            f"set -e; cd $(mktemp -d); {script}", env=variables, timeout="5m", **fields
        )

    return run_script


@pytest.mark.parametrize("option, protocol", [("--http1.1", "HTTP/1.1"), ("--http2", "HTTP/2.0")])
def test_curl_also_resumes_and_decompresses(sh, route, origin, option, protocol):
    content = b"0123456789" * 100_000
    origin.write("long", content)
    curl = f"curl -fsS {option}"
    script = f"""{curl} --compressed -w ' %{{http_version}}' {route.url}/hello; echo
        {curl} --range 0-99999 -o long {route.url}/long; {curl} -C - -o long {route.url}/long
        sha256sum < long"""
    assert sh(script).splitlines() == [
        f"hello over {protocol} {option.removeprefix('--http')}",
        f"{hashlib.sha256(content).hexdigest()}  -",
    ]


def test_git_clones_and_pushes(sh, route, internet):
    internet.expected = b""
    repository = internet.home / f"{route.host}.git"
    run("git", "init", "--bare", "--initial-branch=main", repository)
    run("git", "-C", repository, "config", "http.receivepack", "true")
    url = f"{route.url}/git/{repository.name}"
    # Git sends a push of over 1 MiB without a length. Over HTTP/2, Debian 12's libcurl corrupts an
    # upload that fills the socket's buffer, with or without a gateway.
    commit = "git add data; git -c user.name=Test -c user.email=test@example.com commit -qm Add"
    script = f"""git init -qb main one; cd one; echo small > data; {commit}; git push -q {url} main
        head -c 1500000 /dev/urandom > data; {commit}
        git -c http.version=HTTP/1.1 push -q {url} main
        git clone -q {url} ../two; cmp data ../two/data; git rev-parse HEAD"""
    assert sh(script) == run("git", "-C", repository, "rev-parse", "main").decode().strip()


def test_pip(sh, route, origin):
    index = origin.files / "simple/tiny"
    index.mkdir(parents=True, exist_ok=True)
    wheel = make_wheel(index, "tiny")
    origin.write("simple/tiny/index.html", f'<a href="{wheel}">{wheel}</a>')
    install = f"pip install -q --no-cache-dir --target . --index-url {route.url}/simple tiny"
    assert sh(f"{install}; cat tiny.py") == "word = 'installed'"


def test_npm(sh, route, origin):
    release = {"name": "tiny", "version": "1.0.0"}
    files = {"package/package.json": json.dumps(release).encode(), "package/index.js": b"42"}
    origin.write("npm/tiny.tgz", gzip.compress(tar(files)))
    versions = {"1.0.0": {**release, "dist": {"tarball": f"{route.url}/npm/tiny.tgz"}}}
    package = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    origin.write("npm/tiny", json.dumps(package))
    install = f"npm install --no-audit --prefix . --cache cache --registry {route.url}/npm tiny >&2"
    assert sh(f"{install}; cat node_modules/tiny/index.js") == "42"


def test_apt(sh, route, origin):
    name = route.host.replace(".", "-")
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
    origin.write(f"{name}/tree/DEBIAN/control", control)
    origin.write(f"{name}/tree/{name}", "from apt")
    run("dpkg-deb", "--build", "tree", "it.deb", cwd=origin.files / name)
    package = (origin.files / name / "it.deb").read_bytes()
    where = f"Filename: it.deb\nSize: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}"
    origin.write(f"{name}/Packages", f"{control}{where}\n")
    apt = "apt-get -qq" + ("" if route.credential else f" -o Acquire::https::CaInfo={ROOT}")
    script = f"""rm -f /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] {route.url}/{name} ./' > /etc/apt/sources.list
        ({apt} update; {apt} install {name}) >&2; cat /{name}"""
    assert sh(script, user="root") == "from apt"


def test_nodes_fetch(sh, route):
    script = f"fetch('{route.url}/hello').then(reply => reply.text()).then(console.log)"
    assert sh(f'/opt/tools/node -e "{script}"').startswith("hello over")


def test_go(sh, route):
    assert sh(f"/opt/tools/fetch {route.url}/hello") == "HTTP/2.0 hello over HTTP/2.0"


def test_java(sh, route):
    # With a password, Java also verifies the store's checksum.
    options = "-XX:TieredStopAtLevel=1 -Djavax.net.ssl.trustStorePassword=changeit"
    printed = sh(f"/opt/tools/jre/bin/java {options} -cp /opt/tools Fetch {route.url}/hello")
    roots, *reply = printed.splitlines()
    assert reply == ["HTTP_2", "hello over HTTP/2.0"]
    assert int(roots) > 100 if route.credential else roots == "1"


def test_grpc(sh, route, internet):
    python = f"{os.environ['BERTH_TEST_CLIENTS']}/bin/python"
    serve = [python, CLIENTS / "grpc_server.py", f"{SHARED}:{GRPC_PORT}", "site.key", "site.pem"]
    with subprocess.Popen(
        ["nsenter", f"--net={internet.namespace}", *serve],
        cwd=internet.home,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        assert server.stdout.readline() == b"listening\n"
        printed = sh(f"{PYTHON} /opt/tools/grpc_client.py {route.host}:{GRPC_PORT}")
    assert printed.splitlines() == [
        f"{len(route.credential)} 7",
        "[] OK",
        "FAILED_PRECONDITION not today",
    ]


def test_a_model_sdk_streams(sh, route):
    assert sh(f"{PYTHON} /opt/tools/chat.py {route.url}").split() == ["one", "two", "three"]
