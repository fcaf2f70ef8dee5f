"""Connections, transactions and migrations."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock

from wild_shared.errors import InputError

Row: TypeAlias = Any
"""A result row. SQLAlchemy types the columns of Core tables as Any."""


class Database:
    def __init__(self, location: str | Path) -> None:
        """`location` is a URL, or the path of an SQLite file."""
        url = sa.URL.create("sqlite", database=str(location)) if isinstance(location, Path) else location
        try:
            self.engine = sa.create_engine(url, pool_size=8, max_overflow=128)
        except (sa.exc.ArgumentError, ImportError, TypeError, ValueError) as error:
            raise InputError(f"--database cannot be used ({error}); give a URL such as sqlite:///wild.db") from error
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite has one writer. Queueing here is fairer and quicker than its own sleep-and-retry.
        self._writer: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)

    def read(self) -> AbstractContextManager[sa.Connection]:
        """One consistent view. It never waits for a writer."""
        return self._transaction("BEGIN")

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """All or nothing, and durable once the block ends."""
        with self._writer, self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[sa.Connection]:
        with self.engine.begin() as db:
            if self.is_sqlite:
                db.exec_driver_sql(sqlite_begin)
            yield db

    def upgrade(self, lock: Path) -> None:
        """Create the tables, or bring those of an older release up to date."""
        try:
            with FileLock(lock), self.write() as db:
                command.upgrade(migration_config(db), "head")
        except CommandError as error:
            raise InputError(f"the database is from a newer release ({error}); upgrade Wildgrid") from error
        except sa.exc.DBAPIError as error:
            self.close()
            raise InputError(f"cannot open the database ({error.orig}); check it, or restore a backup") from error

    def close(self) -> None:
        self.engine.dispose()


def migration_config(db: sa.Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "wild_server.storage:migrations")
    return config


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database` begins transactions itself
    for pragma in (
        "busy_timeout=30000",
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        "cache_size=-32000",
    ):
        connection.execute(f"PRAGMA {pragma}")
