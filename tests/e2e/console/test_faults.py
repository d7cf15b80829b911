"""The console with slow, lost and failing requests, and with a sandbox that changes under it."""

import re

from playwright.sync_api import expect
from support.api import Sandbox
from support.clients.browser import ESCAPED
from support.guest import act
from support.waiting import eventually

LIST = r"/v1/sandboxes\?"


def named(api, name):
    return [Sandbox(api, each["id"]) for each in api.all_of("/sandboxes") if each["name"] == name]


def test_a_create_is_made_once_and_a_closed_dialog_goes_nowhere(api, console, hostile):
    page = console.page
    console.expected.append("ERR_CONNECTION_RESET")
    console.press("New sandbox")
    page.keyboard.type("only-once")
    with console.holding("/v1/sandboxes$") as held:
        console.press("Create")
        held.lose_reply()
        expect(console.dialog.get_by_role("alert")).to_have_text("Berth cannot be reached.")

        console.press("Create")
        expect(console.dialog.get_by_role("button", name="Cancel")).to_be_disabled()
        page.keyboard.press("Escape")
        console.go(f"/sandboxes/{hostile.id}/terminal")
        console.shell("x=kept")
        held.next().continue_()
    expect(page.get_by_text("The new sandbox is running.")).to_be_visible()
    [created] = named(api, "only-once")
    with created:
        assert page.url.endswith(f"{hostile.id}/terminal")
        console.shell("echo was-$x")
        expect(console.screen).to_contain_text("was-kept")


def test_a_retried_stop_does_not_undo_a_later_start(console, sandbox):
    console.expected.append("ERR_CONNECTION_RESET")
    console.go(f"/sandboxes/{sandbox.id}/events")
    console.press("Stop")
    console.confirm_with_lost_reply("Stop", ":stop", lambda: act(sandbox, "start"))
    assert sandbox.record()["state"] == "running"


def test_a_late_reply_does_not_follow_the_user_to_another_page(console, hostile):
    page = console.page
    hostile.sh("ln -s /tmp shortcut")
    for tab, name, pattern in (
        ("egress", "Edit", "network-policy"),
        ("files", "shortcut", ":list"),
    ):
        console.go(f"/sandboxes/{hostile.id}/{tab}")
        control = page.get_by_role("button", name=name, exact=True).element_handle()
        with console.holding(pattern):
            control.click()
            console.go("/secrets")
            expect(page.get_by_role("heading", level=1)).to_have_text("Secrets")
        eventually(lambda control=control: control.get_attribute("aria-busy") is None)
        assert page.url.endswith("/secrets") and not page.locator("dialog").count()


def test_an_error_is_seen_in_a_tall_dialog_and_named_after_a_closed_one(console):
    page = console.page
    console.expected.append("status of 404|ERR_FAILED")
    page.set_viewport_size({"width": 380, "height": 400})
    console.press("New sandbox")
    page.keyboard.press("Tab")
    page.keyboard.type("no-such-template\n")
    expect(console.dialog.get_by_role("alert")).to_be_in_viewport(ratio=1)
    with console.holding("/v1/sandboxes$") as held:
        console.press("Create")
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)
        held.next().abort()
    expect(page.locator(".toast")).to_contain_text("“New sandbox” may or may not have worked.")

    # That toast stays, and must not cover the next dialog's buttons.
    console.press("New sandbox")
    console.press("Cancel")


def test_a_command_typed_outside_the_terminal_does_not_end_the_shell(console, hostile):
    console.go(f"/sandboxes/{hostile.id}/terminal")
    console.shell("x=kept")
    console.page.get_by_role("button", name="Checkpoint").focus()
    console.page.keyboard.type("pytest")
    console.screen.click()
    console.shell("echo was-$x")
    expect(console.screen).to_contain_text("was-kept")


def test_a_list_is_loading_then_failed_then_stale(console, hostile):
    page = console.page
    console.expected.append("status of 502")
    console.go("/templates")
    expect(page.get_by_text("Recent builds")).to_be_visible()
    with console.holding(LIST) as held:
        console.go("/sandboxes")
        expect(page.get_by_text("Loading…")).to_be_visible()
        held.next().fulfill(status=502, body="<html>")
        expect(page.get_by_role("alert")).to_have_text("The server answered 502.")
        held.next().continue_()
        expect(console.row(ESCAPED)).to_be_visible()

        expect(page.get_by_text("This may be out of date.")).to_be_visible()
        expect(page.locator(".bar .badge")).to_have_text("stale")
    expect(page.locator(".bar .badge")).to_have_text("live")
    expect(page.locator(".notice, .problem")).to_have_count(0)


def test_a_failed_sign_out_says_so(api, console):
    page = console.page
    [token] = page.evaluate("Object.values(localStorage).map((text) => JSON.parse(text).token)")
    console.expected.append("ERR_INTERNET_DISCONNECTED|status of 401")
    console.context.set_offline(True)
    console.press("Sign out")
    expect(page.get_by_text("Signing out failed, so you are still signed in.")).to_be_visible()
    console.context.set_offline(False)
    console.press("Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    api.request("GET", "/sandboxes", 401, token=token)


def test_each_upload_has_its_result_and_none_replaces_unasked(console, hostile):
    page = console.page
    hostile.put("up/old", "before")
    hostile.put("up/spared", "before")
    console.expected.append("status of 404.*files:stat|ERR_CONNECTION_RESET")
    console.go(f"/sandboxes/{hostile.id}/files/home/user/up")
    expect(console.row("old")).to_be_visible()

    def result(name):
        return page.get_by_label("Uploads").get_by_role("listitem").filter(has_text=name)

    names = ("first", "second", "third", "old", "spared")
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"after"} for name in names]
    with console.holding(r"files\?path=.*second") as held:
        page.get_by_label("Files to upload").set_input_files(files)
        expect(console.row("first")).to_be_visible()
        expect(result("second").get_by_role("progressbar")).to_be_visible()
        held.next().abort("connectionreset")
    expect(result("second")).to_contain_text("Berth cannot be reached.")
    expect(result("third")).to_contain_text("Uploaded 5 B")
    console.press("Skip", result("spared"))
    assert hostile.fetch("up/old").text == "before"
    console.press("Replace", result("old"))
    console.press("Try again", result("second"))
    expect(page.locator("tbody tr")).to_have_count(5)
    assert hostile.sh("cd up; cat second old spared") == "afterafterbefore"

    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 100_000}
    console.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    large = {"name": "large", "mimeType": "text/plain", "buffer": bytes(20 << 20)}
    page.get_by_label("Files to upload").set_input_files(large)
    expect(result("large").get_by_role("progressbar")).not_to_have_attribute("value", "0")
    console.press("Cancel", result("large"))
    expect(result("large")).to_contain_text("Cancelled")
    hostile.fetch("up/large", 404)


def test_the_directory_is_in_the_address_and_an_error_is_above_its_dialog(console, hostile):
    page, trail = console.page, console.page.get_by_label("Path")
    hostile.put("é 100%?#/inside", "text")
    console.go(f"/sandboxes/{hostile.id}/files")
    console.press("é 100%?#/")
    expect(console.row("inside")).to_be_visible()
    page.keyboard.press("1")
    page.get_by_role("link", name="Files").click()
    page.reload()
    expect(trail).to_have_text("/home/user/é 100%?#")
    for _ in range(3):
        page.go_back()
    expect(trail).to_have_text("/home/user")
    page.go_forward()

    console.expected.append("ERR_FAILED")
    with console.holding("files:read") as held:
        console.press("inside")
        held.next().abort()
        console.press("Try again", console.dialog)
        held.next().continue_()
        console.press("Download", console.dialog)
        held.next().abort()
    expect(console.dialog.get_by_role("status")).to_contain_text("Berth cannot be reached.")
    console.press("Dismiss")
    expect(page.locator(".toast")).to_have_count(0)


def test_a_large_directory_is_shown_in_pages(console, hostile):
    hostile.sh("mkdir /tmp/many; cd /tmp/many; touch {1..501}")
    console.go(f"/sandboxes/{hostile.id}/files/tmp/many")
    console.page.get_by_text("Show more").click()
    expect(console.page.locator("tbody tr")).to_have_count(501)


def test_a_diff_shows_modes_and_last_newlines_from_older_to_newer(console, hostile):
    page = console.page
    hostile.sh("mkdir tree; echo one > tree/script; echo end > tree/ending; chmod 644 tree/*")
    hostile.put("latin-1", "café".encode("latin-1"))
    older = act(hostile, "checkpoint", label="older")["snapshot_id"]
    hostile.sh("chmod 755 tree/script; printf end > tree/ending; touch tree/added")
    hostile.put("latin-1", "cafè".encode("latin-1"))
    newer = act(hostile, "checkpoint", label="newer")["snapshot_id"]
    console.go(f"/sandboxes/{hostile.id}/checkpoints")
    page.locator(f'[data-key="{older}"] button').click()
    expect(page.locator("select option:checked")).to_have_count(1)
    page.locator("select").select_option(newer)
    expect(page.get_by_label("Changes until")).to_be_visible()
    expect(page.locator("summary").filter(has_text="tree/added").locator(".badge")).to_have_text(
        "added"
    )
    for name in ("script", "ending"):
        page.locator("summary").filter(has_text=f"tree/{name}").click()
    page.locator("summary").filter(has_text="latin-1").click()
    expect(page.get_by_text("Only short UTF-8 text files are compared")).to_be_visible()
    expect(page.get_by_text("Its mode changed from 644 to 755.")).to_be_visible()
    expect(page.locator(".diff div")).to_have_text(
        ["− end", "+ end", "No newline at the end of the file"]
    )

    console.press("Browse files")
    console.press("Restore", console.row("tree"))
    expect(console.dialog).to_contain_text("Files that the checkpoint does not have stay.")
    console.confirm("Restore")
    assert hostile.sh("ls tree; stat -c %a tree/script").split() == [
        "added",
        "ending",
        "script",
        "644",
    ]


def test_the_terminal_tells_the_truth_through_every_state(sandbox, console):
    page = console.page
    status, buttons = (
        page.locator(".terminal [role=status]"),
        page.locator(".terminal button:visible"),
    )
    before_the_shell = act(sandbox, "checkpoint")["snapshot_id"]
    console.go(f"/sandboxes/{sandbox.id}/terminal")
    console.shell("x=kept; echo set-$x")
    expect(console.screen).to_contain_text("set-kept")
    for verb, state in (("pause", "paused"), ("suspend", "suspended")):
        act(sandbox, verb)
        expect(status).to_have_text(f"The sandbox is {state}, so the terminal takes no input.")
        expect(buttons).to_have_count(0)
        page.keyboard.type("x=typed-while-away\n")
        act(sandbox, "wake")
        console.shell(f"echo {verb}-$x")
        expect(console.screen).to_contain_text(f"{verb}-kept")

    act(sandbox, "rollback", snapshot_name=before_the_shell)
    expect(status).to_contain_text("The shell is gone")
    expect(buttons).to_have_text(["New shell"])
    console.press("New shell")
    expect(status).to_contain_text("Connected.")
    act(sandbox, "stop")
    expect(status).to_contain_text("The sandbox is stopped")
    act(sandbox, "start")
    expect(status).to_contain_text("The shell ")
    expect(buttons).to_have_text(["New shell"])


def test_the_focus_is_kept_and_a_double_click_acts_once(api, console, hostile):
    page = console.page
    with api.create(name="focused") as sandbox:
        row = console.row("focused")
        box = row.get_by_role("button", name="Pause").bounding_box()
        page.mouse.move(box["x"] + box["width"] - 12, box["y"] + 12)
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            expect(row).to_contain_text("paused")

        row.get_by_role("button", name="Suspend").press("Enter")
        expect(row).to_contain_text("suspended")
        expect(row.get_by_role("button", name="Wake")).to_be_focused()
        assert not [url for url in console.requested if url.endswith(":wake")]

        for key in ("Tab", "Tab", "Enter", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(row).to_have_count(0)
        api.request("GET", sandbox.path, 404)
        expect(page.locator("tbody a:focus")).to_have_text(re.compile("."))
