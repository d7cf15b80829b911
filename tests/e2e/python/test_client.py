"""What the Python client does when nothing goes wrong, and with bad input."""

import asyncio
import hashlib
import itertools
import json
import multiprocessing
import os
import random
import shlex
import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import berth
import pytest
import requests
from berth import AsyncSandbox, Change, Client, Sandbox
from berth._download import download_tree
from berth._profile import find_profile
from support.stack import free_port
from support.waiting import eventually

ODD_NAME = os.fsdecode(b"a b&c=%2F#?\n\xff\xc3\xa9")


def tree_of(root):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return None if path.is_dir() else (path.read_bytes(), path.stat().st_mode & 0o777)

    return {path.relative_to(root): describe(path) for path in root.rglob("*")}


def test_it_finds_the_stack_as_the_command_line_does(local_user, stack, box, monkeypatch, tmp_path):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    assert Sandbox.get(box.id).info().state == "running"
    monkeypatch.delenv("BERTH_STATE")
    assert Client().sandboxes.get(box.id).id == box.id
    with pytest.raises(berth.ConfigurationError, match="not the local stack"):
        Client(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(berth.AuthenticationError):
        Client(token="wrong").sandboxes.list()

    monkeypatch.setenv("BERTH_STATE", str(tmp_path))
    with pytest.raises(berth.ConfigurationError, match="no stack was found.*berth up"):
        Sandbox.create()
    (tmp_path / "client.json").write_text("[")
    with pytest.raises(berth.ConfigurationError, match="client.json is damaged"):
        Client()
    stopped = {"url": f"http://127.0.0.1:{free_port()}", "token": "key"}
    (tmp_path / "client.json").write_text(json.dumps(stopped), "utf-8-sig")
    with pytest.raises(berth.TransportError, match="start the stack"):
        Sandbox.create()

    monkeypatch.setenv("BERTH_URL", f"{stack.api.url}/")
    monkeypatch.setenv("BERTH_TOKEN", f"\ufeff{stack.api.token}\r\n")
    assert Sandbox.get(box.id).id == box.id
    with pytest.raises(berth.ConfigurationError, match="must start with http"):
        Client("localhost:7070")


@pytest.mark.parametrize("current", ["local", "a"])
def test_it_chooses_the_context_that_the_program_does(stack, monkeypatch, tmp_path, current):
    def saved(name):
        return {"url": f"http://127.0.0.1:1/{name}", "token": f"key-{name}"}

    config = tmp_path / ".config/berth"
    config.mkdir(parents=True)
    (config / "client.json").write_text(json.dumps(saved("home")))
    (tmp_path / "client.json").write_text(json.dumps(saved("state")))
    contexts = {"current": current, "contexts": {"a": saved("a"), "b": saved("b")}}
    (config / "contexts.json").write_text(json.dumps(contexts), "utf-8-sig")
    variables = {
        "BERTH_URL": ["", saved("url")["url"], saved("home")["url"]],
        "BERTH_TOKEN": ["", "key-token"],
        "BERTH_CONTEXT": ["", "b", "local", "missing"],
        "BERTH_STATE": ["", str(tmp_path)],
    }
    for context, *values in itertools.product([None, "b"], *variables.values()):
        environment = {"HOME": str(tmp_path), **dict(zip(variables, values))}
        flags = ["--context", context] if context else []
        program = subprocess.run(
            [stack.program, "env", *flags], env=environment, capture_output=True, text=True
        )
        monkeypatch.setattr(os, "environ", environment)
        if program.returncode:
            with pytest.raises(berth.ConfigurationError):
                find_profile(context=context)
        else:
            profile = find_profile(context=context)
            expected = {f"BERTH_URL={profile.url}", f"BERTH_TOKEN={profile.token}"}
            assert expected <= set(shlex.split(program.stdout)), environment


def test_a_login_serves_the_client(local_user, stack, box, proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("BERTH_STATE")
    login = [stack.program, "login", "--name", "remote", proxy.url]
    subprocess.run(login, input=stack.api.token, text=True, check=True)
    assert Sandbox.get(box.id).id == box.id and box.id in proxy.requests[-1]
    with pytest.raises(berth.ConfigurationError, match="no context 'other'; see berth context ls"):
        Client(context="other")
    with pytest.raises(berth.ConfigurationError, match="both select a stack"):
        Client(proxy.url, context="remote")
    (tmp_path / ".config/berth/contexts.json").write_text("{")
    with pytest.raises(berth.ConfigurationError, match="contexts.json is damaged"):
        Client()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"memory": 1024}, TypeError, "did you mean 'memory_mib'"),
        ({"allow": "example.com"}, TypeError, "allow must be a list"),
        ({"env": ["A=b"]}, TypeError, "env must be a mapping"),
        ({"idle_timeout": "5m"}, TypeError, "idle_timeout must be a number"),
        ({"max_lifetime": 0}, ValueError, "max_lifetime must be positive"),
        ({"allow": ["https://example.com/"]}, berth.InvalidRequestError, "allow"),
        ({"allow": ["all"], "network_policy": {}}, ValueError, "cannot be given"),
        ({"idle_timeout": 5, "auto_lifecycle": {}}, ValueError, "cannot be given"),
        ({"idle_action": "delete"}, ValueError, "needs idle_timeout"),
        ({"idle_timeout": 5, "idle_action": "stop"}, ValueError, "idle_action must be"),
        ({"secrets": ["MISSING"]}, berth.NotFoundError, "no secret named MISSING"),
        ({"template": "missing"}, berth.NotFoundError, "missing"),
        ({"snapshot": "missing"}, berth.NotFoundError, "no snapshot 'missing'"),
        ({"name": f"sbx_{uuid.uuid4()}"}, ValueError, "looks like an id"),
        ({"vcpu": 99}, berth.InvalidRequestError, "vcpu"),
        ({"repo": "/missing"}, ValueError, "directory or a URL"),
        ({"repo": "/proc"}, ValueError, "not a git repository"),
        ({"repo": "file:///a", "env": {"A=b\nC": "d"}}, ValueError, "not the name of a variable"),
        ({"repo": "file:///a", "env": {"A": "b\r"}}, ValueError, "carriage return"),
    ],
)
def test_a_wrong_argument_creates_nothing(local_user, stack, options, error, message):
    count = "SELECT count(*) FROM sandboxes"
    before = stack.sql(count)
    with pytest.raises(error, match=message):
        Sandbox.create(**options)
    assert int(stack.sql(count)) <= int(before)


def test_a_repository_needs_the_program(proxy, api, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(berth.ConfigurationError, match="berth program, which is not on PATH"):
        Client(proxy.url, api.token).sandboxes.create(repo=".")
    assert proxy.requests == []


def test_commands(box):
    result = box.run('cat; echo "$A $PWD" >&2; exit 3', input="é", env={"A": "b"}, cwd="/tmp")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "é", "b /tmp\n")
    assert box.run(["printf", "%s", ODD_NAME]).stdout_bytes == os.fsencode(ODD_NAME)
    assert box.run("id -u", user="root").stdout == "0\n"
    assert box.run("sleep 60", timeout=timedelta(milliseconds=200)).timed_out
    with pytest.raises(berth.CommandError, match="exited with 2: why") as failure:
        box.run("echo why >&2; exit 2", check=True)
    assert failure.value.result.exit_code == 2
    with pytest.raises(TypeError, match="did you mean 'timeout'"):
        box.run("true", time_out=1)
    with pytest.raises(berth.APIError, match="missing-program"):
        box.spawn(["missing-program"])


def test_input_and_output_that_are_too_large_for_one_request(box):
    data = random.randbytes(3 << 20)
    assert box.run("md5sum", input=data).stdout.startswith(hashlib.md5(data).hexdigest())
    assert box.run("head -c 2", input=data).stdout_bytes == data[:2]
    result = box.spawn("head -c 17M /dev/zero").wait()
    assert result.truncated and len(result.stdout_bytes) == 16 << 20
    with pytest.raises(berth.OutputLostError):
        box.run("head -c 17M /dev/zero", check=True)


def test_a_command_in_the_background(box):
    process = box.spawn("cat; echo end >&2", stdin=True)
    process.write("one\n")
    assert next(box.attach(process.id).output()) == berth.Output("stdout", b"one\n")
    assert next(process.output()) == berth.Output("stdout", b"one\n")
    assert process.id in [each.process_id for each in box.processes()]
    process.write(b"two\n")
    process.close_stdin()
    result = process.wait(check=True)
    assert (result.stdout, result.stderr) == ("two\n", "end\n")
    assert process.wait().exit_code == process.info().exit_code == 0
    assert box.attach(process.id).wait().stdout == "one\ntwo\n"

    terminated, killed = box.spawn(["sleep", "60"]), box.spawn(["sleep", "60"])
    terminated.signal(signal.SIGTERM)
    killed.kill()
    assert (terminated.wait().exit_code, killed.wait().exit_code) == (143, 137)


def test_threads_share_a_sandbox(box):
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda number: box.run(f"echo {number}").stdout, range(8))
    assert list(outputs) == [f"{number}\n" for number in range(8)]


def test_child_processes_share_a_sandbox(box):
    def work(name):
        for number in range(10):
            assert box.run(["echo", name, str(number)]).stdout == f"{name} {number}\n"

    box.run("true")  # leaves a connection for the children to inherit
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=work, args=(name,), daemon=True) for name in "abc"]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0, 0]


def test_files(box, tmp_path):
    path = f"files/{ODD_NAME}"
    box.files.write(path, "é\r\n", mode=0o600)
    assert box.files.read_text(path) == "é\r\n"
    [entry] = box.files.list("files")
    assert (entry.name, entry.mode, entry.size_bytes) == (ODD_NAME, 0o600, 4)
    assert box.files.stat(entry.path) == entry
    box.files.mkdir("files/a/b")
    box.files.rename(path, "files/a/b/c")
    box.files.download("files/a/b/c", tmp_path / "c")
    box.files.remove("files", recursive=True)

    with pytest.raises(berth.NotFoundError, match="files/a/b/c") as failure:
        box.files.download("files/a/b/c", tmp_path / "c")
    assert failure.value.status == 404 and failure.value.request_id
    assert os.listdir(tmp_path) == ["c"] and (tmp_path / "c").read_bytes() == "é\r\n".encode()
    with pytest.raises(berth.ForbiddenError):
        box.files.upload(tmp_path / "c", "/etc/c")
    with pytest.raises(ValueError, match="use upload_tree"):
        box.files.upload(tmp_path, "c")


def test_a_huge_file_is_not_read_into_memory(box, monkeypatch):
    monkeypatch.setattr("berth._reading.MAX_IN_MEMORY_MIB", 1)
    box.run("truncate -s 100G huge", check=True)
    with pytest.raises(berth.BerthError, match="larger than 1 MiB; use download"):
        box.files.read_text("huge")


def test_a_tree_comes_back_as_it_went(box, tmp_path):
    source = tmp_path / "source"
    (source / "a/empty").mkdir(parents=True)
    (source / "links").mkdir()
    (source / "links/-out").symlink_to("/etc")
    (source / ODD_NAME).write_text("odd")
    (source / "a/large").write_bytes(random.randbytes(1 << 20))
    (source / "a/large").chmod(0o700)
    box.files.upload_tree(source, "~/tree")
    box.files.download_tree("tree", tmp_path / "copy")
    assert tree_of(tmp_path / "copy") == tree_of(source)
    with pytest.raises(FileExistsError):
        box.files.download_tree("tree", tmp_path / "copy")

    os.mkfifo(source / "fifo")
    with pytest.raises(ValueError, match="fifo is a socket, FIFO or device"):
        box.files.upload_tree(source, "refused")
    assert "refused" not in [entry.name for entry in box.files.list()]


def test_more_files_than_fit_in_a_batch_or_a_page(box, tmp_path):
    names = [f"{number:03}" for number in range(510)]
    for name in names:
        (tmp_path / name).touch()
    box.files.upload_tree(tmp_path, "many")
    assert [entry.name for entry in box.files.list("many")] == names


@pytest.mark.parametrize("second", ["/link", "/..", "/.", "/"])
@pytest.mark.parametrize("file_type", ["file", "directory"])
def test_a_false_listing_writes_nothing_outside_the_tree(box, tmp_path, second, file_type):
    (tmp_path / "outside").mkdir()
    entry = box.files.stat("/etc/hostname")
    target = tmp_path / ("outside" if file_type == "directory" else "outside/file")
    link = replace(entry, path="/link", file_type="symlink", symlink_target=str(target))

    async def list_directory(path):
        return (
            [link, replace(entry, path=second, file_type=file_type)] if path == "top" else [entry]
        )

    async def copy(path, file):
        file.write(b"from the guest")

    with pytest.raises((berth.BerthError, FileExistsError)):
        asyncio.run(download_tree(list_directory, copy, "top", tmp_path / "copy"))
    assert list(tmp_path.rglob("*")) == [tmp_path / "outside"]


def test_checkpoints_and_the_lifecycle(client, shared, mark):
    with client.sandboxes.create(name=mark["test"], metadata=mark, idle_timeout=600) as box:
        with pytest.raises(berth.ConflictError, match="choose another name"):
            client.sandboxes.create(name=mark["test"])
        assert client.sandboxes.get(mark["test"]).id == box.id
        box.run("echo one > notes; truncate -s 17M large; echo end >> large", check=True)
        before = box.checkpoint(mark["test"])
        box.run("rm notes; touch new", check=True)
        changes = [Change("/home/user/new", "added"), Change("/home/user/notes", "removed")]
        assert box.diff(before, path="/home") == changes
        assert box.info().latest_snapshot_id == before.id
        assert box.files_at(before).read_bytes("large") == bytes(17 << 20) + b"end\n"
        assert box.files.restore(before.label, "notes", to="old") == 1
        assert box.files.read_text("old") == "one\n"

        lost = box.spawn(["sleep", "600"])
        box.rollback(before)
        with pytest.raises(berth.OutputLostError, match="rolled back"):
            lost.wait()
        box.pause()
        assert [each.id for each in client.sandboxes.list(states=["paused"], metadata=mark)] == [
            box.id
        ]
        box.wake()
        box.set_idle_timeout(timedelta(hours=1))
        box.update(name="renamed", metadata={"number": 1})
        assert (box.info().name, box.info().metadata) == ("renamed", {"number": 1})

        # A diff must not delete the snapshot that holds a suspended sandbox.
        box.suspend()
        suspended = box.info().latest_snapshot_id
        assert box.diff(before, path="/home") == []
        assert client.snapshots.get(suspended).origin == "suspend"
        box.stop()
        with pytest.raises(berth.ConflictError, match="stopped"):
            box.run("true")
        with pytest.raises(berth.OperationError) as failure:
            box.pause()
        assert failure.value.code == "conflict"

    with pytest.raises(berth.NotFoundError):
        box.info()
    box.delete()
    assert "notes" in [entry.name for entry in client.snapshots.files(before.label).list()]
    with client.sandboxes.create(snapshot=before.label) as again:
        assert again.files.read_text("notes") == "one\n"
        again.update(name=mark["test"])
        with pytest.raises(berth.OperationError, match="named"):
            client.sandboxes.get(shared.id).update(name=mark["test"])
    client.snapshots.delete(before)
    assert before.id not in [each.id for each in client.snapshots.list()]
    types = [event.type for event in box.events(type="sandbox", follow=False)]
    assert {"sandbox.running", "sandbox.paused", "sandbox.suspended"} <= set(types)


def test_policies_and_secrets(client):
    client.secrets.set("PYTHON_KEY", "first", hosts=["api.example.com"], header="X-Key")
    client.secrets.set("PYTHON_KEY", "second\n")
    [secret] = [each for each in client.secrets.list() if each.name == "PYTHON_KEY"]
    assert (secret.hosts, secret.header_name) == (["api.example.com"], "X-Key")
    assert client.host_lists.set("python", ["a.example.com"]) in client.host_lists.list()

    with client.sandboxes.create(allow=["@python"], secrets=["PYTHON_KEY"]) as box:

        def allowed():
            return {rule["domain"] for rule in box.network.policy()["egress"]["allow"]}

        assert allowed() == {"a.example.com", "api.example.com"}
        result = box.run("echo $PYTHON_KEY; curl -so /dev/null b.example.com")
        assert result.stdout == "berth-adds-the-real-value\n"
        assert "b.example.com" in [denial.allow for denial in box.network.denials()]
        assert "b.example.com" in [decision.host for decision in box.network.decisions()]
        box.network.allow(["b.example.com"])
        box.network.deny(["a.example.com"])
        assert allowed() == {"b.example.com", "api.example.com"}
        with pytest.raises(berth.PreconditionError):
            client.secrets.delete("PYTHON_KEY")
        box.network.set_policy(None)
        assert box.network.policy() is None

    client.secrets.delete("PYTHON_KEY")
    client.host_lists.delete("python")
    with pytest.raises(berth.NotFoundError):
        client.host_lists.delete("python")


def test_ports(box, api):
    box.files.write("site/page", "hello")
    server = box.spawn("python -m http.server 8000 --bind 127.0.0.1", cwd="/home/user/site")
    port = box.ports.open(8000, public=True)
    assert box.ports.list() == [port]
    host = {"Host": port.url.split("/")[2]}
    with requests.Session() as session:
        session.trust_env = False
        eventually(lambda: session.get(f"{api.url}/page", headers=host).text == "hello")
    assert box.ports.open(8000).visibility == "private"
    box.ports.close(8000)
    assert box.ports.list() == []
    server.kill()


@pytest.mark.slow
def test_templates(local_user, client, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM seed\nARG WORD\nENV WORD=$WORD\n")
    release = client.templates.build("python-client", tmp_path, build_args={"WORD": "hello"})
    client.templates.tag(release, "kept")
    references = [each.reference for each in client.templates.get("python-client").variants]
    assert "python-client:kept" in references

    log = []
    recipe = {
        "from": {"template": release},
        "steps": [{"type": "run", "command": "echo $WORD; false"}],
    }
    with pytest.raises(berth.BuildError, match="hello"):
        client.templates.build_recipe("python-client", recipe, on_log=log.append)
    assert "hello" in log
    with pytest.raises(berth.ProgramError, match="missing: No such file"):
        client.templates.build("python-client", tmp_path / "missing")

    client.templates.delete("python-client:kept")
    assert "python-client" in [each.name for each in client.templates.list()]
    client.templates.delete("python-client")
    assert "python-client" not in [each.name for each in client.templates.list()]


def test_asyncio_has_the_same_methods(local_user, box, tmp_path):
    (tmp_path / "in").write_bytes(random.randbytes(1 << 20))

    async def use():
        sandbox = await AsyncSandbox.get(box.id)
        await sandbox.files.upload(tmp_path / "in", "async")
        await sandbox.files.download("async", tmp_path / "out")
        process = await sandbox.spawn("cat", stdin=True)

        async def read():
            return "".join([piece.text async for piece in process.output()])

        async def write():
            await process.write((await sandbox.run("echo hello")).stdout)
            await process.close_stdin()

        # The blocking client works inside a running loop too, as in a notebook.
        assert box.spawn("echo notebook").wait().stdout == "notebook\n"
        return (await asyncio.gather(read(), write()))[0]

    # The second loop must not get the connections of the first.
    assert [asyncio.run(use()), asyncio.run(use())] == ["hello\n", "hello\n"]
    assert (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes()
