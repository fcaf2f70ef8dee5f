import os
import socket
import subprocess
import sys
import threading

import pytest

import wild
from cameras import KINDS
from crashes import POISONED_WIDTH, poisoned_path
from damage import damage
from footage import random_model, write_clip
from processes import command, run, until
from wild.cluster import crew, seats
from wild.scanning import batch, files, footage
from wild.scanning.request import Request
from wild_shared.errors import DeviceError

MODEL = random_model(2)
OTHER_ARITHMETIC = """
import dataclasses
from wild_kernels.engine import Engine
scan = Engine.scan
def newer(*arguments, **options):
    result = scan(*arguments, **options)
    result.features["red"] += 1
    return dataclasses.replace(result, arithmetic=2)
Engine.scan = newer
"""
DIES_IN_ITS_THIRD_UNIT = """
import itertools, os
from wild.cluster import node
scan, count = node.scan_unit, itertools.count(1)
node.scan_unit = lambda order: os._exit(9) if next(count) == 3 else scan(order)
"""


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def detect_here(source, output, address, on_note=lambda _: None, **options):
    """Without a child process, so that the test can make units small. Returns the outcomes."""
    told = []

    def tell(kind, *content):
        if kind == "note":
            on_note(*content)
        told.extend(content if kind == "outcome" else ())

    request = Request([source], MODEL.to_bytes(), output, {}, scheduler=address, **options)
    batch.run_batch(request, tell, threading.Event())
    return told


@pytest.fixture
def small_units(monkeypatch):
    monkeypatch.setattr(crew, "UNIT_FRAMES", 10)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Eight groups of pictures, and the files that a local run makes of them."""
    folder = tmp_path_factory.mktemp("clip")
    wild.detect(video := write_clip(folder / "a.mp4", count=80), MODEL, folder / "local")
    return video, contents(folder / "local")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    KINDS["MJPEG"](folder)
    for kind, packet in (("open GOP in AVI", 14), ("open GOP in MPEG-TS", 25), ("intra refresh", 14)):
        damage(KINDS[kind](folder), packet)
    damage(write_clip(folder / "closed.mp4", count=30), 10)
    (folder / "empty.avi").touch()
    return folder


@pytest.mark.parametrize("options", [{}, {"heatmap": True}, {"heatmap": True, "overlay": True}], ids=str)
def test_awkward_footage_gives_the_bytes_of_a_local_run(cluster, awkward, tmp_path, monkeypatch, options):
    monkeypatch.setattr(footage, "UNIT_FRAMES", 20)
    local = detect_here(awkward, tmp_path / "local", None, **options)
    widened, widen = [], files.widen
    monkeypatch.setattr(crew, "UNIT_FRAMES", 1)
    monkeypatch.setattr(files, "widen", lambda *cut: widened.append(wider := widen(*cut)) or wider)
    outcomes = detect_here(awkward, tmp_path / "dask", cluster.address, **options)
    assert contents(tmp_path / "dask") == contents(tmp_path / "local")
    assert {each.name: each.error for each in outcomes} == {each.name: each.error for each in local}
    assert any(widened) and [outcome.name for outcome in local if outcome.error] == ["empty.avi"]


@pytest.mark.thorough
def test_a_unit_that_crashes_the_decoder_costs_the_same_frames_as_in_a_local_run(cluster, tmp_path):
    write_clip(tmp_path / "in/good.mp4", count=20)
    write_clip(tmp_path / "in/poisoned.mp4", count=50, size=(POISONED_WIDTH, 64))
    MODEL.save(tmp_path / "model")
    line = ("detect", tmp_path / "in", "-m", tmp_path / "model", "-o")
    local = run("wild", *line, tmp_path / "local", PYTHONPATH=poisoned_path(tmp_path))
    remote = run("wild", *line, tmp_path / "dask", "--scheduler", cluster.address)
    assert (remote.returncode, remote.stderr) == (1, local.stderr) and "crash the decoder" in local.stderr
    assert contents(tmp_path / "dask") == contents(tmp_path / "local")
    assert [process.poll() for process in cluster.processes] == [None, None]


def test_a_fault_of_the_file_is_not_held_against_the_worker(cluster, clip, tmp_path):
    notes = []
    summary = wild.detect(
        clip[0], MODEL, tmp_path, scheduler=cluster.address, masks=[(0, 0, 96, 64)], on_note=notes.append
    )
    assert "masks cover every window" in summary.failed[0].error and not any("leaving" in note for note in notes)


def test_an_interrupted_run_sends_only_the_missing_units(cluster, clip, tmp_path, monkeypatch, small_units):
    sent, ask = [], crew.ClusterCrew._ask

    def counted(self, worker, asked, span):
        if span.first_frame == 70 and not (tmp_path / "mended").exists():
            raise KeyboardInterrupt
        sent.append(span.first_frame)
        return ask(self, worker, asked, span)

    monkeypatch.setattr(files, "_WORTH_SAVING", 0)
    monkeypatch.setattr(crew.ClusterCrew, "_ask", counted)
    with pytest.raises(KeyboardInterrupt):
        detect_here(clip[0], tmp_path / "out", cluster.address)
    (tmp_path / "mended").touch()
    detect_here(clip[0], tmp_path / "out", cluster.address)
    assert sorted(sent) == [*range(0, 80, 10)] and contents(tmp_path / "out") == clip[1]


def test_a_run_waits_for_late_workers_and_outlives_one_that_dies(empty, clip, tmp_path, small_units):
    notes, hooks = [], iter([DIES_IN_ITS_THIRD_UNIT, ""])

    def send_a_worker(note):
        notes.append(note)
        empty.add_worker(hook=next(hooks))

    detect_here(clip[0], tmp_path, empty.address, send_a_worker)
    assert notes == [f"waiting for a worker to join {empty.address}"] * 2
    assert empty.processes[1].poll() == 9 and contents(tmp_path) == clip[1]


@pytest.mark.thorough
def test_workers_that_cannot_scan_are_named_and_left_out(empty, clip, tmp_path, small_units):
    empty.add_worker(hook="import sys; sys.modules['wild'] = None")
    empty.add_worker(hook=OTHER_ARITHMETIC)
    empty.add_worker(OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="", WILD_SYSTEM_OPENCL="1")
    causes = []

    def send_a_good_one_last(note):
        if note.startswith("leaving out the worker tcp://127.0.0.1:"):
            causes.append(note)
            if len(causes) == 3:
                empty.add_worker()

    detect_here(clip[0], tmp_path, empty.address, send_a_good_one_last)
    for cause in ("'wild'", "arithmetic is not version 1; install Wildgrid", "no OpenCL device found; install"):
        assert sum(cause in note for note in causes) == 1
    assert contents(tmp_path) == clip[1]


def test_a_cluster_with_no_worker_that_can_scan_ends_the_run_with_the_cause(cluster, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(seats, "UNFIT_S", 0)
    with pytest.raises(DeviceError, match=r"no worker of tcp://.* can scan: there is no device 'abacus'"):
        detect_here(clip[0], tmp_path, cluster.address, devices=("abacus",))


def test_a_scheduler_that_dies_is_one_line(empty, clip, tmp_path):
    MODEL.save(tmp_path / "model")
    line = command("wild", "detect", clip[0], "-m", tmp_path / "model", "-o", tmp_path, "--scheduler", empty.address)
    environment = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stderr.readline().startswith("note: waiting for a worker")
        empty.kill(empty.scheduler)
        error = process.stderr.read()
    assert error.count("\n") == 1, error
    assert process.returncode == 1 and error.startswith(f"error: lost the Dask scheduler at {empty.address}; ")


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "tls://127.0.0.1:{}", "gopher://127.0.0.1:{}", ""])
def test_an_unreachable_scheduler_is_one_line(clip, tmp_path, monkeypatch, address):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "0.2s")
    with socket.socket() as deaf, pytest.raises(wild.WildError, match=r"^[^\n]*scheduler[^\n]*; [^\n]+$"):
        deaf.bind(("127.0.0.1", 0))
        wild.detect(clip[0], MODEL, tmp_path, scheduler=address.format(deaf.getsockname()[1]))


def test_without_dask_the_message_names_the_extra(clip, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(wild.WildError, match="install the `cluster` extra"):
        detect_here(clip[0], tmp_path, "tcp://127.0.0.1:1")


def test_no_more_bytes_are_under_way_than_the_limit_allows(monkeypatch):
    monkeypatch.setattr(seats, "MOST_BYTES", 100)
    room, seated = seats.Seats("here", print), []
    room.update({"a": 8, "b": 8})

    def sit():
        with room.seat(500):
            seated.append(room._bytes)

    with room.seat(60) as first, room.seat(40) as second:
        (late := threading.Thread(target=sit)).start()
        until(lambda: room._waiting)
        assert {first, second} == {"a", "b"} and not seated
    late.join()
    assert seated == [500]
