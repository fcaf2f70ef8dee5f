"""Cancelling, retrying, sharing, reordering and deleting jobs."""

import sqlalchemy as sa

from wild_server.footage.slicing import remove_idle_slices
from wild_server.jobs.access import owned_job, visible_job
from wild_server.jobs.results import forget_lost_results
from wild_server.people.accounts import require_account
from wild_server.people.log import record
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.scheduling.settling import settle
from wild_server.site import Site
from wild_server.storage.catalogue import batches, collect, unused_by_holder
from wild_server.storage.tables import attempts, holdings, job_videos, jobs, shares, units
from wild_shared.protocol.jobs import AttemptState, JobState, UnitState, Verdict
from wild_shared.protocol.people import Role


def cancel_job(site: Site, caller: Caller, job: int) -> None:
    """Validated units stay, and can be fetched. A job that is done is left as it is."""
    with site.announcing() as db:
        if owned_job(db, caller, job).state is not JobState.RUNNING:
            return
        ended = {"state": JobState.CANCELLED, "finished": site.now(), "request": None, "checkpoint_file": None}
        db.execute(jobs.update().where(jobs.c.id == job).values(ended))
        unfinished = (units.c.job_id == job) & (units.c.state == UnitState.OPEN)
        db.execute(
            units.update().where(unfinished, units.c.vendor.is_(None)).values(state=UnitState.CANCELLED, wanted=0)
        )
        being_audited = sa.exists().where(attempts.c.unit_id == units.c.id, attempts.c.state == AttemptState.LEASED)
        busy = (units.c.state == UnitState.OPEN) | units.c.house_wanted | being_audited
        settle(site, db, db.scalars(sa.select(units.c.id).where(units.c.job_id == job, busy)))
        record(db, site.now(), caller.name, "cancelled", f"job {job}")


def retry_job(site: Site, caller: Caller, job: int) -> None:
    """Ask anew for the units that failed, and for those that errors have left with nobody to ask.

    Result files that the store has lost are merged again.
    """
    with site.announcing() as db:
        if owned_job(db, caller, job).state is JobState.CANCELLED:
            raise Refused("conflict", f"job {job} was cancelled; submit it again")
        this_round = (attempts.c.unit_id == units.c.id, attempts.c.round == units.c.round)
        erred = sa.exists().where(*this_round, attempts.c.state == AttemptState.ERROR)
        stuck = (units.c.state == UnitState.FAILED) | ((units.c.state == UnitState.OPEN) & erred)
        again = units.update().where(units.c.job_id == job, stuck).values(round=units.c.round + 1)
        unit_ids = db.scalars(again.returning(units.c.id)).all()
        for batch in batches(unit_ids):
            earlier = attempts.update().where(attempts.c.unit_id.in_(batch))
            live = earlier.where(attempts.c.state == AttemptState.LEASED)
            db.execute(live.values(state=AttemptState.CANCELLED, ended=site.now()))
            db.execute(earlier.where(attempts.c.verdict == Verdict.PENDING).values(verdict=Verdict.UNDECIDED))
        settle(site, db, unit_ids)
        record(db, site.now(), caller.name, "retried", f"{len(unit_ids)} units of job {job}")
    forget_lost_results(site, job)


def prioritise_job(site: Site, caller: Caller, job: int, priority: int) -> None:
    with site.announcing() as db:
        visible_job(db, caller, job)
        db.execute(jobs.update().where(jobs.c.id == job).values(priority=priority))
        record(db, site.now(), caller.name, "prioritised", f"job {job} at {priority}")


def share_job(site: Site, caller: Caller, job: int, name: str, *, shared: bool) -> None:
    with site.database.write() as db:
        owned_job(db, caller, job)
        account = require_account(db, name)
        if account.role not in (Role.RESEARCHER, Role.ADMIN):
            raise Refused("conflict", f"{name} is not a researcher; jobs are shared only with researchers")
        db.execute(shares.delete().where(shares.c.job_id == job, shares.c.account_id == account.id))
        if shared:
            db.execute(shares.insert().values(job_id=job, account_id=account.id))
        record(db, site.now(), caller.name, "shared" if shared else "unshared", f"job {job} with {name}")


def delete_job(site: Site, caller: Caller, job: int) -> None:
    """Its footage and model go too, unless another job or another researcher has them. Credit stays."""
    with site.announcing() as db:
        row = owned_job(db, caller, job)
        inputs = {row.model_file, *db.scalars(sa.select(job_videos.c.video_file).where(job_videos.c.job_id == job))}
        db.execute(jobs.delete().where(jobs.c.id == job))
        for batch in batches(inputs):
            theirs = holdings.delete().where(holdings.c.account_id == row.owner_id, holdings.c.sha256.in_(batch))
            db.execute(theirs.where(unused_by_holder()))
        record(db, site.now(), caller.name, "deleted", f"job {job}")
    collect(site)
    remove_idle_slices(site)
