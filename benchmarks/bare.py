"""The least that a FastAPI service can do for a request and still commit it. `benchmarks.load` runs it."""

import sys
from pathlib import Path

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI

from wild_server.serving import listen
from wild_server.storage.database import Database
from wild_shared.protocol.base import API
from wild_shared.protocol.work import Reports

rows = sa.Table("bare", sa.MetaData(), sa.Column("attempt", sa.Text), sa.Column("content", sa.LargeBinary))


def main(folder: str, url: str | None = None) -> None:
    database, app, insert = Database(url or Path(folder, "bare.db"), Path(folder)), FastAPI(), rows.insert()
    with database.write() as db:
        rows.create(db)
        if url:
            db.exec_driver_sql("ALTER TABLE bare ALTER content SET STORAGE EXTERNAL")
    # PostgreSQL's commits overlap. SQLite's writers must queue.
    transaction = database.engine.begin if url else database.write

    @app.post(API + "/bare")
    def commit(body: Reports) -> int:
        """A row for each result, or one empty row."""
        with transaction() as db:
            db.execute(insert, [{"attempt": r.attempt, "content": r.result} for r in body.reports] or {"attempt": ""})
        return len(body.reports)

    listener, address = listen("127.0.0.1", 0)
    print(address, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
