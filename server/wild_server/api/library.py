"""Routes for a researcher's library: footage and models, labels, frames and training."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from wild_server.api.downloads import BINARY, Download
from wild_server.api.files import RAW_BODY, Offset, body_chunks
from wild_server.api.jobs import describe
from wild_server.api.lanes import STILLS, UPLOADS, WHOLE_VIDEOS
from wild_server.api.parameters import Before, Digest, Here, Id, Limit, Researcher
from wild_server.footage.stills import still
from wild_server.library import entries
from wild_server.library.training import order_training
from wild_server.refusals import Refused
from wild_server.storage import tables
from wild_server.storage.uploads import upload_state
from wild_shared.files import sha256
from wild_shared.protocol.base import MAX_ID
from wild_shared.protocol.jobs import Job, Upload
from wild_shared.protocol.labelling import Arrival, Entry, NewEntry, NewTraining, Redrawing, Shelf
from wild_shared.records import first_problem

router = APIRouter(tags=["library"])
Key = Annotated[str, Query(max_length=1200, description="Any text that tells this file from the sender's others.")]


@router.get("/library")
def list_library(
    site: Here, caller: Researcher, shelf: Shelf | None = None, before: Before = None, limit: Limit = 100
) -> list[Entry]:
    """The caller's videos and models, newest first."""
    with site.database.read() as db:
        return entries.list_entries(db, caller, shelf, tables.entries.c.id <= (before or MAX_ID) - 1, limit=limit)


@router.post("/library")
async def add_to_library(site: Here, caller: Researcher, body: NewEntry) -> Entry:
    """Keep an uploaded video or model."""
    return await WHOLE_VIDEOS.run(entries.add_entry, site, caller, body)


@router.get("/files/unhashed/part")
def read_unhashed_upload(site: Here, caller: Researcher, key: Key) -> Upload:
    """How much of a file the caller has sent under this key."""
    return upload_state(site, caller.id, _ticket(key))


@router.put("/files/unhashed/part", openapi_extra=RAW_BODY)
async def upload_unhashed(
    site: Here,
    caller: Researcher,
    request: Request,
    key: Key,
    name: str,
    size: Annotated[int, Query(ge=0, le=2**53)],
    offset: Offset = 0,
    shelf: Shelf = Shelf.VIDEO,
) -> Arrival:
    """Send a file, or a part of one, without knowing its hash. Once whole, it is in the library."""
    try:
        new = NewEntry(name=name, sha256=_ticket(key), shelf=shelf)
    except ValidationError as error:
        raise Refused("invalid", first_problem(error)) from error
    return await UPLOADS.run(entries.receive_entry, site, caller, new, offset, size, body_chunks(request))


def _ticket(key: str) -> str:
    return sha256(f"unhashed {key}".encode(errors="replace"))


@router.get("/library/{entry}/file", response_class=Download, responses=BINARY, status_code=200)
def download_entry(site: Here, caller: Researcher, entry: Id) -> Download:
    with site.database.read() as db:
        found = entries.read_entry(db, caller, entry)
    return Download(site.files, found.sha256, found.name.rpartition("/")[2])


@router.put("/library/{entry}/drawing")
def redraw_entry(site: Here, caller: Researcher, entry: Id, body: Redrawing) -> Entry:
    """Replace a video's boxes, stretches, masks and nest region."""
    return entries.redraw(site, caller, entry, body)


@router.delete("/library/{entry}", status_code=204)
def remove_from_library(site: Here, caller: Researcher, entry: Id) -> None:
    """Its labels and corrections go with it."""
    entries.remove_entry(site, caller, entry)


@router.post("/trainings")
async def start_training(site: Here, caller: Researcher, body: NewTraining) -> Job:
    """Train on the labels and corrections of the library's videos. The model joins the library."""
    job = await WHOLE_VIDEOS.run(order_training, site, caller, body)
    return await run_in_threadpool(describe, site, caller, job)


@router.get(
    "/videos/{sha256}/frames/{frame}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
async def read_frame(
    site: Here,
    caller: Researcher,
    sha256: Digest,
    frame: Annotated[int, Path(ge=0, le=MAX_ID)],
    side: Annotated[int, Query(ge=16, le=2048, description="The longer side, at most.")] = 1280,
    around: Annotated[int, Query(ge=1, le=32, description="Also make ready the block of so many frames.")] = 1,
) -> Response:
    """A frame of a video that the caller has uploaded, or of a job that they may read."""
    jpeg = await STILLS.run(still, site, caller, sha256, frame, side, around)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})
