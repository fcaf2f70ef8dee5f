"""What the dashboard shows of jobs and units. No query here reads all of a job's units."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.jobs.access import visible_to
from wild_server.jobs.paging import computing_by_job, unit_ids, unit_page, unit_range
from wild_server.jobs.pulse import present_rate, throughput
from wild_server.jobs.waiting import waiting_for
from wild_server.people.machines import count_online
from wild_server.people.tokens import Caller
from wild_server.storage.batching import among
from wild_server.storage.database import Row
from wild_server.storage.tables import LIVE, accounts, attempts, jobs, units
from wild_shared.protocol.jobs import SCAN, AttemptState, JobState, UnitState, Verdict

CELLS = 120
_EXPLAINED = 3
"""In a list, so many of the jobs that nobody is computing say why."""
_FAILURES = 2000
"""A strip shows where so many failed units are."""

_IS_OUT = sa.select(attempts.c.id).where(attempts.c.unit_id == units.c.id, LIVE).limit(1).scalar_subquery().is_not(None)
_CELLS = sa.select(*units.c["id", "state", "answers"], _IS_OUT.label("computing")).where(among(units.c.id))


class Run(NamedTuple):
    """Neighbouring cells of a job's strip that look alike."""

    look: str
    start: int
    length: int


class JobLine(NamedTuple):
    job: Row
    strip: list[Run]
    waiting_for: str | None


class UnitLine(NamedTuple):
    unit: Row
    attempts: list[Row]
    waiting_for: str | None


class Fleet(NamedTuple):
    rates: list[float]
    rate: float
    units_left: int
    seconds_left: float | None
    machines: int
    computing: int


def fleet(db: sa.Connection, now: float) -> Fleet:
    running = db.execute(
        sa.select(*jobs.c["units", "validated", "failed", "frames"]).where(
            jobs.c.state == JobState.RUNNING, jobs.c.kind == SCAN
        )
    ).all()
    left = [(job.units - job.validated - job.failed, job.frames / job.units) for job in running]
    rates, online = throughput(db, now), count_online(db, now)
    rate = present_rate(rates)
    return Fleet(
        rates,
        rate,
        sum(number for number, _ in left),
        sum(number * frames for number, frames in left) / rate if rate and online else None,
        online,
        db.execute(sa.select(sa.func.count()).select_from(attempts).where(LIVE)).scalar_one(),
    )


def job_lines(
    db: sa.Connection, now: float, caller: Caller, conditions: Sequence[sa.ColumnElement[bool]], limit: int
) -> list[JobLine]:
    """Newest first."""
    query = sa.select(jobs, accounts.c.name.label("owner")).join(accounts, accounts.c.id == jobs.c.owner_id)
    rows = db.execute(query.where(visible_to(caller), *conditions).order_by(jobs.c.id.desc()).limit(limit)).all()
    computing = computing_by_job(db)
    idle = [job for job in rows if job.state is JobState.RUNNING and not computing[job.id]]
    reasons = waiting_for(db, now, idle[:_EXPLAINED], computing)
    return [JobLine(job, strip(db, job), reasons.get(job.id)) for job in rows]


def strip(db: sa.Connection, job: Row) -> list[Run]:
    """A cell for each unit or, in a long job, for an even sample of them. Failed units show even if not sampled."""
    count = min(job.units, CELLS)
    if job.validated == job.units:
        return [Run("validated", 0, count or 1)]
    first = unit_range(db, job).start
    step = job.units / count
    sample = [first + int((cell + 0.5) * step) for cell in range(count)]
    known = {unit.id: _look(unit) for unit in db.execute(_CELLS, {"keys": sample})}
    looks = [known.get(unit, "open") for unit in sample]
    for unit in unit_ids(db, job.id, [UnitState.FAILED], 0, _FAILURES) if job.failed else ():
        looks[int((unit + 0.5 - first) / step)] = "failed"
    runs = [(look, [cell for cell, _ in cells]) for look, cells in groupby(enumerate(looks), lambda pair: pair[1])]
    return [Run(look, cells[0], len(cells)) for look, cells in runs]


def _look(unit: Row) -> str:
    if unit.state is not UnitState.OPEN:
        return str(unit.state)
    return "computing" if unit.computing else "unconfirmed" if unit.answers else "open"


def unit_lines(db: sa.Connection, job: int, state: UnitState | None, after: int, limit: int) -> list[UnitLine]:
    return [UnitLine(unit, made, why_unit_waits(unit, made)) for unit, made in unit_page(db, job, state, after, limit)]


def why_unit_waits(unit: Row, made: Sequence[Row]) -> str | None:
    if unit.state is not UnitState.OPEN:
        return None
    outcomes = Counter(attempt.verdict or attempt.state for attempt in made if attempt.round == unit.round)
    if outcomes[AttemptState.LEASED] and not unit.wanted:
        return None
    if outcomes[Verdict.PENDING] > 1:
        return "a tie-break: its answers disagree"
    if unit.house_wanted:
        return "a house machine to check it"
    if outcomes[Verdict.PENDING] or outcomes[AttemptState.LEASED]:
        return "a second account to confirm it"
    return "a machine that has not failed at it" if outcomes[AttemptState.ERROR] else "its turn"
