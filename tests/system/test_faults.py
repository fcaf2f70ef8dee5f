"""Real processes that are killed, run out of disk, and are restored from a backup."""

import random
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import psutil
import psycopg
import pytest

import wild
from databases import slow_on_postgres, sqlite_only
from footage import write_clip
from processes import run, until
from wild_shared.errors import ServerError


def series(folder):
    found = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("series.csv")}
    assert found
    return found


def query(cluster, statement):
    file = cluster.data / "wildgrid.db"
    with closing(psycopg.connect(cluster.database) if cluster.database else sqlite3.connect(file, timeout=60)) as db:
        return db.execute(statement).fetchall()


def submit(cluster, inputs, *arguments, **options):
    access = {"server": cluster.address, "token": cluster.token("researcher", "researcher")}
    return wild.submit(inputs / "footage", inputs / "model", *arguments, unit_frames=10, **access, **options)


@slow_on_postgres
@pytest.mark.parametrize("kills", [5, pytest.param(50, marks=pytest.mark.thorough)])
def test_kills_at_random_lose_nothing_and_count_nothing_twice(cluster, inputs, tmp_path, kills):
    clip, dice = write_clip(tmp_path / "long.mp4", count=25 * (kills + 10), gop=5), random.Random(0)
    wild.detect(clip, inputs / "model", tmp_path / "detected")
    names, answers = ["a", "b", "c"], "SELECT id, fingerprint FROM attempts WHERE state = 'answered'"
    job = [clip, "-m", inputs / "model", "--unit-frames", 5, "--wait", "-o", tmp_path / "out", *cluster.access()]
    submitting = cluster.start("submit", "wild", "submit", *job)
    # The rate limit keeps the job from ending before the kills do, however fast the machine is.
    config = "low_priority = false\nmbit_per_s = 0.1"
    for name in names:
        cluster.start_volunteer(name, config=config)
    recorded = set()
    for _ in range(kills):
        until(lambda before=recorded: set(query(cluster, answers)) > before)
        time.sleep(dice.uniform(0, 0.1))
        recorded = set(query(cluster, answers))
        cluster.kill(victim := dice.choice([*names, "server"]))
        if victim == "server":
            cluster.start_server()
        else:
            cluster.start_volunteer(victim, config=config)
        assert set(query(cluster, answers)) >= recorded
    assert submitting.poll() is None
    for name in names:
        cluster.configure(name)

    assert submitting.wait(300) == 0, cluster.output("submit")
    assert series(tmp_path / "out") == series(tmp_path / "detected")
    assert query(cluster, "SELECT sum(valid), sum(invalid) FROM accounts") == query(
        cluster, "SELECT count(*), 0 FROM attempts WHERE verdict = 'valid'"
    )
    assert query(cluster, "SELECT validated FROM jobs") == [(5 * (kills + 10),)]
    assert not any("Traceback" in cluster.output(name) for name in (*names, "server"))


def fill_disk(process, full=True):
    """Every write to a file then fails, as on a full disk."""
    parent = psutil.Process(process.pid)
    for member in [parent, *(child for child in parent.children() if "wild_client.keeper" in str(child.cmdline()))]:
        member.rlimit(psutil.RLIMIT_FSIZE, (0 if full else -1, -1))


@pytest.mark.skipif(sys.platform != "linux", reason="sets the limits of a running process")
@sqlite_only
def test_a_coordinator_with_a_full_disk_acknowledges_nothing_and_then_recovers(cluster, inputs, tmp_path):
    submit(cluster, inputs)
    cluster.start_volunteer("house", "house", config="mbit_per_s = 0.03")
    downloading = until(lambda: list(tmp_path.glob("house/work/*.slice")))[0].stem
    fill_disk(cluster.processes["server"])
    until(lambda: (tmp_path / "house" / "outbox" / downloading).exists())
    with cluster.coordinator() as lab, pytest.raises(ServerError, match="nothing was recorded"):
        lab.cancel(1)
    assert (tmp_path / "house" / "outbox" / downloading).exists()
    fill_disk(cluster.processes["server"], full=False)
    cluster.configure("house")

    assert not submit(cluster, inputs, tmp_path / "out").failed
    assert series(tmp_path / "out") == series(inputs / "detected")
    assert (downloading,) in query(cluster, "SELECT id FROM attempts WHERE verdict = 'valid'")


@pytest.mark.skipif(sys.platform != "linux", reason="sets the limits of a running process")
@sqlite_only
def test_a_volunteer_with_a_full_disk_gives_its_work_back_and_then_recovers(cluster, inputs, tmp_path):
    volunteer = cluster.start_volunteer("house", "house")
    until(lambda: query(cluster, "SELECT 1 FROM machines"))
    fill_disk(volunteer)
    submit(cluster, inputs)
    until(lambda: query(cluster, "SELECT 1 FROM attempts WHERE state = 'released'"))
    fill_disk(volunteer, full=False)

    assert not submit(cluster, inputs, tmp_path / "out").failed
    assert series(tmp_path / "out") == series(inputs / "detected")
    assert not query(cluster, "SELECT 1 FROM attempts WHERE state = 'error'")


@sqlite_only
def test_a_backup_made_in_mid_job_is_restored_and_finished(cluster, inputs, tmp_path):
    submit(cluster, inputs)
    cluster.start_volunteer("house", "house", config="mbit_per_s = 0.05")
    until(lambda: query(cluster, "SELECT 1 FROM jobs WHERE validated > 0"))
    cluster.kill("house", children=True)  # or a busy machine could finish the job before the backup starts
    assert run("wild_server", "backup", tmp_path / "backup", "--data", cluster.data).returncode == 0
    cluster.kill("server", children=True)
    assert "restore into a new" in run("wild_server", "restore", tmp_path / "backup", "--data", cluster.data).stderr
    shutil.rmtree(cluster.data)

    assert run("wild_server", "restore", tmp_path / "backup", "--data", cluster.data).returncode == 0
    assert query(cluster, "SELECT validated > 0, state FROM jobs") == [(1, "running")]
    cluster.start_server()
    cluster.start_volunteer("house", "house")
    assert submit(cluster, inputs, tmp_path / "out").job.id == 1
    assert series(tmp_path / "out") == series(inputs / "detected")

    next(tmp_path.glob("backup/files/*/*")).write_text("rot")
    partly = run("wild_server", "restore", tmp_path / "backup", "--data", tmp_path / "other")
    assert partly.returncode == 1 and "the rest is restored" in partly.stderr and "is damaged" in partly.stderr
    shutil.rmtree(tmp_path / "backup/files")
    assert (
        "nothing is restored" in run("wild_server", "restore", tmp_path / "backup", "--data", tmp_path / "none").stderr
    )
    assert not (tmp_path / "none" / "wildgrid.db").exists()
