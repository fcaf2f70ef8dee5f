"""Finding the scanned videos that a caller may review, and what the model made of them."""

from collections.abc import Sequence

import sqlalchemy as sa

from wild_server.footage.indexes import load_index
from wild_server.jobs.access import visible_job, visible_to
from wild_server.jobs.backlog import catch_up
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.review.bouts import found_bouts
from wild_server.site import Site
from wild_server.storage.database import Row
from wild_server.storage.tables import job_videos, jobs, outputs, videos
from wild_shared.protocol.jobs import SCAN
from wild_shared.protocol.review import Bout
from wild_shared.season.recordings import read_events
from wild_shared.video.index import VideoIndex

_EVENTS = (outputs.c.job_video_id == job_videos.c.id) & (outputs.c.name == "events.csv")
SUBJECTS = (
    sa.select(job_videos, *jobs.c["owner_id", "analysis", "model_file"], videos.c.index_file)
    .add_columns(outputs.c.file.label("events_file"))
    .select_from(
        job_videos.join(jobs).join(videos, videos.c.sha256 == job_videos.c.video_file).outerjoin(outputs, _EVENTS)
    )
    .where(jobs.c.kind == SCAN, job_videos.c.problem.is_(None))
)


def subject(db: sa.Connection, caller: Caller, video: int) -> Row:
    if row := db.execute(SUBJECTS.where(job_videos.c.id == video, visible_to(caller))).first():
        return row
    raise Refused("not_found", f"you have no scanned video {video}; list a job's videos to see their numbers")


def merged_subjects(site: Site, caller: Caller, job: int) -> tuple[int, Sequence[Row]]:
    """The job's owner, and those of its videos that have results so far."""
    with site.database.read() as db:
        owner = visible_job(db, caller, job).owner_id
    catch_up(site, job)
    merged = SUBJECTS.where(job_videos.c.job_id == job, outputs.c.file.is_not(None))
    with site.database.read() as db:
        return owner, db.execute(merged.order_by(job_videos.c.id)).all()


def index_of(site: Site, video: Row) -> VideoIndex:
    return load_index(site.files, video.index_file).at_rate(video.analysis.get("frame_rate"))


def model_bouts(site: Site, video: Row, events_file: str | None = None) -> list[Bout]:
    return read_bouts(site.files.read(events_file or video.events_file), video.analysis.get("nest") is not None)


def read_bouts(events: bytes, region: bool) -> list[Bout]:
    return found_bouts(read_events(events), region=region)
