"""What an E2B program does, with nothing but the variables of `berth env`.

tests/e2e/network/test_e2b.py runs this with each Python SDK. The hosts are that package's origins.
"""

import asyncio
import hashlib
import io
import json
import os
import time
import urllib.error
import urllib.request
from importlib.metadata import version

import e2b
import httpx
import pytest
from e2b import AsyncSandbox, PtySize, Sandbox, SandboxQuery, SandboxState

newest_only = pytest.mark.skipif(version("e2b") == "2.21.1", reason="not in this SDK")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return outcome


def fetches(sandbox, host):
    return "hello" in sandbox.commands.run(f"curl -s http://{host}/hello; true").stdout


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox.create(timeout=900, envs={"GREETING": "hello"}, metadata={"a b": "c&d=é"}) as made:
        yield made


def test_commands(sandbox):
    done = sandbox.commands.run("echo $GREETING $WHO $USER; pwd >&2", envs={"WHO": "wörld"})
    assert (done.stdout, done.stderr) == ("hello wörld user\n", "/home/user\n")
    assert sandbox.commands.run("whoami; pwd", user="root", cwd="/tmp").stdout == "root\n/tmp\n"
    with pytest.raises(e2b.CommandExitException) as failure:
        sandbox.commands.run("echo no >&2; exit 7")
    assert (failure.value.exit_code, failure.value.stderr) == (7, "no\n")
    with pytest.raises(e2b.TimeoutException):
        sandbox.commands.run("sleep 600", timeout=1)
    eventually(lambda: not sandbox.commands.list())


def test_a_background_command_takes_input_and_can_be_joined(sandbox):
    started = sandbox.commands.run("head -n1", background=True, stdin=True)
    assert [(p.pid, p.args[-1]) for p in sandbox.commands.list()] == [(started.pid, "head -n1")]
    joined = sandbox.commands.connect(started.pid)
    sandbox.commands.send_stdin(started.pid, "a line\n")
    assert started.wait().stdout == joined.wait().stdout == "a line\n"
    assert sandbox.commands.kill(started.pid) is False


def test_a_terminal(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=101))
    terminal.disconnect()
    terminal = sandbox.pty.connect(terminal.pid)
    sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    shown = []
    terminal.wait(on_pty=shown.append)
    assert b"30 101" in b"".join(shown)


def test_files(sandbox):
    content = os.urandom(3 << 20)
    written = sandbox.files.write_files(
        [
            {"path": "/srv/app/big", "data": io.BytesIO(content)},
            {"path": "empty", "data": ""},
            {"path": "/srv/app/a é;b.txt", "data": "text"},
        ]
    )
    assert [w.path for w in written] == ["/srv/app/big", "/home/user/empty", "/srv/app/a é;b.txt"]
    assert sandbox.files.read("/srv/app/big", format="bytes") == content
    sandbox.files.write("zipped", content, gzip=True, use_octet_stream=True)
    assert hashlib.sha256(content).hexdigest() in sandbox.commands.run("sha256sum zipped").stdout
    sandbox.files.rename("/srv/app/big", "/srv/app/deep/er")
    listed = {(e.path, e.owner) for e in sandbox.files.list("/srv/app", depth=2)}
    assert listed == {(f"/srv/app/{n}", "user") for n in ("a é;b.txt", "deep", "deep/er")}
    assert sandbox.files.make_dir("/srv/app") is False
    sandbox.files.remove("/srv/app")
    assert not sandbox.files.exists("/srv/app")


def test_a_watch_is_polled(sandbox):
    sandbox.files.make_dir("watched")
    watch = sandbox.files.watch_dir("watched", recursive=True)
    sandbox.files.write("watched/new", "x")
    seen = [(event.name, event.type.value) for event in watch.get_new_events()]
    assert seen == [("new", "create"), ("new", "chmod"), ("new", "write")]
    assert watch.get_new_events() == []
    watch.stop()


def test_signed_urls(sandbox):
    upload = httpx.post(
        sandbox.upload_url("signed", use_signature_expiration=600), files={"file": b"x"}
    )
    assert upload.status_code == 200
    url = sandbox.download_url("signed", use_signature_expiration=600)
    assert urllib.request.urlopen(url).read() == b"x"
    for wrong in (
        url.replace("path=signed", "path=other"),
        sandbox.download_url("signed", None, -9),
    ):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(wrong)


def test_git(sandbox):
    sandbox.git.init("repository", initial_branch="main")
    sandbox.files.write("repository/file", "x")
    assert [change.name for change in sandbox.git.status("repository").file_status] == ["file"]


def test_errors_raise_what_e2bs_would(sandbox):
    for expected, attempt in [
        (e2b.FileNotFoundException, lambda: sandbox.files.read("missing")),
        (e2b.FileNotFoundException, lambda: sandbox.files.list("missing")),
        (e2b.InvalidArgumentException, lambda: sandbox.files.read("/etc")),
        (e2b.InvalidArgumentException, lambda: sandbox.commands.run("true", cwd="/missing")),
        (e2b.AuthenticationException, lambda: sandbox.commands.run("true", user="nobody-here")),
        (e2b.AuthenticationException, lambda: Sandbox.create(api_key="e2b_" + "0" * 40)),
        (e2b.SandboxNotFoundException, lambda: Sandbox.connect("0" * 32)),
    ]:
        with pytest.raises(expected):
            attempt()
    with pytest.raises(e2b.SandboxException, match="no template 'nonesuch'"):
        Sandbox.create("nonesuch")
    with pytest.raises(e2b.SandboxException, match="mcp is not supported"):
        Sandbox.create("base", mcp={"duckduckgo": {}})
    with pytest.raises(Exception, match="volumes are not supported"):
        e2b.Volume.create("data")


def test_listing_and_metrics(sandbox):
    found = Sandbox.list(query=SandboxQuery(metadata={"a b": "c&d=é"})).next_items()
    assert [(info.sandbox_id, info.state) for info in found] == [
        (sandbox.sandbox_id, SandboxState.RUNNING)
    ]
    newest = sandbox.get_metrics()[-1]
    assert 0 < newest.mem_used < newest.mem_total and 0 < newest.disk_used < newest.disk_total


def test_egress_is_open_by_default_but_not_to_private_hosts(sandbox):
    assert fetches(sandbox, "allowed.test") and not fetches(sandbox, "private.test")


def test_allow_beats_deny():
    network = {"deny_out": ["203.0.113.0/28"], "allow_out": ["allowed.test", "203.0.113.11"]}
    with Sandbox.create(network=network) as sandbox:
        hosts = ("allowed.test", "elsewhere.test", "other.test", "203.0.113.10", "203.0.113.53")
        assert [fetches(sandbox, host) for host in hosts] == [True, True, False, False, True]
    with Sandbox.create(allow_internet_access=False) as sandbox:
        assert not fetches(sandbox, "allowed.test")


def test_pause_snapshot_and_kill():
    sandbox = Sandbox.create(envs={"KEPT": "yes"})
    sleeper = sandbox.commands.run("sleep 600", background=True, timeout=0)
    snapshot = sandbox.create_snapshot(name="kept")
    sandbox.pause()
    assert not sandbox.is_running() and sandbox.get_info().state == SandboxState.PAUSED
    assert [p.pid for p in Sandbox.connect(sandbox.sandbox_id).commands.list()] == [sleeper.pid]
    assert sandbox.kill() and not sandbox.kill() and not sandbox.is_running()
    with pytest.raises((e2b.TimeoutException, e2b.SandboxException), match="was not found"):
        sandbox.commands.run("true")
    with Sandbox.create("kept") as copy:
        assert copy.commands.run(f"kill -0 {sleeper.pid} && echo $KEPT").stdout == "yes\n"
    assert Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert not Sandbox.delete_snapshot(snapshot.snapshot_id)


def test_a_timeout_pauses_and_a_private_port_resumes():
    lifecycle = {"on_timeout": "pause", "auto_resume": True}
    with Sandbox.create(lifecycle=lifecycle, network={"allow_public_traffic": False}) as sandbox:
        sandbox.files.write("page", "served")
        sandbox.commands.run("python3 -m http.server 8000", background=True, timeout=0).disconnect()
        url = f"https://{sandbox.get_host(8000)}/page"
        token = {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
        eventually(lambda: httpx.get(url, headers=token, timeout=60).text == "served")
        sandbox.set_timeout(1)
        eventually(lambda: sandbox.get_info().state == SandboxState.PAUSED)
        assert httpx.get(url).status_code == 403
        assert httpx.get(url, headers=token, timeout=120).text == "served"
        sandbox.set_timeout(600)


def test_a_timeout_kills_however_busy_the_sandbox_is():
    sandbox = Sandbox.create(timeout=1)
    eventually(lambda: not sandbox.is_running())
    eventually(lambda: not sandbox.kill())


def test_async(sandbox):
    async def use():
        same = await AsyncSandbox.connect(sandbox.sandbox_id)
        changed = asyncio.Queue()
        watch = await same.files.watch_dir("/tmp", changed.put_nowait)
        lines = await asyncio.gather(*(same.commands.run(f"echo {n} | tee /tmp/x") for n in (1, 2)))
        assert [line.stdout for line in lines] == ["1\n", "2\n"]
        assert (await changed.get()).name == "x"
        await watch.stop()

    asyncio.run(use())


@newest_only
def test_streamed_input(sandbox):
    counter = sandbox.commands.run("wc -c", background=True, stdin=True)
    sandbox.commands.stream_input(counter.pid, (b"x" * 1000 for _ in range(100)))
    sandbox.commands.close_stdin(counter.pid)
    assert counter.wait().stdout == "100000\n"


@newest_only
def test_forks_and_file_metadata(sandbox):
    sandbox.files.write("labelled", "x", metadata={"origin": "test"})
    forks = sandbox.fork(count=2, timeout=600)
    try:
        assert [f.files.get_info("labelled").metadata for f in forks] == [{"origin": "test"}] * 2
    finally:
        for fork in forks:
            fork.kill()


@newest_only
def test_a_pause_without_memory_keeps_files_and_ends_processes():
    with Sandbox.create() as sandbox:
        sandbox.files.write("kept", "on disk")
        sandbox.commands.run("sleep 600", background=True, timeout=0).disconnect()
        sandbox.pause(keep_memory=False)
        sandbox.connect(request_timeout=300)
        assert sandbox.files.read("kept") == "on disk" and not sandbox.commands.list()


@newest_only
def test_a_secret_is_added_outside_the_sandbox(sandbox):
    secret = e2b.Secret.create("Api-Key", "first-value", metadata={"team": "a"})
    headers = {"Authorization": f"Bearer {e2b.Secret.fill(secret)}", "X-Plain": "1"}
    sandbox.update_network({"rules": {"api.test": [{"transform": {"headers": headers}}]}})

    def echoed():
        return json.loads(sandbox.commands.run("curl -fsS https://api.test/").stdout)["headers"]

    seen = echoed()
    assert (seen["authorization"], seen["x-plain"]) == ("Bearer " + "*" * 11, "1")
    assert e2b.Secret.update("api-key", "the-second-value").version == 2
    eventually(lambda: echoed()["authorization"] == "Bearer " + "*" * 16)
    assert [(s.name, s.metadata) for s in e2b.Secret.list().next_items()] == [
        ("api-key", {"team": "a"})
    ]
    sandbox.update_network({"deny_out": [e2b.ALL_TRAFFIC]})
    assert not fetches(sandbox, "allowed.test")
    assert e2b.Secret.destroy("api-key") and not e2b.Secret.exists("api-key")
