"""OpenAI Agents has no suite for a live sandbox, so this uses each part of its E2B session."""

import io
from pathlib import Path

import anyio
import e2b
import httpx
import pytest
from agents.extensions.sandbox.e2b import E2BSandboxClient, E2BSandboxClientOptions

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


async def fetch(session, path):
    url = (await session.resolve_exposed_port(8000)).url_for("http") + path
    async with httpx.AsyncClient(timeout=60) as client:
        with anyio.fail_after(120):
            while (reply := await client.get(url)).status_code == 502:
                await anyio.sleep(0.2)
    return reply.text


async def test_commands_files_and_ports_survive_a_pause():
    client = E2BSandboxClient()
    options = E2BSandboxClientOptions("e2b", exposed_ports=(8000,), pause_on_exit=True)
    async with await client.create(options=options) as session:
        await session.write(Path("site/page"), io.BytesIO(b"served"))
        assert (await session.read(Path("site/page"))).read() == b"served"
        assert [Path(entry.path).name for entry in await session.ls("site")] == ["page"]
        result = await session.exec("cat site/page; echo no >&2; exit 3")
        assert (result.exit_code, result.stdout, result.stderr) == (3, b"served", b"no\n")
        await session.exec("python3 -m http.server 8000 > /dev/null 2>&1 &")
        assert await fetch(session, "site/page") == "served"

    sandbox_id = session.state.sandbox_id
    assert (await e2b.AsyncSandbox.get_info(sandbox_id)).state == e2b.SandboxState.PAUSED
    async with await client.resume(session.state) as resumed:
        assert resumed.state.sandbox_id == sandbox_id
        assert await fetch(resumed, "site/page") == "served"
