"""Which files go with which database.

Files that the database does not list get deleted, so the two must never meet by mistake. Each carries the same random
mark. The database notes its mark first and the place's name last, so a crash in between is mended by trying again.
"""

import secrets

import sqlalchemy as sa

from wild_server.storage.database import Database
from wild_server.storage.places import Place
from wild_server.storage.store import together
from wild_server.storage.tables import deployment, files
from wild_shared.errors import InputError

MARK, PLACE, MOVED = "mark", "place", "moved"
"""The rows of the `deployment` table. The last names the database that has taken over from this one."""
_SAMPLE = 20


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
        mark = place.read_mark()
        with database.read() as db:
            notes = read_notes(db)
            sample = db.scalars(sa.select(files.c.sha256).limit(_SAMPLE)).all()
        if mark is None or mark != notes.get(MARK):
            if PLACE in notes:
                raise InputError(
                    f"the database's files are in {notes[PLACE]}, and {place.name} lacks their mark; check --data,"
                    " --storage and WILD_S3_ENDPOINT, or use `wild-server move`"
                )
            if mark or (not sample and any(place.files)):
                raise InputError(
                    f"{place.name} holds the files of another deployment; give its --database, or an empty place"
                )
            if 2 * sum(together(place.files.has, sample)) < len(sample):
                raise InputError(f"the database's files are not in {place.name}; check --data and --storage")
            with database.write() as db:
                note(db, MARK, mark := secrets.token_hex(16))
            place.write_mark(mark)
        if notes.get(PLACE) != place.name:
            with database.write() as db:
                note(db, PLACE, place.name)


def unpair(database: Database) -> None:
    """The place that was its own now counts as another deployment's."""
    with database.write() as db:
        note(db, MARK, None)
        note(db, PLACE, None)
