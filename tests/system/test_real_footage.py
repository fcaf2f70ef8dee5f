"""Each kind of fault in real footage, through `wild detect` and through a coordinator alike."""

import os
import re
import shutil
import sys
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import pytest

import wild
from cameras import KINDS, write_4k
from footage import encode, moving_pictures, random_model, real, remux, sequential_frames, texture, write_clip
from processes import Cluster
from seasons import read_rows
from wild_shared.results.outputs import RESULT_FILES
from wild_shared.video.index import index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans

MODEL, CLOCK = random_model(2), (0, 0, 30, 12)
LOSSLESS = {"qp": "0"}
TWINS = ["nest 1/PICT0001.MP4", "nést 2/PICT0001.MP4"]


def changing_mjpeg(path):
    rgb, sampling = texture(96, 64), cv2.IMWRITE_JPEG_SAMPLING_FACTOR
    forms = [(rgb, 0x221111), (rgb, 0x111111), (rgb.repeat(2, 0).repeat(2, 1), 0x211111), (rgb, 0x221111)]
    with av.open(path, "w") as out:
        stream = out.add_stream("mjpeg", 10, width=96, height=64, pix_fmt="yuvj420p")
        for number, (picture, form) in enumerate(forms):
            packet = av.Packet(cv2.imencode(".jpg", picture, [sampling, form])[1].tobytes())
            packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, number, number, True
            out.mux(packet)


def with_sound(source, path):
    with av.open(source) as old, av.open(path, "w") as new:
        sound, video = new.add_stream("pcm_s16le", 8000, layout="mono"), new.add_stream_from_template(old.streams[0])
        new.metadata.update(
            {"timecode": "01:02:03:04", "creation_time": "2026-05-01T10:00:00Z"}
        )  # the first adds a track
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
        silence.rate, silence.pts, silence.time_base = 8000, 0, Fraction(1, 8000)
        new.mux(sound.encode(silence))
        for packet in (packet for packet in old.demux(video=0) if packet.size):
            packet.stream = video
            new.mux(packet)


def ticking(count):
    for second in range(count):
        picture = texture(96, 64)
        picture[:12, :30] = second * 40
        yield picture


def film_faults(folder):
    (folder / "kinds").mkdir(parents=True)
    for make in KINDS.values():
        make(folder / "kinds")
    changing_mjpeg(folder / "changing.avi")
    whole = write_clip(folder / "20260501_100000.mp4")
    remux(whole, folder / "20260501_110000.ts", lambda place, packet: None if 20 <= place < 40 else packet)
    content, packets = whole.read_bytes(), index_video(whole).packets
    position, size = packets[["position", "size"]][10].tolist()
    (folder / "damaged.mp4").write_bytes(
        content[: position + size // 2] + bytes(size - size // 2) + content[position + size :]
    )
    (folder / "short.mp4").write_bytes(content[: packets["position"][35] + 9])
    (folder / "empty.avi").touch()
    unindexed = encode(folder / "dead battery.mp4", moving_pictures(9), "libx264").read_bytes()
    (folder / "dead battery.mp4").write_bytes(unindexed[: unindexed.index(b"moov") - 4])
    encode(folder / "claims 1000 fps.wmv", moving_pictures(6), "wmv2", rate=1000, times=[0, 100, 200, 400, 600, 800])
    raw = encode(folder / "untimed.h264", moving_pictures(6), "libx264").read_bytes()
    (folder / "untimed.h264").write_bytes(
        bytes.fromhex("000000016764000aacd9462640") + raw[raw.index(b"\0\0\0\1\x68") :]
    )
    pictures = list(moving_pictures(5))
    upright = encode(folder / "upright.mov", pictures, "libx264", "yuv444p", LOSSLESS)
    turned = (np.rot90(picture, -1) for picture in pictures)
    encode(folder / "turned.mov", turned, "libx264", "yuv444p", LOSSLESS, prepare=lambda s: s.set_display_rotation(90))
    with_sound(upright, folder / "sound.mov")
    encode(folder / "clock.mp4", ticking(6), "libx264", "yuv444p", LOSSLESS)
    encode(folder / "grey.mp4", moving_pictures(5), "libx264", "gray")
    for seed, name in enumerate(TWINS):
        write_clip(folder / name, count=5 + seed, seed=seed)
    for name in ("nest 1/._PICT0001.MP4", "nest 1/notes.txt"):
        (folder / name).write_bytes(b"\0\5\26\7")


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("house"), house=True) as cluster:
        yield {"server": cluster.address, "token": cluster.token("r", "researcher"), "audience": "house"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, house):
    folder = tmp_path_factory.mktemp("faults")
    film_faults(folder / "in")
    local = wild.detect(folder / "in", MODEL, folder / "local", masks=[CLOCK])
    remote = wild.submit(folder / "in", MODEL, folder / "remote", masks=[CLOCK], unit_frames=16, **house)
    return folder, {"local": local, "remote": remote}


class Run:
    def __init__(self, folder, route, summary):
        self.footage, self.results, self.skipped = folder / "in", folder / route, summary.skipped
        self.outcomes = {outcome.name: outcome for outcome in summary.outcomes}

    def column(self, name, column):
        return [row[column] for row in read_rows(self.results / name / "series.csv")]


@pytest.fixture(params=["local", "remote"])
def run(request, runs):
    return Run(runs[0], request.param, runs[1][request.param])


def results(folder):
    return {path.relative_to(folder): path.read_bytes() for name in RESULT_FILES for path in folder.rglob(name)}


@pytest.mark.thorough
def test_both_routes_give_the_same_bytes(runs):
    assert results(runs[0] / "local") == results(runs[0] / "remote") != {}


def test_a_change_of_pixel_format_or_size_loses_no_frame(run):
    red = run.column("changing.avi", "red")
    assert len(red) == 4 and all(red) and red[0] == red[3]


def test_unreadable_files_are_named_with_their_cause(run):
    errors = {name: outcome.error for name, outcome in run.outcomes.items() if outcome.error}
    assert set(errors) == {"empty.avi", "dead battery.mp4"}
    assert "is empty" in errors["empty.avi"] and "no usable index" in errors["dead battery.mp4"]


def test_good_frames_are_kept_and_damage_is_unknown(run):
    whole = run.column("20260501_100000.mp4", "red")
    assert run.column("damaged.mp4", "red") == whole[:10] + [""] * 10 + whole[20:]
    assert run.column("damaged.mp4", "present")[10:20] == [""] * 10
    assert run.column("short.mp4", "red")[:30] == whole[:30]
    assert "cut short" in " ".join(run.outcomes["short.mp4"].notes)


def test_seconds_that_a_stream_lost_are_not_observed(run):
    bouts = wild.report(run.results, zone="UTC", bridge_s=0).bouts
    assert ("unknown", "2026-05-01 11:00:02", 2) in [(row.state, row.start_local, row.duration_s) for row in bouts]


def test_times_come_from_timestamps_or_are_left_empty(run):
    assert run.column("kinds/dim.mp4", "time_s")[19:22] == ["0.760", "0.800", "1.000"]
    assert list(map(float, run.column("claims 1000 fps.wmv", "time_s"))) == [0, 0.1, 0.2, 0.4, 0.6, 0.8]
    assert run.column("untimed.h264", "time_s") == [""] * 6
    assert "--frame-rate" in " ".join(run.outcomes["untimed.h264"].notes)


def test_every_kind_of_stream_gives_each_frame_of_a_sequential_decode(run):
    for path in [*(run.footage / "kinds").iterdir(), run.footage / "grey.mp4"]:
        red = run.column(path.relative_to(run.footage), "red")
        assert len(red) == len(list(sequential_frames(path))) and all(red), path.name


def test_rotation_is_applied_and_other_tracks_are_ignored(run):
    upright = run.column("upright.mov", "red")
    assert run.column("turned.mov", "red") == run.column("sound.mov", "red") == upright and len(set(upright)) > 1


def test_odd_names_are_found_kept_apart_or_listed_as_skipped(run):
    assert [len(run.column(name, "red")) for name in TWINS] == [5, 6]
    assert [path.name for path in run.skipped] == ["notes.txt"] and "kinds/two.mpeg" in run.outcomes


def test_a_masked_clock_changes_nothing(run):
    assert len(set(run.column("clock.mp4", "red"))) == 1


def test_the_clocks_source_and_zone_are_those_asked_for(run):
    os.utime(run.footage / "sound.mov", (0, 0))

    def start(**options):
        return next(row.start for row in wild.report(run.results, **options).files if row.file == "sound.mov")

    assert start(zone="Europe/Oslo") is start(clock="container") is None
    assert start(zone="Europe/Oslo", clock="container") == "2026-05-01T10:00:00.000+02:00"
    assert start(zone="Europe/Oslo", clock="container-utc") == "2026-05-01T12:00:00.000+02:00"


def test_sampling_is_in_seconds_with_a_rate_from_the_user_where_needed(runs, house, tmp_path):
    clips, options = [runs[0] / "in/kinds/dim.mp4", runs[0] / "in/untimed.h264"], {"fps": 2, "frame_rate": 4}
    wild.detect(clips, MODEL, tmp_path / "local", **options)
    wild.submit(clips, MODEL, tmp_path / "remote", **options, **house)
    assert results(tmp_path / "local") == results(tmp_path / "remote")
    assert [row["frame"] for row in read_rows(tmp_path / "local/untimed.h264/series.csv")] == ["0", "2", "4"]
    times = [float(row["time_s"]) for row in read_rows(tmp_path / "local/kinds/dim.mp4/series.csv")]
    assert [int(time * 2) for time in times] == list(range(10))


def test_a_slice_does_not_date_its_footage(runs):
    index = index_video(path := runs[0] / "in/sound.mov")
    (span,) = plan_spans(index, frames := index.select(None))
    assert index.created.startswith("2026-05-01") and b"2026" not in cut_slice(path, index, span, frames).to_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the most memory that a process has held")
def test_4k_footage_is_never_held_in_memory(house, tmp_path):
    clip, options = write_4k(tmp_path / "4k.mp4", 150), {"scale": 0.125}
    assert wild.detect(clip, MODEL, tmp_path / "local", **options).outcomes[0].scanned == 150
    assert wild.submit(clip, MODEL, tmp_path / "remote", **options, **house).job.frames_validated == 150
    peaks = []
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):
            peaks += re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    decoded = 150 * 3840 * 2160 * 1.5
    assert len(peaks) >= 3 and max(map(int, peaks)) * 1024 < decoded / 2


@pytest.mark.thorough
def test_files_from_real_cameras_give_the_same_bytes_by_both_routes(house, tmp_path):
    shutil.copytree(real("formats"), tmp_path / "in")
    local = wild.detect(tmp_path / "in", MODEL, tmp_path / "local", stride=128)
    remote = wild.submit(tmp_path / "in", MODEL, tmp_path / "remote", stride=128, unit_frames=40, **house)
    assert [outcome.name for outcome in local.failed + remote.failed] == ["unfinished_no_moov.mp4"] * 2
    assert results(tmp_path / "local") == results(tmp_path / "remote") and len(local.outcomes) == 11
