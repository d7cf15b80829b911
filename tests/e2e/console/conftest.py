"""The console in Chromium. Any violation of its policy, error or foreign request fails a test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.clients.browser import HOSTILE, Console


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def signed_out(browser, api):
    console = Console(browser, api.url)
    yield console
    console.close()


@pytest.fixture
def console(signed_out, api):
    signed_out.sign_in(api)
    yield signed_out
    markup = signed_out.page.locator("main img:not(.sign-in *), dialog img, body script")
    expect(markup).to_have_count(0)


@pytest.fixture(scope="module")
def hostile(api):
    policy = {"egress": {"default_action": "deny"}}
    with api.create(name=HOSTILE, metadata={"note": HOSTILE}, network_policy=policy) as sandbox:
        yield sandbox
        for snapshot in list(api.all_of(f"{sandbox.path}/snapshots")):
            if snapshot["label"]:
                api.request("DELETE", f"/snapshots/{snapshot['id']}", 204)
