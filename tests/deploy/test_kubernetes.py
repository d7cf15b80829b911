"""k8s/: both overlays on a real API server, and the one for Kind under a real kubelet."""

import os
import shutil
from pathlib import Path

import pytest
from support.contract import REPOSITORY
from support.docker import run
from support.stack import BIN

from deploy.client import Client, MarkedSandbox, await_grown_store
from deploy.docker import PROXY
from deploy.kubernetes import Kubernetes

pytestmark = pytest.mark.timeout(3600)
AWS = {
    "BERTH_OBJECTS": "s3://my-bucket/berth",
    "BERTH_DATABASE_URL": "postgresql://berth:secret@db.example.com/berth?sslmode=verify-full",
}
SETTINGS = f"""configMapGenerator:
  - name: settings
    behavior: merge
    literals: [BERTH_ACCELERATOR=any, BERTH_POOL=1, BERTH_STORE_SIZE=8G,
               "http_proxy={PROXY}", "no_proxy=127.0.0.1,api,s3"]
"""


def configured(kubectl, name, **settings):
    overlay = shutil.copytree(REPOSITORY / "k8s", kubectl.home / name) / "overlays" / name
    environment = {"PATH": f"{BIN}:{os.environ['PATH']}", **settings}
    run(REPOSITORY / "compose/bin/make-settings", overlay / "cluster", env=environment)
    return overlay


def await_rollouts(kubectl):
    for name in kubectl("get", "statefulsets,deployments,daemonsets", "--output=name").split():
        kubectl("rollout", "status", name, "--timeout=15m")


@pytest.fixture(scope="module")
def kubectl():
    with Kubernetes() as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(scope="module")
def berth(kubectl, docker, images):
    overlay = configured(kubectl, "kind")
    with (overlay / "kustomization.yaml").open("a") as file:
        file.write(SETTINGS)
    kubectl("apply", "--kustomize", overlay, "--warnings-as-errors")
    kubectl.resolve_services()
    kubectl.add_volumes(3, owner=60704)
    # Compose's tests make this template in a container, which takes minutes.
    seed = Path(os.environ["BERTH_CACHE"], "templates/seed")
    shutil.copytree(seed, kubectl.home / "root/var/cache/berth/templates/seed")
    kubectl.start_node(docker, images)
    await_rollouts(kubectl)
    address = kubectl("get", "service/api", "--output=jsonpath={.spec.clusterIP}")
    client = Client(f"http://{address}:7070", overlay / "cluster/secrets/operator-key")
    client.await_template()
    return client


@pytest.fixture(scope="module")
def marked(berth):
    return MarkedSandbox(berth, "work")


def test_the_api_server_takes_the_overlay_for_eks():
    with Kubernetes() as kubectl:
        kubectl.start()
        overlay = configured(kubectl, "eks", **AWS)
        kubectl("apply", "--kustomize", overlay, "--warnings-as-errors")
        pods = [each["spec"]["template"]["spec"] for each in kubectl.items("deploy,ds,sts")]
        secrets = {each["metadata"]["name"] for each in kubectl.items("secrets")}
    containers = [
        each for pod in pods for each in pod["containers"] + pod.get("initContainers", [])
    ]
    assert {each["image"] for each in containers} == {"registry.example.com/berth:0.1.0"}
    sources = [source for each in containers for source in each.get("envFrom", [])]
    volumes = [volume for pod in pods for volume in pod.get("volumes", [])]
    assert secrets == {each["secretRef"]["name"] for each in sources if "secretRef" in each} | {
        each["secret"]["secretName"] for each in volumes if "secret" in each
    }


def test_the_store_grows(kubectl, berth):
    await_grown_store(kubectl.home / "root/var/lib/berth")


def test_a_sandbox_is_suspended_and_wakes(berth, marked):
    assert marked["node_id"] == "host-1"
    berth("suspend", marked.id)
    berth("wake", marked.id)
    marked.assert_intact()


@pytest.mark.parametrize(
    "updated",
    [
        "daemonset/node",
        "daemonset/keeper",
        "daemonset/node daemonset/keeper deployment/api deployment/scheduler",
    ],
)
def test_an_update_loses_nothing(kubectl, marked, updated):
    before = {pod["metadata"]["uid"] for pod in kubectl.items("pods")}
    kubectl("rollout", "restart", *updated.split())
    await_rollouts(kubectl)
    assert {pod["metadata"]["uid"] for pod in kubectl.items("pods")} - before
    marked.assert_intact()
