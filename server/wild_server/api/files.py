"""Routes for uploading models and footage."""

from collections.abc import Iterator
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request

from wild_server.api.lanes import UPLOADS, WHOLE_VIDEOS
from wild_server.api.parameters import Digest, Here, Researcher
from wild_server.footage.indexes import describe_video
from wild_server.refusals import Refused
from wild_server.storage.uploads import receive, upload_state
from wild_shared.protocol.jobs import Upload, Video

router = APIRouter(tags=["files"])
STALL_S = 60
"""An upload that sends nothing for this long is ended, so that the next try can take it up."""
RAW_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}
Offset = Annotated[int, Query(ge=0, le=2**53, description="Where in the file the body goes.")]
Size = Annotated[int | None, Query(ge=0, le=2**53, description="Of the whole file, if the body is a part.")]


@router.get("/files/{sha256}")
async def read_upload(site: Here, caller: Researcher, sha256: Digest) -> Upload:
    """How much of a file the caller has sent. What others have sent is not revealed."""
    return await UPLOADS.run(upload_state, site, caller.id, sha256)


@router.put("/files/{sha256}", openapi_extra=RAW_BODY)
async def upload(
    site: Here,
    caller: Researcher,
    request: Request,
    sha256: Digest,
    offset: Offset = 0,
    size: Size = None,
) -> Upload:
    """Send a model, video or picture, or a part of one. What arrives of a broken request is kept."""
    if size is None:
        if "content-length" not in request.headers:
            raise Refused("invalid", "the file's size is unknown; give Content-Length or the parameter `size`")
        size = offset + int(request.headers["content-length"])
    return await UPLOADS.run(receive, site, caller.id, sha256, offset, size, body_chunks(request))


@router.put("/videos/{sha256}")
async def index_video(site: Here, caller: Researcher, sha256: Digest) -> Video:
    """Index an uploaded video or picture, or say why it cannot be read. Creating a job does this too."""
    return await WHOLE_VIDEOS.run(describe_video, site, caller.id, sha256)


def body_chunks(request: Request) -> Iterator[bytes]:
    """The body, for code that runs in a thread."""
    stream = request.stream()

    async def following() -> bytes | None:
        with anyio.move_on_after(STALL_S):
            return await anext(stream, None)
        return None

    while (chunk := anyio.from_thread.run(following)) is not None:
        yield chunk
