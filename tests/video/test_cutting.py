"""Frame N is the same picture however it is reached."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cameras import KINDS
from footage import real, remux, sequential_frames, write_clip
from wild_shared.errors import VideoError
from wild_shared.video import slices
from wild_shared.video.decoding import decode_slice
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.picture import to_picture
from wild_shared.video.slices import Slice, cut_slice
from wild_shared.video.spans import plan_spans, widen

CAMERA_FILES = {
    "mjpeg_320.AVI": 41,
    "avchd_interlaced_sony.mts": 13,
    "iphone_h264_rotated.mov": 14,
    "flir_thermal_vfr.mp4": 84,
    "picamera_raw.h264": 143,
    "wmv3_empty_chamber.wmv": 298,
    "trap_reencoded_fullrange.MP4": 541,
    "mpeg_ps_plot.mpg": 5,
    "hevc_4k_fullrange.mp4": 151,
    "wah_theora.ogv": 118,
}


def checksum(frame, index):
    planes = to_picture(frame, index.stream, index.stream.size).planes
    return [zlib.crc32(np.ascontiguousarray(plane)) for plane in planes]


def through_units(path, index, frames, most):
    def decoded(span):
        piece = Slice.from_bytes(cut_slice(path, index, span, frames).to_bytes())
        got = {number: checksum(frame, index) for number, frame in decode_slice(piece)}
        wider = widen(index, span) if len(got) < span.rows else None
        return decoded(wider) if wider else got

    return {n: value for span in plan_spans(index, frames, max_frames=most) for n, value in decoded(span).items()}


def check_against_sequential_decode(path):
    index = VideoIndex.from_bytes(index_video(path).to_bytes())
    expected, times = zip(*((checksum(frame, index), frame.time) for frame in sequential_frames(path)), strict=True)
    assert index.frame_count == len(expected)
    assert through_units(path, index, index.select(None), 1) == dict(enumerate(expected))
    sample = index.select(None)[2::7]
    assert through_units(path, index, sample, 30) == {number: expected[number] for number in sample}
    if None not in times:
        assert index.times[:-1] == pytest.approx(np.sort(times) - min(times), abs=1e-3)
    return index


@pytest.mark.parametrize("kind", KINDS)
def test_units_give_the_frames_and_times_of_one_sequential_decode(kind, tmp_path):
    check_against_sequential_decode(KINDS[kind](tmp_path))


@pytest.mark.parametrize("name", CAMERA_FILES)
def test_so_do_files_from_real_cameras(name):
    assert check_against_sequential_decode(real("formats", name)).frame_count == CAMERA_FILES[name]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", count=95, gop=10)
    return path, index_video(path)


@given(st.sets(st.integers(0, 94), min_size=1), st.integers(1, 100), st.integers(1, 60_000))
def test_spans_hold_each_chosen_frame_once(clip, chosen, most_frames, most_bytes):
    path, index = clip
    frames = np.array(sorted(chosen))
    spans = plan_spans(index, frames, most_bytes, most_frames)
    assert np.concatenate([cut_slice(path, index, span, frames).wanted for span in spans]).tolist() == sorted(chosen)
    assert all(span.stop_frame - span.first_frame <= max(most_frames, 10) for span in spans)


def test_packets_that_no_chosen_frame_needs_are_left_out(clip):
    path, index = clip
    frames = index.select(1)
    assert frames.tolist() == list(range(0, 95, 10))
    assert sum(len(cut_slice(path, index, span, frames).packets) for span in plan_spans(index, frames)) == 10


def test_a_file_that_changed_after_indexing_is_refused(tmp_path):
    index = index_video(path := write_clip(tmp_path / "clip.mp4"))
    write_clip(path, seed=1)
    with pytest.raises(VideoError, match="has changed"):
        cut_slice(path, index, plan_spans(index, index.select(None))[0], index.select(None))


def test_the_end_of_joined_transport_streams_is_cut_without_reading_their_start(tmp_path, monkeypatch):
    (path := tmp_path / "joined.ts").write_bytes(
        remux(write_clip(tmp_path / "a.mp4"), tmp_path / "a.ts").read_bytes() * 8
    )
    index, read, packets = index_video(path), [], slices.packets
    monkeypatch.setattr(slices, "packets", lambda *source: (read.append(1) or packet for packet in packets(*source)))
    last = plan_spans(index, frames := index.select(None), max_frames=10)[-1]

    assert [number for number, _ in decode_slice(cut_slice(path, index, last, frames))] == list(range(470, 480))
    assert len(read) < 60
