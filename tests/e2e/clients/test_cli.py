"""The berth command, as a person uses it."""

import json
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support.api import details, exit_of, output_of, read_events
from support.clients.terminal import Terminal
from support.stack import stalled
from support.waiting import eventually


def ids(stack):
    return {sandbox["id"] for sandbox in json.loads(stack.cli("ls", "--json").stdout)}


def test_every_command_has_help(stack):
    commands = re.findall(r"^  ([a-z-]+) ", stack.cli("--help").stdout.decode(), re.M)
    assert {
        "up",
        "down",
        "env",
        "doctor",
        "run",
        "create",
        "ls",
        "exec",
        "cp",
        "rm",
        "events",
    } <= set(commands)
    for command in commands:
        assert f"berth {command}" in stack.cli(command, "--help").stdout.decode()
    assert b"no command 'frob'" in stack.cli("frob", status=2).stderr
    assert b"unknown option --frob" in stack.cli("ls", "--frob", status=2).stderr


def test_run_streams_exits_with_the_code_and_deletes(stack):
    before = ids(stack)
    script = b'cat; printf "$0$V" >&2; exit 7'
    done = stack.cli(
        "run",
        "-e",
        b"V=\xfe",
        "--",
        "sh",
        "-c",
        script,
        b"\xff",
        input=bytes(range(256)) * 4096,
        status=7,
    )
    assert (done.stdout, done.stderr) == (bytes(range(256)) * 4096, b"\xff\xfe")
    assert b"cannot run 'nonesuch'" in stack.cli("run", "nonesuch", status=127).stderr
    assert (
        b"no template 'nonesuch'" in stack.cli("run", "-t", "nonesuch", "true", status=125).stderr
    )
    eventually(lambda: ids(stack) <= before)


def test_exec_exits_although_its_stdin_stays_open(stack, shared):
    with stack.popen(
        "exec", shared.id, "echo", "-n", "hi", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert (process.stdout.read(), process.wait()) == (b"hi", 0)


def test_an_interrupt_reaches_the_command(stack, shared):
    script = "trap 'echo caught; exit 5' INT; echo ready; while :; do sleep 0.1; done"
    with stack.popen(
        "exec", shared.id, "bash", "-c", script, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"caught\n", 5)


def test_a_closed_pipe_ends_the_command(stack, shared):
    with stack.popen(
        "exec", shared.id, "yes", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 141
    eventually(lambda: shared.exec("pgrep", "-x", "yes").exit_code == 1)


def test_create_ls_exec_events_and_rm(stack):
    name = "evil\x1b[2J name"
    made = (
        stack.cli("create", "--name", name, "-m", "team=a", "-e", "GREETING=hello")
        .stdout.decode()
        .strip()
    )
    listing = stack.cli("ls").stdout.decode()
    assert (
        re.search(rf"{made} +running +seed .* evil\\x1b\[2J name", listing)
        and "\x1b" not in listing
    )
    for reference in (made, name, made[-8:]):
        assert stack.cli("exec", reference, "--", "printenv", "GREETING").stdout == b"hello\n"
    assert (
        b"timeout"
        in stack.cli("exec", "--timeout", "0.2s", made, "sleep", "600", status=137).stderr
    )

    with stack.popen(
        "events", "--replay", "--json", "--type", "sandbox", made, stdout=subprocess.PIPE
    ) as follower:
        assert json.loads(follower.stdout.readline())["type"] == "sandbox.requested"
        assert b"no sandbox 'nonesuch'" in stack.cli("rm", "nonesuch", name, status=125).stderr
        assert any(json.loads(line)["type"] == "sandbox.deleted" for line in follower.stdout)
        follower.terminate()
    assert made not in ids(stack)
    assert f"sandbox.running     {made}" in stack.cli("events", "--no-follow", made).stdout.decode()


def test_the_client_file_is_private_and_found(stack):
    assert (stack.home / ".config/berth/client.json").stat().st_mode & 0o777 == 0o600
    from_home = {name: value for name, value in stack.environment.items() if name != "BERTH_STATE"}
    assert (
        f"export BERTH_TOKEN='{stack.api.token}'" in stack.cli("env", env=from_home).stdout.decode()
    )
    assert "the API" in stack.doctor()


@pytest.mark.parametrize(
    "variables, cause",
    [
        ({"BERTH_STATE": "/nonesuch"}, "sudo berth up"),
        ({"BERTH_TOKEN": "wrong"}, "not valid"),
        ({"BERTH_URL": "http://127.0.0.1:1"}, "needs BERTH_TOKEN"),
        ({"BERTH_URL": "http://127.0.0.1:1", "BERTH_TOKEN": "x"}, "connect"),
    ],
)
def test_a_client_that_cannot_connect_or_authenticate_says_why(stack, variables, cause):
    assert cause in stack.cli("ls", env=stack.environment | variables, status=125).stderr.decode()


def test_ssl_cert_file_names_a_private_authority(stack, api, tmp_path):
    secure = {"BERTH_URL": api.url.replace("http:", "https:"), "BERTH_TOKEN": api.token}
    assert b"SSL_CERT_FILE" in stack.cli("ls", env=secure, status=125).stderr
    (tmp_path / "ca.pem").write_text(api.get("/loopback-authority")["certificate"])
    stack.cli("ls", env=secure | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")})


def test_the_state_flag_is_preferred_to_the_environment(stack):
    elsewhere = stack.environment | {"BERTH_URL": "http://127.0.0.1:1", "BERTH_TOKEN": "x"}
    stack.cli("snapshots", "--state", stack.state, env=elsewhere)
    refusal = stack.cli("snapshots", "--state", "/nonesuch", env=elsewhere, status=125)
    assert b"/nonesuch" in refusal.stderr
    both = stack.cli("snapshots", "--state", stack.state, "--url", "http://127.0.0.1:1", status=2)
    assert b"different stacks" in both.stderr


@pytest.mark.parametrize(
    "program, status", [("nonesuch", 127), ("./nonesuch", 127), ("/etc/passwd", 126), ("/etc", 126)]
)
def test_a_program_that_cannot_start_gives_a_shells_status(stack, shared, program, status):
    said = stack.cli("exec", shared.id, program, status=status).stderr.decode()
    assert said.startswith(f"berth: cannot run '{program}': ") and said.count("\n") == 1
    with Terminal(stack, "exec", "-it", shared.id, program) as terminal:
        assert terminal.wait() == status


def test_a_missing_directory_is_not_a_missing_program(stack, shared):
    assert b"cwd" in stack.cli("exec", "-w", "/nonesuch", shared.id, "true", status=125).stderr


def test_it_gives_a_terminal(stack, shared):
    script = 'stty size; read -r line; echo "got $line $V in $PWD"; exit 3'
    options = ("-e", "V=set", "-w", "/tmp")
    for command in (("exec", "-it", *options, shared.id), ("run", "-it", *options, "--")):
        with Terminal(stack, *command, "sh", "-c", script) as terminal:
            terminal.expect("40 120")
            terminal.type("keys\r")
            terminal.expect("got keys set in /tmp")
            assert terminal.wait() == 3


def test_i_forwards_a_terminals_input_without_giving_a_terminal(stack, shared):
    script = 'read -r line; test -t 0 || echo "piped $line"'
    with Terminal(stack, "exec", "-i", shared.id, "sh", "-c", script) as terminal:
        terminal.type("keys\n")
        terminal.expect("piped keys")
        assert terminal.wait() == 0


def test_a_name_in_use_is_refused(stack, api, other_org, shared):
    with ThreadPoolExecutor() as pool:
        tries = list(pool.map(lambda _: stack.cli("create", "--name=only", status=None), range(4)))
    (made,) = (done.stdout.decode().strip() for done in tries if done.returncode == 0)
    assert sum(b"named 'only' already" in done.stderr for done in tries) == 3
    assert b"already" in stack.cli("update", "--name=only", shared.id, status=125).stderr
    stack.cli("update", "--name=only", made)
    with other_org.create(name="only", unique_name=True):
        pass

    # The API allows a name to repeat, and each of those sandboxes still opens by its id.
    api.operate("PATCH", shared.path, {"name": "only"})
    refusal = stack.cli("exec", "only", "true", status=125).stderr.decode()
    assert made in refusal and shared.id in refusal
    stack.cli("exec", shared.id, "true")
    stack.cli("update", "--name=shared-by-cli-tests", shared.id)
    stack.cli("rm", "only")
    for _ in range(2):
        stack.cli("run", "--name=only", "true")


def test_ls_filters_and_inspect_shows_everything(stack, shared):
    def ls(*options):
        return stack.cli("ls", "-q", *options).stdout.decode().split()

    team = "team=a&b c"
    made = stack.cli("create", "-m", team, "-m", "n=1", "--allow", "allowed.test")
    made = made.stdout.decode().strip()
    snapshot = stack.cli("checkpoint", made, "to inspect").stdout.decode().strip()
    stack.cli("pause", made)
    assert ls("-m", team) == ls("-m", team, "-m", "n=1", "--state", "paused") == [made]
    assert ls("-m", team, "--state", "running") == ls("-m", team, "-m", "n=2") == []
    assert {made, shared.id} <= set(ls("--state", "running", "-s", "suspended,paused"))
    assert ls("--state", stack.state, "--state", "paused", "-m", team) == [made]
    assert b"must be one or more of" in stack.cli("ls", "--state", "asleep", status=125).stderr

    def inspect(reference):
        return json.loads(stack.cli("inspect", reference).stdout)

    assert inspect(made)["state"] == "paused"
    assert "allowed.test" in str(inspect(made)["network_policy"])
    assert inspect(shared.id)["network_policy"] is None
    assert inspect("to inspect")["id"] == snapshot
    assert b"no sandbox or snapshot" in stack.cli("inspect", "nonesuch", status=125).stderr
    assert snapshot in stack.cli("snapshots", "-q", made).stdout.decode().split()
    tree = {each["id"]: each for each in json.loads(stack.cli("log", "--json", made).stdout)}
    assert tree[snapshot]["label"] == "to inspect"
    assert [sandbox["id"] for each in tree.values() for sandbox in each["latest"]] == [made]
    stack.cli("rm", made)
    stack.cli("forget", snapshot)


ENV_FILE = """# Settings
A=one#two $HOME=\\n \t# a comment
  export\tB = "zwölf \\"x\\"\\n"  # a comment

C='first
second\\n'
D= # nothing
COLOR=#fff
FROM_HERE
E=from the file
"""


@pytest.mark.parametrize("encoding, ending", [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_env_file(stack, shared, tmp_path, encoding, ending):
    (tmp_path / "env").write_text(ENV_FILE, encoding, newline=ending)
    options = ("-e", "E=from a flag", "--env-file", tmp_path / "env")
    here = stack.environment | {"FROM_HERE": "'local'"}
    printed = stack.cli("exec", *options, shared.id, "env", "-0", env=here).stdout.decode()
    assert {
        *("A=one#two $HOME=\\n", 'B=zwölf "x"\n', "C=first\nsecond\\n", "D="),
        *("COLOR=#fff", "FROM_HERE='local'", "E=from a flag"),
    } <= set(printed.split("\0"))


def test_a_sandbox_keeps_the_variables_of_its_env_file(stack):
    made = stack.cli("create", "--env-file", "/dev/stdin", input=b"A=kept").stdout.strip()
    assert stack.cli("exec", made, "printenv", "A").stdout == b"kept\n"
    stack.cli("rm", made)


def test_a_detached_command_can_be_listed_read_and_ended(stack, shared):
    script = "trap 'echo bye; exit 9' TERM; echo out; echo err >&2; while :; do sleep 0.1; done"
    process = stack.cli("exec", "-d", shared.id, "bash", "-c", script).stdout.decode().strip()
    listed = json.loads(stack.cli("ps", "--json", shared.id).stdout)
    (pid,) = (str(each["pid"]) for each in listed if each["process_id"] == process)
    assert re.search(
        rf"{process} +{pid} +user +bash -c trap", stack.cli("ps", shared.id).stdout.decode()
    )

    eventually(lambda: stack.cli("logs", shared.id, pid).stderr == b"err\n")
    assert stack.cli("logs", shared.id, process[-8:]).stdout == b"out\n"
    with stack.popen("logs", "-f", shared.id, process, stdout=subprocess.PIPE) as follower:
        assert follower.stdout.readline() == b"out\n"
        stack.cli("signal", shared.id, pid)
        assert (follower.stdout.read(), follower.wait()) == (b"bye\n", 9)
    assert process.encode() not in stack.cli("ps", "-q", shared.id).stdout
    assert stack.cli("logs", shared.id, process).stdout == b"out\nbye\n"
    assert b"see berth ps" in stack.cli("logs", shared.id, pid, status=125).stderr
    stack.cli("exec", "-d", shared.id, "nonesuch", status=127)


def test_a_silent_command_has_empty_logs_and_kill_ends_its_children(stack, shared):
    script = "setsid sleep 4242 & exec sleep 1d"
    process = stack.cli("exec", "-d", shared.id, "sh", "-c", script).stdout.strip()
    assert stack.cli("logs", shared.id, process).stdout == b""
    eventually(lambda: shared.exec("pgrep", "-fx", "sleep 4242").exit_code == 0)
    stack.cli("signal", shared.id, process, "sigkill")
    stack.cli("logs", "--follow", shared.id, process, status=137)
    eventually(lambda: shared.exec("pgrep", "-fx", "sleep 4242").exit_code == 1)


def test_a_processs_output_is_read_with_an_api_key(api, shared):
    command = shared.command("sh", "-c", "echo one; read -r _; echo two", keep_stdin_open=True)
    process = f"{shared.path}/processes/{command.start().id}"

    def read(after=0, **query):
        headers = {"Last-Event-ID": str(after)}
        reply = api.request(
            "GET", f"{process}/output", 200, headers=headers, params=query, stream=True
        )
        return list(read_events(reply))

    (first,) = eventually(lambda: [event for event in read(follow="false") if event.id])
    assert output_of([first]) == b"one\n"
    api.request("POST", f"{process}/stdin", 200, data=b"\n")
    rest = read(first.id)
    assert (output_of(rest), exit_of(rest)["exit_code"]) == (b"two\n", 0)
    api.request("GET", f"{process[:-4]}zzzz/output", 400)
    api.request("GET", f"{process[:-8]}00000000/output", 404)


FILES = r"""
mkdir tree; cd tree; seq 20 > lines; printf x > newline; touch mode; echo a > gone; echo b > kind
ln -s lines link; echo c > 'a "b" é'
"""
CHANGES = r"""
cd tree; sed -i s/^7$/seven/ lines; echo >> newline; chmod +x mode; rm gone kind; ln -s mode kind
ln -sf mode link; echo d >> 'a "b" é'; touch empty; printf '\033[2J\tclear\n' > new
"""


def contents_of(tree):
    def content(path):
        return str(path.readlink()) if path.is_symlink() else path.read_bytes()

    return {path.name: (content(path), path.lstat().st_mode & 0o100) for path in tree.iterdir()}


def test_diff_gives_a_patch_from_a_checkpoint_to_the_live_sandbox(stack, api, sandbox, tmp_path):
    def checkpoints():
        listed = api.all_of(f"{sandbox.path}/snapshots")
        return {each["id"]: each["retention_tier"] for each in listed}

    api.operate("POST", f"{sandbox.path}:disable_snapshots")
    earlier = checkpoints()
    sandbox.sh(FILES)
    first = stack.cli("checkpoint", sandbox.id, "for-patch").stdout.decode().strip()
    before, after = tmp_path / "before", tmp_path / "after"
    stack.cli("cp", f"{sandbox.id}:tree", before)
    sandbox.sh(CHANGES)
    stack.cli("cp", f"{sandbox.id}:tree", after)
    sandbox.sh("mkdir tree/directory")

    patch = stack.cli("diff", "-p", "for-patch", sandbox.id, "tree").stdout
    assert b"\n-7\n+seven\n" in patch and b"/tree/directory: absent -> directory" in patch
    subprocess.run(["git", "apply", "-p4"], input=patch, cwd=before, check=True)
    assert contents_of(before) == contents_of(after)
    assert b"D\t/home/user/tree/gone\n" in stack.cli("diff", f"{sandbox.id}:for-patch").stdout
    with Terminal(stack, "diff", "-p", sandbox.id, first, "tree") as terminal:
        assert terminal.wait() == 0 and "-\\x1b[2J\tclear" in terminal.text
    assert checkpoints() == {**earlier, first: "labelled"}

    stack.cli("suspend", sandbox.id)
    kept = checkpoints()
    assert b"tree/gone" in stack.cli("diff", first, sandbox.id, "tree").stdout
    assert checkpoints() == kept and sandbox.record()["state"] == "suspended"
    assert b"no snapshot" in stack.cli("peek", f"{sandbox.id}:other", status=125).stderr
    stack.cli("forget", f"{sandbox.id}:for-patch")


def test_a_rolling_checkpoint_can_be_asked_for(api, sandbox):
    path = f"{sandbox.path}:checkpoint"
    snapshot = api.operate("POST", path, {"rolling": True})["result"]["snapshot_id"]
    assert api.get(f"/snapshots/{snapshot}")["retention_tier"] == "rolling"
    refused = api.request("POST", path, 400, json={"rolling": True, "label": "kept"})
    assert details(refused) == {"field": "rolling"}


def test_df_counts_snapshots_under_their_sandbox_and_then_alone(stack, api):
    def rows():
        return {
            row["id"] or row["name"]: row for row in json.loads(stack.cli("df", "--json").stdout)
        }

    with api.create() as sandbox:
        sandbox.sh("head -c 3M /dev/urandom > noise")
        snapshot = stack.cli("checkpoint", sandbox.id, "for-df").stdout.decode().strip()
        stored = eventually(lambda: api.get(f"/snapshots/{snapshot}")["stored_bytes"], 300)
        assert rows()[sandbox.id]["stored_bytes"] >= stored > 0
        assert eventually(lambda: rows()[sandbox.id]["disk_used_bytes"]) > 3 << 20
    assert (rows()[snapshot]["kind"], rows()[snapshot]["stored_bytes"]) == ("snapshot", stored)
    table = stack.cli("df").stdout.decode()
    assert re.search(rf"snapshot +{snapshot} +1 +[\d.]+ [KM]iB +- +for-df", table)
    assert re.search(r"^template .* seed:latest$.*^total ", table, re.M | re.S)
    stack.cli("forget", snapshot)


def test_completion_offers_names_from_the_stack(stack, api):
    def offered(*words, **options):
        return stack.cli("__complete", *words, **options).stdout.decode().split()

    with api.create(name="tabbed") as named:
        stack.cli("checkpoint", "tabbed", "tab-label")
        assert offered("exec", "-u", "root", "tab") == offered("rm", "a", "b", "tab") == ["tabbed"]
        assert offered("rollback", "tabbed", "tab") == ["tab-label"]
        assert offered("diff", "tab") == ["tabbed", "tab-label"]
        assert offered("run", "-t", "see") == ["seed"]
        api.operate("PATCH", named.path, {"name": "tabbed $(x)"})
        assert offered("rm", "tab") == [] and named.id in offered("rm", "")
    stack.cli("forget", "tab-label")


def test_login_and_contexts(stack, api, other_org, tmp_path):
    def berth(*arguments, status=0, input=None, **variables):
        environment = {"PATH": stack.environment["PATH"], "HOME": str(tmp_path), **variables}
        done = stack.cli(*arguments, status=status, input=input, env=environment)
        return (done.stderr if status else done.stdout).decode()

    def key(*options, **variables):
        return re.search(r"BERTH_TOKEN='(.*)'", berth("env", *options, **variables))[1]

    file = tmp_path / ".config/berth/contexts.json"
    assert "nothing was saved" in berth("login", api.url, input=b"wrong", status=125)
    assert not file.exists()
    berth("login", "--name=mine", f"{api.url}/", input=f"\ufeff{api.token}\r\n".encode())
    berth("login", "--name=theirs", api.url, input=other_org.token.encode())
    assert file.stat().st_mode & 0o777 == 0o600 and api.token not in berth("context", "--json")
    assert re.search(r"^theirs +true", berth("context", "ls"), re.M)

    exported = {"BERTH_URL": api.url, "BERTH_TOKEN": other_org.token}
    assert key() == key(BERTH_CONTEXT="theirs", BERTH_STATE=str(stack.state)) == other_org.token
    assert key("--context=mine", **exported) == key(BERTH_CONTEXT="mine") == api.token
    assert key(BERTH_CONTEXT="mine", **exported) == other_org.token
    assert key(BERTH_STATE=str(stack.state)) == api.token
    assert key("--state", stack.state, BERTH_CONTEXT="theirs") == api.token
    berth("context", "use", "mine")
    assert key() == api.token and key(**exported) == other_org.token

    assert "current context is local" in berth("logout")
    assert api.token not in file.read_text() and "no stack" in berth("ls", status=125)
    (file.parent / "client.json").write_bytes((stack.state / "client.json").read_bytes())
    assert key() == key("--context=local", **exported) == api.token


def test_only_one_of_several_renames_gets_the_name(stack, api, sandbox, shared):
    with ExitStack() as running:
        # Both are accepted before either is carried out.
        with stalled(stack, "berth-scheduler"):
            renames = [
                running.enter_context(stack.popen("update", "--name=contested", each.id))
                for each in (sandbox, shared)
            ]
            queued = "SELECT count(*) FROM operations WHERE arguments ->> 'name' = 'contested'"
            eventually(lambda: stack.sql(queued) == "2")
        assert sorted(rename.wait() for rename in renames) == [0, 125]
    assert [each["name"] for each in api.all_of("/sandboxes")].count("contested") == 1
    for each in (sandbox, shared):
        stack.cli("update", "--name=", each.id)
    assert b"no sandbox ''" in stack.cli("exec", "", "true", status=125).stderr


def test_a_mistake_about_a_sandbox_names_the_next_step(stack, api):
    def refusal(*arguments):
        (line,) = stack.cli(*arguments, status=125).stderr.decode().splitlines()
        return line

    assert "see berth template ls" in refusal("create", "-t", "nonesuch")
    assert "berth login" in refusal("ls", "--token=wrong")
    with api.create(name="mistaken") as sandbox:
        assert "did you mean 'mistaken'?" in refusal("exec", "mistkaen", "true")
        assert "use berth signal" in refusal("kill", "mistaken", "412")
        assert sandbox.record()["state"] == "running"

        snapshot = stack.cli("checkpoint", "mistaken").stdout.decode().strip()
        assert "no snapshot 'snap'" in refusal("rollback", "mistaken", "snap")
        assert "no snapshot 'nonesuch'" in refusal("forget", "nonesuch", snapshot)
        assert snapshot.encode() not in stack.cli("snapshots", "-q").stdout

        assert "no sandbox 'nonesuch'" in refusal("pause", "nonesuch", "mistaken")
        assert "is paused; resume it with berth wake" in refusal("exec", "mistaken", "true")
        stack.cli("kill", "mistaken")
        assert "is stopped; boot it with berth start" in refusal("cp", "mistaken:file", "-")
        assert "is stopped; boot it with berth start mistaken" in refusal("wake", "mistaken")


def test_a_timeout_is_explained_on_a_terminal_too(stack, shared):
    with Terminal(stack, "exec", "-it", "--timeout=0.2s", shared.id, "sleep", "600") as terminal:
        assert terminal.wait() == 137 and "ran past its timeout" in terminal.text
