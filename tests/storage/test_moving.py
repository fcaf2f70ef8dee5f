"""Moving, backing up and restoring a deployment, and starting one with the wrong files."""

import shutil
import sys
from contextlib import closing

import pytest
from alembic import command

from databases import copy_of, new_database
from lab import answer
from processes import run
from served import served
from storage.seaweed import unused, variables
from wild_server import moving
from wild_server.backup import SNAPSHOT, back_up, restore
from wild_server.site import DATABASE_FILE, Site
from wild_server.storage import pairing
from wild_server.storage.catalogue import collect
from wild_server.storage.database import Database, migration_config
from wild_server.storage.places import FolderPlace
from wild_server.storage.presence import present
from wild_server.storage.tables import deployment, metadata
from wild_shared.errors import InputError
from wild_shared.files import sha256, write_file


def fill(api):
    """A deleted job, and one that is half done."""
    researcher, house = api.account("researcher"), api.account("house")
    researcher.submit(api.clip(), unit_frames=20)
    researcher.submit(api.clip(seed=2))
    researcher.ok("DELETE", "/jobs/2")
    house.report(answer(*house.claim().assignments))
    researcher.ok("GET", "/jobs/1/videos/1/series.csv")


def everything(site):
    with site.database.read() as db:
        tables = [table for table in metadata.sorted_tables if table is not deployment]
        rows = {table.name: sorted(db.execute(table.select()).all(), key=repr) for table in tables}
    return rows, {digest: site.files.read(digest) for digest in site.files}


@pytest.fixture
def old(tmp_path):
    """A stopped deployment on SQLite and a folder: the folder, and all that it holds."""
    with served(tmp_path / "data") as api:
        fill(api)
        return api.site.folder, everything(api.site)


def refusal(folder, database=None, storage=None):
    with pytest.raises(InputError) as refused, Site(folder, database, storage=storage) as site:
        collect(site, strays=True)
    return str(refused.value)


def test_the_move_command_keeps_every_row_and_file_and_closes_the_old_copy(old, postgres, bucket):
    folder, before = old
    line = ("move", "--data", folder, "--to-database", postgres, "--to-storage", bucket.url)
    done = run("wild_server", *line, **variables(bucket))
    assert done.returncode == 0, done.stderr
    moving.move(folder, None, postgres, bucket)  # again, which changes nothing

    assert "was moved to postgresql://" in (said := refusal(folder))
    assert postgres.partition("@")[0] not in said
    assert f"are in {bucket.url}" in refusal(folder, postgres)
    with new_database("postgres") as second, pytest.raises(InputError, match="was moved to"):
        moving.move(folder, None, second, None)
    with served(folder.parent / "elsewhere", postgres, storage=bucket) as api:
        assert everything(api.site) == before
        assert api.account("researcher").submit(api.clip(seed=3))["id"] == 3


@pytest.mark.parametrize("step", ["unpair", "pair", "copy_tables"])
@pytest.mark.parametrize("ending", [SystemExit, OSError], ids=["killed", "failing"])
def test_a_move_that_breaks_off_is_finished_by_running_it_again(old, postgres, bucket, monkeypatch, step, ending):
    folder, before = old
    real = getattr(moving, step)

    def broken(*arguments):
        if step == "pair" and arguments[1].name != bucket.url:
            return real(*arguments)
        raise ending

    with monkeypatch.context() as patch, pytest.raises(ending):
        patch.setattr(moving, step, broken)
        moving.move(folder, None, postgres, bucket)
    if step == "copy_tables" and ending is OSError:
        with Site(folder, storage=bucket) as site:
            assert everything(site) == before
    moving.move(folder, None, postgres, bucket)

    with Site(folder, postgres, storage=bucket) as site:
        assert everything(site) == before


def test_nothing_is_moved_while_a_coordinator_runs_or_onto_another_deployment(old, postgres, bucket, tmp_path):
    folder, before = old
    with present(folder), pytest.raises(InputError, match="stop it first"):
        moving.move(folder, None, postgres, None)
    with served(tmp_path / "other", postgres, storage=bucket) as other:
        other.account("researcher").upload(b"theirs")
    with pytest.raises(InputError, match="already holds"):
        moving.move(folder, None, postgres, unused(bucket))
    with pytest.raises(InputError, match="another deployment"):
        moving.move(folder, None, None, bucket)

    with Site(folder) as site:
        assert everything(site) == before


def test_a_database_never_meets_the_files_of_another_deployment(old, postgres, bucket, tmp_path):
    folder, before = old
    with served(tmp_path / "other", storage=bucket) as other:
        theirs = other.account("researcher").upload(b"theirs")

    assert f"are in {folder}" in refusal(folder, storage=unused(bucket))
    assert f"are in {folder}" in refusal(folder, storage=bucket)
    assert f"are in {bucket.url}" in refusal(tmp_path / "other")
    assert "another deployment" in refusal(tmp_path / "new", storage=bucket)
    assert "another deployment" in refusal(folder, postgres)
    with Site(folder) as site, Site(tmp_path / "other", storage=bucket) as other:
        assert (everything(site), list(other.files)) == (before, [theirs])


def test_a_copy_of_an_sqlite_file_gets_the_bucket_only_by_taking_it_over(bucket, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    with served(first, storage=bucket) as api:
        fill(api)
        before = everything(api.site)
    shutil.copytree(first, second)
    with served(first, storage=bucket) as api:
        later = api.account("researcher").upload(b"later")

        assert "is a copy" in refusal(second, storage=bucket)
        assert api.site.files.has(later)

        done = run("wild_server", "take-over", "--data", second, **variables(bucket))
        assert done.returncode == 0, done.stderr
        with pytest.raises(InputError, match="lacks their mark"):
            collect(api.site)
    with Site(second.rename(tmp_path / "renamed"), storage=bucket) as site:
        collect(site, strays=True)
        assert everything(site) == before


def test_a_copy_of_a_postgresql_database_gets_the_folder_only_by_taking_it_over(postgres, tmp_path, monkeypatch):
    with served(tmp_path, postgres) as api:
        fill(api)
        before = everything(api.site)

    with copy_of(postgres) as copy:
        assert "is a copy" in refusal(tmp_path, copy)
        with Site(tmp_path, copy) as site:
            with monkeypatch.context() as patch, pytest.raises(SystemExit):
                patch.setattr(pairing, "note", lambda *_: sys.exit())
                pairing.take_over(site.database, FolderPlace(tmp_path))
            pairing.take_over(site.database, FolderPlace(tmp_path))
            assert everything(site) == before
    assert "lacks their mark" in refusal(tmp_path, postgres)


def test_a_folder_that_was_used_with_postgresql_gets_no_second_database(postgres, tmp_path):
    with Site(tmp_path, postgres):
        pass

    assert "give the --database" in refusal(tmp_path)
    assert not (tmp_path / DATABASE_FILE).exists()


def test_files_from_before_there_were_marks_are_known_by_their_names(old, postgres, tmp_path):
    folder, before = old
    (folder / "files" / "deployment").unlink()
    with Site(folder) as site, site.database.write() as db:
        db.execute(deployment.delete())

    assert "another deployment" in refusal(folder, postgres)
    assert "are not in" in refusal(tmp_path / "empty", f"sqlite:///{folder / DATABASE_FILE}")
    with Site(shutil.copytree(folder, tmp_path / "é 100% #1")) as site:
        assert everything(site) == before


def test_a_backup_goes_from_any_kind_of_deployment_to_any_other(tmp_path, postgres, bucket):
    with served(tmp_path / "first", postgres, storage=bucket) as api:
        fill(api)
        before = everything(api.site)
        assert back_up(api.site, tmp_path / "backup") == len(before[1])
    with pytest.raises(InputError, match="another deployment"):
        restore(tmp_path / "backup", tmp_path / "second", storage=bucket)
    with pytest.raises(InputError, match="already holds"):
        restore(tmp_path / "backup", tmp_path / "second", postgres)
    restore(tmp_path / "backup", tmp_path / "second")
    with Site(tmp_path / "second") as site:
        assert everything(site) == before
        back_up(site, tmp_path / "backup")

    with new_database("postgres") as database:
        restore(tmp_path / "backup", tmp_path / "third", database, storage := unused(bucket))
        with served(tmp_path / "third", database, storage=storage) as api:
            assert everything(api.site) == before
            assert api.account("researcher").submit(api.clip(seed=3))["id"] == 3


def test_a_backup_with_the_first_schema_is_restored(tmp_path, database):
    digest = sha256(b"kept")
    write_file(tmp_path / "backup" / "files" / digest[:2] / digest, b"kept")
    with closing(Database(tmp_path / "backup" / SNAPSHOT, tmp_path)) as first, first.write() as db:
        command.upgrade(migration_config(db), "0001")
        db.exec_driver_sql(f"INSERT INTO files VALUES ('{digest}', 4)")
    restore(tmp_path / "backup", tmp_path / "data", database)

    with Site(tmp_path / "data", database) as site:
        rows, files = everything(site)
    assert (rows["files"], files) == ([(digest, 4)], {digest: b"kept"})


def test_a_backup_never_replaces_that_of_another_deployment(old, tmp_path):
    folder, before = old
    with Site(folder) as site:
        back_up(site, tmp_path / "backup")
    with served(tmp_path / "other") as other, pytest.raises(InputError, match="backup of another deployment"):
        back_up(other.site, tmp_path / "backup")

    restore(tmp_path / "backup", tmp_path / "restored")
    with Site(tmp_path / "restored") as site:
        assert everything(site) == before
    with served(folder) as api:
        api.account("researcher").submit(api.clip(seed=5))
        back_up(api.site, tmp_path / "backup")
    with Site(tmp_path / "restored") as twin, pytest.raises(InputError, match="or a later one"):
        back_up(twin, tmp_path / "backup")


def test_a_torn_copy_is_mended_and_a_lost_file_stops_neither_backup_nor_restore(old, tmp_path):
    folder, (rows, files) = old
    lost, torn = sorted(files)[:2]
    with Site(folder) as site:
        site.files.remove(lost)
        write_file(tmp_path / "backup/files" / torn[:2] / torn, b"torn")
        with pytest.raises(InputError, match=f"the rest is backed up: .*{lost} is missing"):
            back_up(site, tmp_path / "backup")
    with pytest.raises(InputError, match="the rest is restored"):
        restore(tmp_path / "backup", tmp_path / "restored")

    with Site(tmp_path / "restored") as site:
        assert everything(site) == (rows, {digest: content for digest, content in files.items() if digest != lost})
