"""A video's result files, merged from its validated units and merged again whenever those change."""

import threading
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.footage.indexes import load_index
from wild_server.jobs.access import visible_job
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import Stored, batches, enter_all, storing_contents
from wild_server.storage.database import Row
from wild_server.storage.store import Store
from wild_server.storage.tables import answers, job_videos, jobs, outputs, units, videos
from wild_shared.model import Model
from wild_shared.protocol.jobs import UnitState
from wild_shared.results.chart import draw_chart
from wild_shared.results.events import find_events
from wild_shared.results.features import ARITHMETIC, ScanResult
from wild_shared.results.outputs import SCAN_FILE, render_results
from wild_shared.results.presence import decide
from wild_shared.results.series import Series, merge
from wild_shared.settings import Analysis
from wild_shared.video.spans import Span

CHART_FILE = "series.png"
"""It costs more than the other files together, and no report needs it. So it is drawn once it is asked for."""
VIDEOS_AT_ONCE = 32
_BYTES_AT_ONCE = 16 << 20
_RENDERING = threading.Lock()
"""A merge holds a whole series in memory, so one runs at a time."""
_VIDEOS = sa.select(job_videos, *jobs.c["model_file", "analysis", "arithmetic"], videos.c.index_file).select_from(
    job_videos.join(jobs).join(videos, videos.c.sha256 == job_videos.c.video_file)
)
_STALE = _VIDEOS.where(job_videos.c.id == sa.bindparam("video"), job_videos.c.merged < job_videos.c.revision)
_VALIDATED = (
    sa.select(units.c.span, units.c.rows, answers.c.content)
    .join(answers, (answers.c.unit_id == units.c.id) & (answers.c.fingerprint == units.c.accepted))
    .where(units.c.job_video_id == sa.bindparam("video"), units.c.state == UnitState.VALIDATED)
)
_NEWER = (
    job_videos.update()
    .where(job_videos.c.id == sa.bindparam("video"), job_videos.c.merged < sa.bindparam("shown"))
    .values(merged=sa.bindparam("shown"))
)


class _Merged(NamedTuple):
    video: int
    revision: int
    contents: dict[str, bytes]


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
        merge_videos(site, [video])
    with site.database.read() as db:
        stored = _outputs_of(db, video)
    if name in stored:
        return stored[name]
    if name == CHART_FILE and SCAN_FILE in stored:
        return _add_chart(site, video, stored[SCAN_FILE])
    raise Refused("not_found", f"the video has no result named {name}; check the spelling")


def merge_videos(site: Site, video_ids: Iterable[int]) -> None:
    """Bring their files up to date. Short videos share one flush to disk and one transaction."""
    for batch in batches(video_ids, VIDEOS_AT_ONCE):
        waiting: list[_Merged] = []
        for video in batch:
            if merged := _render(site, video):
                waiting.append(merged)
            if sum(len(content) for merged in waiting for content in merged.contents.values()) > _BYTES_AT_ONCE:
                _commit(site, waiting)
                waiting = []
        if waiting:
            _commit(site, waiting)


def forget_lost_results(site: Site, job: int) -> None:
    """Videos of which the store lacks a result file become due for merging."""
    merged = (job_videos.c.job_id == job, job_videos.c.units > 0, job_videos.c.merged == job_videos.c.revision)
    with site.database.read() as db:
        rows = db.execute(sa.select(outputs).join(job_videos).where(*merged)).all()
    kept = site.files.each(site.files.has, [row.file for row in rows])
    for lost in batches({row.job_video_id for row, there in zip(rows, kept, strict=True) if not there}):
        with site.database.write() as db:
            db.execute(job_videos.update().where(job_videos.c.id.in_(lost)).values(revision=job_videos.c.revision + 1))


def replace_outputs(db: sa.Connection, files: Mapping[int, Mapping[str, Stored]]) -> None:
    """`files` holds each video's, by name."""
    enter_all(db, (stored for named in files.values() for stored in named.values()))
    db.execute(outputs.delete().where(outputs.c.job_video_id.in_(files)))
    rows = [
        {"job_video_id": video, "name": name, "file": stored.digest}
        for video, named in files.items()
        for name, stored in named.items()
    ]
    db.execute(outputs.insert(), rows)


def _outputs_of(db: sa.Connection, video: int) -> dict[str, str]:
    return {row.name: row.file for row in db.execute(sa.select(outputs).where(outputs.c.job_video_id == video))}


@lru_cache(maxsize=4)
def _model(store: Store, digest: str) -> Model:
    return Model.from_bytes(store.read(digest))


def _render(site: Site, video: int) -> _Merged | None:
    with _RENDERING, site.database.read() as db:
        if (row := db.execute(_STALE, {"video": video}).first()) is None:
            return None
        if row.arithmetic != ARITHMETIC:
            raise Refused("conflict", "an upgrade changed the arithmetic since the job was made; submit it again")
        model, analysis = _model(site.files, row.model_file), Analysis(**row.analysis)
        index, validated = load_index(site.files, row.index_file), db.execute(_VALIDATED, {"video": video})
        parts = ((Span(**unit.span), ScanResult.from_bytes(unit.content, unit.rows)) for unit in validated)
        series = merge(index, analysis, model.network.digest, model.scale, parts)
        return _Merged(video, row.revision, render_results(row.name, series, model, analysis, chart=False)[1])


def _commit(site: Site, merges: list[_Merged]) -> None:
    contents = (content for merged in merges for content in merged.contents.values())
    with storing_contents(site, contents) as stored, site.database.write() as db:
        following, files = iter(stored), {}
        for merged in merges:
            named = {name: next(following) for name in merged.contents}
            if db.execute(_NEWER, {"video": merged.video, "shown": merged.revision}).rowcount:
                files[merged.video] = named
        if files:
            replace_outputs(db, files)


def _add_chart(site: Site, video: int, scan: str) -> str:
    """If the video is merged again meanwhile, the chart is sent this once and then collected."""
    with site.database.read() as db:
        row: Row = db.execute(_VIDEOS.where(job_videos.c.id == video)).first()
    if row is None:
        raise Refused("not_found", "the job was deleted meanwhile; list the jobs to see which are left")
    with _RENDERING:
        series = Series.from_bytes(site.files.read(scan))
        decision = decide(series, _model(site.files, row.model_file).calibration, Analysis(**row.analysis))
        chart = draw_chart(row.name, series, find_events(series, decision))
    with storing_contents(site, [chart]) as stored, site.database.write() as db:
        enter_all(db, stored)
        if (now := _outputs_of(db, video)).get(SCAN_FILE) == scan and CHART_FILE not in now:
            db.execute(outputs.insert().values(job_video_id=video, name=CHART_FILE, file=stored[0].digest))
    return stored[0].digest
