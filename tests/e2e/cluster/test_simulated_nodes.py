"""The control plane with more nodes, records and creates at once than real VMs allow here."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from bench.control import control_plane
from support.api import WAIT, Api, Sandbox
from support.waiting import eventually

NODES = 12


@pytest.fixture(scope="module")
def plane():
    with control_plane(NODES, records=1000) as running:
        yield running


def at_once(api, bodies, headers=WAIT):
    def create(body):
        return Api(api.url, api.token).request("POST", "/sandboxes", json=body, headers=headers)

    with ThreadPoolExecutor(len(bodies)) as threads:
        return list(threads.map(create, bodies))


def test_a_burst_of_creates_is_spread_over_the_nodes(plane):
    assert len(plane.create(1, "--rate", "300")) == 300
    placed = "SELECT count(*), count(DISTINCT node_id) FROM sandboxes WHERE state = 'running'"
    assert plane.stack.sql(f"{placed} AND metadata ->> 'team' = 'load'") == f"300|{NODES}"


def test_a_create_records_the_same_with_and_without_a_quota(plane):
    def records_of(api):
        sandbox = api.create(max_lifetime="1h", network_policy={})
        # Times count only by whether they are set.
        columns = (
            "SELECT key, CASE WHEN key ~ '_(at|since)$' THEN jsonb_typeof(value)"
            " ELSE value::text END"
            " FROM {}, jsonb_each(to_jsonb(t) - '{{id,org_id,node_id,position}}'::text[])"
            " WHERE {} = '{}'"
        )
        tables = {"sandboxes t": "id", "operations t": "sandbox_id"}
        rows = [plane.stack.sql(columns.format(*table, sandbox.id)) for table in tables.items()]
        return [row.replace(sandbox.id, "ID") for row in rows]

    limited = plane.stack.new_organization("limited")
    plane.stack.cli("org", "set", "limited", "--vcpu", "10")
    assert records_of(plane.stack.api) == records_of(limited)


def test_creates_that_are_committed_together_keep_their_own_text_and_outcome(plane):
    api = plane.stack.new_organization("crowded")
    plane.stack.cli("org", "set", "crowded", "--sandboxes", "30")
    names = [f"{odd}{n or ''}" for n in range(8) for odd in ("NULL", '"', "\\", "{a,b}", " é ")]
    replies = at_once(api, [{"name": name, "metadata": {name: name}} for name in names])

    made = {name: r.json()["sandbox_id"] for name, r in zip(names, replies, strict=True) if r.ok}
    assert sorted(reply.status_code for reply in replies) == [202] * 30 + [429] * 10
    assert "may have 30 sandboxes" not in plane.stack.log(), "a refusal failed a whole statement"
    for name, sandbox_id in made.items():
        found = api.get("/sandboxes", params={f"metadata.{name}": name})["data"]
        assert [(each["id"], each["name"]) for each in found] == [(sandbox_id, name)]


def test_creates_that_are_placed_together_do_not_overfill_a_node(plane):
    sql = plane.stack.sql
    sql("CREATE TABLE taken AS SELECT id, vcpu - used_vcpu - 1 filler FROM nodes WHERE NOT closed")
    fill = "UPDATE nodes n SET used_vcpu = used_vcpu {} filler FROM taken WHERE taken.id = n.id"
    sql(fill.format("+"))
    replies = at_once(plane.stack.api, [{}] * 3 * NODES, headers={})
    waiting = "SELECT count(*) FROM operations WHERE progress = 'waiting for room on a node'"
    eventually(lambda: sql(waiting) == str(2 * NODES))
    assert sql("SELECT count(*) FROM nodes WHERE used_vcpu > vcpu") == "0"

    sql(fill.format("-"))
    for reply in replies:
        path = f"/operations/{reply.json()['operation_id']}"
        assert plane.stack.api.get(path, headers=WAIT)["state"] == "succeeded"


def test_an_idle_sandbox_is_found_among_many_that_are_not_idle(plane):
    api, sql = plane.stack.api, plane.stack.sql
    idle, used = api.create(idle_timeout="1h"), api.create(idle_timeout="1h")
    for sandbox in (idle, used):
        sql(
            f"UPDATE sandboxes SET accessed_at = now() - interval '2h' WHERE id = '{sandbox.id}';"
            f"UPDATE sandboxes SET accessed_at = now() WHERE id = '{used.id}'"
        )
    eventually(lambda: idle.record()["state"] == "suspended")
    eventually(lambda: sql(f"SELECT check_at > now() FROM sandboxes WHERE id = '{used.id}'") == "t")
    assert used.record()["state"] == "running"


def test_old_records_are_deleted_and_the_usage_totals_stay_correct(plane):
    api, sql = plane.stack.api, plane.stack.sql
    for reply in at_once(api, [{}] * 10):
        Sandbox(api, reply.json()["sandbox_id"]).delete()
    plane.stack.kill("berth-api")
    sql(
        "UPDATE sandboxes SET updated_at = now() - interval '8 days' WHERE state = 'deleted';"
        "UPDATE operations SET completed_at = completed_at - interval '8 days'"
    )
    old = (
        "SELECT FROM sandboxes WHERE state = 'deleted'"
        " UNION ALL SELECT FROM operations WHERE completed_at < now() - interval '7 days'"
        " UNION ALL SELECT FROM org_tallies"
        "  WHERE process NOT IN (SELECT pid FROM pg_stat_activity UNION SELECT 0)"
    )
    eventually(lambda: sql(f"SELECT count(*) FROM ({old}) old") == "0")
    counted = (
        "SELECT count(*), sum(vcpu) FILTER (WHERE node_id > ''),"
        " sum(memory_mib) FILTER (WHERE node_id > '') FROM sandboxes WHERE org_id = orgs.id"
    )
    tallied = "(u.sandboxes, u.vcpu, u.memory_mib)"
    wrong = f"SELECT name FROM orgs, org_usage(id) u WHERE {tallied} <> ({counted})"
    assert sql(wrong) == ""
