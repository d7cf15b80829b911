"""From a denial to a fix: the hint, `berth allow` and `deny`, lists, and following the audit."""

import json
import os
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import WAIT, Api, Sandbox, details
from support.clients.mcp import McpClient
from support.guest import act
from support.waiting import eventually

from .guests import decision, policy, probe, set_policy
from .internet import BANNER_PORT, ECHO_PORT, PRIVATE, SHARED


def reaches(guest, host):
    return "hello from" in probe(guest, f"get('{host}')")


def egress_of(sandbox):
    return sandbox.api.get(f"{sandbox.path}/network-policy")["egress"]


def complaint(stack, *arguments, status=0):
    return stack.cli(*arguments, status=status).stderr.decode()


def failure_of(stack, sandbox, script):
    return complaint(stack, "exec", sandbox.id, "--", "bash", "-c", f"{script}; exit 9", status=9)


def test_the_command_in_the_hint_fixes_the_failure(stack, guest):
    set_policy(guest, None)
    assert not reaches(guest, "earlier.test")
    script = f"curl -fs http://allowed.test/hello; head -n 1 < /dev/tcp/other.test/{BANNER_PORT}"
    script = f"({script}) 2> /dev/null"
    lines = failure_of(stack, guest, script).splitlines()
    assert lines == [
        "berth: allowed.test:80 was denied by egress.default_action",
        f"berth: other.test:{BANNER_PORT} was denied by egress.default_action",
        "berth: if you trust these hosts, run:",
        f"  berth allow {guest.id} allowed.test other.test:{BANNER_PORT}",
    ]
    stack.cli(*shlex.split(lines[-1])[1:])
    fixed = stack.cli("exec", guest.id, "--", "bash", "-ec", script)
    assert fixed.stdout.startswith(b"hello from allowed.test")
    assert failure_of(stack, guest, script) == ""
    assert complaint(stack, "exec", guest.id, "--", "curl", "-s", "http://tolerated.test") == ""


def test_the_hint_outlasts_a_late_audit(stack, guest):
    def is_running():
        return "late.test" in guest.api.request("GET", f"{guest.path}/processes", 200).text

    set_policy(guest, None)
    scheduler = stack.pid_of("berth-scheduler")
    command = [stack.program, "exec", guest.id, "--", "sh", "-c", "read -r _; curl -f late.test"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=stack.environment, **pipes) as client:
        eventually(is_running)
        os.kill(scheduler, signal.SIGSTOP)
        try:
            client.stdin.close()
            assert any(b"403" in line for line in client.stderr)
            eventually(lambda: not is_running())
        finally:
            os.kill(scheduler, signal.SIGCONT)
        assert client.stderr.read().endswith(f"berth allow {guest.id} late.test\n".encode())


def test_the_hint_of_berth_run_gives_options(stack):
    said = complaint(stack, "run", "--", "curl", "-fs", "http://allowed.test/hello", status=22)
    assert said.endswith("add to berth run:\n  --allow allowed.test\n")


def test_the_hint_suggests_only_what_helps_and_is_safe(stack, guest):
    set_policy(guest, policy("private.test", "allowed.test"))
    for name in ("all", "--help.test", "$(reboot).test"):
        labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        query = b"\0\1\1\0\0\1\0\0\0\0\0\0" + labels + b"\0\0\1\0\1"
        guest.put(f"/tmp/query-{len(name)}", query)
    said = failure_of(
        stack,
        guest,
        f"for query in /tmp/query-*; do cat $query > /dev/udp/{SHARED}/53; done;"
        f"echo > /dev/udp/udp.test/{ECHO_PORT};"
        f"curl -s http://private.test http://{PRIVATE} > /dev/null;"
        "curl -s -H 'Host: other.test' http://allowed.test > /dev/null",
    )
    for denial in ("of all", "of --help.test", "udp.test:7 (UDP)", "private.test:80", PRIVATE):
        assert denial in said
    assert "platform (private address)" in said and "Host is not that name" in said
    assert "berth allow" not in said and "reboot" not in said


def test_the_audit_suggests_what_the_summary_does(guest):
    set_policy(guest, policy("allowed.test"))
    assert reaches(guest, "allowed.test")
    guest.exec("bash", "-c", "curl -s suggested.test dotless; echo > /dev/udp/suggested.test/7")
    summary = guest.api.get(f"{guest.path}/denials")["denials"]
    audit = list(guest.api.all_of(f"{guest.path}/egress", suggest="true"))
    for denial in summary:
        assert any(denial.items() <= each.items() for each in audit), denial
    assert "suggested.test" in {each["allow"] for each in audit}
    assert {each["allow"] for each in audit if each["verdict"] == "allow"} == {None}
    assert {each["allow"] for each in audit if each["host"] == "dotless"} == {None}


def test_only_one_of_the_writers_that_expect_a_policy_replaces_it(guest):
    def replace(expected, new, status=202):
        change = {"network_policy": {"mode": "set", "policy": new, "expected": expected}}
        client = Api(guest.api.url, guest.api.token)
        return client.request("PATCH", guest.path, status, json=change, headers=WAIT).json()

    set_policy(guest, None)
    candidates = [policy(f"n{i}.test") for i in range(6)]
    with ThreadPoolExecutor(len(candidates)) as pool:
        replies = list(pool.map(lambda new: replace({}, new), candidates))
    errors = [reply["operation"]["terminal_error_code"] for reply in replies]
    assert errors.count("failed_precondition") == len(candidates) - 1
    winner = candidates[errors.index(None)]
    assert egress_of(guest) == winner["egress"]

    assert replace({}, winner)["operation"]["state"] == "succeeded"
    assert replace(winner, policy("allowed.test"))["operation"]["state"] == "succeeded"
    assert reaches(guest, "allowed.test")
    proxy = {"address": "proxy.test:1080", "username": "user", "password": "not-to-be-stored"}
    for bad, field in (
        ("text", "expected"),
        (policy("a\0.test"), "expected.egress.allow"),
        (policy(egress_proxy=proxy), "expected.egress_proxy.password"),
    ):
        assert f"network_policy.{field}" in replace(bad, winner, 400)["message"]


def test_the_hint_is_short_when_much_was_denied(stack, guest):
    set_policy(guest, None)
    said = failure_of(stack, guest, "curl -s 'http://n[1-25].test' > /dev/null")
    assert said.count("was denied by") == 20 and "more was denied; see berth egress" in said
    reply = guest.api.get(f"{guest.path}/denials")
    assert reply["truncated"] and len(reply["denials"]) == 20


@pytest.mark.parametrize("wider", ["a.wild.test", "*.wild.test", "all"])
def test_the_last_word_on_a_host_holds(stack, guest, wider):
    set_policy(guest, None)
    stack.cli("allow", guest.id, wider)
    for verb in ("deny", "allow", "deny"):
        stack.cli(verb, guest.id, "A.wild.test")
        assert reaches(guest, "a.wild.test") == (verb == "allow")
        assert reaches(guest, "b.wild.test") == (wider != "a.wild.test")
    assert "a.wild.test stays denied" in complaint(stack, "allow", guest.id, "*.wild.test")
    assert not reaches(guest, "a.wild.test")


def test_an_exception_to_a_denial_works_or_says_why_not(stack, guest):
    set_policy(guest, policy(default="allow", deny=[{"wildcard_domain": "*.wild.test"}]))
    stack.cli("allow", guest.id, "a.wild.test")
    assert reaches(guest, "a.wild.test") and not reaches(guest, "b.wild.test")

    given = policy({"wildcard_domain": "*.test"}, deny=[{"wildcard_domain": "*.wild.test"}])
    set_policy(guest, given)
    said = complaint(stack, "allow", guest.id, "other.example", "a.wild.test", status=125)
    assert "cannot allow a.wild.test" in said and "denies *.wild.test wins" in said
    assert egress_of(guest) == given["egress"]


def test_a_denial_resets_open_connections(guest):
    set_policy(guest, policy({"ip": SHARED}))
    assert probe(guest, f"keep('cut', '{SHARED}', {ECHO_PORT})") == "\0ping"
    guest.api.operate("POST", f"{guest.path}:deny", {"hosts": [f"{SHARED}:{ECHO_PORT}"]})
    assert probe(guest, "echo('cut')") == "<reset>"
    assert reaches(guest, SHARED)


def test_changes_at_once_all_take_effect(stack, guest):
    old, new = ([f"{age}{i}.test" for i in range(12)] for age in ("old", "new"))
    set_policy(guest, policy(*old))
    changes = [("deny", host) for host in old] + [("allow", host) for host in new]
    with ThreadPoolExecutor(len(changes)) as pool:
        list(pool.map(lambda change: stack.cli(change[0], guest.id, change[1]), changes))
    egress = egress_of(guest)
    assert {rule["domain"] for rule in egress["allow"]} == set(new)
    assert {rule["domain"] for rule in egress["deny"]} == set(old)


@pytest.mark.slow
def test_secrets_are_kept_and_a_suspended_sandbox_can_be_changed(stack, api, internet):
    internet.expected = b"Bearer kept-through-edits"
    (internet.home / "members").write_text("for key holders")
    stack.cli("secret", "set", "KEPT", "--host", "api.test", input=b"kept-through-edits")
    made = stack.cli("create", "--secret", "KEPT", "--allow", "other.test").stdout.decode()
    fetch = "curl -s https://api.test/packages/members http://{allowed,other}.test/hello"
    with Sandbox(api, made.strip()) as sandbox:
        act(sandbox, "suspend")
        stack.cli("allow", sandbox.id, "allowed.test")
        stack.cli("deny", sandbox.id, "other.test")
        assert sandbox.record()["state"] == "suspended"
        act(sandbox, "wake")
        assert sandbox.sh(fetch).startswith("for key holdershello from allowed.testberth: other")
        stack.cli("update", sandbox.id, "--allow", "other.test")
        replies = sandbox.sh(fetch)
        assert replies.startswith("for key holdersberth: allowed")
        assert replies.endswith("hello from other.test")
    stack.cli("secret", "rm", "KEPT")


def test_a_policy_from_e2b_can_be_changed(stack, api, guest):
    """There, allow rules win over deny rules."""
    reply = api.session.put(
        f"{api.url}/sandboxes/{guest.id.removeprefix('sbx_').replace('-', '')}/network",
        json={"allowOut": ["*.wild.test"], "denyOut": ["0.0.0.0/0"]},
        headers={"X-API-Key": api.token},
    )
    assert reply.status_code == 204, reply.text
    stack.cli("deny", guest.id, "a.wild.test")
    stack.cli("allow", guest.id, "allowed.test")
    reached = [reaches(guest, f"{name}.test") for name in ("a.wild", "b.wild", "allowed", "other")]
    assert reached == [False, True, True, False]


def test_following_has_no_gap_or_repeat(stack, api, tmp_path):
    output = tmp_path / "followed"
    with api.create(network_policy=policy("allowed.test")) as sandbox, output.open("w") as file:
        sandbox.sh("curl -s http://before.test http://allowed.test/hello")
        decision(sandbox, host="before.test", protocol="http")
        command = [stack.program, "egress", "--follow", "--json", sandbox.id]
        follower = subprocess.Popen(command, env=stack.environment, stdout=file)
        try:
            sandbox.sh("curl -s 'http://during[1-20].test' http://allowed.test/hello")
            eventually(lambda: "during20.test" in output.read_text())
            os.kill(stack.pid_of("berth-api"), signal.SIGKILL)
            eventually(lambda: stack.cli("ls", status=None).returncode == 0)
            sandbox.sh("curl -s http://after.test")
            decision(sandbox, host="after.test", protocol="http")
            sandbox.delete()
            assert follower.wait(120) == 0
        finally:
            follower.kill()
    followed = [json.loads(line) for line in output.read_text().splitlines()]
    listed = list(api.all_of(f"{sandbox.path}/egress"))

    def summary(decisions):
        return sorted((d["decision_id"], d["host"], d["port"], d["verdict"]) for d in decisions)

    assert summary(followed) == summary(listed) and followed[-1].keys() == listed[-1].keys()
    lines = stack.cli("egress", "-f", sandbox.id).stdout.decode().splitlines()
    assert len(lines) == len(listed) + 1
    assert lines[-1].split()[1:] == ["deny", "http", "after.test", "80", "egress.default_action"]


def test_a_list_belongs_to_its_organization(stack, api, other_org):
    body = {"hosts": ["Allowed.TEST.", "*.wild.test:443", "allowed.test", "Bücher.test"]}
    hosts = ["allowed.test", "*.wild.test:443", "xn--bcher-kva.test"]
    assert api.request("PUT", "/host-lists/mine", 200, json=body).json()["hosts"] == hosts
    stack.cli("hosts", "set", "mine", "@mine", SHARED)
    assert api.get("/host-lists/mine")["hosts"] == [*hosts, SHARED]
    assert stack.cli("hosts", "show", "@mine").stdout.decode().split() == [*hosts, SHARED]
    assert stack.cli("hosts", "ls").stdout.splitlines()[1].split()[:2] == [b"mine", b"4"]
    assert [each["name"] for each in api.all_of("/host-lists")] == ["mine"]

    assert other_org.get("/host-lists")["data"] == []
    for method in ("GET", "DELETE"):
        other_org.request(method, "/host-lists/mine", 404)
    other_org.request("PUT", "/host-lists/theirs", 400, json={"hosts": ["@mine"]})
    api.request("DELETE", "/host-lists/mine", 204)
    assert "no list of hosts named mine" in complaint(stack, "hosts", "rm", "mine", status=125)


def test_a_list_works_wherever_a_host_does(stack, api, guest):
    stack.cli("hosts", "set", "sites", "allowed.test", "*.wild.test")
    rules = [{"domain": "allowed.test"}, {"wildcard_domain": "*.wild.test"}]
    set_policy(guest, None)
    api.operate("POST", f"{guest.path}:allow", {"hosts": ["@sites"]})
    assert reaches(guest, "a.wild.test")
    stack.cli("deny", guest.id, "@sites")
    assert egress_of(guest) == {"default_action": "deny", "allow": [], "deny": rules}
    stack.cli("update", guest.id, "--allow", "@sites")
    assert egress_of(guest) == {"default_action": "deny", "allow": rules, "deny": []}
    stack.cli("run", "--allow", "@sites", "--", "curl", "-f", "http://allowed.test/hello")
    with (
        McpClient.by_stdio(stack, "--allow", "@sites") as agent,
        Sandbox(api, agent.call("create_sandbox")) as made,
    ):
        assert egress_of(made)["allow"] == rules

    stack.cli("hosts", "set", "sites", "other.test")
    stack.cli("hosts", "rm", "sites")
    assert egress_of(guest)["allow"] == rules
    for command in (["create"], ["mcp"], ["template", "build", "unbuilt", "--from", "seed"]):
        said = complaint(stack, *command, "--allow", "@sites", status=125)
        assert "no list of hosts named sites" in said


@pytest.mark.parametrize(
    "content",
    [
        b"# Ours\na.test  # the first\n\n\t*.b.test:443 \n",
        b"\xef\xbb\xbfa.test\r\n*.b.test:443",
        "a.test\u00a0\r\n*.b.test:443\r\n".encode("utf-16"),
        b'# caf\xe9\r"a.test";;\r"*.b.test:443";;\r',
        b"A.test, *.b.test:443, a.test\n",
    ],
)
def test_a_list_is_read_from_a_file_as_people_save_it(stack, tmp_path, content):
    (tmp_path / "hosts.txt").write_bytes(content)
    for source, typed in ((tmp_path / "hosts.txt", None), ("-", content)):
        stack.cli("hosts", "set", "saved", "--file", source, input=typed)
        assert stack.cli("hosts", "show", "saved").stdout == b"a.test\n*.b.test:443\n"
        stack.cli("hosts", "rm", "saved")


def test_bad_input_is_refused_with_its_cause(stack, api, guest, other_org):
    set_policy(guest, policy("allowed.test"))
    for host, cause in (
        ("https://a.test/", "is a URL"),
        ("a.test:99999", "has a port"),
        ("@../sandboxes", "is not the name of a list"),
    ):
        for command in (["allow", guest.id], ["hosts", "set", "bad"], ["create", "--allow"]):
            assert cause in complaint(stack, *command, host, status=2)
        refusal = api.request("POST", f"{guest.path}:deny", 400, json={"hosts": ["ok.test", host]})
        assert cause in refusal.text and details(refusal)["field"] == "hosts"
    assert "not the name of a list" in complaint(stack, "hosts", "set", "a b", "a.test", status=2)
    api.request("PUT", "/host-lists/a%20b", 400, json={"hosts": ["a.test"]})
    assert "cannot have 'all'" in complaint(stack, "hosts", "set", "bad", "all", status=125)
    for content, cause in (
        (b"a.test\nb.test our mirror\n", b"line 2: 'b.test our mirror' has a space"),
        (b"# nothing yet\n", b"has no hosts"),
    ):
        refused = stack.cli("hosts", "set", "bad", "-f", "-", input=content, status=125)
        assert cause in refused.stderr
    api.request("GET", "/host-lists/bad", 404)

    many = [f"n{i}.test" for i in range(1024)]
    assert "0 to 1024 items" in complaint(stack, "allow", guest.id, *many, status=125)
    other_org.request("POST", f"{guest.path}:allow", 404, json={"hosts": ["all"]})
    other_org.request("GET", f"{guest.path}/denials", 404)
    assert egress_of(guest) == policy("allowed.test")["egress"]
