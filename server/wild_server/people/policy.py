"""The admin's policy, and the budget for outgoing footage that it sets."""

import math
import time

import sqlalchemy as sa

from wild_server.people.log import record
from wild_server.site import Site
from wild_server.storage.tables import policy, traffic
from wild_shared.protocol.people import Policy

BUDGET_SPENT = "the coordinator's bandwidth budget for this month is spent; its admin can raise it"

_POLICY = sa.select(policy.c.content)
_THIS_MONTH = traffic.c.month == sa.bindparam("now")
_SENT = sa.select(traffic.c.sent).where(_THIS_MONTH)
_SPEND = traffic.update().where(_THIS_MONTH).values(sent=traffic.c.sent + sa.bindparam("size"))


def read_policy(db: sa.Connection) -> Policy:
    return Policy.model_validate(db.scalar(_POLICY) or {})


def change_policy(site: Site, actor: str, change: Policy) -> Policy:
    """Only the fields that were given change."""
    with site.announcing() as db:
        changed = read_policy(db).model_copy(update=change.model_dump(exclude_unset=True))
        if change.model_fields_set:
            db.execute(policy.delete())
            db.execute(policy.insert().values(id=1, content=changed.model_dump()))
            record(db, site.now(), actor, "policy", change.model_dump_json(exclude_unset=True))
    return changed


def budget_left(db: sa.Connection, now: float, *, lock: bool = False) -> float:
    """Bytes that may still go to volunteers this month. House machines are not counted."""
    if (budget := read_policy(db).monthly_gb) is None:
        return math.inf
    return budget * 1e9 - sent_this_month(db, now, lock=lock)


def sent_this_month(db: sa.Connection, now: float, *, lock: bool = False) -> int:
    return int(db.scalar(_SENT.with_for_update() if lock else _SENT, {"now": _month(now)}) or 0)


def spend(db: sa.Connection, now: float, size: int) -> None:
    if not db.execute(_SPEND, {"now": _month(now), "size": size}).rowcount:
        db.execute(traffic.insert().values(month=_month(now), sent=size))


def _month(now: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(now))
