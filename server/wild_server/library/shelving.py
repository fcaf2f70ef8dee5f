"""Putting a stored file into an account's library, which keeps it until it is taken out."""

from itertools import count
from pathlib import PurePosixPath

import sqlalchemy as sa

from wild_server.storage.tables import entries, holdings, jobs
from wild_server.storage.uploads import held_size
from wild_shared.protocol.jobs import Video
from wild_shared.protocol.labelling import NewEntry, Shelf


def shelve(db: sa.Connection, now: float, account: int, new: NewEntry, video: Video | None = None) -> int:
    """A file is there once. It keeps its name unless a later one adds its folders. A taken name gets a number."""
    own = sa.select(entries.c.id, entries.c.name).where(entries.c.account_id == account)
    ending = PurePosixPath(new.name).suffix
    names = (f"{new.name.removesuffix(ending)} ({n}){ending}" if n > 1 else new.name for n in count(1))
    free = (name for name in names if not db.scalar(own.where(entries.c.name == name)))
    if known := db.execute(own.where(entries.c.sha256 == new.sha256)).first():
        if new.name.endswith(f"/{known.name}"):
            db.execute(entries.update().where(entries.c.id == known.id).values(name=next(free)))
        return int(known.id)
    if held_size(db, account, new.sha256) is None:
        db.execute(holdings.insert().values(account_id=account, sha256=new.sha256, touched=now))
    name = next(free)
    values = new.model_dump() | (video.model_dump() if video else {}) | {"name": name, "drawing": {}, "created": now}
    return int(db.execute(entries.insert().values(account_id=account, **values).returning(entries.c.id)).scalar_one())


def shelve_trained(db: sa.Connection, job: int, model: str) -> None:
    row = db.execute(sa.select(jobs).where(jobs.c.id == job)).one()
    name = row.name.replace("/", " ").strip(". ") or "model"
    shelve(db, row.created, row.owner_id, NewEntry(name=name, sha256=model, shelf=Shelf.MODEL))
