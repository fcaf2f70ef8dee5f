"""Routes for reviewing results. `video` is the number of one of a job's videos."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from wild_server.api.jobs import describe
from wild_server.api.lanes import WHOLE_VIDEOS
from wild_server.api.parameters import Here, Id, Limit, Researcher
from wild_server.review import blind, corrections, views
from wild_server.review.scanned import adopt_scans
from wild_shared.protocol.base import MAX_ID
from wild_shared.protocol.jobs import Job
from wild_shared.protocol.review import Chart, Check, Correction, ErrorRate, Queue, Review, Sample, ScannedJob

router = APIRouter(tags=["review"])
Frame = Annotated[int, Query(ge=0, le=MAX_ID)]


@router.post("/scans")
async def upload_scans(site: Here, caller: Researcher, body: ScannedJob) -> Job:
    """Make a finished job of what `wild detect` has scanned."""
    job = await WHOLE_VIDEOS.run(adopt_scans, site, caller, body)
    return await run_in_threadpool(describe, site, caller, job)


@router.get("/reviews/{video}")
async def read_review(site: Here, caller: Researcher, video: Id) -> Review:
    """The bouts, with corrections laid over them."""
    return await WHOLE_VIDEOS.run(views.review_of, site, caller, video)


@router.get("/reviews/{video}/bouts.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def download_bouts(site: Here, caller: Researcher, video: Id) -> Response:
    table = await WHOLE_VIDEOS.run(views.bouts_table, site, caller, video)
    return Response(table, media_type="text/csv", headers={"Content-Disposition": 'attachment; filename="bouts.csv"'})


@router.get("/reviews/{video}/chart")
async def read_chart(site: Here, caller: Researcher, video: Id, start: Frame = 0, end: Frame = MAX_ID) -> Chart:
    return await WHOLE_VIDEOS.run(views.chart_of, site, caller, video, start, end)


@router.post("/reviews/{video}/corrections")
async def add_correction(site: Here, caller: Researcher, video: Id, body: Correction) -> Review:
    """Confirm, move or relabel. The video joins its owner's library, and the correction stays with it."""
    await run_in_threadpool(corrections.correct, site, caller, video, body)
    return await read_review(site, caller, video)


@router.delete("/reviews/{video}/corrections/{correction}")
async def take_back_correction(site: Here, caller: Researcher, video: Id, correction: Id) -> Review:
    await run_in_threadpool(corrections.take_back, site, caller, video, correction)
    return await read_review(site, caller, video)


@router.post("/reviews/{video}/checks", status_code=204)
def add_check(site: Here, caller: Researcher, video: Id, body: Check) -> None:
    """Answer a sample."""
    blind.record_check(site, caller, video, body)


@router.get("/jobs/{job}/corrected")
def list_corrected(site: Here, caller: Researcher, job: Id) -> list[int]:
    """The videos that have corrections. Their `events.csv` is the model's own; `bouts.csv` has the corrected bouts."""
    with site.database.read() as db:
        return corrections.corrected_videos(db, caller, job)


@router.get("/jobs/{job}/queue")
async def read_queue(site: Here, caller: Researcher, job: Id, limit: Limit = 50) -> Queue:
    return await WHOLE_VIDEOS.run(views.queue_of, site, caller, job, limit)


@router.get("/jobs/{job}/sample")
def draw_sample(site: Here, caller: Researcher, job: Id) -> Sample:
    """A random frame for blind review."""
    return blind.draw_sample(site, caller, job)


@router.get("/jobs/{job}/error-rates")
def read_error_rates(site: Here, caller: Researcher, job: Id) -> list[ErrorRate]:
    """For each nest, how often the model and the blind checks disagree."""
    return blind.error_rates(site, caller, job)
