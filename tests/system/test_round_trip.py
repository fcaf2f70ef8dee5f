"""Footage goes through a real coordinator and real volunteers, and comes back as `wild detect` would have it."""

import shutil
import signal

import psutil

import wild
from databases import slow_on_postgres, sqlite_only
from footage import real
from processes import Cluster, run, until
from wild_shared.results.outputs import RESULT_FILES


def results(folder):
    return {path.relative_to(folder): path.read_bytes() for name in RESULT_FILES for path in folder.rglob(name)}


@slow_on_postgres
def test_one_volunteer_validates_nothing_and_a_second_gives_the_bytes_of_detect(cluster, inputs, tmp_path):
    job = [inputs / "footage", "--model", inputs / "model", "--unit-frames", 10, *cluster.access()]
    assert run("wild", "submit", *job).returncode == 0
    first = cluster.start_volunteer("first")
    with cluster.coordinator() as lab:
        until(lambda: sum(a.state == "answered" for unit in lab.units(1) for a in unit.attempts) == 16)
        assert lab.job(1).validated == 0
    assert "Waiting for a second volunteer" in run("wild", "status", 1, *cluster.access()).stdout

    code = run("wild_server", "invite", *cluster.site).stdout.strip()
    joining = ["join", code, "--server", cluster.address, "--data", tmp_path / "second", "--run"]
    cluster.configure("second")
    cluster.start("second", "wild_client", *joining)
    done = run("wild", "submit", *job, "--wait", "-o", tmp_path / "out")

    assert done.returncode == 0, done.stderr
    assert "Job 1 (footage) is done: 16 of 16 units" in done.stdout
    assert results(tmp_path / "out") == results(inputs / "detected")
    assert len(results(tmp_path / "out")) == 2 * len(RESULT_FILES)
    assert "Downloads stop at 50 GB a month" in cluster.output("second")
    assert psutil.Process(first.pid).nice() == 19
    for name in ("first", "second", "server"):
        cluster.processes[name].send_signal(signal.SIGTERM)
        assert cluster.processes[name].wait(60) == 0
        assert "Traceback" not in cluster.output(name)


@slow_on_postgres
def test_the_house_alone_does_the_good_files_and_does_not_outlive_a_killed_coordinator(inputs, tmp_path, database):
    footage = shutil.copytree(inputs / "footage", tmp_path / "footage")
    (footage / "broken.mp4").write_text("not a video")
    (footage / "empty.avi").touch()
    with Cluster(tmp_path, house=True, database=database) as cluster:
        arguments = [footage, "-m", inputs / "model", "--house-only", "--wait", "-o", tmp_path / "out"]
        done = run(
            "wild", "submit", *arguments, WILD_SERVER=cluster.address, WILD_TOKEN=cluster.token("r", "researcher")
        )
        children = psutil.Process(cluster.processes["server"].pid).children()
        cluster.kill("server")

    assert done.returncode == 1
    errors = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
    assert [line.split(": ")[1] for line in errors] == ["broken.mp4", "empty.avi"]
    assert results(tmp_path / "out") == results(inputs / "detected")
    until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


@slow_on_postgres
def test_real_footage_with_options_gives_the_bytes_of_detect(cluster, inputs, tmp_path):
    video, options = real("detect", "feeder_b", "video.mp4"), {"fps": 2, "stride": 24, "masks": [(0, 0, 90, 40)]}
    for name in ("first", "second"):
        cluster.start_volunteer(name)
    access = {"server": cluster.address, "token": cluster.token("r", "researcher")}
    done = wild.submit(video, inputs / "model", tmp_path / "out", **access, **options)
    wild.detect(video, inputs / "model", tmp_path / "detected", **options)

    assert done.job.units > 1
    assert results(tmp_path / "out") == results(tmp_path / "detected") != {}


@sqlite_only
def test_no_coordinator_is_one_line_with_the_remedy(cluster, inputs):
    access = cluster.access()
    cluster.kill("server", children=True)
    done = run("wild", "submit", inputs / "footage", "-m", inputs / "model", *access)

    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "wild-server serve" in done.stderr
