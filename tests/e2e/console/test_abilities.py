"""The console's policies, ports, processes, secrets and snapshots, and its narrow layout."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.api import Sandbox
from support.clients.browser import ESCAPED, HOSTILE, PAGE
from support.guest import act
from support.templates import Build
from support.waiting import eventually

from e2e.guest.test_ports import visit

# The controls and texts that are not wholly within the window's width.
CUT_OFF = """[...document.querySelectorAll("a, button, input, select, time, td, summary > *")]
    .filter((each) => each.checkVisibility())
    .filter((each) => each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.outerHTML)"""


def policy_of(sandbox):
    return sandbox.api.get(f"{sandbox.path}/network-policy")


def test_a_denied_host_is_allowed_from_its_row_and_the_policy_is_edited(api, console, hostile):
    page = console.page
    hostile.exec("getent", "hosts", "all")
    hostile.exec("bash", "-c", "exec 3<> /dev/tcp/db.example.com/5432; echo SSH-2.0 >&3; cat <&3")
    console.go(f"/sandboxes/{hostile.id}/egress")
    console.press("Allow", console.row("db.example.com:5432"))
    api.operate("POST", f"{hostile.path}:deny", {"hosts": ["kept.example.com"]})
    console.confirm("Allow")
    assert policy_of(hostile)["egress"]["allow"] == [{"domain": "db.example.com", "ports": [5432]}]
    expect(page.locator(".policy code")).to_have_text(["db.example.com:5432", "kept.example.com"])
    expect(console.row("db.example.com:5432").last).to_contain_text("Now in the policy")
    everything = page.get_by_role("row").filter(has=page.get_by_text("all", exact=True))
    expect(everything.first).to_contain_text("deny")
    expect(everything.get_by_role("button")).to_have_count(0)

    console.press("Deny hosts")
    page.keyboard.type("bad.example.com")
    console.confirm("Deny")
    console.press("Edit")
    editor, alert = console.dialog.get_by_label("Policy"), console.dialog.get_by_role("alert")
    assert json.loads(editor.input_value()) == policy_of(hostile)
    assert policy_of(hostile)["egress"]["deny"][1:] == [{"domain": "bad.example.com"}]

    console.expected.append("status of 400")
    for text, message in (("{", "not valid JSON"), ('{"egres": {}}', "egres")):
        editor.fill(text)
        console.press("Save")
        expect(alert).to_contain_text(message)
    edited = {"egress": {"allow": [{"domain": "edited.example.com"}]}}
    editor.fill(json.dumps(edited))
    with console.holding(f"{hostile.path}$", "PATCH") as held:
        console.press("Save")
        saving = held.next()
        api.operate("POST", f"{hostile.path}:allow", {"hosts": ["meanwhile.example.com"]})
        saving.continue_()
        expect(alert).to_contain_text("has changed since you opened it")
        expect(alert).to_be_in_viewport(ratio=1)
        expect(console.dialog.locator("pre")).to_contain_text("meanwhile.example.com")
        assert {"domain": "meanwhile.example.com"} in policy_of(hostile)["egress"]["allow"]

        console.expected.append("ERR_CONNECTION_RESET")
        console.press("Save")
        held.lose_reply()
        expect(alert).to_have_text("Berth cannot be reached.")
    console.confirm("Save")
    assert policy_of(hostile) == edited


def test_a_port_is_opened_visited_and_closed(console, hostile):
    page = console.page
    hostile.put("index.html", "served")
    server = hostile.command("python3", "-m", "http.server", "8000").start()
    console.go(f"/sandboxes/{hostile.id}/ports")
    expect(page.get_by_text("No port is open")).to_be_visible()
    console.press("Open a port")
    page.keyboard.type("8000\n")
    expect(console.row("8000")).to_contain_text("private")
    link = console.row("8000").get_by_role("link")
    expect(link).to_have_attribute("rel", "noopener noreferrer")
    url = link.get_attribute("href")
    eventually(lambda: visit(url).text == "served")
    assert visit(url.partition("?")[0]).status_code == 401

    console.press("Close", console.row("8000"))
    console.confirm("Close the port")
    expect(page.get_by_text("No port is open")).to_be_visible()
    assert visit(url).status_code == 404
    hostile.api.post(f"{server.path}:kill")


def test_processes_are_listed_ended_and_killed(api, console, hostile):
    page = console.page
    polite = hostile.command("sleep", "4321").start()
    script = "trap '' TERM; touch deaf; sleep 8765"
    stubborn = hostile.command("sh", "-c", script, PAGE).start()
    eventually(lambda: hostile.fetch("deaf"))
    console.go(f"/sandboxes/{hostile.id}/processes")
    expect(console.row("8765")).to_contain_text(PAGE)
    for row, verb in (("sleep 4321", "End"), ("8765", "End"), ("8765", "Kill")):
        console.press(verb, console.row(row))
        console.confirm(verb)
    assert [eventually(lambda p=p: api.get(p.path).get("signal")) for p in (polite, stubborn)] == [
        15,
        9,
    ]
    console.press("Refresh")
    expect(page.get_by_text("No command is running")).to_be_visible()

    page.keyboard.press("9")
    expect(page.get_by_text("This sandbox has no desktop")).to_be_visible()


def test_a_secret_is_set_given_to_a_sandbox_rotated_and_deleted(stack, api, console):
    page = console.page

    def sealed():
        return stack.sql("SELECT sealed FROM credentials WHERE name = 'CONSOLE_KEY'")

    page.keyboard.press("e")
    console.press("New secret")
    for text in ("CONSOLE_KEY", "first-value", "api.example.com", "\n", "X-Api-Key"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    console.confirm("Save")
    expect(console.row("CONSOLE_KEY")).to_contain_text("api.example.comX-Api-Key: …")
    first = sealed()
    console.press("Rotate", console.row("CONSOLE_KEY"))
    expect(page.get_by_label("New value")).to_have_attribute("type", "password")
    page.keyboard.type("second-value")
    console.confirm("Rotate")
    assert sealed() not in ("", first)
    assert not re.search(
        "(first|second)-value", page.content() + str(console.context.storage_state())
    )

    console.go("/sandboxes")
    console.press("New sandbox")
    console.dialog.get_by_label("Hosts that it may reach").fill(
        "192.0.2.1, 198.51.100.0/24 db.example.com:5432,all"
    )
    console.dialog.get_by_label("CONSOLE_KEY").check()
    console.confirm("Create")
    with Sandbox(api, page.url.split("/")[-1]) as sandbox:
        policy = policy_of(sandbox)
        assert policy["egress"]["default_action"] == "allow"
        assert policy["egress"]["allow"] == [
            {"ip": "192.0.2.1"},
            {"cidr": "198.51.100.0/24"},
            {"domain": "db.example.com", "ports": [5432]},
            {"domain": "api.example.com", "ports": [443]},
        ]
        [rule] = policy["network_credential_rules"]
        assert rule["credential_header_bindings"][0]["header_name"] == "X-Api-Key"

        console.expected.append("status of 412")
        console.go("/secrets")
        console.press("Delete", console.row("CONSOLE_KEY"))
        console.press("Delete", console.dialog)
        expect(console.dialog.get_by_role("alert")).to_contain_text(sandbox.id)
    console.confirm("Delete")
    assert not sealed()


def test_a_fork_and_a_labelled_checkpoint_outlive_what_they_came_from(api, console):
    page = console.page
    with api.create(name="origin " + "long " * 40) as origin:
        origin.put("kept", "from the origin")
        forked = act(origin, "fork")
        with Sandbox(api, *forked["sandbox_ids"]) as fork:
            name = origin.record()["name"]
            expect(console.row(fork.id[-8:]).get_by_title(f"fork of {name}")).to_be_visible()
            console.go(f"/sandboxes/{fork.id}")
            expect(page.get_by_role("link", name="origin long")).to_have_attribute("title", name)
            expect(page.get_by_text("suspend after 6 hours")).to_be_visible()

            console.go(f"/sandboxes/{origin.id}/checkpoints")
            expect(page.locator(".tree").get_by_role("link", name=fork.id[-8:])).to_be_visible()
            console.press("Forget")
            console.confirm("Forget")
            expect(page.locator(".detached").get_by_role("link")).to_have_text(fork.id[-8:])
        snapshot = act(origin, "checkpoint", label=f"outlives {HOSTILE}")["snapshot_id"]
        console.go("/snapshots")

    page.get_by_label("Filter").fill("deleted outlives")
    row = console.row(f"outlives {ESCAPED}")
    console.press("Files", row)
    expect(console.dialog.get_by_role("button", name="kept")).to_be_visible()
    page.keyboard.press("Escape")
    console.press("New sandbox", row)
    console.confirm("Create")
    with Sandbox(api, page.url.split("/")[-1]) as revived:
        assert revived.fetch("kept").text == "from the origin"
        console.go("/snapshots")
    console.press("Forget", row)
    console.expected.append(f"(ERR_CONNECTION_RESET|status of 404).*{snapshot}")
    console.confirm_with_lost_reply("Forget", f"/snapshots/{snapshot}$")
    api.request("GET", f"/snapshots/{snapshot}", 404)


def test_every_page_fits_a_narrow_window(console, hostile):
    page = console.page
    hostile.put("a-long-name-" * 20, "x")
    hostile.exec("getent", "hosts", "a-long-name." * 8 + "example.com")
    act(hostile, "checkpoint", label="a long label " * 15)
    sandbox = f"/sandboxes/{hostile.id}"
    for path, content in {
        "/sandboxes": "tbody",
        "/snapshots": "tbody",
        "/templates": "tbody",
        "/nodes": "tbody",
        sandbox: ".graph",
        f"{sandbox}/files": "tbody",
        f"{sandbox}/checkpoints": ".tree",
        f"{sandbox}/egress": "tbody",
        f"{sandbox}/events": "summary:has-text('a-long-name')",
        f"{sandbox}/terminal": "iframe",
    }.items():
        console.go(path)
        expect(page.locator(content).first).to_be_visible()
        for width in (900, 380):
            page.set_viewport_size({"width": width, "height": 640})
            assert page.evaluate(CUT_OFF) == [], path
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
    console.shell("seq 100; echo last-$((6 * 7))")
    expect(console.screen.get_by_text("last-42")).to_be_in_viewport()
    expect(page.locator("iframe")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_a_built_templates_size_is_what_is_on_its_disk(api, console):
    def release_of(name):
        Build(api, name, start_command="true sized").finish()
        return api.get(f"/templates/{name}")["variants"][0]

    built, cached = release_of("sized"), release_of("sized-again")
    assert 50 << 20 < built["artifact_size_bytes"] == cached["artifact_size_bytes"] < 2 << 30
    small = {"template": "sized", "resources": {"disk_mib": 4096}}
    assert "8192" in api.post("/sandboxes", small, 400)["message"]
    console.go("/templates")
    expect(console.row("sized-again").first).to_contain_text(re.compile(r"\d+ MiB8 GiB"))
    for name in ("sized", "sized-again"):
        api.request("DELETE", f"/templates/{name}", 204)
