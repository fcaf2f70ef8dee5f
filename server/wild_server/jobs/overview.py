"""What the dashboard shows of jobs and units. No query here reads all of a job's units."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.jobs.access import visible_to
from wild_server.jobs.pulse import present_rate, throughput
from wild_server.jobs.waiting import waiting_for
from wild_server.people.machines import count_online
from wild_server.people.tokens import Caller
from wild_server.storage.database import Row
from wild_server.storage.tables import LIVE, accounts, attempts, job_videos, jobs, machines, units
from wild_shared.protocol.jobs import SCAN, AttemptState, JobState, UnitState, Verdict

CELLS = 120
_EXPLAINED = 3
"""In a list, so many of the jobs that nobody is computing say why."""

_COMPUTING = sa.exists().where(attempts.c.unit_id == units.c.id, attempts.c.state == AttemptState.LEASED)
_CELLS = sa.select(*units.c["id", "state", "answers"], _COMPUTING.label("computing")).order_by(units.c.id)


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
    rates, count = throughput(db, now), sa.select(sa.func.count())
    rate, online = present_rate(rates), count_online(db, now)
    return Fleet(
        rates,
        rate,
        sum(number for number, _ in left),
        sum(number * frames for number, frames in left) / rate if rate and online else None,
        online,
        db.execute(count.select_from(attempts).where(LIVE)).scalar_one(),
    )


def job_lines(
    db: sa.Connection, now: float, caller: Caller, conditions: Sequence[sa.ColumnElement[bool]], limit: int
) -> list[JobLine]:
    """Newest first."""
    query = sa.select(jobs, accounts.c.name.label("owner")).join(accounts, accounts.c.id == jobs.c.owner_id)
    lines, explained = [], 0
    for job in db.execute(query.where(visible_to(caller), *conditions).order_by(jobs.c.id.desc()).limit(limit)).all():
        cells, why = strip(db, job), None
        if job.state is JobState.RUNNING and explained < _EXPLAINED and not _is_computing(db, job.id, cells):
            why, explained = waiting_for(db, now, job, 0), explained + 1
        lines.append(JobLine(job, cells, why))
    return lines


def _is_computing(db: sa.Connection, job: int, cells: list[Run]) -> bool:
    if any(run.look == "computing" for run in cells):
        return True
    in_job = sa.exists().where(units.c.id == attempts.c.unit_id, units.c.job_id == job).correlate(attempts)
    return db.scalar(sa.select(attempts.c.unit_id).where(LIVE, in_job).limit(1)) is not None


def strip(db: sa.Connection, job: Row) -> list[Run]:
    """A cell for each unit or, in a long job, for an even sample of them. A failed unit always shows."""
    count = min(job.units, CELLS)
    if job.validated == job.units:
        return [Run("validated", 0, count or 1)]
    own = sa.select(units.c.id).where(units.c.job_id == job.id).limit(1)
    first, last = (db.execute(own.order_by(order)).scalar_one() for order in (units.c.id, units.c.id.desc()))
    step = (last + 1 - first) / count
    chosen = units.c.id.in_([first + int((cell + 0.5) * step) for cell in range(count)])
    sample = _CELLS.where(chosen, units.c.job_id + 0 == job.id)
    looks = ["open"] * count
    for unit in db.execute(_CELLS.where(units.c.job_id == job.id) if job.units == count else sample):
        looks[int((unit.id + 0.5 - first) / step)] = _look(unit)
    if job.failed:
        for number in db.scalars(own.where(units.c.state == UnitState.FAILED).limit(2000)):
            looks[int((number + 0.5 - first) / step)] = "failed"
    runs = [(look, [cell for cell, _ in cells]) for look, cells in groupby(enumerate(looks), lambda pair: pair[1])]
    return [Run(look, cells[0], len(cells)) for look, cells in runs]


def _look(unit: Row) -> str:
    if unit.state is not UnitState.OPEN:
        return str(unit.state)
    return "computing" if unit.computing else "unconfirmed" if unit.answers else "open"


def unit_lines(db: sa.Connection, job: int, state: UnitState | None, after: int, limit: int) -> list[UnitLine]:
    page = sa.select(units, job_videos.c.name).join(job_videos).where(units.c.job_id == job, units.c.id > after)
    rows = db.execute(
        page.where(units.c.state == state if state else sa.true()).order_by(units.c.id).limit(limit)
    ).all()
    tries = (
        sa.select(attempts, accounts.c.name.label("volunteer"), machines.c.name.label("machine"), machines.c.devices)
        .select_from(attempts.join(accounts).join(machines, machines.c.id == attempts.c.machine_id))
        .where(attempts.c.unit_id.in_([row.id for row in rows]))
    )
    made = defaultdict(list)
    for attempt in db.execute(tries.order_by(attempts.c.id)):
        made[attempt.unit_id].append(attempt)
    return [UnitLine(row, made[row.id], why_unit_waits(row, made[row.id])) for row in rows]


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
