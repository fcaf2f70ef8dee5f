"""Migrations, constraints, query plans and collection."""

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lab import Lab, answer
from wild_server.site import Site
from wild_server.storage.catalogue import UNUSED_UPLOAD_S, collect, drafted, removal_lock
from wild_server.storage.tables import metadata
from wild_shared.errors import InputError
from wild_shared.files import sha256


def test_the_migrations_give_the_declared_schema(lab):
    with lab.site.database.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_the_migrations_give_the_declared_conditions_of_partial_indexes(tmp_path):
    indexes = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL ORDER BY name"
    engine = sa.create_engine("sqlite://")
    with Lab(tmp_path) as lab, engine.begin() as declared:
        metadata.create_all(declared)
        assert lab.rows(indexes) == declared.exec_driver_sql(indexes).all()
    engine.dispose()


def test_a_database_from_a_newer_release_or_no_database_is_left_alone(tmp_path):
    with Site(tmp_path) as site, site.database.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer release"):
        Site(tmp_path)
    (tmp_path / "other").write_text("not a database, though long enough to be one" * 9)
    with pytest.raises(InputError, match="cannot open the database"):
        Site(tmp_path, f"sqlite:///{tmp_path / 'other'}")


def test_the_database_itself_refuses_a_second_voice_for_an_account(lab):
    lab.submit(1)
    lab.take(lab.account("v"))
    columns = "unit_id, round, account_id, machine_id, house, vendor, state, leased, expires"

    with pytest.raises(sa.exc.IntegrityError), lab.site.database.write() as db:
        db.exec_driver_sql(f"INSERT INTO attempts (id, {columns}) SELECT 'other', {columns} FROM attempts")


def test_the_cost_of_a_claim_and_a_report_does_not_grow_with_the_queue_or_the_past(tmp_path):
    def steps(units, past):
        with Lab(tmp_path / str(units)) as lab:
            job, callers, counted = lab.submit(units), [lab.account("h", "house"), *map(lab.account, "ab")], []
            lab.work(callers[0], most=past)
            sa.event.listen(
                lab.site.database.engine,
                "checkout",
                lambda db, *_: db.set_progress_handler(lambda: counted.append(1), 50),
            )
            for caller in callers:
                lab.work(caller, most=10)
            lab.wait(1)
            lab.job(job)
            return len(counted)

    assert steps(30_000, past=600) < 1.2 * steps(300, past=1)


@pytest.mark.parametrize("analysed", ["never", "before the work", "after it"])
def test_postgres_reads_few_rows_for_a_claim_and_a_report_however_stale_its_statistics(tmp_path, postgres, analysed):
    with Lab(tmp_path, database=postgres) as lab:

        def run(*statements):
            with lab.site.database.write() as db:
                return [db.exec_driver_sql(statement) for statement in statements]

        def rows_read():
            run("SELECT pg_stat_force_next_flush()")
            return lab.rows("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables")[0][0]

        lab.submit(1)  # an older job, whose last unit is out
        lab.take(lab.account("slow", "house"))
        job, callers = lab.submit(30_000), [lab.account("h", "house"), *map(lab.account, "ab")]
        run(*["ANALYZE"] * (analysed == "before the work"))
        run(
            "UPDATE units SET state = 'cancelled', wanted = 0 WHERE id BETWEEN 2 AND 15000",
            """INSERT INTO attempts (id, unit_id, round, account_id, machine_id, house, vendor, state, leased, expires)
               SELECT id, id, 0, 1, 1, false, '', 'expired', 0, 0 FROM units WHERE state = 'cancelled'""",
        )
        run(*["ANALYZE"] * (analysed == "after it"))
        before = rows_read()
        for caller in callers:
            lab.work(caller, most=10)
        lab.wait(1)
        lab.job(job)

        assert 1000 < rows_read() - before < 10_000


def test_strays_and_stale_uploads_are_collected_but_not_during_a_backup(lab):
    lab.submit(1)
    used, unused = set(lab.site.files), lab.upload(b"never used")
    with drafted(lab.site, b"left by a crash") as stray:
        pass
    with removal_lock(lab.site):
        collect(lab.site, strays=True)
    assert set(lab.site.files) == {*used, unused, stray.digest}
    collect(lab.site, strays=True)
    assert set(lab.site.files) == {*used, unused}
    lab.time += UNUSED_UPLOAD_S + 1
    collect(lab.site)

    assert set(lab.site.files) == used


def test_retrying_merges_a_lost_result_file_again(api):
    researcher, house = api.account("researcher"), api.account("house")
    researcher.submit(api.clip())
    house.report(*map(answer, house.claim(8).assignments))
    events = researcher.ok("GET", path := "/jobs/1/videos/1/events.csv")
    api.site.files.remove(sha256(events))

    researcher.ok("POST", "/jobs/1/retry")

    assert researcher.ok("GET", path) == events
