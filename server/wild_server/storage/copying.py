"""Copying every row of one database into another, of either kind."""

import sqlalchemy as sa

from wild_server.storage.database import Database
from wild_server.storage.tables import metadata
from wild_shared.errors import InputError

_ROWS_AT_ONCE = {"answers": 16}
"""An answer can be megabytes. Other rows go by the thousand."""


def copy_tables(source: sa.Connection, target: Database) -> int:
    """All or nothing, into a database that is up to date and empty. Returns the number of rows."""
    copied = 0
    with target.write() as db:
        if any(db.scalar(sa.select(sa.exists().select_from(table))) for table in metadata.sorted_tables):
            raise InputError("the target database already holds a coordinator's data; name an empty one")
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
