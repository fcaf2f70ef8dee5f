"""Reading a few of a job's units, at a cost that does not grow with the job."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import sqlalchemy as sa

from wild_server.storage.batching import among
from wild_server.storage.database import Row
from wild_server.storage.tables import LIVE, accounts, attempts, job_videos, machines, units
from wild_shared.protocol.jobs import UnitState

_UNITS = sa.select(units, job_videos.c.name).join(job_videos).where(among(units.c.id))
_ATTEMPTS = (
    sa.select(attempts, accounts.c.name.label("volunteer"), machines.c.name.label("machine"), machines.c.devices)
    .select_from(attempts.join(accounts).join(machines, machines.c.id == attempts.c.machine_id))
    .where(among(attempts.c.unit_id))
)
# A subquery, since PostgreSQL may start a join from the job's units.
_JOB_OF_ATTEMPT = sa.select(units.c.job_id).where(units.c.id == attempts.c.unit_id).scalar_subquery().label("job")
_LIVE_BY_JOB = sa.select(_JOB_OF_ATTEMPT, sa.func.count()).select_from(attempts).where(LIVE).group_by("job")


def computing_by_job(db: sa.Connection) -> Counter[int]:
    """The attempts that are out. The fleet's size bounds them."""
    return Counter(dict(db.execute(_LIVE_BY_JOB).all()))


def unit_page(
    db: sa.Connection, job: int, state: UnitState | None, after: int, limit: int
) -> list[tuple[Row, list[Row]]]:
    """Units in order, each with its attempts. Python sorts them: to spare a sort, PostgreSQL would read every row."""
    page = {"keys": unit_ids(db, job, [state] if state else UnitState, after, limit)}
    made = defaultdict(list)
    for attempt in sorted(db.execute(_ATTEMPTS, page), key=lambda attempt: attempt.id):
        made[attempt.unit_id].append(attempt)
    return [(unit, made[unit.id]) for unit in sorted(db.execute(_UNITS, page), key=lambda unit: unit.id)]


def unit_ids(db: sa.Connection, job: int, states: Iterable[UnitState], after: int, limit: int) -> list[int]:
    query = _next_in_each(tuple(states), db.dialect.name)
    return sorted(db.scalars(query, {"job": job, "after": after, "most": limit}))[:limit]


def unit_range(db: sa.Connection, job: Row) -> range:
    """Of a job that has units. One write makes them all, so their ids run on."""
    (first,) = unit_ids(db, job.id, UnitState, 0, 1)
    return range(first, first + job.units)


@cache
def _next_in_each(states: tuple[UnitState, ...], dialect: str) -> sa.CompoundSelect[Any]:
    """In each state, the `most` units of `job` that follow `after`, read from the index of all three."""
    job, after = (sa.bindparam(name, type_=sa.Integer) for name in ("job", "after"))
    key, parts = units.c["job_id", "state", "id"], []
    following: sa.ColumnElement[bool]
    for state in states:
        if dialect == "sqlite":  # it may not seek by the id in a row value
            following = (units.c.job_id == job) & (units.c.state == state) & (units.c.id > after)
        else:  # with `==`, PostgreSQL could as well walk the primary key, through every other job and state
            following = sa.tuple_(*key) > sa.tuple_(job, sa.literal(state.value), after)
        near = sa.select(*key).where(following).order_by(*key).limit(sa.bindparam("most")).subquery()
        parts.append(sa.select(near.c.id).where(near.c.job_id == job, near.c.state == state))
    return sa.union_all(*parts)
