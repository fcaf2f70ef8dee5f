"""A slice carries the picture and nothing else."""

import av
import cv2
import pytest

from footage import encode, moving_pictures, real, remux, texture
from wild_shared.video.bitstream import Bitstream
from wild_shared.video.decoding import decode_slice
from wild_shared.video.index import index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans

SECRET = b"nest at 47.9253N 97.0329W"


def sliced(path):
    index = index_video(path)
    frames = index.select(None)
    piece = cut_slice(path, index, plan_spans(index, frames)[0], frames)
    assert len(list(decode_slice(piece))) == len(frames)
    return piece.to_bytes()


def nal(header):
    unit = header + bytes([5, 16 + len(SECRET)]) + b"U" * 16 + SECRET + b"\x80"
    return len(unit).to_bytes(4) + unit


def jpeg_segment(marker):
    return bytes([255, marker]) + (len(SECRET) + 2).to_bytes(2) + SECRET


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "hide"),
    [
        ("a.mp4", "libx264", "yuv420p", lambda packet: nal(b"\x06") + packet),
        ("a.mp4", "libx265", "yuv420p", lambda packet: nal(b"\x4e\x01") + packet),
        ("a.avi", "mpeg4", "yuv420p", lambda packet: b"\0\0\1\xb2" + SECRET + packet),
        ("a.avi", "mjpeg", "yuvj420p", lambda p: p[:2] + jpeg_segment(0xE1) + jpeg_segment(0xFE) + p[2:] + SECRET),
    ],
)
def test_user_data_in_the_stream_is_removed(tmp_path, name, codec, pixels, hide):
    def change(_, old):
        new = av.Packet(hide(bytes(old)))
        new.pts, new.dts, new.time_base, new.is_keyframe = old.pts, old.dts, old.time_base, old.is_keyframe
        return new

    path = remux(encode(tmp_path / name, moving_pictures(6), codec, pixels), tmp_path / f"tagged-{name}", change)
    assert SECRET in path.read_bytes()
    content = sliced(path)
    assert SECRET not in content and b"options:" not in content


def test_the_recovery_point_is_kept_from_among_very_many_messages():
    messages = b"\x05\x01U" * 100_000 + b"\x05\xff\x02" + b"U" * 257 + b"\x06\x01\xc4"
    assert Bitstream("h264", b"").scrub(b"\0\0\1\x06" + messages + b"\x80") == b"\0\0\0\1\x06\x06\x01\xc4\x80"


def test_text_in_a_png_is_removed(tmp_path):
    png = cv2.imencode(".png", texture(40, 40))[1].tobytes()
    (path := tmp_path / "a.png").write_bytes(
        png[:33] + len(SECRET).to_bytes(4) + b"tEXt" + SECRET + bytes(4) + png[33:]
    )
    assert SECRET not in sliced(path)


@pytest.mark.parametrize(("name", "mark"), [("avchd_interlaced_sony.mts", b"MDPM"), ("wah_theora.ogv", b"major_brand")])
def test_real_cameras_metadata_is_removed(name, mark):
    assert mark in real("formats", name).read_bytes()
    assert mark not in sliced(real("formats", name))
