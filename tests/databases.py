"""New, empty databases: SQLite's is None, and PostgreSQL's is made on the server that WILD_TEST_POSTGRES names."""

import os
import secrets
from contextlib import contextmanager

import psycopg
import pytest
import sqlalchemy as sa

KINDS = ("sqlite", "postgres")
sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@contextmanager
def new_database(kind):
    """Yields what to give `Site` or `--database`."""
    if kind == "sqlite":
        yield None
        return
    if not (server := os.environ.get("WILD_TEST_POSTGRES")):
        assert not os.environ.get("CI"), "CI must start PostgreSQL"
        pytest.skip("WILD_TEST_POSTGRES names no PostgreSQL server")
    name = f"wild_test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
