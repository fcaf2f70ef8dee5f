"""The admin's and the volunteer's pages in a real browser."""

from playwright.sync_api import expect

from browsing import sign_in
from databases import slow_on_postgres
from lab import answer, failure

MARKUP = "<img src=x onerror=alert(1)>"


@slow_on_postgres
def test_the_dashboard_follows_a_job_without_being_reloaded_and_shows_names_as_text(api, page):
    researcher, volunteers = api.account("researcher"), [api.account("volunteer", name) for name in ("a", MARKUP)]
    page.goto(api.address + researcher.ok("POST", "/sign-in-links")["path"])
    expect(page.locator("#jobs")).to_contain_text("No jobs yet")
    researcher.submit(api.clip(), MARKUP, name=MARKUP, unit_frames=20)
    volunteers[0].report(*map(answer, volunteers[0].claim(4).assignments))
    expect(page.locator("#jobs")).to_contain_text("Waiting for a second volunteer")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_text("Waiting for a second account to confirm it")).to_have_count(3)
    volunteers[1].report(*map(answer, volunteers[1].claim(4).assignments))

    expect(page.locator("h1 .badge")).to_have_text("done")
    expect(page.locator("#units .attempt .valid")).to_have_count(6)
    for part in ("h1", "#units", "#videos"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.cookie") == ""


@slow_on_postgres
def test_an_admin_reprioritises_retries_cancels_invites_and_suspends_and_the_log_says_so(api, page):
    admin, wren, house = api.account("admin"), api.account("volunteer", "wren"), api.account("house")
    api.account("researcher").submit(api.clip(), name="terns", unit_frames=20)
    while admin.ok("GET", "/jobs/1")["failed"] == 0:
        house.report(*map(failure, house.claim().assignments))
    sign_in(page, api.address, admin.token)
    expect(page.locator("#figures")).to_contain_text("2 units")
    expect(page.locator("#jobs rect.failed")).to_have_count(1)

    page.get_by_role("link", name="terns").click()
    page.get_by_role("link", name="failed").click()
    expect(page.locator("#units tbody tr")).to_have_count(1)
    expect(page.locator("#units")).to_contain_text("it broke")
    page.get_by_label("Priority").fill("7")
    page.get_by_role("button", name="Set").click()
    expect(page.locator("#toast")).to_have_text("The priority is set.")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#units")).to_contain_text("No unit is failed")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .badge")).to_have_text("cancelled")

    page.get_by_role("link", name="Volunteers").click()
    page.get_by_label("For whom").fill("the bird club")
    page.get_by_role("button", name="Invite").click()
    expect(page.locator("#invitations")).to_contain_text("the bird club")
    expect(page.get_by_text("works only on this machine")).to_be_visible()
    api.client().ok("POST", "/join", json={"name": "pipit", "code": page.locator("#secret output").inner_text()})
    page.get_by_role("row", name="wren").get_by_role("button", name="Suspend").click()
    expect(page.get_by_role("row", name="wren")).to_contain_text("suspended")
    page.get_by_label("GB a month").fill("1234567.5")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_have_text("The policy is saved.")
    page.reload()
    expect(page.get_by_label("GB a month")).to_have_value("1234567.5")
    page.get_by_role("link", name="Log", exact=True).click()

    for action in ("prioritised", "retried", "cancelled", "invited", "joined", "suspended"):
        expect(page.locator("#log")).to_contain_text(action)
    assert wren.get("/me").status_code == 403
    assert admin.ok("GET", "/jobs/1")["priority"] == 7
    assert admin.ok("GET", "/policy").items() >= {"monthly_gb": 1234567.5, "mbit_per_s": None}.items()
    assert not admin.ok("GET", "/policy")["open_sign_up"]


def test_a_volunteer_sees_its_machines_and_the_leaderboard_but_no_job_and_signs_out(api, page):
    api.account("researcher").submit(api.clip(), name="secret site")
    wren, pipit = (api.account("volunteer", name) for name in ("wren", "pipit"))
    for volunteer in (wren, pipit):
        volunteer.report(*map(answer, volunteer.claim(4).assignments))
    sign_in(page, api.address, wren.token)
    expect(page.locator("#machines")).to_contain_text("online")
    expect(page.locator("#leaders tbody th")).to_have_text(["wren", "pipit"])
    assert "secret site" not in page.content()
    page.get_by_role("button", name="Sign out").click()
    page.goto(api.address)

    assert page.url.endswith("/sign-in")
