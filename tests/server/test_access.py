"""Every route against every role, and what each account may see."""

import re

import httpx
import pytest

from footage import random_model
from lab import answer
from wild_server.api import gate
from wild_server.storage.tables import metadata
from wild_shared.files import sha256
from wild_shared.protocol.base import API

ROLES = {"admin", "researcher", "volunteer", "house"}
RESEARCH, WORK, ADMIN = {"admin", "researcher"}, {"volunteer", "house"}, {"admin"}
ALLOWED = {
    "GET /files/{sha256}": RESEARCH,
    "PUT /files/{sha256}": RESEARCH,
    "PUT /videos/{sha256}": RESEARCH,
    "GET /archives": RESEARCH,
    "POST /archives/videos": RESEARCH,
    "POST /reports": RESEARCH,
    "POST /jobs": RESEARCH,
    "GET /jobs": RESEARCH,
    "GET /jobs/{job}": RESEARCH,
    "PATCH /jobs/{job}": ADMIN,
    "DELETE /jobs/{job}": RESEARCH,
    "POST /jobs/{job}/cancel": RESEARCH,
    "POST /jobs/{job}/retry": RESEARCH,
    "POST /jobs/{job}/share": RESEARCH,
    "POST /jobs/{job}/unshare": RESEARCH,
    "GET /jobs/{job}/units": RESEARCH,
    "GET /jobs/{job}/videos": RESEARCH,
    "GET /jobs/{job}/videos/{video}/{name}": RESEARCH,
    "POST /work/claims": WORK,
    "POST /work/reports": WORK,
    "GET /work/attempts/{attempt}/network": WORK,
    "GET /work/attempts/{attempt}/slice": WORK,
    "POST /orders": RESEARCH,
    "GET /library": RESEARCH,
    "POST /library": RESEARCH,
    "GET /files/unhashed/part": RESEARCH,
    "PUT /files/unhashed/part": RESEARCH,
    "GET /library/{entry}/file": RESEARCH,
    "PUT /library/{entry}/drawing": RESEARCH,
    "DELETE /library/{entry}": RESEARCH,
    "POST /trainings": RESEARCH,
    "GET /videos/{sha256}/frames/{frame}": RESEARCH,
    "POST /scans": RESEARCH,
    "GET /reviews/{video}": RESEARCH,
    "GET /reviews/{video}/bouts.csv": RESEARCH,
    "GET /reviews/{video}/chart": RESEARCH,
    "POST /reviews/{video}/corrections": RESEARCH,
    "DELETE /reviews/{video}/corrections/{correction}": RESEARCH,
    "POST /reviews/{video}/checks": RESEARCH,
    "GET /metrics": RESEARCH,
    "GET /jobs/{job}/corrected": RESEARCH,
    "GET /jobs/{job}/queue": RESEARCH,
    "GET /jobs/{job}/sample": RESEARCH,
    "GET /jobs/{job}/error-rates": RESEARCH,
    "GET /jobs/{job}/files/{name}": RESEARCH,
    "GET /work/attempts/{attempt}/inputs/{sha256}": {"house"},
    "GET /work/attempts/{attempt}/files/{sha256}": {"house"},
    "PUT /work/attempts/{attempt}/files/{sha256}": {"house"},
    "PUT /work/attempts/{attempt}/progress": {"house"},
    "POST /join": {*ROLES, "nobody", "forger"},
    "GET /me": ROLES,
    "POST /sign-in-links": ROLES,
    "POST /tokens": ROLES,
    "GET /tokens": ROLES,
    "DELETE /tokens/{token}": ROLES,
    "GET /accounts": ADMIN,
    "PATCH /accounts/{account}": ADMIN,
    "POST /invitations": ADMIN,
    "GET /invitations": ADMIN,
    "DELETE /invitations/{invitation}": ADMIN,
    "GET /policy": ADMIN,
    "PATCH /policy": ADMIN,
    "GET /log": ADMIN,
}


def test_every_route_admits_exactly_its_roles_and_tells_the_others_why_not(api, monkeypatch):
    monkeypatch.setattr(gate, "STRANGER_RATE", 1000)
    clients = {role: api.account(role) for role in ROLES} | {"nobody": api.client(), "forger": api.client("wild_x")}
    admitted = {}
    for path, methods in clients["nobody"].ok("GET", f"{api.address}/openapi.json")["paths"].items():
        for method in methods if path != "/health" else ():
            route = f"{method.upper()} {path.removeprefix(API)}"
            admitted[route] = set()
            for role, client in clients.items():
                response = client.request(method, api.address + re.sub("{.*?}", "999", path), json={})
                if response.status_code in (401, 403):
                    assert response.status_code == (403 if role in ROLES else 401)
                    assert response.json()["reason"]
                else:
                    admitted[route].add(role)

    assert admitted == ALLOWED


def test_a_job_is_hidden_from_other_researchers_until_it_is_shared_and_then_only_read(api):
    owner, other = api.account("researcher", "owner"), api.account("researcher", "other")
    owner.submit(api.clip())
    reading = ["/jobs/1", "/jobs/1/units", "/jobs/1/videos", "/jobs/1/videos/1/series.csv"]
    changing = [("POST", f"/jobs/1/{act}") for act in ("cancel", "retry", "share", "unshare")] + [("DELETE", "/jobs/1")]

    def statuses():
        changes = {other.request(*request, json={"account": "other"}).status_code for request in changing}
        return len(other.ok("GET", "/jobs")), {other.get(path).status_code for path in reading}, changes

    assert statuses() == (0, {404}, {404})
    owner.ok("POST", "/jobs/1/share", json={"account": "other"})
    assert statuses() == (1, {200}, {403})
    owner.ok("POST", "/jobs/1/unshare", json={"account": "other"})
    assert statuses() == (0, {404}, {404})
    other.submit(api.clip(seed=1))
    assert other.get("/jobs/2/videos/1/series.csv").status_code == 404


def test_knowing_a_hash_grants_nothing(api):
    clip, other = api.clip(), api.account("researcher", "other")
    api.account("researcher").submit(clip)
    job = {"model": other.upload(random_model().to_bytes()), "videos": [{"name": "v", "sha256": sha256(clip)}]}

    assert other.ok("GET", f"/files/{sha256(clip)}") == {"received": 0, "complete": False}
    assert other.put(f"/files/{sha256(clip)}", content=b"").status_code == 422
    assert other.put(f"/videos/{sha256(clip)}").status_code == 404
    assert other.post("/jobs", json=job).status_code == 404


def test_a_volunteer_downloads_only_what_it_holds_and_only_while_it_does(api):
    api.account("researcher").submit(api.clip())
    holder, other = api.account("volunteer", "holder"), api.account("volunteer", "other")
    (assignment,) = holder.claim().assignments
    paths = [f"/work/attempts/{assignment.attempt}/{what}" for what in ("slice", "network")]

    assert [holder.get(path).status_code for path in paths] == [200, 200]
    assert [other.get(path).status_code for path in paths] == [404, 404]
    holder.report(answer(assignment))
    assert [holder.get(path).status_code for path in paths] == [404, 404]


def test_an_invitation_admits_as_many_as_it_says_until_it_is_revoked(api):
    admin, stranger = api.account("admin"), api.client()
    once, many = (admin.ok("POST", "/invitations", json={"uses": uses}) for uses in (1, 9))

    def join(name, invitation):
        return stranger.post("/join", json={"name": name, "code": invitation["secret"]})

    assert [join(name, once).status_code for name in ("admin", "house", "first", "second")] == [409, 409, 200, 403]
    me = api.client(join("third", many).json()["secret"]).ok("GET", "/me")
    assert (me["role"], me["invited"]) == ("volunteer", True)
    admin.ok("DELETE", f"/invitations/{many['id']}")
    assert join("fourth", many).status_code == 403


def test_sign_up_is_closed_until_the_admin_opens_it(api):
    assert api.client().post("/join", json={"name": "v"}).status_code == 403
    api.account("admin").ok("PATCH", "/policy", json={"open_sign_up": True})
    token = api.client().ok("POST", "/join", json={"name": "v"})["secret"]

    assert api.client(token).ok("GET", "/me")["invited"] is False


def test_revoking_a_token_also_ends_the_browser_sessions_made_with_it(api):
    first = api.account("researcher")
    made = first.ok("POST", "/tokens", json={})
    second, browser = api.client(made["secret"]), api.client()
    link = api.address + second.ok("POST", "/sign-in-links")["path"]
    assert browser.get(link, follow_redirects=True).url.path == "/"
    assert api.client().get(link).status_code == 401
    assert browser.get("/me").status_code == 401
    assert api.account("volunteer").delete(f"/tokens/{made['id']}").status_code == 404
    first.ok("DELETE", f"/tokens/{made['id']}")

    assert (second.get("/me").status_code, first.get("/me").status_code) == (401, 200)
    assert browser.get(api.address, follow_redirects=True).url.path == "/sign-in"


def test_no_secret_is_stored(api):
    admin = api.account("admin")
    secrets = [admin.token, admin.ok("POST", "/invitations", json={})["secret"]]
    with api.site.database.read() as db:
        stored = str([db.execute(table.select()).all() for table in metadata.sorted_tables])

    assert sha256(admin.token.encode()) in stored
    assert not any(secret in stored for secret in secrets)


def test_guessing_is_slowed_down_without_shutting_out_good_tokens(api):
    statuses = [api.client(f"guess-{number}").get("/me").status_code for number in range(100)]

    assert statuses[:40] == [401] * 40
    assert httpx.codes.TOO_MANY_REQUESTS in statuses
    assert api.account("volunteer").get("/me").is_success


@pytest.mark.parametrize(
    ("path", "content", "status"),
    [
        ("/tokens", b" " * 70_000, 413),
        ("/tokens", [b" " * 1000] * 70, 413),
        ("/work/reports", b" " * 70_000, 413),
        ("/jobs", b"[" * 500_000, 400),
        ("/jobs", b"\xff\xfe{", 400),
        ("/tokens", rb'{"label": "\ud800"}', 422),
        ("/jobs", b'{"analysis": {"fps": NaN}}', 422),
    ],
    ids=["long", "long and chunked", "long for the role", "deep", "not text", "lone surrogate", "not a number"],
)
def test_a_body_past_a_limit_is_refused_with_a_reason(api, path, content, status):
    response = api.account("researcher").post(path, content=content, headers={"Content-Type": "application/json"})

    assert response.status_code == status
    assert response.json().keys() == {"code", "reason"}


def test_a_mistyped_address_is_a_page_for_a_browser_and_json_for_a_program(api):
    researcher, html = api.account("researcher"), {"Accept": "text/html"}
    page, route = researcher.get(f"{api.address}/job/1", headers=html), researcher.get("/job/1", headers=html)

    assert (page.status_code, route.status_code) == (404, 404)
    assert "Go to the first page" in page.text
    assert route.json()["code"] == "not_found"
