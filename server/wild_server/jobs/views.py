"""Jobs, their videos and their units, as the API and the dashboard show them."""

from collections.abc import Sequence

import sqlalchemy as sa

from wild_server.jobs.access import visible_job, visible_to
from wild_server.jobs.orders import delivered_files
from wild_server.jobs.paging import computing_by_job, unit_page
from wild_server.jobs.waiting import waiting_for
from wild_server.people.tokens import Caller
from wild_server.storage.database import Row
from wild_server.storage.tables import accounts, job_videos, jobs, shares
from wild_shared.protocol.jobs import SCAN, AttemptInfo, Job, JobVideo, Unit, UnitState


def describe_job(db: sa.Connection, now: float, caller: Caller, job: int) -> Job:
    return _describe_all(db, now, [visible_job(db, caller, job)])[0]


def list_jobs(db: sa.Connection, now: float, caller: Caller, before: int | None, limit: int) -> list[Job]:
    """Newest first."""
    page = sa.select(jobs).where(visible_to(caller), jobs.c.id < before if before else sa.true())
    return _describe_all(db, now, db.execute(page.order_by(jobs.c.id.desc()).limit(limit)).all())


def _describe_all(db: sa.Connection, now: float, rows: Sequence[Row]) -> list[Job]:
    computing = computing_by_job(db)
    reasons = waiting_for(db, now, rows, computing)
    return [_describe(db, row, computing[row.id], reasons.get(row.id)) for row in rows]


def _describe(db: sa.Connection, job: Row, computing: int, reason: str | None) -> Job:
    return Job(
        **{**job._mapping, "frames_done": max(job.frames_done, job.frames_validated)},
        model=job.model_file,
        files=[] if job.kind == SCAN else sorted(delivered_files(db, job.id)),
        owner=db.execute(sa.select(accounts.c.name).where(accounts.c.id == job.owner_id)).scalar_one(),
        shared_with=sorted(db.scalars(sa.select(accounts.c.name).join(shares).where(shares.c.job_id == job.id))),
        computing=computing,
        waiting_for=reason,
    )


def list_videos(db: sa.Connection, caller: Caller, job: int, after: int, limit: int) -> list[JobVideo]:
    visible_job(db, caller, job)
    page = sa.select(job_videos).where(job_videos.c.job_id == job, job_videos.c.id > after).order_by(job_videos.c.id)
    return [JobVideo(**row, sha256=row["video_file"]) for row in db.execute(page.limit(limit)).mappings()]


def list_units(
    db: sa.Connection, caller: Caller, job: int, after: int, limit: int, state: UnitState | None = None
) -> list[Unit]:
    visible_job(db, caller, job)
    return [
        Unit(**unit.span, id=unit.id, video=unit.name, state=unit.state, attempts=[*map(_attempt_info, made)])
        for unit, made in unit_page(db, job, state, after, limit)
    ]


def _attempt_info(attempt: Row) -> AttemptInfo:
    return AttemptInfo(**attempt._mapping, seconds=None if attempt.ended is None else attempt.ended - attempt.leased)
