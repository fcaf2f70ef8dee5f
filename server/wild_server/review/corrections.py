"""Storing corrections. They belong to the video in its owner's library, so they outlast any job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import sqlalchemy as sa

from wild_server.footage.indexes import summary_of
from wild_server.jobs.access import owned_job, visible_job
from wild_server.library.shelving import shelve
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.review.bouts import Signed, lay_over, reviewed_stretches
from wild_server.review.subjects import SUBJECTS, index_of, subject
from wild_server.site import Site
from wild_server.storage.catalogue import batches
from wild_server.storage.database import Row
from wild_server.storage.tables import corrections, entries, job_videos, jobs, videos
from wild_shared.protocol.labelling import NewEntry
from wild_shared.protocol.review import BEHAVIOURS, Bout, Correction, Mark
from wild_shared.season.recordings import Recording, State

_RECENT = 2000
"""The corrections in which the lab's own behaviours are looked for."""
_SHELVED = videos.alias("shelved")
"""Videos with one index are the same footage. A file in an archive gets another name when it is moved or touched."""
_CORRECTED = sa.exists().where(
    _SHELVED.c.index_file == videos.c.index_file,
    entries.c.sha256 == _SHELVED.c.sha256,
    entries.c.account_id == jobs.c.owner_id,
    corrections.c.entry_id == entries.c.id,
)


@contextmanager
def writing_on(site: Site, caller: Caller, video: int, last_frame: int) -> Iterator[tuple[sa.Connection, int]]:
    """A write transaction, and the library entry of a job's video, which is made if need be."""
    with site.database.read() as db:
        row = subject(db, caller, video)
        owned_job(db, caller, row.job_id)
    facts = summary_of(row.video_file, index_of(site, row))
    if last_frame >= facts.frames:
        raise Refused("invalid", f"there is no frame {last_frame}; the video has frames 0 to {facts.frames - 1}")
    with site.database.write() as db:
        owned_job(db, caller, row.job_id)
        yield db, shelve(db, site.now(), row.owner_id, NewEntry(name=row.name, sha256=row.video_file), facts)


def correct(site: Site, caller: Caller, video: int, correction: Correction) -> None:
    with writing_on(site, caller, video, max(mark.end_frame for mark in correction.marks)) as (db, entry):
        values = {"entry_id": entry, "reviewer": caller.name, "created": site.now()}
        db.execute(corrections.insert().values(**values, **correction.model_dump(mode="json")))


def take_back(site: Site, caller: Caller, video: int, correction: int) -> None:
    with writing_on(site, caller, video, 0) as (db, _):
        row, chosen = subject(db, caller, video), corrections.c.id == correction
        if not db.execute(_corrections_by(row.owner_id).where(videos.c.sha256 == row.video_file, chosen)).first():
            raise Refused("not_found", f"the video has no correction {correction}; load its review again")
        db.execute(corrections.delete().where(chosen))


def _corrections_by(owner: int) -> "sa.Select[Row]":
    """Once for each stored video, named in `sha256`, that holds their footage."""
    shelved = corrections.join(entries).join(_SHELVED, _SHELVED.c.sha256 == entries.c.sha256)
    alike = shelved.join(videos, videos.c.index_file == _SHELVED.c.index_file)
    return sa.select(corrections, videos.c.sha256).select_from(alike).where(entries.c.account_id == owner)


def marks_of(db: sa.Connection, owner: int, digests: Iterable[str]) -> dict[str, list[Signed]]:
    """Oldest first, for each of the videos that has any."""
    marks: dict[str, list[Signed]] = defaultdict(list)
    for batch in batches(set(digests)):
        for row in db.execute(_corrections_by(owner).where(videos.c.sha256.in_(batch)).order_by(corrections.c.id + 0)):
            marks[row.sha256] += [Signed(Mark(**mark), row.reviewer) for mark in row.marks]
    return dict(marks)


def editions_of(db: sa.Connection, owner: int) -> dict[str, tuple[int, int]]:
    """For each video that has corrections, a value that changes whenever they do."""
    counted = _corrections_by(owner).with_only_columns(videos.c.sha256, sa.func.count(), sa.func.max(corrections.c.id))
    rows = db.execute(counted.group_by(videos.c.sha256))
    return {digest: (count, last) for digest, count, last in rows}


def last_correction(db: sa.Connection, video: Row) -> int | None:
    newest = _corrections_by(video.owner_id).where(videos.c.sha256 == video.video_file)
    number: int | None = db.scalar(newest.order_by(-corrections.c.id).limit(1))
    return number


def behaviours_of(db: sa.Connection, owner: int) -> dict[str, State]:
    known = {name: meaning.state for name, meaning in BEHAVIOURS.items()}
    recent = sa.select(corrections.c.marks).join(entries).where(entries.c.account_id == owner)
    rows = db.execute(recent.order_by(corrections.c.id.desc()).limit(_RECENT)).all()
    own = {mark["behaviour"]: mark["state"] for row in rows[::-1] for mark in row.marks}
    return known | {name: State(state) for name, state in sorted(own.items()) if name not in known}


def corrected_videos(db: sa.Connection, caller: Caller, job: int) -> list[int]:
    visible_job(db, caller, job)
    query = SUBJECTS.with_only_columns(job_videos.c.id).where(job_videos.c.job_id == job, _CORRECTED)
    return list(db.scalars(query.order_by(job_videos.c.id)))


def reviewed_videos(site: Site, db: sa.Connection, video_ids: list[int]) -> dict[int, list[Bout]]:
    """What people have said of some jobs' videos, for those of which they have said anything."""
    reviewed = {}
    for row in db.execute(SUBJECTS.where(job_videos.c.id.in_(video_ids), _CORRECTED)).all():
        marks = marks_of(db, row.owner_id, [row.video_file])[row.video_file]
        reviewed[row.id] = lay_over([], marks, index_of(site, row).times)
    return reviewed


def with_corrections(recording: Recording, reviewed: list[Bout] | None) -> Recording:
    if not reviewed:
        return recording
    return replace(recording, stretches=[*recording.stretches, *reviewed_stretches(recording.stretches, reviewed)])
