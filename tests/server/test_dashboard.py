"""The dashboard in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from lab import answer

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture
def page(api):
    """Fails the test if the page logs an error or asks for anything from elsewhere."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        page = browser.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(api.address) or faults.append(request.url))
        yield page
        browser.close()
    assert faults == []


def test_the_dashboard_follows_a_job_without_being_reloaded_and_shows_names_as_text(api, page):
    researcher, volunteers = api.account("researcher"), [api.account("volunteer", name) for name in ("a", MARKUP)]
    page.goto(api.address + researcher.ok("POST", "/sign-in-links")["path"])
    expect(page.locator("#jobs")).to_contain_text("No jobs yet")
    researcher.submit(api.clip(), MARKUP, name=MARKUP, unit_frames=20)
    volunteers[0].report(*map(answer, volunteers[0].claim(4).assignments))
    expect(page.locator("#jobs")).to_contain_text("Waiting for a second volunteer")
    volunteers[1].report(*map(answer, volunteers[1].claim(4).assignments))

    expect(page.locator("#jobs .badge")).to_have_text("done")
    expect(page.locator("#units .attempt.valid")).to_have_count(6)
    for table in ("#jobs", "#units", "#volunteers"):
        expect(page.locator(table)).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.cookie") == ""


def test_a_volunteer_signs_in_with_its_token_sees_no_job_and_signs_out(api, page):
    api.account("researcher").submit(api.clip(), name="secret site")
    page.goto(f"{api.address}/?job=1")
    page.get_by_label("Token").fill(api.account("volunteer", "wren").token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#volunteers")).to_contain_text("wren")
    assert "secret site" not in page.content()
    page.get_by_role("button", name="Sign out").click()
    page.goto(api.address)

    assert page.url.endswith("/sign-in")
