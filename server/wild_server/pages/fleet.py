"""The pages about work and who does it: each role's first page, jobs, volunteers and the audit log."""

from typing import Literal

import sqlalchemy as sa
from fastapi import Request, Response

from wild_server.api.parameters import After, Before, Here, Id
from wild_server.jobs import overview, views
from wild_server.jobs.access import visible_job, visible_to
from wild_server.pages.rendering import RESEARCH, Admin, Anyone, Researcher, Search, may_change, new_router, page
from wild_server.people import log, roster
from wild_server.people.accounts import describe_account
from wild_server.people.invitations import list_invitations
from wild_server.people.policy import read_policy
from wild_server.storage.tables import jobs
from wild_shared.protocol.jobs import SCAN, JobState, UnitState
from wild_shared.protocol.people import Role

JOBS, UNITS, VIDEOS, PEOPLE, ENTRIES = 15, 20, 25, 25, 50
"""On one page. One more is fetched, to tell whether another page follows."""
_SCANS = sa.select(*jobs.c["id", "name", "videos"]).where(jobs.c.kind == SCAN).order_by(jobs.c.id.desc()).limit(500)

router = new_router()


@router.get("/")
def home(
    site: Here,
    request: Request,
    caller: Anyone,
    q: Search = "",
    state: JobState | Literal[""] = "",
    kind: Literal["", "scan", "train", "track", "render"] = "",
    before: Before = None,
) -> Response:
    with site.database.read() as db:
        now = site.now()
        if caller.role not in RESEARCH:
            standing = {"account": describe_account(db, now, caller.id), "rank": roster.rank_of(db, caller.id)}
            return page(request, "volunteer", 200, leaders=roster.leaders(db, PEOPLE), **standing)
        conditions = (
            jobs.c.name.icontains(q, autoescape=True),
            jobs.c.state == state if state else sa.true(),
            jobs.c.kind == kind if kind else jobs.c.kind != "render",
            jobs.c.id < before if before else sa.true(),
        )
        lines = overview.job_lines(db, now, caller, conditions, JOBS + 1)
        fleet = overview.fleet(db, now) if caller.role is Role.ADMIN else None
    return page(request, "dashboard", lines=lines, size=JOBS, fleet=fleet, q=q, state=state, kind=kind, before=before)


@router.get("/jobs/{job}")
def job_page(
    site: Here,
    request: Request,
    caller: Researcher,
    job: Id,
    state: UnitState | None = None,
    after: After = 0,
    videos_after: After = 0,
) -> Response:
    with site.database.read() as db:
        row = visible_job(db, caller, job)
        values = {
            "job": views.describe_job(db, site.now(), caller, job),
            "facts": {"id": job, "state": row.state, "revision": row.revision},
            "strip": overview.strip(db, row),
            "videos": views.list_videos(db, caller, job, videos_after, VIDEOS + 1),
            "units": overview.unit_lines(db, job, state, after, UNITS + 1),
            "may_change": may_change(caller, row),
            "others": db.execute(
                _SCANS.where(jobs.c.owner_id == row.owner_id, jobs.c.id != job, visible_to(caller))
            ).all(),
        }
    paging = {"state": state, "after": after, "videos_after": videos_after, "unit_size": UNITS, "video_size": VIDEOS}
    return page(request, "job", 200, **values, **paging)


@router.get("/volunteers")
def volunteers_page(
    site: Here, request: Request, _: Admin, q: Search = "", group: roster.Group = "all", skip: After = 0
) -> Response:
    with site.database.read() as db:
        count, found = roster.find_volunteers(db, site.now(), q, group, skip, PEOPLE + 1)
        rules = {"invitations": list_invitations(db, site.now()), "policy": read_policy(db)}
    return page(request, "volunteers", 200, count=count, found=found, size=PEOPLE, q=q, group=group, skip=skip, **rules)


@router.get("/leaderboard")
def leaderboard(site: Here, request: Request, _: Anyone) -> Response:
    with site.database.read() as db:
        return page(request, "leaderboard", leaders=roster.leaders(db, 100))


@router.get("/log")
def log_page(site: Here, request: Request, _: Admin, q: Search = "", before: Before = None) -> Response:
    with site.database.read() as db:
        return page(request, "log", entries=log.entries(db, before, ENTRIES + 1, q), size=ENTRIES, q=q, before=before)
