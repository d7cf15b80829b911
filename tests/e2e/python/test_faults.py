"""The Python client when connections break, and when its program is interrupted."""

import asyncio
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import berth
import pytest
from support.contract import REPOSITORY
from support.stack import Program
from support.waiting import eventually


@pytest.fixture
def unlucky(proxy, api):
    """A client whose requests go through the proxy."""
    with berth.Client(proxy.url, api.token) as opened:
        yield opened


@pytest.fixture
def unlucky_box(unlucky, box):
    return unlucky.sandboxes.get(box.id)


def test_a_create_whose_answer_is_lost_makes_one_sandbox(unlucky, proxy, mark):
    proxy.spoil("POST /v1/sandboxes$", "cut response")
    proxy.spoil("POST /v1/sandboxes$", "bad gateway")
    proxy.spoil("DELETE", "cut response")
    with unlucky.sandboxes.create(metadata=mark, allow=["all"]) as box:
        assert [each.id for each in unlucky.sandboxes.list(metadata=mark)] == [box.id]
    assert unlucky.sandboxes.list(metadata=mark) == []


def test_a_command_whose_answer_is_lost_runs_once(unlucky_box, proxy):
    proxy.spoil(":exec", "cut response")
    proxy.spoil(":exec", "cut response", 50)
    assert unlucky_box.run("echo ran >> once; cat once").stdout == "ran\n"
    proxy.spoil("/commands", "cut response")
    proxy.spoil("/events", "cut response")
    assert unlucky_box.spawn("echo ran >> once; cat once").wait().stdout == "ran\nran\n"


def test_a_delete_whose_answer_is_lost_succeeds(unlucky, proxy):
    unlucky.host_lists.set("lost", ["example.com"])
    proxy.spoil("DELETE", "cut response")
    unlucky.host_lists.delete("lost")
    assert "lost" not in [each.name for each in unlucky.host_lists.list()]


def test_input_is_never_sent_twice(unlucky_box, proxy):
    process = unlucky_box.spawn("cat", stdin=True)
    proxy.spoil("/stdin", "cut response")
    with pytest.raises(berth.TransportError):
        process.write("once")
    process.close_stdin()
    assert process.wait().stdout == "once"


def test_a_command_whose_large_input_is_cut_is_killed(unlucky_box, proxy):
    proxy.spoil("/stdin", "cut request", 300_000)
    with pytest.raises(berth.TransportError):
        unlucky_box.run(["md5sum"], input=bytes(2 << 20))
    eventually(lambda: ["md5sum"] not in [each.command for each in unlucky_box.processes()])


@pytest.mark.parametrize("then", ["wait", "output"])
def test_a_wait_that_fails_loses_no_output(proxy, api, box, then):
    client = berth.Client(proxy.url, api.token, retries=0)
    process = client.sandboxes.get(box.id).spawn("seq 100000")
    proxy.spoil("/events", "cut response", 400_000)
    with pytest.raises(berth.TransportError):
        process.wait()
    if then == "wait":
        text = process.wait(check=True).stdout
    else:
        text = "".join(piece.text for piece in process.output())
    assert text.split() == [str(number) for number in range(1, 100_001)]


def test_a_create_that_runs_out_of_retries_leaves_no_sandbox(proxy, api, mark):
    client = berth.Client(proxy.url, api.token, retries=0)
    proxy.spoil("POST /v1/sandboxes$", "cut response")
    with pytest.raises(berth.TransportError):
        client.sandboxes.create(metadata=mark)
    assert client.sandboxes.list(metadata=mark) == []


def test_a_build_whose_answer_is_lost_for_good_is_cancelled(proxy, api):
    client = berth.Client(proxy.url, api.token, retries=0)
    recipe = {"from": {"template": "seed"}, "steps": [{"type": "run", "command": "sleep 600"}]}
    proxy.spoil("POST .*/builds$", "cut response")
    with pytest.raises(berth.TransportError):
        client.templates.build_recipe("python-lost", recipe)
    builds = "/templates/python-lost/builds"
    eventually(lambda: [each["state"] for each in api.get(builds)["data"]] == ["canceled"])


def test_retries_end_and_a_refusal_gets_none(proxy, api):
    client = berth.Client(proxy.url, api.token, retries=2)
    for _ in range(3):
        proxy.spoil("GET", "bad gateway")
    with pytest.raises(berth.ServerError, match="502 Bad Gateway"):
        client.secrets.list()
    with pytest.raises(berth.NotFoundError):
        client.templates.get("missing")
    assert len(proxy.requests) == 4


@pytest.mark.parametrize("mode", ["blocking", "async"])
def test_output_resumes_with_no_gap_or_repetition(unlucky_box, proxy, api, mode):
    command = "for i in $(seq 20); do seq $((i * 5000 - 4999)) $((i * 5000)); done"

    def spoil():
        for size in (0, 200, 30_001, 100_002, 100_003, 100_004):
            proxy.spoil("/events", "cut response", size)

    async def read():
        async with berth.AsyncClient(proxy.url, api.token) as client:
            process = await (await client.sandboxes.get(unlucky_box.id)).spawn(command)
            spoil()
            return [piece.text async for piece in process.output()]

    if mode == "async":
        pieces = asyncio.run(read())
    else:
        process = unlucky_box.spawn(command)
        spoil()
        pieces = [piece.text for piece in process.output()]
    assert "".join(pieces).split() == [str(number) for number in range(1, 100_001)]


def test_events_resume_even_before_the_first(unlucky_box, box, proxy):
    def finished():
        return [event.id for event in box.events(type="operation.finished", follow=False)]

    earlier = eventually(finished)
    cut = proxy.spoil("/v1/events", "cut after headers")
    proxy.spoil("/v1/events", "cut response", 1200)
    events = unlucky_box.events(type="operation.finished")
    with ThreadPoolExecutor() as pool:
        followed = pool.submit(lambda: [next(events).id for _ in range(4)])
        assert cut.happened.wait(60)
        for number in range(4):
            box.update(metadata={"number": number})
        eventually(lambda: len(finished()) >= len(earlier) + 4)
        proxy.resume.set()
        assert followed.result() == finished()[len(earlier) :][:4]
    events.close()
    assert next(box.events(type="operation.finished", after=earlier[-1])).id == followed.result()[0]
    assert next(box.events(type="operation.finished", since=3600)).id == earlier[0]


def test_a_transfer_that_breaks_starts_again(unlucky_box, proxy, tmp_path):
    data = random.randbytes(1 << 20)
    (tmp_path / "in").write_bytes(data)
    proxy.spoil("PUT .*/files", "cut request", 300_000)
    proxy.spoil("GET .*/files", "cut response", 300_000)
    unlucky_box.files.upload(tmp_path / "in", "file")
    unlucky_box.files.download("file", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == data


def test_an_exception_deletes_the_sandbox_and_its_untouched_forks(client, mark):
    with pytest.raises(ZeroDivisionError), client.sandboxes.create(metadata=mark) as box:
        kept, *others = box.fork(3)
        kept.files.write("work", "precious")
        for fork in others:
            with fork:
                raise ZeroDivisionError
    with kept:
        assert [each.id for each in client.sandboxes.list(metadata=mark)] == [kept.id]


def test_a_loop_that_ends_early_leaves_only_the_forks_that_are_kept(client, mark):
    with client.sandboxes.create(metadata=mark) as box:
        [kept] = box.fork()
        for fork in box.fork(2):
            with fork:
                break
    with kept:
        assert [each.id for each in client.sandboxes.list(metadata=mark)] == [kept.id]


def test_a_delete_that_fails_does_not_hide_the_exception(proxy, api, box):
    sandbox = berth.Client(proxy.url, api.token, retries=0).sandboxes.get(box.id)
    proxy.spoil("DELETE", "bad gateway")
    with pytest.raises(ZeroDivisionError) as failure, sandbox:
        raise ZeroDivisionError
    assert "502" in failure.value.__notes__[0]


def test_a_sandbox_that_fails_to_start_is_deleted(client, mark):
    with pytest.raises(berth.OperationError) as failure:
        client.sandboxes.create(memory_mib=524288, metadata=mark)
    assert failure.value.code == "capacity_unavailable"
    assert client.sandboxes.list(metadata=mark) == []


PROGRAMS = {
    "blocking": """
with berth.Sandbox.create(metadata=MARK) as box:
    box.run("true")
    box.fork()
""",
    "async": """
async def main():
    async with await berth.AsyncSandbox.create(metadata=MARK) as box:
        await box.run("true")
        await box.fork()
asyncio.run(main())
""",
    # The main task ends with its first child, and asyncio.run then cancels the other's cleanup.
    "gather": """
async def work():
    async with await berth.AsyncSandbox.create(metadata=MARK) as box:
        await box.run("true")
        await box.fork()
async def main():
    await asyncio.gather(asyncio.Event().wait(), work())
asyncio.run(main())
""",
}


@pytest.mark.parametrize("mode", PROGRAMS)
@pytest.mark.parametrize("during", ["POST /v1/sandboxes$", ":exec", ":fork"])
def test_ctrl_c_leaves_no_sandbox(client, api, proxy, mark, mode, during):
    # A test runner in the background has SIGINT ignored, which a child would inherit.
    prologue = "import asyncio, berth, signal; signal.signal(2, signal.default_int_handler)"
    program = f"{prologue}\nMARK = {mark!r}\n{PROGRAMS[mode]}"
    environment = {"BERTH_URL": proxy.url, "BERTH_TOKEN": api.token}
    withheld = proxy.spoil(during, "withhold response")
    with Program(
        [sys.executable, "-B", "-W", "error", "-c", program],
        cwd=REPOSITORY / "python",
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        assert withheld.happened.wait(120)
        assert len(client.sandboxes.list(metadata=mark)) == (2 if during == ":fork" else 1)
        child.send_signal(signal.SIGINT)
        errors = child.communicate()[1]
    assert errors.endswith("KeyboardInterrupt\n"), errors
    assert client.sandboxes.list(metadata=mark) == []
