"""Routes for volunteers' machines."""

from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Path, Request

from wild_server.api.downloads import BINARY, Download, resume_offset
from wild_server.api.lanes import SLICES
from wild_server.api.parameters import Here, Volunteer
from wild_server.footage.slicing import network_for, slice_for
from wild_shared.protocol.work import ATTEMPT_PATTERN, Claim, Receipt, Reports, Work

router = APIRouter(prefix="/work", tags=["work"])
Attempt = Annotated[str, Path(pattern=ATTEMPT_PATTERN)]


@router.post("/claims")
async def claim_work(site: Here, caller: Volunteer, request: Request, body: Claim) -> Work:
    """Renew the leases held and ask for more. With `wait_s`, the reply waits until there is work to give or drop."""
    work = Work(assignments=[], drop=[], reason=None)
    desk = request.app.state.claims if body.want else request.app.state.heartbeats
    async with aclosing(site.news.looks(body.wait_s)) as looks:
        async for _ in looks:
            if await request.is_disconnected():
                break
            work = await desk.ask((caller, body))
            if work.assignments or work.drop:
                break
    return work


@router.post("/reports")
async def report_work(caller: Volunteer, request: Request, body: Reports) -> list[Receipt]:
    """Hand in results, errors and released attempts. They are on disk when the reply comes; repeating is harmless."""
    receipts: list[Receipt] = await request.app.state.reports.ask((caller, body.reports))
    return receipts


@router.get("/attempts/{attempt}/network", response_class=Download, responses=BINARY, status_code=200)
def download_network(site: Here, caller: Volunteer, attempt: Attempt) -> Download:
    """The weights for an attempt that the caller holds."""
    return Download(site.files, network_for(site, caller, attempt))


@router.get("/attempts/{attempt}/slice", response_class=Download, responses=BINARY, status_code=200)
async def download_slice(site: Here, caller: Volunteer, request: Request, attempt: Attempt) -> Download:
    """The video packets for an attempt that the caller holds, without sound or metadata."""
    digest, rate = await SLICES.run(slice_for, site, caller, attempt, resume_offset(request))
    uplink = request.app.state.uplink
    return Download(site.slices, digest, delay=(lambda size: uplink.delay(size, rate)) if rate else None)
