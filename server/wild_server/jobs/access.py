"""Who may see a job, and who may change it."""

import sqlalchemy as sa

from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.storage.database import Row
from wild_server.storage.tables import jobs, shares
from wild_shared.protocol.people import Role


def visible_to(caller: Caller) -> sa.ColumnElement[bool]:
    if caller.role is Role.ADMIN:
        return sa.true()
    shared = sa.exists().where(shares.c.job_id == jobs.c.id, shares.c.account_id == caller.id).correlate(jobs)
    return (jobs.c.owner_id == caller.id) | shared


def visible_job(db: sa.Connection, caller: Caller, job: int) -> Row:
    """Another's job is refused exactly as one that does not exist."""
    if row := db.execute(sa.select(jobs).where(jobs.c.id == job, visible_to(caller))).first():
        return row
    raise Refused("not_found", f"you have no job {job}; see `wild jobs`")


def owned_job(db: sa.Connection, caller: Caller, job: int) -> Row:
    row = visible_job(db, caller, job)
    if caller.role is not Role.ADMIN and row.owner_id != caller.id:
        raise Refused("forbidden", f"job {job} is shared with you for reading; ask its owner to change it")
    return row
