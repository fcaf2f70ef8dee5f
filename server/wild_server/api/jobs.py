"""Routes for researchers' jobs."""

from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Path, Query
from starlette.concurrency import run_in_threadpool

from wild_server.api.downloads import BINARY, Download
from wild_server.api.lanes import WHOLE_VIDEOS
from wild_server.api.parameters import Admin, After, Before, Here, Id, Limit, Researcher, Wait
from wild_server.jobs import control, creation, results, views
from wild_server.people.tokens import Caller
from wild_server.site import Site
from wild_shared.protocol.jobs import Job, JobChange, JobVideo, NewJob, Share, Unit, UnitState

router = APIRouter(prefix="/jobs", tags=["jobs"])


def describe(site: Site, caller: Caller, job: int) -> Job:
    with site.database.read() as db:
        return views.describe_job(db, site.now(), caller, job)


@router.post("")
async def create_job(site: Here, caller: Researcher, body: NewJob) -> Job:
    """Scan uploaded videos with an uploaded model. The same request again gives the same job."""
    job = await WHOLE_VIDEOS.run(creation.create_job, site, caller, body)
    return await run_in_threadpool(describe, site, caller, job)


@router.get("")
def list_jobs(site: Here, caller: Researcher, before: Before = None, limit: Limit = 100) -> list[Job]:
    """The caller's jobs and those shared with them, newest first. An admin sees all."""
    with site.database.read() as db:
        return views.list_jobs(db, site.now(), caller, before, limit)


@router.get("/{job}")
async def read_job(
    site: Here,
    caller: Researcher,
    job: Id,
    revision: Annotated[int | None, Query(description="The revision last seen.")] = None,
    wait_s: Wait = 0,
) -> Job:
    """Progress, what the job is waiting for, and whether its results have changed."""
    async with aclosing(site.news.looks(wait_s)) as looks:
        async for _ in looks:
            found = await run_in_threadpool(describe, site, caller, job)
            if found.revision != revision or found.finished:
                break
    return found


@router.patch("/{job}")
def prioritise_job(site: Here, caller: Admin, job: Id, body: JobChange) -> Job:
    control.prioritise_job(site, caller, job, body.priority)
    return describe(site, caller, job)


@router.delete("/{job}", status_code=204)
def delete_job(site: Here, caller: Researcher, job: Id) -> None:
    """Remove the job, its results, and the footage and model that nothing else uses."""
    control.delete_job(site, caller, job)


@router.post("/{job}/cancel")
def cancel_job(site: Here, caller: Researcher, job: Id) -> Job:
    """Stop the job. What is validated can still be fetched."""
    control.cancel_job(site, caller, job)
    return describe(site, caller, job)


@router.post("/{job}/retry")
def retry_job(site: Here, caller: Researcher, job: Id) -> Job:
    """Ask anew for the units that met errors, and merge anew any result file that the store has lost."""
    control.retry_job(site, caller, job)
    return describe(site, caller, job)


@router.post("/{job}/share")
def share_job(site: Here, caller: Researcher, job: Id, body: Share) -> Job:
    """Let another researcher read the job and its results."""
    control.share_job(site, caller, job, body.account, shared=True)
    return describe(site, caller, job)


@router.post("/{job}/unshare")
def unshare_job(site: Here, caller: Researcher, job: Id, body: Share) -> Job:
    control.share_job(site, caller, job, body.account, shared=False)
    return describe(site, caller, job)


@router.get("/{job}/units")
def list_units(
    site: Here, caller: Researcher, job: Id, state: UnitState | None = None, after: After = 0, limit: Limit = 100
) -> list[Unit]:
    """Units in order, each with its attempts."""
    with site.database.read() as db:
        return views.list_units(db, caller, job, after, limit, state)


@router.get("/{job}/videos")
def list_videos(site: Here, caller: Researcher, job: Id, after: After = 0, limit: Limit = 100) -> list[JobVideo]:
    with site.database.read() as db:
        return views.list_videos(db, caller, job, after, limit)


@router.get("/{job}/videos/{video}/{name}", response_class=Download, responses=BINARY, status_code=200)
async def download_result(
    site: Here, caller: Researcher, job: Id, video: Id, name: Annotated[str, Path(pattern=r"^[a-z]+\.[a-z]+$")]
) -> Download:
    """`series.csv`, `events.csv`, `series.png`, `scan.safetensors` or `record.json`, from what is validated so far.

    They hold the model's own answers. The bouts as reviewers corrected them are at `/reviews/{video}/bouts.csv`.
    """
    return Download(site.files, await WHOLE_VIDEOS.run(results.result_file, site, caller, job, video, name), name)
