"""Who may open each page, and what a session may do."""

import httpx
import sqlalchemy as sa

from browsing import scanned
from databases import sqlite_only


def session(api, role):
    browser = api.client()
    browser.base_url = api.address
    browser.post("/sign-in", data={"token": api.account(role).token})
    return browser


def test_each_page_admits_exactly_its_roles(api):
    scanned(api, api.account("researcher"), api.clip())
    browsers = {role: session(api, role) for role in ("admin", "researcher", "volunteer")}
    research = ("/jobs/1", "/jobs/1/blind", "/results/1", "/footage", "/scan", "/web/jobs")
    expected = {path: set(browsers) for path in ("/", "/leaderboard", "/join")}
    expected |= {path: {"admin", "researcher"} for path in research}
    expected |= {path: {"admin"} for path in ("/volunteers", "/log", "/web/accounts")}

    assert {path: {role for role, b in browsers.items() if b.get(path).is_success} for path in expected} == expected
    assert [path for path in expected if httpx.get(api.address + path, trust_env=False).is_success] == ["/join"]
    for path in ("/jobs/9", "/results/9", "/footage/9", "/?before=x", "/jobs/1?state=x"):
        refusal = browsers["admin"].get(path)
        assert (refusal.is_client_error, "This page is not available" in refusal.text) == (True, True)


def test_a_session_acts_only_from_the_coordinators_own_pages_and_never_makes_a_token(api):
    browser = session(api, "admin")

    def invite(**headers):
        return browser.post("/web/invitations", json={}, headers=headers).status_code

    assert [invite(origin=api.address), invite(origin="http://127.0.0.1:1"), invite(origin="null")] == [200, 403, 403]
    assert invite(**{"sec-fetch-site": "same-site"}) == 403
    assert [browser.post(path, json={}).status_code for path in ("/web/tokens", "/api/v1/tokens")] == [404, 401]
    assert browser.get("/web/invitations").json()[0]["uses_left"] == 1


@sqlite_only
def test_a_failing_database_is_explained_on_a_page(api):
    browser = session(api, "admin")
    with api.site.database.write() as db:
        db.execute(sa.text("DROP TABLE log"))
    refusal = browser.get("/log")

    assert (refusal.status_code, refusal.headers["content-type"].split(";")[0]) == (503, "text/html")
    assert "storage failed" in refusal.text


def test_blind_review_is_not_offered_to_a_colleague_whose_answers_would_be_refused(api):
    owner, colleague = api.account("researcher", "owner"), session(api, "researcher")
    scanned(api, owner, api.clip())
    owner.ok("POST", "/jobs/1/share", json={"account": "researcher"})

    assert [colleague.get(path).status_code for path in ("/jobs/1", "/results/1", "/jobs/1/blind")] == [200, 200, 403]
