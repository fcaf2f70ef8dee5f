"""Routes for orders: the jobs that a house volunteer computes whole, and that return files."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from starlette.concurrency import run_in_threadpool

from wild_server.api.downloads import BINARY, Download
from wild_server.api.files import RAW_BODY, Offset, Size, upload
from wild_server.api.jobs import describe
from wild_server.api.lanes import WHOLE_VIDEOS
from wild_server.api.parameters import Digest, Here, House, Id, Researcher
from wild_server.api.work import Attempt
from wild_server.jobs.orders import create_order, delivered_file
from wild_server.scheduling.deliveries import input_for, record_advance, require_order
from wild_server.storage.uploads import upload_state
from wild_shared.protocol.jobs import Job, Upload
from wild_shared.protocol.orders import FILE_NAME, Advance, Order

router = APIRouter(tags=["orders"])


@router.post("/orders")
async def place_order(site: Here, caller: Researcher, body: Order) -> Job:
    """Start a `track`, `train` or `render` job on uploaded footage. The same request again gives the same job."""
    job = await WHOLE_VIDEOS.run(create_order, site, caller, body)
    return await run_in_threadpool(describe, site, caller, job)


@router.get("/jobs/{job}/files/{name}", response_class=Download, responses=BINARY, status_code=200)
def download_delivery(
    site: Here, caller: Researcher, job: Id, name: Annotated[str, Path(pattern=FILE_NAME)]
) -> Download:
    """One of the job's `files`."""
    return Download(site.files, delivered_file(site, caller, job, name), name)


@router.get("/work/attempts/{attempt}/inputs/{sha256}", response_class=Download, responses=BINARY, status_code=200)
def download_input(site: Here, caller: House, attempt: Attempt, sha256: Digest) -> Download:
    """A video, the model or the checkpoint of an order that the caller holds."""
    return Download(site.files, input_for(site, caller, attempt, sha256))


@router.get("/work/attempts/{attempt}/files/{sha256}")
def read_output(site: Here, caller: House, attempt: Attempt, sha256: Digest) -> Upload:
    """How much of a result or checkpoint the caller has sent."""
    require_order(site, caller, attempt)
    return upload_state(site, caller.id, sha256)


@router.put("/work/attempts/{attempt}/files/{sha256}", openapi_extra=RAW_BODY)
async def upload_output(
    site: Here, caller: House, request: Request, attempt: Attempt, sha256: Digest, offset: Offset = 0, size: Size = None
) -> Upload:
    """Send a result or a checkpoint, or a part of one, before naming it in a report or in progress."""
    await run_in_threadpool(require_order, site, caller, attempt)
    return await upload(site, caller, request, sha256, offset, size)


@router.put("/work/attempts/{attempt}/progress", status_code=204)
def report_progress(site: Here, caller: House, attempt: Attempt, body: Advance) -> None:
    """Say how far an order has come, and name the checkpoint from which it can go on."""
    record_advance(site, caller, attempt, body)
