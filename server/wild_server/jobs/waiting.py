"""Saying what a running job is waiting for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.people.machines import ONLINE_S
from wild_server.people.policy import budget_left
from wild_server.scheduling.queues import audiences, first_waiting
from wild_server.storage.database import Row
from wild_server.storage.tables import HALF_DONE, HOUSE_WANTED, WANTED, accounts, machines, units
from wild_shared.protocol.jobs import Audience, JobState, UnitState
from wild_shared.protocol.people import Role, Status
from wild_shared.results.features import ARITHMETIC


class Situation(NamedTuple):
    audience: Audience
    computing: int
    house: bool
    """A house machine is online."""
    volunteers: int
    """Accounts online that may take the job."""
    over_budget: bool
    half_done: bool
    """An answer awaits another."""
    disputed: bool
    """An open unit needs the house."""


def explain(situation: Situation) -> str | None:
    if situation.house:
        return None if situation.computing else "its turn on the machines that are online"
    if situation.audience is Audience.HOUSE:
        return "a house machine: the job is house-only and none is online"
    if not situation.volunteers:
        return "a volunteer or a house machine: none that may take this job is online"
    if situation.volunteers == 1 and situation.half_done:
        return "a second volunteer or a house machine: one account cannot confirm its own answers"
    if situation.computing:
        return None
    if situation.over_budget:
        return "next month or a larger budget: the coordinator's bandwidth budget is spent"
    if situation.half_done or situation.disputed:
        return "another volunteer or a house machine: those online have had their say, or are resting or busy"
    return "its turn: the volunteers online are busy or resting, or have failed at its units (see `wild retry`)"


def _accounts_online(db: sa.Connection, now: float) -> Sequence[Row]:
    """Each role, whether invited, and how many such accounts have a machine online."""
    seen = sa.select(machines.c.account_id).where(machines.c.last_seen > now - ONLINE_S)
    kinds = accounts.c["role", "invited"]
    online = sa.select(*kinds, sa.func.count()).where(accounts.c.id.in_(seen), accounts.c.status == Status.ACTIVE)
    return db.execute(online.group_by(*kinds)).all()


def waiting_for(db: sa.Connection, now: float, jobs: Iterable[Row], computing: Counter[int]) -> dict[int, str | None]:
    """For each of the jobs that is running. `computing` counts each job's attempts that are out."""
    running = [job for job in jobs if job.state is JobState.RUNNING]
    groups = _accounts_online(db, now) if running else ()
    return {job.id: _waiting_for(db, now, job, computing[job.id], groups) for job in running}


def _waiting_for(db: sa.Connection, now: float, job: Row, computing: int, groups: Sequence[Row]) -> str | None:
    if job.arithmetic != ARITHMETIC:
        return "a new submission: an upgrade changed the arithmetic since the job was made"
    next_size = db.scalar(first_waiting(job.id, WANTED).with_only_columns(units.c.size).limit(1)) or 0
    # Put so that only the index of HOUSE_WANTED can serve it.
    open_in_job = (units.c.job_id + 0 == job.id, units.c.state.is_not_distinct_from(UnitState.OPEN))
    disputed = sa.exists().where(HOUSE_WANTED, *open_in_job)
    situation = Situation(
        audience=job.audience,
        computing=computing,
        house=any(role is Role.HOUSE for role, _, _ in groups),
        volunteers=sum(count for role, invited, count in groups if job.audience in audiences(role, invited)),
        over_budget=budget_left(db, now) < next_size,
        half_done=bool(db.scalar(first_waiting(job.id, HALF_DONE).limit(1))),
        disputed=bool(db.scalar(sa.select(disputed))),
    )
    return explain(situation)
