"""Creating, listing and deleting sandboxes."""

import os
import uuid
from pathlib import Path

import pytest
from support.api import WAIT, Sandbox, details
from support.stack import read_or_empty
from support.waiting import eventually


def test_the_seed_template(shared):
    record = shared.record()
    assert record["resources"] == {"vcpu": 1, "memory_mib": 512, "disk_mib": 8192}
    assert (record["state"], record["template"], record["node_id"]) == ("running", "seed", "local")
    assert shared.sh("echo $USER $HOME $PWD; sudo id -u").split() == [
        "user",
        "/home/user",
        "/home/user",
        "0",
    ]
    assert shared.exec("sudo", "true").stderr == b""
    assert shared.sh("python -c 'print(6 * 7)'; git --version; curl --version").startswith(
        "42\ngit version"
    )
    assert 7500 < int(shared.sh("df -m --output=size / | tail -1")) <= 8192


@pytest.mark.slow
def test_pip_installs_with_no_flags(shared):
    shared.put(
        "make_wheel.py",
        """import zipfile
with zipfile.ZipFile("tiny-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tiny.py", "def main(): print('installed')")
    wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1")
    wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
    wheel.writestr("tiny-1.dist-info/entry_points.txt", "[console_scripts]\\ntiny = tiny:main")
    wheel.writestr("tiny-1.dist-info/RECORD", "")
""",
    )
    assert shared.sh("python make_wheel.py && pip install ./tiny-*.whl >&2 && tiny") == "installed"


@pytest.mark.slow
def test_another_shape_is_honoured(api):
    with api.create(resources={"vcpu": 2, "memory_mib": 1024, "disk_mib": 2048}) as sandbox:
        script = "nproc; free -m | awk '/Mem/ {print $2}'; df -m --output=size / | tail -1"
        cpus, memory, disk = map(int, sandbox.sh(script).split())
    assert cpus == 2 and 900 < memory <= 1024 and 1800 < disk <= 2048


def test_a_create_runs_through_the_events_of_each_service(api):
    eventually(lambda: api.get("/nodes")["data"][0]["warm_vms"])
    operation = api.operate("POST", "/sandboxes", {"env": {"HIDDEN": "from-every-tap"}})
    with Sandbox(api, operation["target_id"]) as sandbox:
        eventually(lambda: api.history(type="operation.finished", sandbox_id=sandbox.id))
        history = api.history()
    assert "from-every-tap" not in str(history)

    by_id = {event["id"]: event for event in history}
    event = next(
        e for e in history if e["type"] == "operation.finished" and e["trace"] == operation["id"]
    )
    chain = [event]
    while event := by_id.get(event.get("cause")):
        chain.insert(0, event)
    assert [(event["service"], event["type"]) for event in chain] == [
        ("berth-api", "sandbox.requested"),
        ("berth-scheduler", "sandbox.placed"),
        ("berth-node", "vm.claimed"),
        ("berth-gateway", "network.ready"),
        ("berth-node", "sandbox.running"),
        ("berth-scheduler", "operation.finished"),
    ]


def test_clones_differ_and_a_pool_miss_restores(stack, api):
    bases = set((stack.store / "snapshots").glob("base_*"))
    accepted = [api.post("/sandboxes", {}, 202) for _ in range(3)]
    sandboxes = [Sandbox(api, each["sandbox_id"]) for each in accepted]
    assert all(sandbox.record()["state"] in ("creating", "running") for sandbox in sandboxes)
    for each in accepted:
        assert api.get(f"/operations/{each['operation_id']}", headers=WAIT)["state"] == "succeeded"
    assert not all(
        api.history(type="vm.claimed", sandbox_id=s.id)[0]["body"]["warm"] for s in sandboxes
    )
    assert set((stack.store / "snapshots").glob("base_*")) <= bases

    script = (
        "hostname; cat /etc/machine-id; head -c 16 /dev/urandom | base64; getent hosts $HOSTNAME"
    )
    identities = [sandbox.sh(script).splitlines() for sandbox in sandboxes]
    assert [identity[0] for identity in identities] == [s.id.replace("_", "-") for s in sandboxes]
    assert all(len(set(values)) == 3 for values in zip(*identities, strict=True))
    # The first process has run since the one boot that all three were restored from.
    assert (
        len({sandbox.sh("cut -d' ' -f22 /proc/1/stat; stat -c %z /run") for sandbox in sandboxes})
        == 1
    )
    for sandbox in sandboxes:
        sandbox.delete()


def test_listing_pages_and_filters(stack):
    api = stack.new_organization("listers")
    made = [
        api.create(name=f"n{i}", metadata={"odd": bool(i % 2), "it's": "a&b=c", "n": i})
        for i in range(3)
    ]

    def names(**filters):
        return [sandbox["name"] for sandbox in api.all_of("/sandboxes", **filters)]

    assert names() == names(limit=1) == names(state="running,failed") == ["n2", "n1", "n0"]
    assert names(**{"metadata.odd": "false", "metadata.it's": "a&b=c"}) == ["n2", "n0"]
    assert names(**{"metadata.n": "1"}) == ["n1"]
    assert names(state="failed") == []

    cursor = api.get("/sandboxes", params={"limit": 1})["next_cursor"]
    for path, query in [
        ("/templates", {"cursor": cursor}),
        ("/sandboxes", {"cursor": "pc1_x.y"}),
        ("/sandboxes", {"limit": "-1"}),
        ("/sandboxes", {"state": "happy"}),
    ]:
        assert details(api.request("GET", path, 400, params=query)) == {"field": next(iter(query))}
    for sandbox in made:
        sandbox.delete()
    assert names() == []


def test_idempotency(api):
    headers = {"Idempotency-Key": str(uuid.uuid4()), **WAIT}
    first = api.post("/sandboxes", {"name": "once", "template": "seed"}, 202, headers=headers)
    assert (
        api.post("/sandboxes", {"template": "seed", "name": "once"}, 202, headers=headers) == first
    )
    assert (
        api.post("/sandboxes", {"name": "twice"}, 409, headers=headers)["code"]
        == "idempotency_conflict"
    )

    path = f"/sandboxes/{first['sandbox_id']}"
    deleted = api.request("DELETE", path, 202, headers=headers).json()
    api.request("GET", path, 404)
    assert api.request("DELETE", path, 202, headers=headers).json() == deleted
    api.request("DELETE", path, 404)


@pytest.mark.parametrize(
    "body, status, field",
    [
        ({"template": "nonesuch"}, 404, "template"),
        ({"template": "seed:old"}, 404, "template"),
        ({"template": "seed@sha256:abc"}, 400, "template"),
        ({"template": "seed'; DROP TABLE sandboxes; --"}, 400, "template"),
        ({"runtime": "gvisor"}, 400, "runtime"),
        ({"name": 7}, 400, "name"),
        ({"name": "a\0b"}, 400, "name"),
        ({"resources": []}, 400, "resources"),
        ({"resources": {"vcpu": 0}}, 400, "resources.vcpu"),
        ({"resources": {"memory_mib": "lots"}}, 400, "resources.memory_mib"),
        ({"resources": {"disk_mib": 1}}, 400, "resources.disk_mib"),
        ({"env": {"A=B": "x"}}, 400, "env.A=B"),
        ({"env": {"A": 1}}, 400, "env.A"),
        ({"env": {f"V{i}": "" for i in range(257)}}, 400, "env"),
        ({"metadata": {"a": 1.5}}, 400, "metadata.a"),
    ],
)
def test_a_bad_create_names_its_field_and_makes_nothing(api, body, status, field):
    before = {sandbox["id"] for sandbox in api.all_of("/sandboxes")}
    response = api.request("POST", "/sandboxes", status, json=body)
    assert details(response)["field"] == field and field in response.json()["message"]
    assert {sandbox["id"] for sandbox in api.all_of("/sandboxes")} <= before


def test_a_template_by_its_digest(api, shared):
    digest = shared.record()["template_digest"]
    with api.create(template=f"seed@{digest[:19]}") as sandbox:
        assert sandbox.record()["template_digest"] == digest


def test_the_vmm_is_jailed(stack, shared):
    process = Path(f"/proc/{stack.vmm_of(shared)}")
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    assert int(status["Uid"].split()[0]) > 1 << 30 and int(status["CapEff"], 16) == 0
    assert not any(
        (process / "root" / name).exists() for name in ("home", "etc/passwd", "run/berth")
    )
    assert [
        line.split(":")[0].strip() for line in (process / "net/dev").read_text().splitlines()[2:]
    ] == ["lo", "tap0"]
    mounts = {
        line.split()[1]: line.split()[3] for line in (process / "mounts").read_text().splitlines()
    }
    assert mounts["/snapshot"].startswith("ro,")
    if shared.record()["runtime"] == "qemu":
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")


def test_nothing_gets_out_and_attempts_fail_at_once(shared):
    """Each must be refused. One that was merely dropped would end as a timeout instead."""
    shared.put(
        "reach.py",
        """import socket
for kind, port in [(socket.SOCK_STREAM, 443), (socket.SOCK_DGRAM, 123)] * 10:
    with socket.socket(type=kind) as probe:
        probe.settimeout(30)
        try:
            probe.connect(("192.0.2.1", port))
            probe.send(bytes(8))
            print(probe.recv(1))
        except OSError as error:
            print(type(error).__name__)
""",
    )
    refusals = ["ConnectionResetError", "ConnectionRefusedError"]
    assert shared.sh("python reach.py").split() == refusals * 10
    reply = shared.sh("curl -s --max-time 30 http://example.com")
    assert reply == "berth: example.com:80: denied by egress.default_action"


def test_the_agent_refuses_a_peer_in_the_guest(shared):
    hello = r"\0\0\0\7hello\0\200"
    assert (
        shared.exec(
            "bash", "-c", f"exec 3<>/dev/tcp/192.0.0.2/1023; printf '{hello}' >&3; cat <&3"
        ).stdout
        == b""
    )


def test_deleting_leaves_nothing_on_the_host(stack, api):
    sandbox = api.create()
    reader = sandbox.command("sleep", "600").open()
    vm, pid = stack.vm_of(sandbox), stack.vmm_of(sandbox)
    namespace = os.readlink(f"/proc/{pid}/ns/net")
    assert (stack.store / "vms" / vm).is_dir()

    sandbox.delete()
    assert b"event: closed" in reader.content
    assert not Path(f"/proc/{pid}").exists()
    assert not (stack.store / "vms" / vm).exists()
    assert stack.cgroups(vm) == []
    assert vm not in read_or_empty(f"/proc/{stack.supervisor()}/mounts")
    assert namespace not in stack.descriptors_of("berth-keeper")


def test_a_delete_overtakes_a_create(stack, api):
    accepted = api.post("/sandboxes", {}, 202)
    Sandbox(api, accepted["sandbox_id"]).delete()
    assert api.get(f"/operations/{accepted['operation_id']}")["state"] in ("succeeded", "canceled")
    for claim in api.history(type="vm.claimed", sandbox_id=accepted["sandbox_id"]):
        assert stack.cgroups(claim["subject_id"]) == []
