"""Connections, transactions, locks and migrations, on SQLite or PostgreSQL.

A `write` runs alone among all processes, so it may look before it changes. On PostgreSQL, transactions from
`write_rows` run beside each other, though never beside a `write`.
"""

import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout

from wild_shared.errors import InputError

Row: TypeAlias = Any
"""A result row. SQLAlchemy types the columns of Core tables as Any."""

T = TypeVar("T")
OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
"""The database is full, unreachable or too busy. The same work may succeed later."""

_COLLISIONS = ("40P01", "23505")
"""PostgreSQL's codes for a deadlock and for a key that another transaction has just taken."""
_OURS = 0x57494C44
"""The first half of each PostgreSQL advisory lock's key: "WILD"."""
_BEGIN = {
    "sqlite": {"read": "BEGIN", "write": "BEGIN IMMEDIATE", "rows": "BEGIN IMMEDIATE"},
    "postgresql": {
        "read": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "write": f"SELECT pg_advisory_xact_lock({_OURS}, 0)",
        "rows": f"SELECT pg_advisory_xact_lock_shared({_OURS}, 0)",
    },
}
_SQLITE_PRAGMAS = (
    "busy_timeout=30000",
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "cache_size=-32000",
)
_POSTGRES_SETTINGS = {
    "default_transaction_isolation": "read committed",  # a write must see what was committed while it waited
    # Every query is written for nested look-ups in an index, as SQLite makes them. A queue's statistics are always
    # stale, and on their word PostgreSQL would read a million rows to find ten.
    # To spare a sort it will now read a whole index, so order a few rows by `id + 0`, or in Python.
    **dict.fromkeys(("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin"), "off"),
    **dict.fromkeys(("enable_sort", "enable_incremental_sort", "jit"), "off"),
    "max_parallel_workers_per_gather": "0",
    # A coordinator whose machine vanishes gives up its locks within half a minute.
    "tcp_keepalives_idle": "15",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


class Database:
    def __init__(self, location: str | Path, locks: Path) -> None:
        """`location` is a URL, or the path of an SQLite file. With SQLite, lock files go in the folder `locks`."""
        self.engine, self._locks = _engine(location), locks
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # Queueing here is fairer and quicker than SQLite's sleep-and-retry, and holds no connection while it waits.
        self._writer = threading.Lock()
        sa.event.listen(self.engine, "connect", _prepare_sqlite if self.is_sqlite else _prepare_postgres)

    def read(self) -> AbstractContextManager[sa.Connection]:
        """One consistent view. It never waits for a writer."""
        return self._transaction("read")

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """All or nothing, and durable once the block ends."""
        with self._writer, self._transaction("write") as db:
            yield db

    def write_rows(self, work: Callable[[sa.Connection], T]) -> T:
        """Like `write`, for work that locks each row it reads to change. If it collides, it runs again, alone."""
        try:
            with self._writer, self._transaction("rows") as db:
                return work(db)
        except sa.exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) not in _COLLISIONS:
                raise
        with self.write() as db:
            return work(db)

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sa.Connection]:
        with self.engine.begin() as db:
            db.exec_driver_sql(_BEGIN[self.engine.dialect.name][kind])
            yield db

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Keep every other thread and process out of blocks of this name. Yields whether the lock was had."""
        if self.is_sqlite:
            with ExitStack() as stack:
                had = False
                with suppress(Timeout):
                    had = bool(stack.enter_context(FileLock(self._locks / f"{name}.lock", blocking=wait)))
                yield had
        else:
            take = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
            with self.engine.begin() as db:
                key = zlib.crc32(name.encode()) >> 1
                yield db.exec_driver_sql(f"SELECT {take}({_OURS}, {key})").scalar() is not False

    def upgrade(self) -> None:
        """Create the tables, or bring those of an older release up to date."""
        try:
            with self.lock("upgrade"), self.write() as db:
                command.upgrade(migration_config(db), "head")
        except CommandError as error:
            self.close()
            raise InputError(f"the database is from a newer release ({error}); upgrade Wildgrid") from error
        except sa.exc.DBAPIError as error:
            self.close()
            remedy = "check it, or restore a backup" if self.is_sqlite else "check --database and that the server runs"
            raise InputError(f"cannot open the database ({fault_of(error)}); {remedy}") from error

    def ping(self) -> None:
        with self.read() as db:
            db.exec_driver_sql("SELECT 1 FROM alembic_version").all()

    def close(self) -> None:
        self.engine.dispose()


def fault_of(error: Exception) -> str:
    """The cause, without the paths, statements and parameters that come with it."""
    cause = error.orig if isinstance(error, sa.exc.DBAPIError) else getattr(error, "strerror", None) or error
    return str(cause).strip().partition("\n")[0]


def migration_config(db: sa.Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "wild_server.storage:migrations")
    return config


def _engine(location: str | Path) -> sa.Engine:
    example = "give a URL such as postgresql://USER@HOST/NAME or sqlite:///wild.db"
    try:
        url = sa.URL.create("sqlite", database=str(location)) if isinstance(location, Path) else sa.make_url(location)
        if url.get_backend_name() == "sqlite":
            return sa.create_engine(url, pool_size=8, max_overflow=128)
        if url.get_backend_name() in ("postgres", "postgresql"):
            # 24 connections a process let four processes share a server with the default limit of 100.
            url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
            return sa.create_engine(url, pool_size=12, max_overflow=12, client_encoding="utf8")
    except ImportError as error:
        raise InputError('PostgreSQL needs the extra `postgres`; run pip install ".[postgres]" in a clone') from error
    except (sa.exc.ArgumentError, TypeError, ValueError) as error:  # its text may hold the password
        raise InputError(f"--database is not a usable URL; {example}") from error
    raise InputError(f"--database names {url.get_backend_name()}, which Wildgrid does not run on; {example}")


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database` begins transactions itself
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _prepare_postgres(connection: Any, _: object) -> None:
    connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in _POSTGRES_SETTINGS.items()))
    connection.commit()
