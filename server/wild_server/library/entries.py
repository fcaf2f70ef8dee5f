"""Adding to a library, reading it, drawing on its videos, and taking things out."""

from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa

from wild_server.footage.indexes import describe_video
from wild_server.library.shelving import shelve
from wild_server.people.log import record
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.catalogue import collect, unused_by_holder
from wild_server.storage.store import Draft
from wild_server.storage.tables import entries, holdings
from wild_server.storage.uploads import hold, receive, require_held
from wild_shared.errors import InputError
from wild_shared.files import file_sha256
from wild_shared.model import MAX_MODEL_BYTES, Model
from wild_shared.protocol.labelling import Arrival, Entry, NewEntry, Redrawing, Shelf


def add_entry(site: Site, caller: Caller, new: NewEntry) -> Entry:
    """Raises InputError unless the uploaded file is what its shelf says."""
    video = describe_video(site, caller.id, new.sha256) if new.shelf is Shelf.VIDEO else None
    if video is None:
        held_model(site, caller, new.sha256)
    with site.database.write() as db:
        require_held(db, caller.id, new.sha256)
        return read_entry(db, caller, shelve(db, site.now(), caller.id, new, video))


def held_model(site: Site, caller: Caller, digest: str) -> Model:
    with site.database.read() as db:
        require_held(db, caller.id, digest)
    with site.files.path(digest).open("rb") as file:
        return Model.from_bytes(file.read(MAX_MODEL_BYTES + 1))


def receive_entry(site: Site, caller: Caller, new: NewEntry, offset: int, size: int, body: Iterable[bytes]) -> Arrival:
    """For a sender that cannot hash its file, as a browser cannot: `new.sha256` only tells its uploads apart."""
    added = []

    def finish(part: Path) -> None:
        digest = file_sha256(part)
        hold(site, caller.id, Draft(part, digest))
        try:
            added.append(add_entry(site, caller, new.model_copy(update={"sha256": digest})))
        except InputError:
            _let_go(site, caller, digest)
            raise

    state = receive(site, caller.id, new.sha256, offset, size, body, finish)
    return Arrival(**dict(state), entry=added[0] if added else None)


def read_entry(db: sa.Connection, caller: Caller, entry: int, shelf: Shelf | None = None) -> Entry:
    for found in list_entries(db, caller, shelf, entries.c.id == entry):
        return found
    raise Refused("not_found", f"your library has no {shelf or 'entry'} {entry}; list it to see the numbers")


def list_entries(
    db: sa.Connection, caller: Caller, shelf: Shelf | None, *conditions: sa.ColumnElement[bool], limit: int = 100
) -> list[Entry]:
    """Newest first."""
    own = sa.select(entries).where(entries.c.account_id == caller.id, entries.c.shelf == shelf if shelf else sa.true())
    rows = db.execute(own.where(*conditions).order_by(entries.c.id.desc()).limit(limit))
    return [Entry(**row) for row in rows.mappings()]


def redraw(site: Site, caller: Caller, entry: int, change: Redrawing) -> Entry:
    with site.database.write() as db:
        video = read_entry(db, caller, entry, Shelf.VIDEO)
        if video.revision != change.revision:
            raise Refused("conflict", "the labels were changed in another window; load them again")
        change.drawing.check_fit(video.frames or 0, video.width or 0, video.height or 0)
        values = {"drawing": change.drawing.model_dump(mode="json"), "revision": video.revision + 1}
        db.execute(entries.update().where(entries.c.id == entry).values(values))
        return read_entry(db, caller, entry)


def remove_entry(site: Site, caller: Caller, entry: int) -> None:
    """Its labels, corrections and checks go with it. The file stays while a job uses it."""
    with site.database.write() as db:
        found = read_entry(db, caller, entry)
        db.execute(entries.delete().where(entries.c.id == entry))
        record(db, site.now(), caller.name, "deleted", f"{found.shelf} {entry}")
    _let_go(site, caller, found.sha256)


def _let_go(site: Site, caller: Caller, digest: str) -> None:
    with site.database.write() as db:
        own = holdings.delete().where(holdings.c.account_id == caller.id, holdings.c.sha256 == digest)
        db.execute(own.where(unused_by_holder()))
    collect(site)
