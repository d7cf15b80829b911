"""The types that users of the client see. mypy checks this file, and nothing runs it."""

from typing import assert_type

import berth


def blocking(client: berth.Client) -> None:
    with client.sandboxes.create(allow=["example.com"]) as box:
        assert_type(box, berth.Sandbox)
        assert_type(box.fork(2), list[berth.Sandbox])
        assert_type(box.run("true", timeout=5), berth.Result)
        assert_type(box.spawn("true"), berth.Process[berth.Blocking])
        assert_type(next(box.spawn("true").output()), berth.Output)
        assert_type(box.files_at("label").list(), list[berth.FileInfo])
        # Strict mode reports an ignore that is not needed, so these must be errors.
        box.run("true", time_out=5)  # type: ignore[call-arg]
        box.fork("2")  # type: ignore[arg-type]


async def asynchronous(client: berth.AsyncClient) -> None:
    async with await client.sandboxes.create() as box:
        assert_type(box, berth.AsyncSandbox)
        assert_type(await box.fork(2), list[berth.AsyncSandbox])
        assert_type(await box.files.read_text("notes"), str)
        assert_type(await anext((await box.spawn("true")).output()), berth.Output)
        box.pause()  # type: ignore[unused-coroutine]
