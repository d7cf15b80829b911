"""Signing in to the console, and its main pages."""

import re
from datetime import datetime
from pathlib import Path

import requests
from playwright.sync_api import expect
from support import contract
from support.api import Api, Sandbox, b64
from support.clients.browser import ESCAPED, HOSTILE, PAGE
from support.stack import read_or_empty
from support.waiting import eventually


def redeem(api, code, status=200):
    return api.post("/sign-ins:redeem", {"code": code}, status, token="none")


def new_code(api):
    return api.post("/sign-ins", status=201)["code"]


def test_the_pages_are_served_under_a_strict_policy(api):
    for path in ("/", "/console/main.js", "/console/xterm.js", "/console/screen.html"):
        response = requests.get(api.url + path)
        contract.check(response)
        policy = response.headers["Content-Security-Policy"]
        assert response.status_code == 200 and "default-src 'none'; script-src 'self';" in policy
        assert ("unsafe" in policy) == ("connect-src" not in policy) == path.endswith(".html")
    assert requests.get(f"{api.url}/console/..%2fopenapi.json").status_code == 404


def test_a_code_works_once_and_its_token_ends_with_its_key(stack, api):
    made = api.post("/api-keys", {"name": "browser"}, 201)
    member = Api(api.url, made["secret"])
    code, late = new_code(member), new_code(member)
    api.request("GET", "/sandboxes", 401, token=code)
    token = redeem(api, code)["token"]
    redeem(api, code, 401)
    redeem(api, token, 401)
    assert token not in stack.sql("SELECT * FROM sign_ins")

    api.get("/sandboxes", token=token)
    api.request("GET", "/nodes", 403, token=token)
    api.request("POST", "/sign-ins", 403, token=token)
    member.request("DELETE", "/sign-ins/current", 404)
    api.request("DELETE", f"/api-keys/{made['api_key']['id']}", 204)
    api.request("GET", "/sandboxes", 401, token=token)
    redeem(api, late, 401)


def test_a_stream_of_events_ends_with_its_key(api):
    made = api.post("/api-keys", {"name": "listener"}, 201)
    with api.request("GET", "/events", 200, token=made["secret"], stream=True) as stream:
        api.request("DELETE", f"/api-keys/{made['api_key']['id']}", 204)
        assert stream.text.startswith(": alive")


def test_codes_and_tokens_expire(stack, api):
    code, token = new_code(api), redeem(api, new_code(api))["token"]
    stack.sql("UPDATE sign_ins SET expires_at = now()")
    redeem(api, code, 401)
    api.request("GET", "/sandboxes", 401, token=token)


def test_berth_open_signs_in_without_the_key(stack, api, signed_out, hostile, tmp_path):
    opener = tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/link\n')
    opener.chmod(0o755)
    desktop = {"BROWSER": "any", "PATH": f"{tmp_path}:{stack.environment['PATH']}"}
    link = stack.cli("open", hostile.id, env={**stack.environment, **desktop}).stdout.decode()
    opened = Path(eventually(lambda: read_or_empty(tmp_path / "link")).strip())
    assert opened.stat().st_mode & 0o777 == 0o600 and api.token not in link

    page = signed_out.page
    page.goto(opened.as_uri(), wait_until="commit")
    expect(page.get_by_role("heading", level=1)).to_contain_text(ESCAPED)
    signed_out.requested.remove(opened.as_uri())
    assert page.url == f"{api.url}/#/sandboxes/{hostile.id}" and not signed_out.context.cookies()
    [stored] = page.evaluate("Object.values(localStorage).map((text) => JSON.parse(text))")
    assert api.token not in str(stored)

    signed_out.expected.append("status of 401")
    signed_out.press("Sign out")
    expect(page.get_by_label("API key")).to_be_focused()
    api.request("GET", "/sandboxes", 401, token=stored["token"])
    page.goto(link.strip())
    expect(page.get_by_role("alert")).to_contain_text("has been used or has expired")


def test_a_link_into_another_organization_is_noticed(stack, api, console):
    console.page.goto(f"{api.url}/#code={new_code(stack.new_organization('console-others'))}")
    expect(console.page.get_by_text("That link has signed you out of")).to_be_visible()
    expect(console.page.get_by_title("Organization")).to_have_text("console-others")


def test_a_member_pastes_a_key_and_sees_only_its_own(stack, api, signed_out, hostile):
    member, page = stack.new_organization("console-members"), signed_out.page
    signed_out.expected += ["status of 401", f"status of 404.*{hostile.id}"]
    page.goto(api.url)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The API key is not valid")
    page.get_by_label("API key").fill(f" {member.token} ")
    page.keyboard.press("Enter")

    expect(page.get_by_text("No sandboxes yet")).to_be_visible()
    expect(page.get_by_label("Sections").get_by_role("link")).to_have_text(
        ["Sandboxes", "Snapshots", "Secrets", "Templates"]
    )
    for section in ("snapshots", "secrets"):
        signed_out.go(f"/{section}")
        expect(page.get_by_text(f"No {section} yet")).to_be_visible()
    signed_out.go("/templates")
    expect(page.get_by_text("No builds yet")).to_be_visible()
    signed_out.go("/nodes")
    expect(page.get_by_text("There is no such page")).to_be_visible()
    signed_out.go(f"/sandboxes/{hostile.id}")
    expect(page.get_by_role("alert")).to_contain_text("There is no sandbox")

    [key] = [key for key in api.all_of("/api-keys") if key["name"] == "console-members"]
    api.request("DELETE", f"/api-keys/{key['id']}", 204)
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_sandbox_is_made_and_managed_by_keyboard(api, console):
    page = console.page
    # A request may cross with the pause or the deletion.
    console.expected.append(r"status of 40[49].*/sandboxes/sbx_")
    page.keyboard.press("n")
    page.keyboard.type("typed\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("typedrunning")
    with Sandbox(api, page.url.split("/")[-1]) as sandbox:
        page.keyboard.press("s")
        expect(page.get_by_label("Filter")).to_be_visible()
        page.keyboard.type("/typed")
        expect(page.locator("tbody tr")).to_have_count(1)
        page.keyboard.press("Tab")
        for key in ("j", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(console.row("typed")).to_contain_text("paused")
        expect(page.get_by_role("button", name="Wake")).to_be_focused()

        console.go(f"/sandboxes/{sandbox.id}/files")
        expect(page.get_by_text("This sandbox is paused")).to_be_visible()
        api.operate("POST", f"{sandbox.path}:wake")
        expect(page.get_by_label("Path")).to_have_text("/home/user")

        page.get_by_role("button", name="Delete").first.click()
        console.confirm("Delete")
        expect(page.get_by_role("heading", level=1)).to_have_text("Sandboxes")
        api.request("GET", sandbox.path, 404)


def test_the_terminal_keeps_output_as_text(api, console, hostile):
    page = console.page
    hostile.put("/tmp/noise", f"\x1b]0;{PAGE}\x07\x1b[38;2;1;2;3m{PAGE}\x1b[0m é\n".encode())
    console.go(f"/sandboxes/{hostile.id}/terminal")
    console.shell("x=kept")
    page.keyboard.type("cat /tmp/noise; echo $((6 * 7))")
    keypress = {"type": "char", "text": "ü"}
    console.context.new_cdp_session(page).send("Input.dispatchKeyEvent", keypress)
    page.keyboard.press("Enter")
    expect(console.screen).to_contain_text(re.compile(r"alert\(1\)</script><img.*é.*42ü"))
    assert page.title() == f"{ESCAPED} · Berth"

    def columns():
        console.shell("stty size > /tmp/size; echo done-$((++n))")
        expect(console.screen).to_contain_text(f"done-{next(counter)}")
        return int(hostile.sh("cat /tmp/size").split()[1])

    counter = iter(range(1, 1000))
    wide = columns()
    assert wide > 120
    page.set_viewport_size({"width": 700, "height": 720})
    eventually(lambda: columns() < wide)

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("1")
    expect(page.get_by_role("img", name="CPU over time")).to_be_visible()
    page.keyboard.press("2")
    expect(page.frame_locator("iframe").locator("textarea")).to_be_focused()

    console.shell("echo was-$x; exit 3")
    expect(console.screen).to_contain_text("was-kept")
    expect(page.get_by_text("The shell exited with status 3.")).to_be_visible()

    console.press("New shell")
    console.shell("sleep 987")
    eventually(lambda: "sleep 987" in hostile.sh("cat /proc/*/cmdline | tr '\\0' ' '"))
    console.go("/sandboxes")
    eventually(lambda: not list(api.all_of(f"{hostile.path}/processes")))


def test_files_of_any_name_are_shown_saved_and_deleted(console, hostile):
    page = console.page
    directory = b"/home/user/\xff<b>"
    for name in (HOSTILE.encode(), b"two\nlines"):
        place = {"path_base64": b64(directory + b"/" + name), "parents": True}
        hostile.files("write", data_base64=b64(PAGE), **place)
    console.go(f"/sandboxes/{hostile.id}/files")
    console.press("\ufffd<b>/")
    expect(console.row("two\\x0alines")).to_be_visible()
    console.press(ESCAPED)
    expect(console.dialog.locator("pre")).to_have_text(PAGE)
    with page.expect_download() as saved:
        console.press("Download", console.dialog)
    assert Path(saved.value.path()).read_text() == PAGE
    page.keyboard.press("Escape")

    upload = {"name": "é &+#.bin", "mimeType": "text/html", "buffer": b"\0\xff"}
    console.expected.append("status of 404.*files:stat")
    page.get_by_label("Files to upload").set_input_files(upload)
    console.press("é &+#.bin")
    expect(console.dialog).to_contain_text("This file is not text")
    page.keyboard.press("Escape")
    assert hostile.fetch(directory + "/é &+#.bin".encode()).content == b"\0\xff"

    console.press("Delete", console.row(ESCAPED))
    console.confirm("Delete")
    expect(page.locator("tbody tr")).to_have_count(2)

    console.expected.append("status of 403.*files:list")
    console.press("The root directory")
    console.press("root/")
    expect(page.get_by_role("alert").filter(has_text="ermission denied")).to_be_visible()


def test_checkpoints_are_compared_restored_forked_and_rolled_back(api, console, hostile):
    page = console.page
    hostile.put(HOSTILE, f"kept\n{PAGE}\nalso kept\n")
    console.go(f"/sandboxes/{hostile.id}/checkpoints")
    console.press("Checkpoint")
    console.dialog.get_by_label("Label").fill(HOSTILE)
    console.confirm("Checkpoint")
    first = hostile.record()["latest_snapshot_id"]
    hostile.put(HOSTILE, "kept\nnew\nalso kept\n")
    hostile.put("later", "x")
    second = api.operate("POST", f"{hostile.path}:checkpoint")["result"]["snapshot_id"]

    expect(page.locator(f'[data-key="{second}"] button')).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Changes since").select_option(first)
    page.locator("summary").filter(has_text=ESCAPED).click()
    expect(page.locator(".diff div")).to_have_text(["kept", f"− {PAGE}", "+ new", "also kept"])
    console.press(f"Restore from {ESCAPED}")
    console.confirm("Restore")
    assert PAGE in hostile.fetch(HOSTILE).text

    page.locator(f'[data-key="{first}"] button').click()
    console.press("Browse files")
    expect(console.row(ESCAPED)).to_be_visible()
    expect(console.row("later")).to_have_count(0)
    page.keyboard.press("Escape")

    console.press("Fork from here")
    console.confirm("Fork")
    [fork] = [each for each in api.all_of("/sandboxes") if each["parent_id"] == hostile.id]
    with Sandbox(api, fork["id"]):
        assert fork["snapshot_id"] == first
        expect(page.locator(".tree").get_by_role("link", name=fork["id"][-8:])).to_be_visible()

    console.press("Roll back")
    console.confirm("Roll back")
    hostile.fetch("later", 404)
    console.press("Forget")
    console.confirm("Forget")
    api.request("GET", f"/snapshots/{first}", 404)


def test_usage_egress_and_events_are_shown_as_they_happen(api, console, hostile):
    page = console.page
    samples = eventually(lambda: api.get(f"{hostile.path}/usage")["samples"])
    created = datetime.fromisoformat(hostile.record()["created_at"])
    assert all(datetime.fromisoformat(sample["time"]) >= created for sample in samples)
    assert 0 < samples[-1]["memory_used_bytes"] < samples[-1]["memory_total_bytes"] <= 512 << 20
    metrics = requests.get(api.url + hostile.path + "/metrics", headers={"X-API-Key": api.token})
    assert metrics.json()[0]["memUsed"] == samples[0]["memory_used_bytes"]

    console.go(f"/sandboxes/{hostile.id}")
    expect(page.locator("figcaption")).to_have_text(
        [re.compile(r"CPU\d+%of 100%"), re.compile(r"Memory\d+ MiB"), re.compile(r"Disk\d")]
    )
    expect(page.get_by_text(f"note={ESCAPED}")).to_be_visible()
    page.keyboard.press("5")
    hostile.exec("getent", "hosts", "denied.example.com")
    expect(console.row("denied.example.com").first).to_contain_text("deny")
    page.keyboard.press("6")
    expect(page.locator("summary").last).to_contain_text("create_sandbox")
    hostile.exec("getent", "hosts", "later.example.com")
    expect(page.locator("summary").filter(has_text="later.example.com").first).to_be_visible()


def test_nodes_pools_and_the_log_of_a_failed_build(api, console):
    page = console.page
    page.keyboard.press("o")
    expect(console.row(next(api.all_of("/nodes"))["id"])).to_contain_text("ready")
    page.keyboard.press("p")
    expect(console.row("seed").first).to_contain_text("1 vCPU · 512 MiB")
    page.keyboard.press("t")
    expect(page.get_by_role("cell", name="seed", exact=True)).to_be_visible()

    steps = [{"type": "run", "command": f"echo {b64(PAGE)} | base64 -d; echo; exit 1"}]
    build = api.post(
        "/templates/broken/builds", {"from": {"template": "seed"}, "steps": steps}, 202
    )
    assert api.get("/builds")["data"][0]["id"] == build["id"]
    console.row(build["id"][-8:]).get_by_role("link").click()
    expect(page.get_by_role("log")).to_contain_text(PAGE)
    expect(page.get_by_role("heading", level=1)).to_contain_text("failed")


def test_the_theme_lasts_and_an_outage_is_shown_and_survived(console, hostile):
    page = console.page
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 247, 249)")
    console.press("Theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 20, 27)")
    expect(console.row(ESCAPED)).to_be_visible()

    console.expected.append("ERR_INTERNET_DISCONNECTED")
    console.context.set_offline(True)
    expect(page.get_by_role("alert")).to_have_text("Berth cannot be reached.")
    expect(console.row(ESCAPED)).to_be_visible()
    console.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_clis_listings_keep_a_guests_names_as_text(stack, api, hostile):
    def checkpoint(label):
        operation = api.operate("POST", f"{hostile.path}:checkpoint", {"label": label})
        return operation["result"]["snapshot_id"]

    before = checkpoint(None)
    hostile.put(f"listed/{HOSTILE}\n\x9b", "x")
    after = checkpoint(HOSTILE)
    for command in (
        ["ls"],
        ["log", hostile.id],
        ["snapshots", hostile.id],
        ["peek", after, "listed"],
        ["diff", before, after, "listed"],
    ):
        printed = stack.cli(*command).stdout.decode()
        assert "onerror=alert(1)>\"'\\x1b[2J" in printed, command
        assert not re.search("[\x1b\x9b\u202e]", printed), command
        if command[0] != "log":
            assert stack.cli(*command, "--json").stdout.isascii()
    error = stack.cli("peek", after, f"listed/{HOSTILE}", status=125).stderr.decode()
    assert "onerror" in error and not re.search("[\x1b\u202e]", error)
    api.request("DELETE", f"/snapshots/{after}", 204)
