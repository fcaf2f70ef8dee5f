"""A season on a coordinator: archives, deployments, submitting again, reports, and a unit that crashes a volunteer."""

import shutil

import httpx
import pytest

import processes
import wild
from crashes import POISONED_WIDTH, poisoned_path
from databases import slow_on_postgres
from footage import random_model, write_clip
from processes import Cluster, run
from seasons import read_rows
from wild_shared.errors import ServerError
from wild_shared.protocol.base import API


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "archive").mkdir()
    with Cluster(folder, house=True, options=["--archive", folder / "archive"]) as cluster:
        cluster.as_researcher = {"server": cluster.address, "token": cluster.token("researcher", "researcher")}
        yield cluster


def two_nests(folder):
    for seed, name in enumerate(["A/20260501_100000.mp4", "A/20260501_100002.mp4", "B/20260501_235959.mp4"]):
        write_clip(folder / name, count=20, seed=seed)
        random_model(seed).save(folder.parent / f"{name[0]}.model")
    (folder / "A/broken.mp4").write_bytes(b"broken")
    (table := folder.parent / "deployments.csv").write_text("folder,model,zone\nA,A.model,UTC\nB,B.model,Asia/Tokyo\n")
    return table


def test_submitting_again_scans_only_new_files_and_refined_nests(lab, tmp_path):
    table = two_nests(tmp_path / "in")

    def jobs():
        done = wild.submit(tmp_path / "in", None, tmp_path / "out", deployments=table, **lab.as_researcher)
        assert [outcome.name for outcome in done.failed] == ["A/broken.mp4"]
        return {job.id: (job.name, job.frames) for job in done.jobs}

    first = jobs()
    assert sorted(first.values()) == [("in: A", 40), ("in: B", 20)] and jobs() == first
    write_clip(tmp_path / "in/A/20260502_100000.mp4", count=7)
    random_model(9).save(tmp_path / "B.model")
    later = jobs()
    assert sorted(job for number, job in later.items() if number not in first) == [("in: A", 7), ("in: B", 20)]

    wild.detect(tmp_path / "in", None, tmp_path / "local", deployments=table)
    local, fetched = (wild.report(tmp_path / name, deployments=table) for name in ("local", "out"))
    rows = [row.model_dump(mode="json") for row in local.options.deployments]
    headers = {"Authorization": f"Bearer {lab.as_researcher['token']}"}
    with httpx.Client(base_url=lab.address + API, headers=headers, trust_env=False, verify=False) as http:

        def served(file, **more):
            return http.post("/reports", json={"jobs": [*first, *later], "file": file, "deployments": rows} | more)

        for name in ("bouts", "days", "hours", "nests", "files"):
            assert served(f"{name}.csv").content == local.csv(name) == fetched.csv(name)
        assert len(local.days) == 4 and "Actogram" in served("report.html").text
        assert served("days.csv", zone="Mars").status_code == 422
        http.headers["Authorization"] = f"Bearer {lab.token('other', 'researcher')}"
        assert served("days.csv").status_code == 404


def test_an_archive_is_used_in_place_and_outlives_its_job(lab, tmp_path):
    table = two_nests(season := lab.folder / "archive/season")
    before = {path: path.read_bytes() for path in season.rglob("*.mp4")}
    done = run("wild", "submit", season, "--in-place", "--deployments", table, "--wait", "-o", tmp_path, *lab.access())
    assert "3 done, 0 skipped, 1 failed" in done.stdout, done.stderr
    wild.detect(season, None, tmp_path / "local", deployments=table)
    for name in ("A/20260501_100000.mp4/series.csv", "B/20260501_235959.mp4/record.json"):
        assert (tmp_path / name).read_bytes() == (tmp_path / "local" / name).read_bytes()

    assert run("wild_server", "backup", tmp_path / "backup", "--data", lab.data).returncode == 0
    assert run("wild_server", "restore", tmp_path / "backup", "--data", tmp_path / "restored").returncode == 0
    for store in (lab.data, tmp_path / "restored"):
        assert {path.resolve() for path in store.glob("files/*/*") if path.is_symlink()} == set(before)
    with lab.coordinator() as coordinator:
        for job in coordinator.jobs():
            coordinator.delete(job.id)
    assert not any(path.is_symlink() for path in lab.data.glob("files/*/*"))
    assert {path: path.read_bytes() for path in season.rglob("*.mp4")} == before


def test_nothing_outside_the_allowed_folders_is_used(lab, tmp_path):
    private = write_clip(tmp_path / "private/a.mp4", count=3)
    (folder := lab.folder / "archive/links").mkdir()
    shutil.copy(private, folder / "own.mp4")
    (folder / "file.mp4").symlink_to(private)
    (folder / "folder").symlink_to(private.parent)
    with lab.coordinator() as coordinator:
        (video,) = coordinator.use_archive([str(folder)]).videos
        for path in (private, folder / "file.mp4", folder / "folder", folder / "../..", "archive"):
            with pytest.raises(ServerError, match="not a full path in one"):
                coordinator.use_archive([str(path)])
        (folder / "own.mp4").unlink()
        (folder / "own.mp4").symlink_to(private)
        with pytest.raises(ServerError, match="no longer in an archive"):
            coordinator.index(video.sha256)


def test_fetching_never_replaces_the_results_of_other_footage(lab, tmp_path):
    wild.detect(write_clip(tmp_path / "a/video.mp4", count=5), random_model(), tmp_path / "out")
    before = read_rows(tmp_path / "out/video.mp4/series.csv")
    other = write_clip(tmp_path / "b/video.mp4", count=9)
    done = wild.submit(other, random_model(), tmp_path / "out", **lab.as_researcher)
    with lab.coordinator() as coordinator:
        for (outcome,) in (done.outcomes, coordinator.fetch(done.job.id, tmp_path / "out")):
            assert "holds the results of" in outcome.error
    assert read_rows(tmp_path / "out/video.mp4/series.csv") == before


def test_a_nest_outside_the_picture_is_found_before_anything_is_scanned(lab, tmp_path):
    done = wild.submit(
        write_clip(tmp_path / "a.mp4", count=4), random_model(), nest=(500, 0, 9, 9), **lab.as_researcher
    )
    assert "outside the 96x64 picture" in done.failed[0].error and done.job.units == 0


def test_a_dry_run_of_submit_needs_no_coordinator(tmp_path):
    done = run("wild", "submit", tmp_path / "in", "--deployments", two_nests(tmp_path / "in"), "--dry-run")
    assert "3 to scan (about 60 frames" in done.stdout and "from it to volunteers" in done.stdout
    assert done.returncode == 1 and "A/broken.mp4" in done.stderr


@slow_on_postgres
@pytest.mark.thorough
def test_a_unit_that_crashes_the_decoder_fails_and_the_volunteer_goes_on(cluster, tmp_path, monkeypatch):
    monkeypatch.setitem(processes.ENVIRONMENT, "PYTHONPATH", poisoned_path(tmp_path))
    with (tmp_path / "hook/sitecustomize.py").open("a") as hook:
        hook.write("from wild_client import workbench\nworkbench.MOST_STARTS = 2\n")
    volunteer = cluster.start_volunteer("house", "house", "low_priority = false")
    clip = write_clip(tmp_path / "a.mp4", count=50, size=(POISONED_WIDTH, 64))
    access = {"server": cluster.address, "token": cluster.token("r", "researcher")}
    done = wild.submit(clip, random_model(), tmp_path / "out", unit_frames=10, **access)

    assert (done.job.validated, done.job.failed) == (4, 1) and volunteer.poll() is None
    rows = read_rows(tmp_path / "out/a.mp4/series.csv")
    assert [int(row["frame"]) for row in rows if row["red"] == row["present"] == ""] == [*range(20, 30)]
