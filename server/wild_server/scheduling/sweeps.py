"""What the passing of time does to attempts."""

import math
from collections import Counter
from statistics import median

import sqlalchemy as sa

from wild_server.jobs.paging import unit_range
from wild_server.scheduling.leases import LEASE_S
from wild_server.scheduling.queues import first_waiting
from wild_server.scheduling.settling import Settlement
from wild_server.site import Site
from wild_server.storage.tables import LIVE, WANTED, attempts, jobs, units
from wild_shared.protocol.jobs import SCAN, AttemptState, JobState

LEAST_PATIENCE_S = 20.0
FIRST_PATIENCE_S = 120.0
"""For a job with no answer yet to measure by."""
PATIENCE = 3
"""An attempt is overdue after this many times the job's usual turnaround."""


def sweep(site: Site) -> None:
    """Expire silent attempts, and reissue the last units of each job if they lag."""
    with site.database.write() as db:
        settlement = Settlement(site, db)
        lapsed = attempts.update().where(LIVE, attempts.c.expires < settlement.now)
        ended = lapsed.values(state=AttemptState.EXPIRED, ended=settlement.now)
        expired = db.execute(ended.returning(attempts.c.unit_id, attempts.c.account_id)).all()
        for account, count in Counter(attempt.account_id for attempt in expired).items():
            settlement[account] = settlement[account].after_failure(settlement.now, count)
        touched = [attempt.unit_id for attempt in expired] + _mark_overdue(db, settlement.now)
        settlement.touch(touched)
        settlement.close()
    if touched:
        site.news.notify()


class Sweeper:
    """Sweeps, but first renews every lease if volunteers may have been unable to.

    That is so at start-up, and after a pause in which the database was away or the machine slept.
    """

    def __init__(self) -> None:
        self._last = -math.inf

    def __call__(self, site: Site) -> None:
        if site.now() - self._last > LEASE_S / 2:
            with site.database.write() as db:
                db.execute(attempts.update().where(LIVE).values(expires=site.now() + LEASE_S))
        sweep(site)
        self._last = site.now()


def _mark_overdue(db: sa.Connection, now: float) -> list[int]:
    untouched = first_waiting(jobs.c.id, WANTED, units.c.vendor.is_(None)).limit(1).scalar_subquery()
    ending = (jobs.c.state == JobState.RUNNING, jobs.c.kind == SCAN, untouched.is_(None))
    touched: list[int] = []
    for job in db.execute(sa.select(jobs.c.id, jobs.c.units).where(*ending)).all():
        own = unit_range(db, job)
        patience = _patience(db, attempts.c.unit_id.between(own[0], own[-1]))
        in_job = (attempts.c.unit_id + 0).between(own[0], own[-1])  # "+ 0": few attempts are live
        lagging = attempts.update().where(LIVE, ~attempts.c.overdue, attempts.c.leased < now - patience, in_job)
        touched += db.scalars(lagging.values(overdue=True).returning(attempts.c.unit_id))
    return touched


def _patience(db: sa.Connection, in_job: sa.ColumnElement[bool]) -> float:
    answered = sa.select(attempts.c.ended - attempts.c.leased).where(in_job, attempts.c.fingerprint.is_not(None))
    turnarounds = db.scalars(answered.order_by(attempts.c.unit_id.desc()).limit(200)).all()
    return max(LEAST_PATIENCE_S, PATIENCE * median(turnarounds)) if turnarounds else FIRST_PATIENCE_S
