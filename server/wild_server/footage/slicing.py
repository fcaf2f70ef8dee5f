"""What the holder of an attempt may download. A slice is cut when first asked for, and removed once not needed."""

import sqlalchemy as sa

from wild_server.footage.indexes import parse
from wild_server.footage.tasks import Cut
from wild_server.people.policy import BUDGET_SPENT, budget_left, read_policy, spend
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import batches, scratch_file
from wild_server.storage.database import Row
from wild_server.storage.tables import attempts, job_videos, jobs, units, videos
from wild_shared.protocol.jobs import SCAN, AttemptState, UnitState

MOST_DOWNLOADS = 4
SPARE_BYTES = 64 << 20
"""An attempt may ask for its slice so many times over, and so many bytes more. A resumed download counts to its end."""

_HELD = (
    sa.select(*units.c["id", "round", "span", "size", "slice_file"], *attempts.c["house", "downloads"])
    .add_columns(jobs.c.analysis, jobs.c.network_file, job_videos.c.video_file)
    .select_from(attempts.join(units).join(jobs).join(job_videos, job_videos.c.id == units.c.job_video_id))
    .where(attempts.c.id == sa.bindparam("attempt"), attempts.c.account_id == sa.bindparam("account"))
    .where(attempts.c.state == AttemptState.LEASED, jobs.c.kind == SCAN)
)


def _held(db: sa.Connection, caller: Caller, attempt: str) -> Row:
    if row := db.execute(_HELD, {"attempt": attempt, "account": caller.id}).first():
        return row
    raise Refused("not_found", "this account holds no such attempt; claim work again")


def network_for(site: Site, caller: Caller, attempt: str) -> str:
    with site.database.read() as db:
        return str(_held(db, caller, attempt).network_file)


def slice_for(site: Site, caller: Caller, attempt: str, offset: int) -> tuple[str, float | None]:
    """For a download from `offset`: the slice's hash in `site.slices`, and any limit in bytes a second."""
    with site.database.read() as db:
        unit = _held(db, caller, attempt)
        index = db.execute(sa.select(videos.c.index_file).where(videos.c.sha256 == unit.video_file)).scalar_one()
    digest: str | None = unit.slice_file
    if digest is None or not site.slices.has(digest):
        with scratch_file(site) as output:
            cut = Cut(index=site.files.path(index), span=unit.span, analysis=unit.analysis)
            draft = parse(site, unit.video_file, output, cut)
            with site.database.write() as db:
                _held(db, caller, attempt)
                digest = draft.digest
                if not site.slices.has(digest):
                    site.slices.adopt(draft.path, digest)
                db.execute(units.update().where(units.c.id == unit.id).values(slice_file=digest))
    return digest, None if unit.house else _charge(site, caller, attempt, offset)


def _charge(site: Site, caller: Caller, attempt: str, offset: int) -> float | None:
    """The lease paid for one download; more come out of the budget, up to a limit. Returns the rate allowed."""
    with site.database.write() as db:
        unit = _held(db, caller, attempt)
        total = unit.downloads + max(0, unit.size - offset)
        if total > MOST_DOWNLOADS * unit.size + SPARE_BYTES:
            raise Refused("forbidden", "the slice has been downloaded too often; give the attempt back")
        if (extra := total - max(unit.downloads, unit.size)) > 0:
            if extra > budget_left(db, site.now()):
                raise Refused("budget", BUDGET_SPENT)
            spend(db, site.now(), extra)
        db.execute(attempts.update().where(attempts.c.id == attempt).values(downloads=total))
        rate = read_policy(db).mbit_per_s
    return rate * 125_000 if rate else None


def remove_idle_slices(site: Site) -> None:
    leased = sa.exists().where(attempts.c.unit_id == units.c.id, attempts.c.state == AttemptState.LEASED)
    sliced = units.c.slice_file.is_not(None)
    with site.database.write() as db:
        idle = units.update().where(sliced, units.c.state != UnitState.OPEN, ~units.c.house_wanted, ~leased)
        db.execute(idle.values(slice_file=None))
    for batch in batches(site.slices):
        with site.database.write() as db:
            for digest in set(batch) - set(
                db.scalars(sa.select(units.c.slice_file).where(units.c.slice_file.in_(batch)))
            ):
                site.slices.remove(digest)
