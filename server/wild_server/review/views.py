"""A video's corrected bouts and its chart, and a job's queue of doubts."""

import heapq
import json
from functools import lru_cache

import numpy as np

from wild_server.jobs.results import result_file
from wild_server.people.tokens import Caller
from wild_server.review.bouts import Signed, doubt, lay_over
from wild_server.review.corrections import behaviours_of, editions_of, last_correction, marks_of
from wild_server.review.subjects import index_of, merged_subjects, model_bouts, read_bouts, subject
from wild_server.site import Site
from wild_server.storage.database import Row
from wild_server.storage.store import Store
from wild_shared.protocol.base import MAX_JOB_VIDEOS
from wild_shared.protocol.review import Bout, Chart, Doubt, Queue, Review
from wild_shared.records import Array
from wild_shared.results.outputs import RECORD_FILE, SCAN_FILE
from wild_shared.results.series import Series
from wild_shared.tables import format_table

CHART_GROUPS = 1000


def review_of(site: Site, caller: Caller, video: int) -> Review:
    with site.database.read() as db:
        row = subject(db, caller, video)
        marks = marks_of(db, row.owner_id, [row.video_file])
        last, behaviours = last_correction(db, row), behaviours_of(db, row.owner_id)
    events, record = (result_file(site, caller, row.job_id, video, name) for name in ("events.csv", RECORD_FILE))
    notes = json.loads(site.files.read(record))["notes"]
    return Review(bouts=_corrected(site, row, marks, events), notes=notes, last_correction=last, behaviours=behaviours)


def bouts_table(site: Site, caller: Caller, video: int) -> bytes:
    bouts = review_of(site, caller, video).bouts
    return format_table(list(Bout.model_fields), (bout.model_dump(mode="json").values() for bout in bouts))


def _corrected(site: Site, video: Row, marks: dict[str, list[Signed]], events: str | None = None) -> list[Bout]:
    found = model_bouts(site, video, events)
    if video.video_file not in marks:
        return found
    index = index_of(site, video)
    return lay_over(found, marks[video.video_file], index.times if index.timed else None)


def queue_of(site: Site, caller: Caller, job: int, limit: int) -> Queue:
    owner, rows = merged_subjects(site, caller, job)
    with site.database.read() as db:
        editions = editions_of(db, owner)

    def summarise(row: Row) -> tuple[tuple[float, int], int, Row, bool]:
        # While units are still out, unknown time is only waiting for them.
        settled = row.validated + row.failed == row.units
        count, worst = _summary(site, owner, row.video_file, row.events_file, editions.get(row.video_file), settled)
        return worst, count, row, settled

    ranked = [summary for summary in site.files.each(summarise, rows) if summary[1]]
    # The most doubtful bouts all lie in the videos whose worst bouts are most doubtful.
    foremost = heapq.nsmallest(limit, ranked, key=lambda item: item[0])
    with site.database.read() as db:
        marks = marks_of(db, owner, (row.video_file for _, _, row, _ in foremost))
    doubts = (
        Doubt(video=row.id, name=row.name, bout=bout)
        for _, _, row, settled in foremost
        for bout in _unreviewed(_corrected(site, row, marks), settled)
    )
    first = heapq.nsmallest(limit, doubts, key=lambda item: doubt(item.bout))
    return Queue(left=sum(count for _, count, _, _ in ranked), doubts=first)


def _unreviewed(bouts: list[Bout], settled: bool) -> list[Bout]:
    return [bout for bout in bouts if bout.reviewer is None and (settled or bout.confidence is not None)]


@lru_cache(maxsize=2 * MAX_JOB_VIDEOS)
def _summary(
    site: Site, owner: int, video: str, events: str, edition: tuple[int, int] | None, settled: bool
) -> tuple[int, tuple[float, int]]:
    """How many bouts await review, and the `doubt` of the worst. The queue is asked for after every key."""
    bouts = read_bouts(site.files.read(events), region=False)
    if edition:
        with site.database.read() as db:
            bouts = lay_over(bouts, marks_of(db, owner, [video]).get(video, []), None)
    waiting = _unreviewed(bouts, settled)
    return len(waiting), min(map(doubt, waiting), default=(1, 0))


def chart_of(site: Site, caller: Caller, video: int, start: int, end: int) -> Chart:
    with site.database.read() as db:
        job = subject(db, caller, video).job_id
    frames, times, red = _red_totals(site.files, result_file(site, caller, job, video, SCAN_FILE))
    low, high = np.searchsorted(frames, [start, end + 1]).tolist()
    shown = max(low - 1, 0) + extremes(red[max(low - 1, 0) : high + 1], CHART_GROUPS)
    totals = [None if total < 0 else total for total in red[shown].tolist()]
    return Chart(frames=frames[shown].tolist(), seconds=times[shown].round(3).tolist(), red=totals)


def extremes(values: Array, groups: int) -> Array:
    """The places of both ends, and of the least and greatest value in each of at most `groups` runs."""
    if len(values) <= 2 * groups:
        return np.arange(len(values))
    size = -(-len(values) // groups)
    table = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts = np.arange(len(table)) * size
    return np.unique(np.concatenate([[0, len(values) - 1], starts + table.argmin(1), starts + table.argmax(1)]))


@lru_cache(maxsize=4)
def _red_totals(store: Store, scan: str) -> tuple[Array, Array, Array]:
    """Frames, their times, and their totals, which are -1 where unknown."""
    series = Series.from_bytes(store.read(scan))
    red = np.where(series.features["decoded"], series.features["red"].astype(np.int64), -1)
    return series.frames.copy(), series.times.copy(), red
