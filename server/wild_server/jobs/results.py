"""A video's result files, merged from its validated units and merged again whenever those change."""

import threading
from contextlib import ExitStack

import sqlalchemy as sa

from wild_server.footage.indexes import load_index
from wild_server.jobs.access import visible_job
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import drafted, enter
from wild_server.storage.database import Row
from wild_server.storage.tables import UNMERGED, answers, job_videos, jobs, outputs, units, videos
from wild_shared.model import Model
from wild_shared.protocol.jobs import UnitState
from wild_shared.results.features import ARITHMETIC, ScanResult
from wild_shared.results.outputs import render_results
from wild_shared.results.series import merge
from wild_shared.settings import Analysis
from wild_shared.video.spans import Span

_MERGING = threading.Lock()
"""A merge holds a whole series in memory, so one runs at a time."""


def result_file(site: Site, caller: Caller, job: int, video: int, name: str) -> str:
    """The hash of one of RESULT_FILES, up to date. Frames of units that are not validated are unknown in it."""
    with site.database.read() as db:
        visible_job(db, caller, job)
        row = db.execute(sa.select(job_videos).where(job_videos.c.id == video, job_videos.c.job_id == job)).first()
    if row is None:
        raise Refused("not_found", f"job {job} has no video {video}; list its videos to see their numbers")
    if row.problem:
        raise Refused("conflict", f"the video has no results: {row.problem}")
    if row.merged < row.revision:
        merge_video(site, video)
    with site.database.read() as db:
        digest = db.scalar(sa.select(outputs.c.file).where(outputs.c.job_video_id == video, outputs.c.name == name))
    if digest is None:
        raise Refused("not_found", f"the video has no result named {name}; check the spelling")
    return str(digest)


def merge_finished(site: Site, most: int = 200) -> None:
    """Merge ahead of being asked."""
    current = sa.select(jobs.c.id).where(jobs.c.arithmetic == ARITHMETIC)
    with site.database.read() as db:
        due = db.scalars(sa.select(job_videos.c.id).where(UNMERGED, (job_videos.c.job_id + 0).in_(current)).limit(most))
        video_ids = due.all()
    for video in video_ids:
        merge_video(site, video)


def merge_video(site: Site, video: int) -> None:
    stale = sa.select(job_videos, *jobs.c["model_file", "analysis", "arithmetic"], videos.c.index_file).select_from(
        job_videos.join(jobs).join(videos, videos.c.sha256 == job_videos.c.video_file)
    )
    with _MERGING, ExitStack() as stack:
        with site.database.read() as db:
            row = db.execute(stale.where(job_videos.c.id == video, job_videos.c.merged < job_videos.c.revision)).first()
            if row is None:
                return
            contents = _render(site, db, row)
        drafts = {name: stack.enter_context(drafted(site, content)) for name, content in contents.items()}
        with site.database.write() as db:
            newer = job_videos.update().where(job_videos.c.id == video, job_videos.c.merged < row.revision)
            if db.execute(newer.values(merged=row.revision)).rowcount:
                db.execute(outputs.delete().where(outputs.c.job_video_id == video))
                rows = [{"job_video_id": video, "name": name, "file": enter(site, db, d)} for name, d in drafts.items()]
                db.execute(outputs.insert(), rows)


def _render(site: Site, db: sa.Connection, video: Row) -> dict[str, bytes]:
    if video.arithmetic != ARITHMETIC:
        raise Refused("conflict", "an upgrade changed the arithmetic since the job was made; submit it again")
    accepted = (answers.c.unit_id == units.c.id) & (answers.c.fingerprint == units.c.accepted)
    validated = (
        sa.select(units.c.span, units.c.rows, answers.c.content)
        .join(answers, accepted)
        .where(units.c.job_video_id == video.id, units.c.state == UnitState.VALIDATED)
    )
    parts = ((Span(**unit.span), ScanResult.from_bytes(unit.content, unit.rows)) for unit in db.execute(validated))
    model, analysis = Model.load(site.files.path(video.model_file)), Analysis(**video.analysis)
    series = merge(load_index(site.files.path(video.index_file)), analysis, model.network.digest, model.scale, parts)
    return render_results(video.name, series, model, analysis)[1]
