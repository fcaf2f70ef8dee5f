"""New, empty databases: SQLite's is None, and PostgreSQL's is made on the server that WILD_TEST_POSTGRES names."""

import atexit
import os
import secrets
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from wild_server.storage.database import Database

KINDS = ("sqlite", "postgres")
sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
slow_on_postgres = pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgres", marks=pytest.mark.thorough)], indirect=True
)


@contextmanager
def new_database(kind):
    """Yields what to give `Site` or `--database`."""
    if kind == "sqlite":
        yield None
        return
    if not (server := os.environ.get("WILD_TEST_POSTGRES")):
        assert not os.environ.get("CI"), "CI must start PostgreSQL"
        pytest.skip("WILD_TEST_POSTGRES names no PostgreSQL server")
    with _created(server, _migrated(server)) as url:
        yield url


def copy_of(url):
    return _created(os.environ["WILD_TEST_POSTGRES"], sa.make_url(url).database)


@contextmanager
def _created(server, template):
    name = f"wild_test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@cache
def _migrated(server):
    """The name of a database with empty tables. Copying it is quicker than migrating."""
    stack = ExitStack()
    atexit.register(stack.close)
    url = stack.enter_context(_created(server, "template1"))
    with closing(Database(url, Path())) as database:
        database.upgrade()
    return sa.make_url(url).database
