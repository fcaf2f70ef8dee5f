"""The units that wait for a copy, as each kind of machine sees them."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from wild_server.scheduling.choice import Candidate
from wild_server.storage.batching import among
from wild_server.storage.tables import HALF_DONE, HOUSE_WANTED, WANTED, attempts, jobs, units
from wild_shared.protocol.jobs import AttemptState, Audience, JobState
from wild_shared.protocol.people import Role
from wild_shared.results.features import ARITHMETIC

Queue = sa.Select[Any]


def first_waiting(job: Any, *conditions: Any) -> Queue:
    """A job's units that meet the conditions of a partial index, in its order. Add columns and a limit."""
    # With `==`, PostgreSQL could as well walk the primary key, through every unit that is already done.
    in_job = units.c.job_id.between(job, job)
    return sa.select(units.c.id).where(in_job, *conditions).order_by(units.c.job_id, units.c.id)


def _queue(waiting: Queue, barring: tuple[AttemptState, ...]) -> Queue:
    """The first waiting units at which none of the accounts has an attempt in a `barring` state."""
    tried = sa.select(attempts.c.id).where(
        attempts.c.unit_id == units.c.id,
        attempts.c.round == units.c.round,
        among(attempts.c.account_id + 0, "accounts"),  # "+ 0": look among the unit's few attempts, not the account's
        sa.or_(*(attempts.c.state == state for state in barring)),
    )
    untried = tried.limit(1).scalar_subquery().is_(None)  # NOT EXISTS would let PostgreSQL join, and read all attempts
    query = waiting.with_only_columns(*units.c[Candidate._fields]).where(untried)
    return query.limit(sa.bindparam("most")).with_for_update(skip_locked=True, of=units)


_JOB: sa.BindParameter[int] = sa.bindparam("job")
_HAS_SPOKEN = (AttemptState.LEASED, AttemptState.ANSWERED, AttemptState.ERROR)
_IS_AT_WORK = (AttemptState.LEASED,)
_ARITHMETIC = sa.select(jobs.c.arithmetic).where(jobs.c.id == units.c.job_id).scalar_subquery()
FOR_VOLUNTEERS = _queue(first_waiting(_JOB, WANTED), _HAS_SPOKEN)
TO_CONFIRM = _queue(first_waiting(_JOB, HALF_DONE), _HAS_SPOKEN)
FOR_THE_HOUSE = _queue(first_waiting(_JOB, WANTED, ~units.c.house_wanted), _IS_AT_WORK)
HOUSE_FIRST = _queue(
    sa.select(units.c.id).where(HOUSE_WANTED, _ARITHMETIC == ARITHMETIC).order_by(units.c.id), _IS_AT_WORK
)
OPEN_JOBS = (
    sa.select(*jobs.c["id", "priority", "audience"])
    .where(jobs.c.state == JobState.RUNNING, jobs.c.arithmetic == ARITHMETIC)
    .where(first_waiting(jobs.c.id, WANTED).limit(1).scalar_subquery().is_not(None))
    .order_by(jobs.c.id)
)


def head(db: sa.Connection, queue: Queue, job: int | None, accounts: Collection[int], most: int) -> list[Candidate]:
    """They stay locked until the transaction ends, and other coordinators pass over them meanwhile."""
    return list(map(Candidate._make, db.execute(queue, {"accounts": list(accounts), "job": job, "most": most}).all()))


def audiences(role: Role, invited: bool) -> list[Audience]:
    """The jobs whose footage an account's machines may see."""
    if role is Role.HOUSE:
        return list(Audience)
    return [Audience.INVITED, Audience.ANYONE] if invited else [Audience.ANYONE]
