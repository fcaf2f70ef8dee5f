"""Keeping the `files` table and the store in step.

A file enters the store before its row is committed and leaves after its row is gone, so a crash can leave a spare
file but never a row without one. The two pass through one door, so they cannot cross. The door is not the database's
write lock: the scheduler never waits for a store.
"""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from wild_server.site import Site
from wild_server.storage.pairing import pair
from wild_server.storage.store import Draft, StoreError, temporary, together
from wild_server.storage.tables import entries, files, holdings, job_videos, jobs, outputs, videos
from wild_shared.files import sha256

UNUSED_UPLOAD_S = 7 * 86400
"""How long an upload that no job uses is kept, finished or not."""
T = TypeVar("T")
log = logging.getLogger("wild_server")
_TRIES = 3
_QUEUE = threading.Lock()
"""Threads wait here, and not each on a connection of its own."""
_REFERENCES = (
    *(holdings.c.sha256, videos.c.index_file, job_videos.c.video_file, outputs.c.file),
    *(jobs.c.model_file, jobs.c.network_file, jobs.c.checkpoint_file, entries.c.sha256),
)
_UNUSED = sa.and_(*(~sa.exists().where(column == files.c.sha256) for column in _REFERENCES))


class Stored(NamedTuple):
    digest: str
    size: int


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Short enough for a statement's parameters."""
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


def scratch_file(site: Site) -> AbstractContextManager[Path]:
    return temporary(site.scratch)


@contextmanager
def _door(site: Site) -> Iterator[None]:
    with _QUEUE, site.database.lock("door"):
        yield


@contextmanager
def storing(site: Site, drafts: Sequence[Draft]) -> Iterator[list[Stored]]:
    """Put local files in the store. In the block, begin the transaction that calls `enter_all` and refers to them."""
    stored = [Stored(draft.digest, draft.path.stat().st_size) for draft in drafts]
    unsent = distinct = list({draft.digest: draft for draft in drafts}.values())
    for _ in range(_TRIES):
        together(site.files.send, unsent)
        with _door(site):
            if not (unsent := site.files.lost(distinct)):
                site.files.place(distinct)
                yield stored
                return
    raise StoreError("the store does not keep what it is sent; its admin can check its rules and its space")


@contextmanager
def storing_contents(site: Site, contents: Iterable[bytes]) -> Iterator[list[Stored]]:
    with ExitStack() as stack:
        drafts, written = [], {}
        for content in contents:
            if (digest := sha256(content)) not in written:
                written[digest] = stack.enter_context(scratch_file(site))
                written[digest].write_bytes(content)
            drafts.append(Draft(written[digest], digest))
        yield stack.enter_context(storing(site, drafts))


@contextmanager
def drafted(site: Site, content: bytes) -> Iterator[Stored]:
    with storing_contents(site, [content]) as (stored,):
        yield stored


def enter_all(db: sa.Connection, stored: Iterable[Stored]) -> None:
    for batch in batches(dict(stored).items()):
        sizes = dict(batch)
        if new := unlisted(db, sizes):
            db.execute(files.insert(), [{"sha256": digest, "size": sizes[digest]} for digest in new])


def unlisted(db: sa.Connection, digests: Iterable[str]) -> set[str]:
    asked = set(digests)
    return asked - set(db.scalars(sa.select(files.c.sha256).where(files.c.sha256.in_(asked))))


def removal_lock(site: Site, *, wait: bool = True) -> AbstractContextManager[bool]:
    """While it is held, no file leaves the store."""
    return site.database.lock("removal", wait=wait)


def unused_by_holder() -> sa.ColumnElement[bool]:
    """True of a holding that is not in its account's library, and that none of its jobs uses."""
    own = jobs.c.owner_id == holdings.c.account_id
    as_video = sa.exists().where(job_videos.c.video_file == holdings.c.sha256, job_videos.c.job_id == jobs.c.id, own)
    shelved = sa.exists().where(entries.c.sha256 == holdings.c.sha256, entries.c.account_id == holdings.c.account_id)
    return ~as_video & ~shelved & ~sa.exists().where(jobs.c.model_file == holdings.c.sha256, own)


def collect(site: Site, *, strays: bool = False) -> None:
    """Free the files that nothing refers to. With `strays`, also those that a crash or a failing store has left."""
    with removal_lock(site, wait=False) as had:
        if not had:
            return
        try:
            pair(site.database, site.place)  # another database may have taken the files over
            _end_stale_holdings(site)
            while _free_unused(site):  # a video's going frees its index
                pass
            if strays:
                for batch in batches(site.files):
                    _remove_unlisted(site, batch)
                site.place.tidy(site.now() - UNUSED_UPLOAD_S)
        except StoreError as error:
            log.warning("unused files stay for now: %s", error)


def _end_stale_holdings(site: Site) -> None:
    stale = (holdings.c.touched < site.now() - UNUSED_UPLOAD_S) & unused_by_holder()
    with site.database.read() as db:
        found = db.scalars(sa.select(holdings.c.sha256).where(stale)).all()
    for batch in batches(found):
        with site.database.write() as db:
            db.execute(holdings.delete().where(holdings.c.sha256.in_(batch), stale))


def _free_unused(site: Site) -> bool:
    """Returns whether there were any."""
    with site.database.read() as db:
        found = db.scalars(sa.select(files.c.sha256).where(_UNUSED)).all()
    for batch in batches(found, 200):
        with site.database.write() as db:
            db.execute(files.delete().where(files.c.sha256.in_(batch), _UNUSED))
        _remove_unlisted(site, batch)
    return bool(found)


def _remove_unlisted(site: Site, digests: list[str]) -> None:
    with site.database.read() as db:
        spare = unlisted(db, digests)
    if spare:
        with _door(site):
            with site.database.read() as db:
                spare = unlisted(db, spare)
            site.files.remove(*spare)
