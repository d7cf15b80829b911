"""Following events and operations, and `berth trace`."""

import json
from contextlib import ExitStack

import msgpack
from support.api import details, read_events
from support.clients.bus import Bus
from support.waiting import eventually

STREAM = {"Accept": "text/event-stream"}


def test_a_trace_shows_each_services_part(stack, api, sandbox):
    created = json.loads(stack.cli("trace", "--json", sandbox.id).stdout)
    assert [hop["service"] for hop in created][:2] == ["berth-api", "berth-scheduler"]

    operation = api.operate("POST", f"{sandbox.path}:suspend")
    title, _, *rows = stack.cli("trace", operation["id"]).stdout.decode().splitlines()
    assert title.startswith(f"suspend_sandbox of {sandbox.id}: succeeded")
    steps = [tuple(row.split()[:2]) for row in rows]
    assert ("snapshots", "snapshot.durable") in steps
    assert steps.count(("scheduler", "sandbox.changed")) == 1
    assert all("█" in row for row in rows[1:])


def test_filters(stack, api, sandbox):
    operation = api.operate("POST", f"{sandbox.path}:pause")["id"]
    sandbox.delete()
    own_org = api.history(operation_id=operation)
    assert {event["trace"] for event in own_org} == {operation} and len(own_org) >= 4
    lines = stack.cli("events", "--no-follow", "--since", "1h", "--type", "operation", sandbox.id)
    assert f"{sandbox.id}  pause_sandbox  succeeded  {operation}\n" in lines.stdout.decode()
    assert api.history(since="0.001s", sandbox_id=sandbox.id, type="sandbox.running") == []
    mistyped = api.request("GET", "/events?follow=false&type=sandbox.runing", 400)
    assert details(mistyped) == {"field": "type"} and "sandbox.running?" in mistyped.text


def test_an_operations_events_are_streamed_and_listed(api, sandbox):
    accepted = api.post(f"{sandbox.path}:checkpoint", status=202)
    path = f"/operations/{accepted['operation_id']}/events"
    followed = list(read_events(api.request("GET", path, 200, headers=STREAM, stream=True)))
    names = ["operation.created", "operation.claimed", "operation.completed"]
    assert [(event.id, event.name) for event in followed] == list(zip("123", names, strict=True))
    assert list(api.all_of(path, limit=2)) == [event.data for event in followed]
    assert followed[2].data["event"]["result"]["snapshot_id"]
    rest = api.request("GET", path, 200, headers={**STREAM, "Last-Event-ID": "2"}, stream=True)
    assert list(read_events(rest)) == followed[2:]


def test_a_sandboxs_lifecycle_events_stream_until_it_is_deleted(api, sandbox):
    with api.request("GET", f"{sandbox.path}/lifecycle-events", 200, stream=True) as stream:
        api.operate("POST", f"{sandbox.path}:rollback", {"snapshot_name": "none"}, "failed")
        sandbox.delete()
        seen = [(event.data["event"]["kind"], event.name) for event in read_events(stream)]
    assert [step for step in seen if step[1] != "operation.claimed"] == [
        ("rollback_sandbox", "operation.created"),
        ("rollback_sandbox", "operation.failed"),
        ("delete_sandbox", "operation.created"),
        ("delete_sandbox", "operation.completed"),
    ]


def test_another_organization_sees_no_events(api, other_org, sandbox):
    operation = api.operate("POST", f"{sandbox.path}:pause")["id"]
    other_org.request("GET", f"/operations/{operation}/events", 404)
    other_org.request("GET", f"/operations/{operation}/events", 404, headers=STREAM)
    other_org.request("GET", f"{sandbox.path}/lifecycle-events", 404)
    assert (
        other_org.history(operation_id=operation) == other_org.history(sandbox_id=sandbox.id) == []
    )


def consumers(stack):
    """How many readers of the history NATS has."""
    with Bus(stack.environment_of("berth-api")) as bus:
        bus.subscribe("answer")
        bus.send("PUB $JS.API.STREAM.INFO.BERTH answer 0\r\n")
        return json.loads(next(bus.messages())[1])["state"]["consumer_count"]


def follow(api, after=None):
    return api.request("GET", "/events", 200, headers={"Last-Event-ID": after}, stream=True)


def read_until_end_of(stream, operation):
    seen = []
    for event in read_events(stream):
        seen.append(event)
        if (event.name, event.data["subject_id"]) == ("operation.finished", operation["id"]):
            return seen
    raise AssertionError(f"the stream ended after {seen[-1:]}")


def test_streams_share_one_reader_and_each_gets_all_of_its_own(stack, api, other_org, sandbox):
    with ExitStack() as streams:
        own_org = [streams.enter_context(follow(api)) for _ in range(10)]
        foreign = streams.enter_context(follow(other_org))
        eventually(lambda: consumers(stack) == 1)
        paused = api.operate("POST", f"{sandbox.path}:pause")
        seen = [
            [event.id for event in read_until_end_of(stream, paused) if paused["id"] in str(event)]
            for stream in own_org
        ]
        assert len(seen[0]) >= 4 and seen == [seen[0]] * len(own_org)
        with other_org.create() as other:
            assert sandbox.id not in str(read_until_end_of(foreign, other.delete()))


def test_a_stream_has_no_gap_after_a_replay_or_after_falling_behind(stack):
    """The events are more than a socket and a stream's queue hold together."""
    tenant = stack.new_organization("slow-readers")
    ids = [f"op_{number}" for number in range(3000)]
    with Bus(stack.environment_of("berth-api")) as bus, follow(tenant) as slow:
        org_id = stack.sql("SELECT id FROM orgs WHERE name = 'slow-readers'")
        for each in ids:
            body = {"operation_id": each, "kind": "pause_sandbox", "state": "failed"}
            event = {"version": 1, "id": each, "time_us": 1, "service": "test", "org_id": org_id}
            event["body"] = body | {"error": "x" * 8000}
            bus.publish(f"berth.cluster.operation.{each}.finished", msgpack.packb(event))
            if each == ids[1000]:
                late = follow(tenant, "0")
        with late:
            for stream in late, slow:
                seen = read_until_end_of(stream, {"id": ids[-1]})
                assert [event.data["subject_id"] for event in seen] == ids


def test_a_stream_that_outlives_the_bus_does_not_silence_later_ones(stack, api, sandbox):
    with follow(api):
        stack.kill("nats-server")
        api.operate("POST", f"{sandbox.path}:pause")
        with eventually(lambda: follow(api)) as later:
            assert read_until_end_of(later, sandbox.delete())
