"""A track job: the coordinator's side through its API, and the whole way with real processes."""

import re
import time

import pytest

import wild
from processes import Cluster, run, until
from wild_server.scheduling.leases import LEASE_S
from wild_server.scheduling.sweeps import sweep
from wild_shared.files import sha256
from wild_shared.protocol.orders import Delivery
from wild_shared.protocol.work import Outcome, Report


def order(client, video, **fields):
    footage = {"name": "a.mp4", "sha256": client.upload(video)}
    return client.post(
        "/orders", json={"kind": "track", "video": footage, "settings": {"box": [5, 5, 20, 20]}} | fields
    )


def send(house, assignment, content):
    house.ok("PUT", f"/work/attempts/{assignment.attempt}/files/{sha256(content)}", content=content)
    return sha256(content)


def deliver(house, assignment, files):
    result = Delivery(files=files).model_dump_json().encode()
    return house.report(Report(attempt=assignment.attempt, outcome=Outcome.ANSWERED, result=result))[0]


def test_an_order_goes_to_the_house_alone_and_its_files_to_its_owner_alone(api):
    owner, house, clip = api.account("researcher"), api.account("house"), api.clip()
    job = order(owner, clip).json()
    assert (job["kind"], job["audience"], job["frames"]) == ("track", "house", 60)
    assert order(owner, clip).json()["id"] == job["id"]
    assert not api.account("volunteer").claim().assignments
    (held,) = house.claim().assignments
    inputs = f"/work/attempts/{held.attempt}/inputs"
    assert house.ok("GET", f"{inputs}/{sha256(clip)}") == clip
    assert house.get(f"{inputs}/{owner.upload(b'another file')}").status_code == 404
    assert house.get(f"/work/attempts/{held.attempt}/slice").status_code == 404

    files = {"track.mp4": send(house, held, bytes(100_000))}
    assert deliver(house, held, files)["recorded"] and deliver(house, held, files)["recorded"]

    job = owner.ok("GET", "/jobs/1")
    assert (job["state"], job["frames_done"], job["files"]) == ("done", 60, ["track.mp4"])
    assert owner.ok("GET", "/jobs/1/files/track.mp4") == bytes(100_000)
    assert api.account("researcher", "other").get("/jobs/1/files/track.mp4").status_code == 404
    assert owner.get("/jobs/1/videos/1/series.csv").status_code == 404
    assert owner.ok("GET", "/jobs/1/units")[0]["attempts"][0]["verdict"] == "valid"
    owner.ok("DELETE", "/jobs/1")
    assert list(api.site.files) == [sha256(b"another file")]


def test_a_slow_order_is_not_doubled_and_a_silent_one_goes_on_elsewhere_from_its_checkpoint(api):
    owner, first, second = api.account("researcher"), api.account("house", "one"), api.account("house", "two")
    order(owner, api.clip())
    (held,) = first.claim().assignments
    progress = {"frames_done": 25, "checkpoint": send(first, held, b"so far")}
    first.ok("PUT", f"/work/attempts/{held.attempt}/progress", json=progress)
    late = {"track.csv": send(first, held, b"late")}
    assert owner.ok("GET", "/jobs/1")["frames_done"] == 25

    api.site.now = lambda: time.time() + LEASE_S - 20
    sweep(api.site)
    assert not second.claim().assignments
    api.site.now = lambda: time.time() + LEASE_S + 20
    sweep(api.site)
    (resumed,) = second.claim().assignments

    assert second.ok("GET", f"/work/attempts/{resumed.attempt}/inputs/{resumed.checkpoint}") == b"so far"
    assert not deliver(first, held, late)["recorded"]
    assert "not sent" in deliver(second, resumed, late)["reason"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"settings": {"box": [500, 5, 20, 20]}}, "outside the 96x64 picture"),
        ({"settings": {"box": [5, 5, 20, 20], "frame": 60}}, "frames 0 to 59"),
        ({"backbone": "../../weights"}, "backbone"),
    ],
)
def test_an_order_that_cannot_work_is_refused_at_once(api, fields, cause):
    response = order(api.account("researcher"), api.clip(), **fields)

    assert response.status_code == 422 and cause in response.json()["reason"]


VOLUNTEER = """
import os, pathlib, sys, threading
from wild_client import connection, daemon, home, orders
from wild_kernels.tracking import unit

unit.LEG, unit.CHECKPOINT_S, orders.PROGRESS_S = 10, 0, 0
keep, advance = orders.Desk.keep, orders.Desk.advance
orders.Desk.advance = lambda desk, done: (print("at", done, flush=True), advance(desk, done))
if os.path.exists("stall"):
    orders.Desk.keep = lambda *given: (keep(*given), print("kept", flush=True), threading.Event().wait())
daemon.Daemon(home.Home(pathlib.Path("house")), connection.Connection(*sys.argv[1:])).run()
"""
"""The daemon with short legs. It says where it is, and can hang after its first checkpoint."""


@pytest.mark.thorough
def test_a_track_job_survives_the_death_of_its_volunteer_and_equals_a_local_track(stroll, tmp_path, monkeypatch):
    video, truths = stroll
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wild_kernels.tracking.unit.LEG", 10)
    (tmp_path / "volunteer.py").write_text(VOLUNTEER)
    (tmp_path / "stall").touch()
    with Cluster(tmp_path) as cluster, cluster.coordinator() as lab:
        job = [video, "--box", ",".join(map(str, truths[0])), "--submit", "-o", "a.csv", "--film", "a.mp4"]
        submitting = cluster.start("track", "wild", "track", *job, *cluster.access())
        house = cluster.address, cluster.token("house", "house")
        cluster.start("first", "volunteer", *house)
        until(lambda: "kept" in cluster.output("first"))
        cluster.kill("first")
        assert (lab.job(1).state, lab.job(1).frames_done) == ("running", 11)
        (tmp_path / "stall").unlink()
        cluster.start("second", "volunteer", *house)

        assert submitting.wait(120) == 0, cluster.output("track")
        assert re.findall(r"^at (\d+)", cluster.output("second"), re.MULTILINE)[0] == "12"
        assert run("wild", "fetch", 1, "-o", "all", *cluster.access()).returncode == 0
        until(lambda: not any((tmp_path / "house" / "work").iterdir()))

    assert (tmp_path / "a.csv").read_bytes() == wild.track(video, truths[0]).to_csv()
    assert (tmp_path / "a.mp4").read_bytes() == (tmp_path / "all" / "track.mp4").read_bytes()
    names = {path.name for path in (tmp_path / "all").iterdir()}
    assert names == {"track.csv", "motion.csv", "track.png", "track.mp4", "summary.json"}
