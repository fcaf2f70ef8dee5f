"""What each release stored opens whole. `scripts/keep_release.py` makes the samples."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import wild
from processes import Cluster, run
from served import served
from wild_shared.files import sha256


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name[:-7])
def sample(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def as_it_was(new, old):
    """A reply without the fields that later releases added."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: as_it_was(new[key], old[key]) for key in new.keys() & old.keys()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_it_was, new, old))
    return new


def test_a_data_folder_gives_the_replies_and_files_that_it_gave(sample, database):
    seen = json.loads((sample / "seen.json").read_text())
    if database:
        moved = run("wild_server", "move", "--data", sample / "lab", "--to-database", database)
        assert moved.returncode == 0, moved.stderr
    with served(sample / "lab", database, clock=lambda: seen["time"]) as api:
        keeper = api.client(seen["token"])

        assert as_it_was({path: keeper.ok("GET", path) for path in seen["replies"]}, seen["replies"]) == seen["replies"]
        assert {path: sha256(keeper.get(path).content) for path in seen["downloads"]} == seen["downloads"]


def test_a_job_that_awaited_a_second_volunteer_is_finished_by_one_of_today(sample):
    token = json.loads((sample / "seen.json").read_text())["token"]
    (sample / "lab").rename(sample / "server")
    wild.detect(sample / "nest.mp4", sample / "nest.model", sample / "detected", stride=12)
    with Cluster(sample) as cluster:
        cluster.start_volunteer("today")
        done = run(
            "wild", "fetch", 2, "--wait", "-o", sample / "fetched", "--server", cluster.address, "--token", token
        )

    assert done.returncode == 0, done.stderr
    fetched, detected = ((sample / name / "nest.mp4" / "series.csv").read_bytes() for name in ("fetched", "detected"))
    assert fetched == detected


def test_a_model_gives_the_results_that_it_gave_and_can_be_refined(sample):
    wild.detect(sample / "nest.mp4", sample / "nest.model", sample / "again")
    labels = {"boxes": sample / "boxes.csv", "presence": sample / "presence.csv"}
    refined = wild.train(sample / "nest.mp4", start=sample / "nest.model", epochs=1, **labels)

    for name in ("series.csv", "events.csv", "scan.safetensors"):
        assert (sample / "again/nest.mp4" / name).read_bytes() == (sample / "results/nest.mp4" / name).read_bytes()
    assert wild.Model.load(sample / "nest.model").network.digest in refined.lineage


def test_results_and_tracks_are_read_without_their_footage(sample):
    shutil.move(sample / "nest.mp4", sample / "gone")
    report = wild.report(sample / "results")

    assert [bout.state for bout in report.bouts] == ["on", "off", "on"]
    assert wild.Track.load(sample / "track.csv").to_csv() == (sample / "track.csv").read_bytes()
