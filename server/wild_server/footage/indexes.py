"""The stored index of each uploaded video."""

from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa

from wild_server.footage.archives import require_in_place
from wild_server.footage.confinement import MEMORY_BYTES
from wild_server.footage.tasks import Cut, Stills, Task
from wild_server.site import Site
from wild_server.storage.catalogue import enter_all, scratch_file, storing
from wild_server.storage.store import Draft, Store
from wild_server.storage.tables import job_videos, units, videos
from wild_server.storage.uploads import require_held
from wild_shared.errors import VideoError
from wild_shared.files import file_sha256
from wild_shared.protocol.jobs import Video
from wild_shared.video.index import VideoIndex
from wild_shared.video.spans import Span, widen

LEAST_PARSING_S = 60
SLOWEST_BYTES_PER_S = 5 << 20


def parse(site: Site, digest: str, output: Path, cut: Cut | None = None, stills: Stills | None = None) -> Draft:
    """Index, cut or decode a stored video in the sandbox. Raises VideoError."""
    try:
        with site.files.pinned(digest) as video:
            require_in_place(site, video)
            return parse_file(site, video, output, cut, stills)
    except FileNotFoundError:
        if site.files.has(digest):
            raise
        raise VideoError(
            f"the coordinator has lost the file {digest}; upload it again, then use `wild retry`"
        ) from None


def parse_file(site: Site, video: Path, output: Path, cut: Cut | None = None, stills: Stills | None = None) -> Draft:
    seconds = LEAST_PARSING_S + video.stat().st_size // SLOWEST_BYTES_PER_S
    site.sandbox.run(Task(video=video, output=output, seconds=seconds, memory=MEMORY_BYTES, cut=cut, stills=stills))
    return Draft(output, file_sha256(output))


def ensure_index(site: Site, account: int, digest: str) -> VideoIndex:
    """The index of a video that the account has uploaded, made if need be. Raises VideoError."""
    known = sa.select(videos.c.index_file).where(videos.c.sha256 == digest)
    with site.database.read() as db:
        require_held(db, account, digest)
        index = db.scalar(known)
    if index is None:
        with scratch_file(site) as output:
            draft = parse(site, digest, output)
            with storing(site, [draft]) as stored, site.database.write() as db:
                require_held(db, account, digest)
                if (index := db.scalar(known)) is None:
                    enter_all(db, stored)
                    index = draft.digest
                    db.execute(videos.insert().values(sha256=digest, index_file=index))
    return load_index(site.files, index)


def describe_video(site: Site, account: int, digest: str) -> Video:
    return summary_of(digest, ensure_index(site, account, digest))


def summary_of(digest: str, index: VideoIndex) -> Video:
    width, height = index.stream.size
    duration = float(index.times[-1]) if index.timed else None
    return Video(sha256=digest, width=width, height=height, frames=index.frame_count, duration_s=duration)


@lru_cache(maxsize=4)
def load_index(store: Store, digest: str) -> VideoIndex:
    try:
        return VideoIndex.from_bytes(store.read(digest))
    except (ValueError, KeyError) as error:
        raise VideoError(f"the video's stored index is damaged ({error}); restore a backup") from error


def wider_span(site: Site, db: sa.Connection, unit: int) -> Span | None:
    source = units.join(job_videos).join(videos, videos.c.sha256 == job_videos.c.video_file)
    row = db.execute(sa.select(units.c.span, videos.c.index_file).select_from(source).where(units.c.id == unit)).one()
    return widen(load_index(site.files, row.index_file), Span(**row.span))
