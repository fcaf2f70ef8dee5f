"""The researcher's pages: the library, labelling, a new job, results and blind review."""

import sqlalchemy as sa
from fastapi import Request, Response

from wild_server.api.parameters import After, Before, Here, Id
from wild_server.footage.indexes import summary_of
from wild_server.jobs.access import owned_job, visible_job
from wild_server.library import entries as library
from wild_server.pages.rendering import Researcher, Search, may_change, new_router, page
from wild_server.review.subjects import index_of, subject
from wild_server.storage.tables import corrections, entries, job_videos, jobs
from wild_shared.protocol.base import MAX_ID, MAX_JOB_VIDEOS
from wild_shared.protocol.jobs import JobState
from wild_shared.protocol.labelling import MAX_LESSONS, Shelf
from wild_shared.video.container import PICTURE_SUFFIXES, VIDEO_SUFFIXES

VIDEOS = 24
_TAUGHT = (entries.c.revision > 0) | sa.exists().where(corrections.c.entry_id == entries.c.id)

router = new_router()


@router.get("/footage")
def footage_page(site: Here, request: Request, caller: Researcher, q: Search = "", before: Before = None) -> Response:
    matching = (entries.c.name.icontains(q, autoescape=True), entries.c.id < (before or MAX_ID))
    with site.database.read() as db:
        videos = library.list_entries(db, caller, Shelf.VIDEO, *matching, limit=VIDEOS + 1)
        models = library.list_entries(db, caller, Shelf.MODEL)
    facts = {"endings": sorted(VIDEO_SUFFIXES | PICTURE_SUFFIXES)}
    return page(request, "footage", videos=videos, models=models, facts=facts, size=VIDEOS, q=q, before=before)


@router.get("/footage/{entry}")
def label_page(site: Here, request: Request, caller: Researcher, entry: Id) -> Response:
    with site.database.read() as db:
        video = library.read_entry(db, caller, entry, Shelf.VIDEO)
        others = library.list_entries(db, caller, Shelf.VIDEO, _TAUGHT, entries.c.id != entry, limit=MAX_LESSONS - 1)
        models = library.list_entries(db, caller, Shelf.MODEL)
        facts = {
            "entry": video.model_dump(mode="json"),
            "training": _newest_order(db, caller.id, video.sha256, "train"),
            "track": _newest_order(db, caller.id, video.sha256, "track"),
        }
    return page(request, "label", video=video, others=others, models=models, facts=facts)


@router.get("/scan")
def scan_page(site: Here, request: Request, caller: Researcher, q: Search = "", video: After = 0) -> Response:
    names = sa.select(*entries.c["id", "name", "sha256", "frames"]).order_by(entries.c.name).limit(MAX_JOB_VIDEOS)
    own = (entries.c.account_id == caller.id, entries.c.shelf == Shelf.VIDEO)
    with site.database.read() as db:
        videos = db.execute(names.where(*own, entries.c.name.icontains(q, autoescape=True))).all()
        drawn = library.list_entries(db, caller, Shelf.VIDEO, entries.c.revision > 0)
        models = library.list_entries(db, caller, Shelf.MODEL)
    regions = [entry for entry in drawn if entry.drawing.masks or entry.drawing.nest]
    return page(request, "scan", videos=videos, models=models, regions=regions, q=q, chosen=video, most=MAX_JOB_VIDEOS)


@router.get("/results/{video}")
def results_page(site: Here, request: Request, caller: Researcher, video: Id) -> Response:
    with site.database.read() as db:
        row = subject(db, caller, video)
        job = visible_job(db, caller, row.job_id)
        track = _newest_order(db, caller.id, row.video_file, "track")
    facts = summary_of(row.video_file, index_of(site, row)).model_dump(mode="json")
    facts |= {"id": video, "name": row.name, "job": job.id, "model": job.model_file, "analysis": job.analysis}
    facts |= {"track": track, "owner": job.owner_id == caller.id}
    return page(request, "results", job=job, video=row, facts=facts, may_change=may_change(caller, job))


@router.get("/jobs/{job}/blind")
def blind_page(site: Here, request: Request, caller: Researcher, job: Id) -> Response:
    with site.database.read() as db:
        return page(request, "blind", job=owned_job(db, caller, job), facts={"job": job})


def _newest_order(db: sa.Connection, owner: int, video: str, kind: str) -> int | None:
    """Of those that have not failed. An order's first video is the one that has its unit."""
    on_video = (job_videos.c.video_file == video, job_videos.c.units > 0)
    sound = (jobs.c.owner_id == owner, jobs.c.kind == kind, jobs.c.failed == 0, jobs.c.state != JobState.CANCELLED)
    job: int | None = db.scalar(
        sa.select(sa.func.max(jobs.c.id)).select_from(job_videos.join(jobs)).where(*on_video, *sound)
    )
    return job
