import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import encode, real, texture
from wild_shared.video.index import index_video
from wild_shared.video.picture import Picture, _yuv_colour
from wild_shared.video.reader import read_pictures

SWATCHES = np.array(
    [[200, 30, 40], [20, 180, 60], [40, 50, 220], [0, 0, 0], [255, 255, 255], [120, 120, 120]], np.uint8
)
CHART = SWATCHES[None].repeat(64, 0).repeat(32, 1)


def first_picture(path, size=None):
    return next(read_pictures(path, index_video(path), [0], size))[1].rgb()


def swatches(rgb):
    return rgb[32, 16::32].astype(int)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p", "yuv422p10le"])
@pytest.mark.parametrize("matrix", [1, 6], ids=["BT.709", "BT.601"])
@pytest.mark.parametrize("span", [1, 2], ids=["limited", "full"])
def test_colours_come_out_as_they_went_in(tmp_path, pixels, matrix, span):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, span

    path = encode(tmp_path / "chart.mp4", [CHART], "libx264", pixels, {"crf": "5"}, prepare=tag)
    assert np.abs(swatches(first_picture(path)) - SWATCHES).max() <= 3


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("a.mkv", "ffv1", "gray"), ("a.mkv", "ffv1", "gray16le"), ("a.png", "png", "gray")]
)
def test_grey_footage_keeps_its_levels(tmp_path, name, codec, pixels):
    grey = CHART[..., :1].repeat(3, 2)
    assert np.abs(first_picture(encode(tmp_path / name, [grey], codec, pixels)).astype(int) - grey).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "50%d.png"])
def test_lossless_pictures_are_read_exactly(tmp_path, name):
    rgb = texture(77, 45)
    (tmp_path / name).write_bytes(cv2.imencode(name[-4:], rgb[..., ::-1])[1])
    assert np.array_equal(first_picture(tmp_path / name), rgb)


def test_each_frame_is_converted_by_its_own_format_and_size(tmp_path):
    forms = [(CHART, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420), (CHART, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)]
    forms.append((CHART.repeat(2, 0).repeat(2, 1), cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422))
    with av.open(path := tmp_path / "trail.avi", "w") as out:
        stream = out.add_stream("mjpeg", 10, width=192, height=64, pix_fmt="yuvj420p")
        for number, (rgb, sampling) in enumerate(forms):
            packet = av.Packet(
                cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling])[1].tobytes()
            )
            packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, number, number, True
            out.mux(packet)
    got = [swatches(picture.rgb()) for _, picture in read_pictures(path, index_video(path), range(3))]
    assert np.abs(np.array(got) - SWATCHES).max() <= 3 and len(got) == 3


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotated_video_comes_out_upright(tmp_path, turns):
    stored = np.rot90(CHART, -turns)
    path = encode(
        tmp_path / "phone.mov", [stored], "libx264", prepare=lambda stream: stream.set_display_rotation(90 * turns)
    )
    assert np.abs(swatches(first_picture(path)) - SWATCHES).max() <= 6


def test_a_photograph_follows_its_exif_orientation(tmp_path):
    jpeg = cv2.imencode(".jpg", np.rot90(CHART)[..., ::-1])[1].tobytes()
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"
    (path := tmp_path / "a.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + jpeg[2:])
    assert np.abs(first_picture(path).astype(int) - cv2.imread(str(path))[..., ::-1]).mean() < 3


def test_a_phones_portrait_video_is_upright_as_opencv_shows_it():
    path = real("formats", "iphone_h264_rotated.mov")
    assert np.abs(first_picture(path).astype(int) - cv2.VideoCapture(str(path)).read()[1][..., ::-1]).mean() < 4


def test_shrinking_averages_fine_detail_away(tmp_path):
    stripes = np.tile(np.array([0, 255], np.uint8), (400, 200))
    cv2.imwrite(str(tmp_path / "a.png"), stripes)
    assert np.abs(first_picture(tmp_path / "a.png", (37, 37)).astype(int) - 128).max() <= 1


@given(st.integers(0, 99), st.sampled_from([1, 2, 9]), st.booleans())
def test_rgb_is_the_integer_formula_of_the_kernel(seed, matrix, full):
    planes = np.random.default_rng(seed).integers(0, 256, (3, 60, 70), np.uint8)
    colour = np.reshape(_yuv_colour(matrix, full), (3, 4))
    expected = np.clip((np.moveaxis(planes, 0, -1).astype(int) @ colour[:, :3].T + colour[:, 3]) >> 12, 0, 255)
    assert np.array_equal(Picture(tuple(planes), tuple(colour.ravel())).rgb(), expected)
