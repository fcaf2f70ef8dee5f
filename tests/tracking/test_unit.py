"""Both directions, damage, resuming, and the files."""

import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wild
from footage import remux
from meadow import RESNET, film, walk
from wild_kernels.tracking import unit
from wild_kernels.tracking.backbones import load_backbone
from wild_kernels.tracking.motion import Motion
from wild_kernels.tracking.scoring import overlaps
from wild_shared.errors import LabelError
from wild_shared.track_settings import TrackSettings
from wild_shared.tracks import Track
from wild_shared.video import reader
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures


def track_of(centres, rate=10):
    count = len(centres)
    boxes = np.column_stack([np.array(centres, float) - 10, np.full((count, 2), 20)])
    boxes[np.isnan(boxes[:, 0])] = np.nan
    return Track.of(np.arange(count), np.column_stack([np.arange(count) / rate, boxes, np.full(count, 0.5)]))


def test_tracking_runs_both_ways_from_the_chosen_frame_within_the_limits(stroll):
    video, truths = stroll

    found = wild.track(video, truths[15], frame=15, first=2, last=27)

    assert found.frames.tolist() == list(range(2, 28))
    assert found.times == pytest.approx(found.frames / 10)
    assert (found.boxes[13] == truths[15]).all() and overlaps(found.boxes, truths[2:28]).min() > 0.6


def test_playing_backwards_gives_the_same_pictures_and_holds_only_a_few(stroll, monkeypatch):
    index, alive, most = index_video(stroll[0]), weakref.WeakSet(), 0
    expected = [picture.rgb() for _, picture in read_pictures(stroll[0], index, range(30))]

    def watched(*arguments):
        nonlocal most
        for number, picture in read_pictures(*arguments):
            alive.add(picture)
            most = max(most, len(alive))
            yield number, picture

    monkeypatch.setattr(reader, "read_pictures", watched)
    monkeypatch.setattr(reader, "REVERSING_BYTES", 4 * expected[0].size)

    backwards = [picture.rgb() for picture in reader.pictures_along(stroll[0], index, range(29, -1, -1))]

    assert np.array_equal(backwards, expected[::-1]) and most <= 5


def test_damaged_frames_are_unknown_rather_than_lost(stroll, tmp_path):
    def spoil(place, packet):
        if place == 15:
            packet.update(bytes(packet)[:6] + bytes(packet.size - 6))
        return packet

    found = wild.track(remux(stroll[0], tmp_path / "damaged.mp4", spoil), stroll[1][0])

    unknown = np.isnan(found.confidence)
    assert len(found.frames) == 30 and unknown[19] and not unknown[:10].any() and not found.found[unknown].any()
    assert overlaps(found.boxes, stroll[1])[-3:].min() > 0.5


@pytest.mark.parametrize("method", ["default", "rfcft"])
def test_a_track_resumed_from_any_checkpoint_equals_one_that_was_not_interrupted(dino, tmp_path, monkeypatch, method):
    monkeypatch.setattr(unit, "LEG", 6)
    monkeypatch.setattr(unit, "CHECKPOINT_S", 0)
    truths = film(tmp_path / "a.mp4", [*walk(13, end=(120, 70)), *[None] * 4, *[(250, 160)] * 4])
    settings, backbone = (
        TrackSettings(box=tuple(truths[8]), frame=8, method=method),
        dino if method == "default" else load_backbone(RESNET),
    )

    def run(**watch):
        heard = []
        index = index_video(tmp_path / "a.mp4")
        found = unit.track_video(tmp_path / "a.mp4", index, settings, backbone, unit.Watch(heard.append, **watch))
        return found.to_csv(), heard

    checkpoints = []
    whole, heard = run(on_checkpoint=checkpoints.append, checkpoint=b"damaged")

    assert heard == list(range(2, 22))
    assert [run(checkpoint=each) for each in checkpoints] == [(whole, heard[done:]) for done in (6, 12, 18)]


def test_an_interrupted_call_goes_on_only_for_the_same_question(stroll, tmp_path, monkeypatch):
    monkeypatch.setattr(unit, "LEG", 10)
    monkeypatch.setattr(unit, "CHECKPOINT_S", 0)
    heard = []

    def track(box, stop_at=None):
        def update(_, done):
            heard.append(done)
            if done == stop_at:
                raise KeyboardInterrupt

        heard.clear()
        monkeypatch.setattr("wild.progress.Bar.update", update)
        wild.track(stroll[0], box, tmp_path / "a.csv", method="rfcft", backbone=RESNET)

    for box in (stroll[1][0] + 1, stroll[1][0]):
        with pytest.raises(KeyboardInterrupt):
            track(box, 25)
        assert heard[0] == 2
    track(stroll[1][0])

    assert heard[0] == 22 and [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_distance_and_speed_are_those_of_a_steady_walk_and_skip_a_gap():
    centres = [(6 * n, 8 * n) for n in range(20)] + [(np.nan, np.nan)] * 5 + [(900, 10 * n) for n in range(20)]

    motion = Motion.of(track_of(centres), px_per_m=100)

    assert motion.distance[-1] == pytest.approx(3.8, rel=0.01)
    assert motion.speed[3:20] == pytest.approx(1) and np.isnan(motion.speed[20:26]).all()
    assert motion.to_csv().startswith(b"frame,time_s,distance_m,speed_m_per_s\n0,0.0,0.0,\n")


def test_a_resting_animal_covers_almost_no_distance_however_its_box_trembles():
    assert Motion.of(track_of(np.random.default_rng(0).normal(100, 0.4, (5000, 2)))).distance[-1] < 5


@given(st.lists(st.one_of(st.just((np.nan, np.nan)), st.tuples(*[st.floats(0, 16000)] * 2)), min_size=1))
def test_a_track_survives_its_file(tmp_path, centres):
    track = track_of(centres, rate=1)
    track.save(tmp_path / "a.csv")

    loaded = Track.load(tmp_path / "a.csv")

    assert np.array_equal(loaded.boxes, track.boxes, equal_nan=True) and (loaded.times == track.times).all()


@pytest.mark.parametrize("row", ["0,0,1,2,,4,1", "0,0,1,2,3,0,1", "0,0,1,2,3,4,7", "1,0,1,2,3,4,1"])
def test_a_bad_row_is_named(tmp_path, row):
    (tmp_path / "a.csv").write_text(f"frame,time_s,x,y,w,h,confidence\n1,0,1,2,3,4,1\n{row}\n")

    with pytest.raises(LabelError, match="row 3"):
        Track.load(tmp_path / "a.csv")
