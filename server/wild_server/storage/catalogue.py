"""Keeping the `files` table and the store in step.

A file enters the store before its row is committed and leaves after its row is gone, so a crash can leave a spare
file but never a row without one. Both steps run in write transactions, so they cannot cross.
"""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from wild_server.site import Site
from wild_server.storage.tables import entries, files, holdings, job_videos, jobs, outputs, videos
from wild_shared.files import sha256

UNUSED_UPLOAD_S = 7 * 86400
"""How long an upload that no job uses is kept, finished or not."""
T = TypeVar("T")


class Draft(NamedTuple):
    path: Path
    digest: str


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Short enough for a statement's parameters."""
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


@contextmanager
def scratch_file(site: Site) -> Iterator[Path]:
    path = site.scratch / secrets.token_hex(12)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def drafted(site: Site, content: bytes) -> Iterator[Draft]:
    """Do the slow part of storing `content` before a transaction begins."""
    with scratch_file(site) as path:
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield Draft(path, sha256(content))


def enter(site: Site, db: sa.Connection, draft: Draft) -> str:
    """Store a file. Refer to it in the same transaction, or it will be collected."""
    if db.scalar(sa.select(files.c.size).where(files.c.sha256 == draft.digest)) is None:
        db.execute(files.insert().values(sha256=draft.digest, size=draft.path.stat().st_size))
        site.files.adopt(draft.path, draft.digest)
    elif not site.files.has(draft.digest):
        site.files.adopt(draft.path, draft.digest)
    return draft.digest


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
    """Free the files that nothing refers to. With `strays`, also look for those that a crash left behind."""
    references = (
        *(holdings.c.sha256, videos.c.index_file, job_videos.c.video_file, outputs.c.file),
        *(jobs.c.model_file, jobs.c.network_file, jobs.c.checkpoint_file, entries.c.sha256),
    )
    unused = files.delete().where(*(~sa.exists().where(column == files.c.sha256) for column in references))
    with removal_lock(site, wait=False) as had:
        if not had:
            return
        gone = list(site.files) if strays else []
        with site.database.write() as db:
            db.execute(holdings.delete().where(holdings.c.touched < site.now() - UNUSED_UPLOAD_S, unused_by_holder()))
            while freed := db.scalars(unused.returning(files.c.sha256)).all():  # a video's going frees its index
                gone += freed
        for batch in batches(gone):
            with site.database.write() as db:
                for digest in set(batch) - set(db.scalars(sa.select(files.c.sha256).where(files.c.sha256.in_(batch)))):
                    site.files.remove(digest)
    for path in site.scratch.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < site.now() - UNUSED_UPLOAD_S:
                path.unlink()
