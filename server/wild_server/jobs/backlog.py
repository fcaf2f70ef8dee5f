"""Merging finished videos ahead of being asked, in time that the scheduler can spare."""

import logging
import time
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from wild_server.jobs.results import VIDEOS_AT_ONCE, merge_videos
from wild_server.site import Site
from wild_server.storage.catalogue import batches
from wild_server.storage.store import StoreError
from wild_server.storage.tables import LIVE, UNMERGED, attempts, job_videos, jobs
from wild_shared.commands import explain
from wild_shared.results.features import ARITHMETIC

BUSY_SHARE = 0.1
"""Of the time, while any attempt is out. Otherwise merging may take all of it."""
TURN_S = 3.0
"""A call begins no merge after this long."""
RETRY_S = 3600
_FRAMES_AT_ONCE = 20_000
_MOST_ON_REQUEST = 2000
log = logging.getLogger("wild_server")
_DUE = (
    sa.select(job_videos.c.id, job_videos.c.frames)
    .where(UNMERGED, job_videos.c.id > sa.bindparam("after"))
    .where((job_videos.c.job_id + 0).in_(sa.select(jobs.c.id).where(jobs.c.arithmetic == ARITHMETIC)))
    .order_by(job_videos.c.id)
    .limit(VIDEOS_AT_ONCE)
)
_BUSY = sa.select(sa.exists().select_from(attempts).where(LIVE))


@dataclass
class _Progress:
    after: int = 0
    """The last video looked at. It goes round, so that none can hold up the others."""
    rests_until: float = 0
    failed: dict[int, float] = field(default_factory=dict)
    """When to try each again."""


_progress: WeakKeyDictionary[Site, _Progress] = WeakKeyDictionary()


def merge_finished(site: Site) -> None:
    """Call it every second or so. One process merges at a time."""
    progress, end = _progress.setdefault(site, _Progress()), time.monotonic() + TURN_S
    progress.failed = {video: due for video, due in progress.failed.copy().items() if due > site.now()}
    while max(progress.rests_until, time.monotonic()) < end:
        time.sleep(max(0, progress.rests_until - time.monotonic()))
        with site.database.lock("merging", wait=False) as had:
            if not had:
                return
            started = time.monotonic()
            try:
                if not _merge_next(site, progress):
                    return
            finally:
                with site.database.read() as db:
                    if db.scalar(_BUSY):
                        progress.rests_until = started + (time.monotonic() - started) / BUSY_SHARE


def _merge_next(site: Site, progress: _Progress) -> bool:
    """Returns False at the end of a round."""
    with site.database.read() as db:
        due = db.execute(_DUE, {"after": progress.after}).all()
    chosen, frames, progress.after = [], 0, 0
    for video in due:
        progress.after = video.id
        if video.id not in progress.failed:
            chosen.append(video.id)
            if (frames := frames + video.frames) >= _FRAMES_AT_ONCE:
                break
    _merge_sound(site, progress, chosen)
    return bool(due)


def catch_up(site: Site, job: int) -> None:
    """Merge what is finished of a job, for a reader that takes its videos as they are stored."""
    progress = _progress.setdefault(site, _Progress())
    with site.database.read() as db:
        due = db.scalars(_DUE.where(job_videos.c.job_id == job).limit(_MOST_ON_REQUEST), {"after": 0}).all()
    for batch in batches((video for video in due if video not in progress.failed), VIDEOS_AT_ONCE):
        _merge_sound(site, progress, batch)


def _merge_sound(site: Site, progress: _Progress, videos: list[int]) -> None:
    if _failure(site, videos):
        for one in videos:
            if error := _failure(site, [one]):
                progress.failed[one] = site.now() + RETRY_S
                log.error("video %d cannot be merged: %s", one, explain(error))


def _failure(site: Site, videos: list[int]) -> Exception | None:
    """A fault of the store or the database is no video's, and is raised."""
    try:
        merge_videos(site, videos)
    except (StoreError, sa.exc.OperationalError):
        raise
    except Exception as error:
        return error
    return None
