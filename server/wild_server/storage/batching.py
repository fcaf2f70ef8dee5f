"""Statements about many rows, whose text does not depend on how many: each is compiled and planned once.

PostgreSQL takes a column's values as one array. SQLite, which has no round trip to save, takes row after row.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Rows = Sequence[Mapping[str, Any]]


class _List(sa.TypeDecorator[Any]):
    impl, cache_ok = sa.types.NullType, True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return json.dumps(value) if dialect.name == "sqlite" else value


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among, "sqlite")
def _among_json(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"({column} IN (SELECT value FROM json_each({values})))"


@compiles(_Among, "postgresql")
def _among_array(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    kind = "integer" if isinstance(next(iter(element.clauses)).type, sa.Integer) else "text"
    return f"({column} = ANY(CAST({values} AS {kind}[])))"


def among(column: sa.ColumnElement[Any], parameter: str = "keys") -> sa.ColumnElement[bool]:
    """True where the column is in the list of numbers or strings that the parameter holds."""
    return _Among(column, sa.bindparam(parameter, type_=_List()))


def insert_rows(db: sa.Connection, table: sa.Table, rows: Rows) -> None:
    """All rows have the same fields."""
    if rows:
        _execute(db, _insert(db.dialect.name, table, tuple(rows[0])), rows)


def update_rows(db: sa.Connection, table: sa.Table, rows: Rows, *, adding: bool = False) -> None:
    """Set the fields of each row, or add to them, in the table's row of the same `id`. No two have the same."""
    if rows:
        _execute(db, _update(db.dialect.name, table, tuple(rows[0]), adding), rows)


def _execute(db: sa.Connection, statement: sa.Executable, rows: Rows) -> None:
    if db.dialect.name == "sqlite":
        names = [f"new_{name}" for name in rows[0]]
        db.execute(statement, [dict(zip(names, row.values(), strict=True)) for row in rows])
    else:
        db.execute(statement, {f"new_{name}": [row[name] for row in rows] for name in rows[0]})


def _given(dialect: str, table: sa.Table, names: tuple[str, ...]) -> dict[str, sa.ColumnElement[Any]]:
    if dialect == "sqlite":
        return {name: sa.bindparam(f"new_{name}", type_=table.c[name].type) for name in names}
    arrays = (sa.bindparam(f"new_{name}", type_=postgresql.ARRAY(table.c[name].type, dimensions=1)) for name in names)
    return dict(sa.func.unnest(*arrays).table_valued(*names).render_derived("given").c.items())


@cache
def _insert(dialect: str, table: sa.Table, names: tuple[str, ...]) -> sa.Insert:
    given = _given(dialect, table, names)
    return (
        table.insert().values(given)
        if dialect == "sqlite"
        else table.insert().from_select(names, sa.select(*given.values()))
    )


@cache
def _update(dialect: str, table: sa.Table, names: tuple[str, ...], adding: bool) -> sa.Update:
    given = _given(dialect, table, names)
    same = table.c.id == given.pop("id")
    return table.update().where(same).values({n: table.c[n] + new if adding else new for n, new in given.items()})
