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


def _queue(barring: tuple[AttemptState, ...], *conditions: Any) -> Queue:
    """The first waiting units at which none of the accounts has an attempt in a `barring` state."""
    tried = sa.select(attempts.c.id).where(
        attempts.c.unit_id == units.c.id,
        attempts.c.round == units.c.round,
        among(attempts.c.account_id + 0, "accounts"),  # "+ 0": look among the unit's few attempts, not the account's
        sa.or_(*(attempts.c.state == state for state in barring)),
    )
    untried = tried.limit(1).scalar_subquery().is_(None)  # NOT EXISTS would let PostgreSQL join, and read all attempts
    query = sa.select(*units.c[Candidate._fields]).where(*conditions, untried).order_by(units.c.id)
    return query.limit(sa.bindparam("most")).with_for_update(skip_locked=True, of=units)


_IN_JOB = units.c.job_id == sa.bindparam("job")
_HAS_SPOKEN = (AttemptState.LEASED, AttemptState.ANSWERED, AttemptState.ERROR)
FOR_VOLUNTEERS = _queue(_HAS_SPOKEN, _IN_JOB, WANTED)
TO_CONFIRM = _queue(_HAS_SPOKEN, _IN_JOB, HALF_DONE)
FOR_THE_HOUSE = _queue((AttemptState.LEASED,), _IN_JOB, WANTED, ~units.c.house_wanted)
HOUSE_FIRST = _queue(
    (AttemptState.LEASED,),
    HOUSE_WANTED,
    sa.exists().where(jobs.c.id == units.c.job_id, jobs.c.arithmetic == ARITHMETIC),
)
OPEN_JOBS = (
    sa.select(*jobs.c["id", "priority", "audience"])
    .where(jobs.c.state == JobState.RUNNING, jobs.c.arithmetic == ARITHMETIC)
    .where(
        sa.select(units.c.id).where(units.c.job_id == jobs.c.id, WANTED).order_by(units.c.id).limit(1).scalar_subquery()
        > 0
    )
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
