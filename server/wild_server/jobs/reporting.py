"""A season's tables over some jobs, from the small result files of their videos."""

import sqlalchemy as sa

from wild_server.jobs.access import visible_job
from wild_server.jobs.results import merge_videos
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.review.corrections import reviewed_videos, with_corrections
from wild_server.site import Site
from wild_server.storage.catalogue import batches
from wild_server.storage.database import Row
from wild_server.storage.tables import NEVER_MERGED, job_videos, outputs
from wild_shared.protocol.jobs import JobState
from wild_shared.protocol.seasons import ReportRequest
from wild_shared.results.outputs import RECORD_FILE
from wild_shared.season.page import render_page
from wild_shared.season.recordings import Recording, read_recording
from wild_shared.season.report import PAGE, Report

MOST_VIDEOS = 200_000
_SMALL_FILES = (RECORD_FILE, "events.csv")


def report_file(site: Site, caller: Caller, request: ReportRequest) -> bytes:
    """The page has no thumbnails, since the coordinator never decodes video."""
    report = Report.of(job_recordings(site, caller, request.jobs), request)
    return render_page(report) if request.file == PAGE else report.csv(request.file.removesuffix(".csv"))


def job_recordings(site: Site, caller: Caller, jobs: tuple[int, ...]) -> list[Recording]:
    """From what is validated so far."""
    videos, recordings, scanned = _videos(site, caller, jobs), [], []
    newest = {video.name: video for video in videos}
    for video in videos:
        if (rival := newest[video.name]) is not video:
            if rival.video_file != video.video_file:
                cause = f"job {rival.job_id} has another file of this name, which counts instead"
                recordings.append(Recording(f"{video.name} (job {video.job_id})", problem=cause))
        elif video.problem or not video.frames_validated:
            recordings.append(Recording(video.name, problem=video.problem or "none of its units is validated yet"))
        else:
            scanned.append(video)
    merge_videos(site, [video.id for video in scanned if video.merged < video.revision])
    for batch in batches(scanned):
        recordings += _read_recordings(site, batch)
    return recordings


def _read_recordings(site: Site, videos: list[Row]) -> list[Recording]:
    wanted = outputs.c.job_video_id.in_([video.id for video in videos]) & outputs.c.name.in_(_SMALL_FILES)
    with site.database.read() as db:
        files = {(row.job_video_id, row.name): row.file for row in db.execute(sa.select(outputs).where(wanted))}
        reviewed = reviewed_videos(site, db, [video.id for video in videos])

    def read(video: Row) -> Recording:
        if (video.id, RECORD_FILE) not in files:
            raise Refused("conflict", f"job {video.job_id} was deleted meanwhile; leave it out")
        contents = (site.files.read(files[video.id, name]) for name in _SMALL_FILES)
        return with_corrections(read_recording(video.name, *contents), reviewed.get(video.id))

    return site.files.each(read, videos)


def _videos(site: Site, caller: Caller, jobs: tuple[int, ...]) -> list[Row]:
    """Those of cancelled jobs first, and otherwise the oldest job's."""
    videos = []
    with site.database.read() as db:
        rows = [visible_job(db, caller, job) for job in set(jobs)]
        if sum(job.videos for job in rows) > MOST_VIDEOS:
            raise Refused("too_large", f"the jobs have over {MOST_VIDEOS:,} videos; report on fewer at a time")
        for job in sorted(rows, key=lambda job: (job.state is not JobState.CANCELLED, job.id)):
            for video in db.execute(sa.select(job_videos).where(job_videos.c.job_id == job.id)):
                if video.merged == NEVER_MERGED:
                    raise Refused("conflict", f"job {job.id} is not a scan; leave it out")
                videos.append(video)
    return videos
