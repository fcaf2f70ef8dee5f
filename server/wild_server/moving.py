"""Moving a stopped deployment's files to a bucket, and its database to PostgreSQL.

At every moment at most one copy can be served, and running the same move again finishes it.
"""

from contextlib import ExitStack, closing
from pathlib import Path

import sqlalchemy as sa

from wild_server.site import DATABASE_FILE
from wild_server.storage.address import BucketAddress
from wild_server.storage.copying import copy_tables, fill_place, is_empty, require_empty, require_whole
from wild_server.storage.database import Database
from wild_server.storage.pairing import HOME, MARK, MOVED, PLACE, note, pair, read_notes, require_live, unpair
from wild_server.storage.places import FolderPlace, open_place, scratch_of
from wild_server.storage.presence import alone
from wild_server.storage.tables import files
from wild_shared.errors import InputError


def move(folder: Path, database_url: str | None, to_database: str | None, to_storage: BucketAddress | None) -> None:
    """Nothing is deleted: the old database and files stay where they are, and can no longer be served."""
    folder = folder.absolute()
    with ExitStack() as stack:
        stack.enter_context(alone(folder))
        source = stack.enter_context(closing(Database(database_url or folder / DATABASE_FILE, folder)))
        source.upgrade()
        target = stack.enter_context(closing(Database(to_database, folder))) if to_database else None
        if target:
            _require_movable(source, target)
        else:
            require_live(source)
        if to_storage:
            _move_files(folder, source, to_storage)
        if target:
            _move_rows(source, target)


def _name(database: Database) -> str:
    """Without the password, which a URL's query can hold too."""
    url = database.engine.url
    return sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()


def _require_movable(source: Database, target: Database) -> None:
    if target.is_sqlite or not source.is_sqlite:
        raise InputError("a database is moved from SQLite to PostgreSQL; for other ways, use `backup` and `restore`")
    target.upgrade()
    with source.read() as old, target.read() as new:
        if read_notes(old).get(MOVED) != _name(target):
            require_live(source)
            require_empty(new)


def _move_files(folder: Path, database: Database, address: BucketAddress) -> None:
    old, new = FolderPlace(folder), open_place(folder, address)
    with database.read() as db:
        notes, digests = read_notes(db), set(db.scalars(sa.select(files.c.sha256)))
    if MARK not in notes or new.read_mark() != notes[MARK]:
        require_live(database)
        if PLACE in notes:
            pair(database, old)
        require_whole(fill_place(new, digests, old.files, scratch_of(folder)), "nothing was moved")
        unpair(database)
    pair(database, new)


def _move_rows(source: Database, target: Database) -> None:
    """The old database is closed to others before the new one holds anything."""
    with source.read() as old, target.read() as new:
        if MOVED in read_notes(old) and not is_empty(new):
            return
    with source.write() as db:
        note(db, MOVED, _name(target))
    try:
        with source.write() as db:
            note(db, HOME, None)
            note(db, MOVED, None)  # only this transaction, and so the copy, sees it gone
            copy_tables(db, target)
            note(db, MOVED, _name(target))
    except (Exception, KeyboardInterrupt):
        with target.write() as new, source.write() as old:
            if is_empty(new):
                note(old, MOVED, None)
        raise
