"""compose/, on a real engine. The tests are one story, and run in order."""

import json

import pytest
from support.contract import REPOSITORY
from support.docker import run
from support.waiting import eventually

from deploy.client import Client, MarkedSandbox, await_grown_store
from deploy.docker import PROXY

pytestmark = pytest.mark.timeout(3600)
UP = ("up", "--detach", "--wait", "--no-build")


@pytest.fixture(scope="module")
def compose(docker, images):
    files = run("git", "-c", "safe.directory=*", "ls-files", "compose", "k8s", cwd=REPOSITORY)
    run("cp", "--parents", *files.split(), docker.home, cwd=REPOSITORY)
    top = docker.home / "compose"
    data = top / "data"
    (top / "berth.env").write_text(
        "BERTH_ACCELERATOR=any\n"
        f"BERTH_POOL=1\nBERTH_STORE_SIZE=8G\nhttp_proxy={PROXY}\nno_proxy=127.0.0.1,api,s3\n"
    )
    environment = docker.environment | {"PROMETHEUS_IMAGE": "prometheus"}

    def compose(*arguments):
        return run("docker-compose", *arguments, cwd=top, env=environment, input="")

    compose.data = data
    try:
        compose(*UP)
        yield compose
    finally:
        print(compose("--profile", "*", "logs", "--tail", "20"))
        compose("--profile", "*", "down", "--timeout", "10")


@pytest.fixture(scope="module")
def berth(compose):
    client = Client("http://127.0.0.1:7070", compose.data / "cluster/secrets/operator-key")
    client.await_template()
    return client


@pytest.fixture(scope="module")
def marked(berth):
    return MarkedSandbox(berth, "work")


def test_the_store_grows(compose):
    await_grown_store(compose.data / "node-1/state")


def test_the_api_container_is_a_client(compose, berth):
    assert compose("exec", "api", "berth", "run", "--", "python3", "-c", "print(6 * 7)") == "42\n"


def test_a_suspended_sandbox_wakes_after_a_restart(compose, berth, marked):
    berth("suspend", marked.id)
    compose("down")
    compose(*UP)
    assert marked["state"] == "suspended"
    berth("wake", marked.id)
    marked.assert_intact()


def test_down_suspends_what_runs_and_leaves_no_store_mounted(compose, marked):
    compose("down")
    assert str(compose.data) not in run("losetup", "--list")
    compose(*UP)
    marked.assert_intact()


def test_vms_outlive_the_other_containers_of_their_node(compose, marked):
    compose(*UP, "--force-recreate", "--no-deps", "node-1", "snapshots-1", "gateway-1")
    marked.assert_intact()


def test_a_second_node_takes_over_from_a_keeper_that_stops(compose, marked):
    compose("--profile", "second-node", *UP)
    assert marked["node_id"] == "node-1"
    compose("stop", "keeper-1")
    marked.assert_intact()
    assert marked["node_id"] == "node-2"


def test_the_builder_builds_and_the_gateway_refuses(berth, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM seed\nRUN echo built > /home/user/proof\n")
    berth("template", "build", "mine", tmp_path)
    assert berth("run", "--template", "mine", "--", "cat", "/home/user/proof") == "built\n"
    assert "denied by egress.default_action" in berth("run", "--", "curl", "-s", "example.com")


def test_prometheus_reads_the_tap_and_its_rules(docker, compose, marked):
    assert marked.id in compose("logs", "tap")
    recipe = f"""FROM berth:0.1.0
        RUN http_proxy={PROXY} apt-get install --yes --no-install-recommends prometheus
        CMD ["prometheus"]"""
    docker("build", "--tag", "prometheus", "-", input=recipe)
    compose("up", "--detach", "prometheus")

    def ask(path):
        return json.loads(run("curl", "-fsS", f"http://127.0.0.1:9090/api/v1/{path}"))["data"]

    assert eventually(lambda: ask("query?query=berth_events_total")["result"], 120, 1)
    assert [group["name"] for group in ask("rules")["groups"]] == ["berth"]
