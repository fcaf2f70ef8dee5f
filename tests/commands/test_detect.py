import csv
import json
import shutil
import threading
import time
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

import reference
import wild
from cameras import KINDS
from damage import damage
from footage import encode, moving_pictures, random_model, remux, texture, write_clip
from wild.recipes import Recipe
from wild.remote.fetching import fetch_video
from wild.scanning import batch, files, footage
from wild.scanning.request import Request
from wild_kernels.engine import Engine
from wild_shared.errors import InputError
from wild_shared.protocol.jobs import JobVideo
from wild_shared.results.outputs import SCAN_FILE, render_results
from wild_shared.results.series import Series

MODEL = random_model(2)


def series(folder):
    with (folder / "series.csv").open() as file:
        return list(csv.DictReader(file))


def detect(paths, output, model=MODEL, **options):
    return wild.detect(paths, model, output, **options).outcomes


def detect_here(clip, output):
    """Without a worker, so that the test can interfere."""
    batch.run_batch(Request([clip], MODEL.to_bytes(), output, {}), lambda *_: None, threading.Event())
    return output / clip.name


@pytest.mark.parametrize("stride", [4, 15, 37])
def test_a_pictures_red_total_and_heat_map_are_those_of_the_plain_reference(tmp_path, stride):
    rgb = texture(131, 97)
    cv2.imwrite(str(tmp_path / "still.png"), rgb[..., ::-1])
    (outcome,) = detect(tmp_path / "still.png", tmp_path / "out", stride=stride, heatmap=True)
    shares = reference.window_probabilities(MODEL.network, rgb, stride) * 1e9
    red, blue = reference.red_and_blue(shares, 10**9, 131, 97, stride)
    assert int(series(outcome.folder)[0]["red"]) == pytest.approx(red[red >= 150].sum(), rel=1e-3)
    assert red[red >= 150].any()
    assert np.abs(cv2.imread(str(outcome.folder / "heatmap.png")) - np.dstack([blue, 0 * red, red])).max() <= 1


@pytest.mark.parametrize("overlay", [False, True])
def test_the_heat_map_is_h264_with_a_frame_for_each_one_scanned(nest_model, lesson, tmp_path, overlay):
    (outcome,) = detect(lesson[0], tmp_path, nest_model, heatmap=True, overlay=overlay, fps=5)
    with av.open(outcome.folder / "heatmap.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt, stream.width, stream.height) == ("h264", "yuv420p", 320, 214)
        frames = [(frame.time, frame.to_ndarray(format="rgb24").astype(int)) for frame in container.decode(stream)]
    assert [time for time, _ in frames] == pytest.approx(np.arange(75) / 5)
    bird, sand = frames[5][1][132, 160], frames[5][1][30, 30]
    assert bird[0] > bird[2] + 60 and sand[2] > sand[0] + 40
    assert (bird[1] > 50) == overlay


def test_a_browser_plays_the_heat_map(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    clip = encode(tmp_path / "odd.avi", moving_pictures(10, (95, 63)), "mjpeg", "yuvj444p")
    (outcome,) = detect(clip, tmp_path / "out", heatmap=True)
    (page_file := outcome.folder / "page.html").write_text('<video src="heatmap.mp4" autoplay muted></video>')
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.goto(page_file.as_uri())
        page.wait_for_function("document.querySelector('video').ended")
        assert page.evaluate("document.querySelector('video').videoWidth") == 96


@pytest.mark.parametrize("kind", ["open GOP in MP4", "open GOP in AVI", "intra refresh", "MJPEG"])
def test_how_a_file_is_cut_does_not_change_its_results(tmp_path, monkeypatch, kind):
    clip = KINDS[kind](tmp_path)
    (whole,) = detect(clip, tmp_path / "whole", heatmap=True)
    monkeypatch.setattr(footage, "UNIT_FRAMES", 1)
    cut = detect_here(clip, tmp_path / "cut")
    assert (whole.folder / "scan.safetensors").read_bytes() == (cut / "scan.safetensors").read_bytes()
    assert all(row["red"] for row in series(cut))


def test_damage_costs_the_same_frames_whatever_else_is_in_the_batch(tmp_path):
    clip = damage(KINDS["open GOP in AVI"](tmp_path), 14)
    others = [write_clip(tmp_path / f"z{number}.mp4", count=2) for number in range(3)]
    (alone,), (among, *_) = detect(clip, tmp_path / "alone"), detect([clip, *others], tmp_path / "among")
    assert series(alone.folder) == series(among.folder) and not all(row["red"] for row in series(alone.folder))


@pytest.mark.parametrize("kind", ["interlaced H.264", "MJPEG", "open GOP in MP4"])
def test_units_are_divided_at_each_clean_key_and_at_no_other(tmp_path, kind):
    asked = footage.Footage.of(KINDS[kind](tmp_path), Recipe(MODEL, wild.Analysis(fps=4)))
    parts = asked.divide(asked.units(), 1)
    assert np.concatenate([asked.cut(part).wanted for part in parts]).tolist() == asked.frames.tolist()
    assert parts == (asked.units() if "open" in kind else asked.units(1))


def test_a_folder_is_walked_and_nothing_is_overwritten_or_stopped_by_a_bad_file(tmp_path):
    names = ["nest 1/PICT0001.MP4", "nést 2/PICT0001.MP4", "nést 2/deeper/a.mpeg"]
    for seed, name in enumerate(names):
        write_clip(tmp_path / "in" / name, count=5 + seed, seed=seed)
    for name in ("nest 1/._PICT0001.MP4", "nest 1/notes.txt", "broken.avi"):
        (tmp_path / "in" / name).write_bytes(b"\0\5\26\7")
    for _ in range(2):
        summary = wild.detect(tmp_path / "in", MODEL, tmp_path / "in/results")
        assert [outcome.name for outcome in summary.failed] == ["broken.avi"]
        assert [path.name for path in summary.skipped] == ["notes.txt"]
        assert [len(series(tmp_path / "in/results" / name)) for name in names] == [5, 6, 7]


def test_running_again_scans_only_what_changed(tmp_path):
    clips = [write_clip(tmp_path / f"{n}.mp4", count=8, seed=n) for n in range(3)]

    def scanned(**options):
        return [outcome.scanned for outcome in detect(clips, tmp_path / "out", **options)]

    assert scanned(heatmap=True) == [8, 8, 8]
    write_clip(clips[1], count=9)
    clips[2].touch()
    assert scanned() == [0, 9, 0]
    assert scanned(stride=16) == [8, 9, 8]
    assert not (tmp_path / "out/0.mp4/heatmap.mp4").exists()
    assert scanned(stride=16, model=random_model(3)) == [8, 9, 8]
    assert (
        json.loads((tmp_path / "out/0.mp4/record.json").read_text())["scan"]["network"]
        == random_model(3).network.digest
    )


def test_finished_results_are_left_alone_until_the_way_of_deciding_changes(tmp_path):
    clip, written = write_clip(tmp_path / "a.mp4", count=8), tmp_path / "out/a.mp4/series.csv"
    (first,) = detect(clip, tmp_path / "out")
    written.write_text("untouched")
    (again,) = detect(clip, tmp_path / "out")
    assert written.read_text() == "untouched"
    assert (again.events, again.notes) == (first.events, first.notes)
    (decided,) = detect(clip, tmp_path / "out", smooth_s=0)
    assert decided.scanned == 0 and len(series(decided.folder)) == 8


def test_an_interrupted_scan_resumes_with_its_finished_units(tmp_path, monkeypatch):
    clip, honest, scans = write_clip(tmp_path / "a.mp4", count=80), Engine.scan, []

    def counted(engine, piece, *arguments, **options):
        if piece.wanted[-1] == 79 and not (tmp_path / "mended").exists():
            raise KeyboardInterrupt
        scans.append(result := honest(engine, piece, *arguments, **options))
        return result

    expected = series(detect(clip, tmp_path / "expected")[0].folder)
    monkeypatch.setattr(files, "_WORTH_SAVING", 0)
    monkeypatch.setattr(Engine, "scan", counted)
    with pytest.raises(KeyboardInterrupt):
        detect_here(clip, tmp_path / "out")
    (tmp_path / "mended").touch()
    assert series(detect_here(clip, tmp_path / "out")) == expected
    assert sum(len(result.features) for result in scans) == 80


def test_no_unit_of_a_failed_file_is_heard_of_after_its_outcome(tmp_path, monkeypatch):
    clip, told, second = write_clip(tmp_path / "a.mp4", count=20), [], threading.Event()

    def failing(engine, piece, *_, progress, **__):
        if piece.wanted[0] == 0:
            second.wait(1)
            raise InputError("bad")
        second.set()
        time.sleep(0.1)
        progress(1000)

    monkeypatch.setattr(Engine, "scan", failing)
    request = Request([clip], MODEL.to_bytes(), tmp_path / "out", {})
    batch.run_batch(request, lambda kind, *_: told.append(kind), threading.Event())
    time.sleep(0.2)
    assert told[-1] == "outcome"


def test_fetched_results_have_the_events_of_scanned_ones(tmp_path):
    (scanned,) = detect(write_clip(tmp_path / "a.mp4"), tmp_path / "out")
    video = JobVideo.model_construct(id=1, name="a.mp4", problem=None, units=1, validated=1, failed=0)
    fetched = fetch_video(lambda _, to: shutil.copy(scanned.folder / to.name, to), video, tmp_path / "fetched", None)
    assert fetched.events == scanned.events and fetched.events[0].start_frame == 0


def test_another_source_of_the_same_name_does_not_replace_results(tmp_path):
    (first,) = detect(write_clip(tmp_path / "a/video.mp4"), tmp_path / "out")
    before = series(first.folder)
    (second,) = detect(write_clip(tmp_path / "b/video.mp4", seed=1), tmp_path / "out")
    assert "holds the results of" in second.error
    assert series(first.folder) == before


def test_damaged_frames_are_unknown_and_never_absent(tmp_path):
    clip = damage(write_clip(tmp_path / "a.mp4", count=30), 10)
    (outcome,) = detect(clip, tmp_path / "out")
    assert [int(row["frame"]) for row in series(outcome.folder) if row["red"] == row["present"] == ""] == [
        *range(10, 20)
    ]
    assert "10 of 30 frames could not be read" in outcome.notes[0]


def test_footage_without_timestamps_gets_no_invented_times(tmp_path):
    clip = encode(tmp_path / "a.h264", moving_pictures(6), "libx264")
    # x264 always declares a rate, so its header is swapped for one that does not: 96x64, High profile.
    content = clip.read_bytes()
    clip.write_bytes(b"\0\0\0\1" + bytes.fromhex("6764000aacd9462640") + content[content.index(b"\0\0\0\1\x68") :])
    (outcome,) = detect(clip, tmp_path / "out")
    assert [row["time_s"] for row in series(outcome.folder)] == [""] * 6
    assert "--frame-rate" in " ".join(outcome.notes) and np.isnan(outcome.events[0].end_s)
    (outcome,) = detect(clip, tmp_path / "out", frame_rate=4)
    assert [float(row["time_s"]) for row in series(outcome.folder)] == [0, 0.25, 0.5, 0.75, 1, 1.25]


@pytest.mark.parametrize("option", [{"stride": 0}, {"scale": float("nan")}, {"fps": -1}, {"strid": 3}])
def test_a_bad_option_is_refused_by_name(tmp_path, option):
    with pytest.raises(InputError, match=next(iter(option))):
        detect(tmp_path, tmp_path, **option)


def test_a_file_that_grew_while_it_was_scanned_is_scanned_again(tmp_path, monkeypatch):
    whole = remux(write_clip(tmp_path / "whole.mp4"), tmp_path / "whole.mkv").read_bytes()
    (clip := tmp_path / "a.mkv").write_bytes(whole[: len(whole) // 2])
    write_results = files.write_results
    monkeypatch.setattr(files, "write_results", lambda *given: (clip.write_bytes(whole), write_results(*given)))
    detect_here(clip, tmp_path / "out")

    assert detect(clip, tmp_path / "out")[0].scanned == 60


def test_a_mask_that_hides_the_nest_is_refused(tmp_path):
    clip, nest = write_clip(tmp_path / "a.mp4", count=2), (10, 10, 30, 30)
    assert "hides the nest" in detect(clip, tmp_path / "out", nest=nest, masks=[(36, 0, 50, 20)])[0].error
    assert not detect(clip, tmp_path / "out", nest=nest, masks=[(60, 0, 30, 20)])[0].error


@pytest.mark.parametrize("revised", [False, True])
def test_an_unfinished_job_replaces_whole_results_only_if_an_audit_doubted_them(tmp_path, revised):
    (whole,) = detect(write_clip(tmp_path / "a.mp4"), tmp_path / "out")
    before, scan = (
        (whole.folder / "series.csv").read_bytes(),
        Series.from_bytes((whole.folder / SCAN_FILE).read_bytes()),
    )
    blank = render_results("a.mp4", replace(scan, features=np.zeros_like(scan.features)), MODEL, wild.Analysis())[1]
    video = JobVideo.model_construct(id=1, name="a.mp4", problem=None, units=1, validated=0, failed=0)

    fetched = fetch_video(lambda _, to: to.write_bytes(blank[to.name]), video, tmp_path / "out", None, revised=revised)

    assert fetched.error and (whole.folder / "series.csv").read_bytes() == (blank["series.csv"] if revised else before)
