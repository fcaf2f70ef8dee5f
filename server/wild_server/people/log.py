"""The audit log: who changed what."""

import logging

import sqlalchemy as sa

from wild_server.storage.tables import log
from wild_shared.protocol.people import LogEntry


def record(db: sa.Connection, now: float, actor: str, action: str, detail: str) -> None:
    db.execute(log.insert().values(time=now, actor=actor, action=action, detail=detail))
    fields = {"actor": actor, "detail": detail}
    sa.event.listen(db, "commit", lambda _: logging.getLogger("wild_server").info(action, extra=fields))


def entries(db: sa.Connection, before: int | None, limit: int, containing: str = "") -> list[LogEntry]:
    """Newest first."""
    query = sa.select(log).where(log.c.id < before if before else sa.true()).order_by(log.c.id.desc()).limit(limit)
    if containing:
        query = query.where(
            (log.c.actor + " " + log.c.action + " " + log.c.detail).icontains(containing, autoescape=True)
        )
    return [LogEntry(**row) for row in db.execute(query).mappings()]
