"""Routes for archives on the coordinator's disks, and for reports."""

from fastapi import APIRouter
from starlette.responses import Response

from wild_server.api.lanes import WHOLE_VIDEOS
from wild_server.api.parameters import Here, Researcher
from wild_server.footage.archives import take_from_archive
from wild_server.jobs.reporting import report_file
from wild_shared.protocol.seasons import ArchiveListing, ArchivePaths, ReportRequest

router = APIRouter(tags=["seasons"])


@router.get("/archives")
def list_archives(site: Here, caller: Researcher) -> list[str]:
    """The coordinator's folders whose footage may be used in place."""
    return [str(folder) for folder in site.archives]


@router.post("/archives/videos")
async def use_archive(site: Here, caller: Researcher, body: ArchivePaths) -> ArchiveListing:
    """Find the footage under some paths in an archive, and make it usable in jobs without an upload."""
    return await WHOLE_VIDEOS.run(take_from_archive, site, caller.id, body.paths)


@router.post("/reports", response_class=Response, responses={200: {"content": {"text/csv": {}, "text/html": {}}}})
async def make_report(site: Here, caller: Researcher, body: ReportRequest) -> Response:
    """One of the files of `wild report`, over what is validated of some jobs."""
    return Response(
        await WHOLE_VIDEOS.run(report_file, site, caller, body),
        media_type="text/csv" if body.file.endswith(".csv") else "text/html",
        headers={"Content-Disposition": f'attachment; filename="{body.file}"'},
    )
