import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import encode, moving_pictures, real, remux, write_clip
from wild_shared.errors import VideoError
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures


def pictures(path):
    index = index_video(path)
    return {number: picture.rgb() for number, picture in read_pictures(path, index, range(index.frame_count))}


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "options", "lost"),
    [
        ("a.mp4", "libx264", "yuv420p", {"x264-params": "keyint=10:scenecut=0:bframes=2:b-adapt=0"}, range(11, 20)),
        ("a.mp4", "libx265", "yuv420p", {"x265-params": "keyint=10:open-gop=0:log-level=none"}, range(11, 20)),
        ("a.avi", "mpeg4", "yuv420p", {"g": "10"}, range(11, 20)),
        ("a.avi", "mjpeg", "yuvj420p", {}, [11]),
    ],
)
def test_frames_from_damage_to_the_next_key_are_left_out_and_the_rest_are_right(
    tmp_path, name, codec, pixels, options, lost
):
    path = encode(tmp_path / name, moving_pictures(30, (192, 128)), codec, pixels, options)
    whole = pictures(path)
    position, size = index_video(path).packets[["position", "size"]][11].tolist()
    content = bytearray(path.read_bytes())
    content[position + size // 2 : position + size] = b"\xff" * (size - size // 2)
    path.write_bytes(content)
    damaged = pictures(path)
    assert set(whole) - set(damaged) == set(lost)
    assert all(np.array_equal(picture, whole[number]) for number, picture in damaged.items())


def hevc(folder):
    options = {"x265-params": "keyint=10:open-gop=0:bframes=0:log-level=none"}
    return encode(folder / "a.mp4", moving_pictures(30, (192, 128)), "libx265", options=options)


def test_zeros_inside_an_hevc_picture_are_damage(tmp_path):
    path = hevc(tmp_path)
    position, size = index_video(path).packets[["position", "size"]][10].tolist()
    content = bytearray(path.read_bytes())
    content[position + size // 2 : position + size // 2 + 64] = bytes(64)
    path.write_bytes(content)
    assert set(pictures(path)) == {*range(10), *range(20, 30)}


def test_zeros_with_which_an_encoder_pads_its_pictures_are_not_damage(tmp_path):
    def padded(_, old):
        unit = bytes(old)[4:] + bytes(64)
        if int.from_bytes(bytes(old)[:4]) != old.size - 4:
            return old
        new = av.Packet(len(unit).to_bytes(4) + unit)
        new.pts, new.dts, new.time_base, new.is_keyframe = old.pts, old.dts, old.time_base, old.is_keyframe
        return new

    path = remux(hevc(tmp_path), tmp_path / "padded.mp4", padded)
    assert path.read_bytes().count(bytes(64)) >= 20 and len(pictures(path)) == 30


def test_a_file_cut_short_keeps_its_good_frames_and_says_so(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    whole = pictures(path)
    path.write_bytes(path.read_bytes()[: index_video(path).packets["position"][35] + 9])
    kept = pictures(path)
    assert index_video(path).shortened
    assert set(range(30)) <= set(kept)
    assert all(np.array_equal(picture, whole[number]) for number, picture in kept.items())


def test_frames_lost_from_a_stream_are_not_passed_off_as_seen(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    gappy = remux(path, tmp_path / "gappy.ts", lambda place, packet: None if 20 <= place < 40 else packet)
    assert np.diff(index_video(gappy).times).max() == pytest.approx(2.1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"frame,x,y,w,h\n" * 100, "video or picture"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.mp4\n#EXT-X-ENDLIST\n", "video or picture"),
        (b"ffconcat version 1.0\nfile clip.mp4\n", "video or picture"),
    ],
)
@pytest.mark.parametrize("name", ["bad.mp4", "bad.jpg", "bad.m3u8"])
def test_what_is_not_footage_is_refused_with_its_cause(tmp_path, name, content, cause):
    write_clip(tmp_path / "clip.mp4", count=3)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VideoError, match=cause):
        index_video(tmp_path / name)


def test_an_mp4_whose_recording_was_cut_off_is_named_as_such():
    with pytest.raises(VideoError, match="no usable index"):
        index_video(real("formats", "unfinished_no_moov.mp4"))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    kinds = {"a.mp4": "libx264", "a.ts": "libx264", "a.avi": "mpeg4", "a.mkv": "mpeg2video"}
    return [encode(folder / name, moving_pictures(12), codec, options={"g": "4"}) for name, codec in kinds.items()]


@given(st.integers(0, 3), st.lists(st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=30)), max_size=6))
def test_scribbled_files_give_pictures_or_a_clear_error(samples, which, scribbles):
    content = bytearray(samples[which].read_bytes())
    for where, junk in scribbles:
        at = int(where * len(content))
        content[at : at + len(junk)] = junk
    (path := samples[which].with_stem("scribbled")).write_bytes(content)
    try:
        assert all(picture.ndim == 3 for picture in pictures(path).values())
    except VideoError as error:
        assert "; " in str(error)


def test_a_png_that_fails_its_checksum_gives_no_picture(tmp_path):
    whole = cv2.imencode(".png", next(moving_pictures(1)))[1].tobytes()
    (tmp_path / "whole.png").write_bytes(whole)
    (tmp_path / "spoilt.png").write_bytes(whole[: len(whole) // 3].ljust(len(whole), b"\xff"))

    assert len(pictures(tmp_path / "whole.png")) == 1 and not pictures(tmp_path / "spoilt.png")
