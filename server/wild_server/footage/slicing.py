"""What the holder of an attempt may download. A slice is cut when first asked for, and removed once not needed."""

import logging

import sqlalchemy as sa

from wild_server.footage.excerpts import write_excerpt
from wild_server.footage.indexes import load_index, parse, parse_file
from wild_server.footage.tasks import Cut
from wild_server.people.policy import BUDGET_SPENT, budget_left, read_policy, spend
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import batches, scratch_file
from wild_server.storage.database import Row
from wild_server.storage.store import StoreError
from wild_server.storage.tables import attempts, job_videos, jobs, units, videos
from wild_server.storage.turns import Turns
from wild_shared.protocol.jobs import SCAN, AttemptState, UnitState

MOST_DOWNLOADS = 4
SPARE_BYTES = 64 << 20
"""An attempt may ask for its slice so many times over, and so many bytes more. A resumed download counts to its end."""

log = logging.getLogger("wild_server")
_CUTTING = Turns()
_NOT_HELD = "this account holds no such attempt; claim work again"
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
    raise Refused("not_found", _NOT_HELD)


def network_for(site: Site, caller: Caller, attempt: str) -> str:
    with site.database.read() as db:
        return str(_held(db, caller, attempt).network_file)


def slice_for(site: Site, caller: Caller, attempt: str, offset: int) -> tuple[str, float | None]:
    """For a download from `offset`: the slice's hash in `site.slices`, and any limit in bytes a second."""
    with site.database.read() as db:
        unit = _held(db, caller, attempt)
        rate = read_policy(db).mbit_per_s
    with _CUTTING.of(unit.id):
        with site.database.read() as db:
            unit = _held(db, caller, attempt)
            index = db.execute(sa.select(videos.c.index_file).where(videos.c.sha256 == unit.video_file)).scalar_one()
        digest = unit.slice_file if unit.slice_file and site.slices.has(unit.slice_file) else _cut(site, unit, index)
    if unit.house:
        return digest, None
    first = attempts.update().where(attempts.c.id == attempt, attempts.c.downloads == 0)
    if not site.database.write_rows(lambda db: db.execute(first.values(downloads=max(0, unit.size - offset))).rowcount):
        _charge_again(site, caller, attempt, offset)
    return digest, rate * 125_000 if rate else None


def _cut(site: Site, unit: Row, index: str) -> str:
    """Two processes that both cut it store the same bytes. The unit names it first, so it never looks idle."""
    with scratch_file(site) as output, scratch_file(site) as excerpt, site.files.pinned(index) as table:
        cut = Cut(index=table, span=unit.span, analysis=unit.analysis)
        far = not site.files.at_hand(unit.video_file)
        if far and write_excerpt(site.files, unit.video_file, load_index(site.files, index), cut.span, excerpt):
            draft = parse_file(site, excerpt, output, cut)
        else:
            draft = parse(site, unit.video_file, output, cut)
        same_cut = units.update().where(units.c.id == unit.id, units.c.round == unit.round)
        if not site.database.write_rows(lambda db: db.execute(same_cut.values(slice_file=draft.digest)).rowcount):
            raise Refused("not_found", _NOT_HELD)
        site.slices.adopt(*draft)
    return draft.digest


def _charge_again(site: Site, caller: Caller, attempt: str, offset: int) -> None:
    """The lease paid for one download; more come out of the budget, up to a limit."""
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


def remove_idle_slices(site: Site) -> None:
    leased = sa.exists().where(attempts.c.unit_id == units.c.id, attempts.c.state == AttemptState.LEASED)
    idle = (units.c.slice_file.is_not(None), units.c.state != UnitState.OPEN, ~units.c.house_wanted, ~leased)
    with site.database.read() as db:
        settled = db.scalars(sa.select(units.c.id).where(*idle)).all()
    for ids in batches(settled):
        with site.database.write() as db:
            db.execute(units.update().where(units.c.id.in_(ids), *idle).values(slice_file=None))
    try:
        for batch in batches(site.slices):
            with site.database.read() as db:
                needed = set(db.scalars(sa.select(units.c.slice_file).where(units.c.slice_file.in_(batch))))
            site.slices.remove(*set(batch) - needed)
    except StoreError as error:
        log.warning("idle slices stay for now: %s", error)
