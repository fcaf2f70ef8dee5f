"""Which files go with which database.

Files that the database does not list get deleted, so the two must never meet by mistake. Each carries the same random
mark. The database notes its mark first and the place's name last, so a crash in between is mended by trying again.

A copy of a database has the mark too, and would delete what the original stores from then on. So the database also
notes its home, which a copy does not share.
"""

import secrets
from pathlib import Path

import sqlalchemy as sa

from wild_server.storage.database import Database
from wild_server.storage.places import Place
from wild_server.storage.store import together
from wild_server.storage.tables import deployment, files
from wild_shared.errors import InputError
from wild_shared.files import sha256

MARK, PLACE, HOME, MOVED = "mark", "place", "home", "moved"
"""The rows of the `deployment` table. The last names the database that has taken over from this one."""
_SAMPLE = 20
_POSTGRES_HOME = (
    "SELECT system_identifier, pg_database.oid, 'deployment'::regclass::oid FROM pg_control_system(), pg_database"
    " WHERE datname = current_database()"
)
"""The same on a replica, which may stand in for its primary, and not after a dump is loaded or a template copied."""


def read_notes(db: sa.Connection) -> dict[str, str]:
    return {row.name: row.value for row in db.execute(deployment.select())}


def note(db: sa.Connection, name: str, value: str | None) -> None:
    db.execute(deployment.delete().where(deployment.c.name == name))
    if value is not None:
        db.execute(deployment.insert().values(name=name, value=value))


def require_live(database: Database) -> None:
    with database.read() as db:
        if successor := read_notes(db).get(MOVED):
            raise InputError(
                f"this database was moved to {successor}; give that with --database, or run the `move` again if it"
                " was interrupted"
            )


def pair(database: Database, place: Place) -> None:
    """Raises InputError unless the place holds this database's files. One that can is marked as doing so."""
    with database.lock("pairing"):
        mark, home = place.read_mark(), _home(database, place)
        with database.read() as db:
            notes = read_notes(db)
            sample = db.scalars(sa.select(files.c.sha256).limit(_SAMPLE)).all()
        if _is_copy(notes, mark, home):
            raise InputError(
                f"this database is a copy of the one whose files are in {place.name}, and each would delete the"
                " other's; if that one is retired, run `wild-server take-over`; if not, use `backup` and `restore`"
            )
        if mark is None or mark != notes.get(MARK):
            if PLACE in notes:
                raise InputError(
                    f"the database's files are in {notes[PLACE]}, and {place.name} lacks their mark; check --data,"
                    " --database, --storage and WILD_S3_ENDPOINT, or use `wild-server move`"
                )
            if mark or (not sample and any(place.files)):
                raise InputError(
                    f"{place.name} holds the files of another deployment; give its --database, or an empty place"
                )
            if 2 * sum(together(place.files.has, sample)) < len(sample):
                raise InputError(f"the database's files are not in {place.name}; check --data and --storage")
            mark_as_its_own(database, place)
        if (notes.get(PLACE), notes.get(HOME)) != (place.name, home):
            with database.write() as db:
                note(db, PLACE, place.name)
                note(db, HOME, home)


def mark_as_its_own(database: Database, place: Place) -> None:
    with database.write() as db:
        note(db, MARK, mark := secrets.token_hex(16))
    place.write_mark(mark)


def take_over(database: Database, place: Place) -> None:
    """Give the files to a copy of their database. They get a new mark, which shuts the original out."""
    with database.lock("pairing"):
        with database.read() as db:
            notes = read_notes(db)
        if _is_copy(notes, place.read_mark(), home := _home(database, place)):
            place.write_mark(mark := _next_mark(notes, home))
            with database.write() as db:
                note(db, MARK, mark)
                note(db, HOME, home)
    pair(database, place)


def unpair(database: Database) -> None:
    """The place that was its own now counts as another deployment's."""
    with database.write() as db:
        for name in (MARK, PLACE, HOME):
            note(db, name, None)


def _home(database: Database, place: Place) -> str:
    """An SQLite file in the folder of its files may be copied with them, and then shares nothing with the original."""
    if database.is_sqlite:
        file = Path(database.engine.url.database or "").resolve()
        return file.name if file.parent == Path(place.name).resolve() else str(file.stat().st_ino)
    with database.read() as db:
        return " ".join(map(str, db.exec_driver_sql(_POSTGRES_HOME).one()))


def _is_copy(notes: dict[str, str], mark: str | None, home: str) -> bool:
    return notes.get(HOME, home) != home and mark in (notes[MARK], _next_mark(notes, home))


def _next_mark(notes: dict[str, str], home: str) -> str:
    """Not random, so that a take-over which broke off is recognised."""
    return sha256(f"{notes[MARK]} {home}".encode())[:32]
