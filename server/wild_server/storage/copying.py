"""Copying a deployment's rows into another database, and its files into another store, of either kind."""

from collections.abc import Set
from pathlib import Path

import sqlalchemy as sa

from wild_server.storage.catalogue import batches
from wild_server.storage.database import Database
from wild_server.storage.places import Place
from wild_server.storage.store import Store, temporary, together
from wild_server.storage.tables import metadata
from wild_shared.errors import InputError
from wild_shared.files import file_sha256

_ROWS_AT_ONCE = {"answers": 16}
"""An answer can be megabytes. Other rows go by the thousand."""


def copy_files(digests: Set[str], source: Store, target: Store, scratch: Path) -> list[str]:
    """Those that the target lacks, each checked against its hash. Footage in place is the archive's to copy.

    Returns what is wrong with any that could not be copied.
    """

    def copy(digest: str) -> str | None:
        with temporary(scratch) as draft:
            try:
                source.copy(digest, draft)
            except FileNotFoundError:
                return f"{digest} is missing"
            if not draft.is_symlink() and file_sha256(draft) != digest:
                return f"{digest} is damaged"
            target.adopt(draft, digest)
        return None

    return [fault for batch in batches(digests - set(target)) for fault in together(copy, batch, at_once=4) if fault]


def fill_place(place: Place, digests: Set[str], source: Store, scratch: Path) -> list[str]:
    """As `copy_files`, into a place that is empty but for what an interrupted run has put there."""
    if place.read_mark() or any(digest not in digests for digest in place.files):
        raise InputError(f"{place.name} holds the files of another deployment; name an empty place")
    return copy_files(digests, source, place.files, scratch)


def require_whole(faults: list[str], outcome: str) -> None:
    if faults:
        named = f"{', '.join(sorted(faults)[:5])}{f' and {len(faults) - 5:,} more' * (len(faults) > 5)}"
        raise InputError(f"{outcome}: the stored file {named}; upload it again, or use another backup")


def is_empty(db: sa.Connection) -> bool:
    return not any(db.scalar(sa.select(sa.exists().select_from(table))) for table in metadata.sorted_tables)


def require_empty(db: sa.Connection) -> None:
    if not is_empty(db):
        raise InputError("the target database already holds a coordinator's data; name an empty one")


def copy_tables(source: sa.Connection, target: Database) -> int:
    """All or nothing, into a database that is up to date and empty. Returns the number of rows."""
    copied = 0
    with target.write() as db:
        require_empty(db)
        for table in metadata.sorted_tables:
            rows = table.select().order_by(*table.primary_key)  # a token follows the one that made it
            batched = {"yield_per": _ROWS_AT_ONCE.get(table.name, 2000)}
            for batch in source.execute(rows, execution_options=batched).mappings().partitions():
                db.execute(table.insert(), [dict(row) for row in batch])
                copied += len(batch)
            if table.autoincrement_column is not None:
                _count_on_from(db, table, _last_id(source, table))
        if not target.is_sqlite:
            db.exec_driver_sql(f"ANALYZE {', '.join(metadata.tables)}")
    return copied


def _last_id(db: sa.Connection, table: sa.Table) -> int:
    """Of any row that the table ever had: the number of a deleted job or token is not given out again."""
    if db.dialect.name == "sqlite":
        counter = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    else:
        counter = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id')::regclass)"
    counted = db.scalar(sa.text(counter), {"table": table.name})
    return max(counted or 0, db.scalar(sa.select(sa.func.max(table.c.id))) or 0)


def _count_on_from(db: sa.Connection, table: sa.Table, last: int) -> None:
    if db.dialect.name == "sqlite":
        steps = [
            "DELETE FROM sqlite_sequence WHERE name = :table",
            "INSERT INTO sqlite_sequence VALUES (:table, :last)",
        ]
    else:
        steps = ["SELECT setval(pg_get_serial_sequence(:table, 'id'), :last + 1, false)"]
    for step in steps:
        db.execute(sa.text(step), {"table": table.name, "last": last})
