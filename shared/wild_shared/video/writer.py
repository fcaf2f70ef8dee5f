"""Writing H.264 that browsers play."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2

from wild_shared.files import replacing
from wild_shared.records import Array

_TICKS = 90_000
_SMPTE170M, _LIMITED = 6, 1
FAST = {"preset": "ultrafast", "crf": "23"}


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], rate: float, options: Mapping[str, str] = FAST
) -> Iterator[Callable[[Array, float], None]]:
    """Yield `write(picture, seconds)`. A picture is RGB of `size`, or already I420 of `even(size)`.

    The file appears at `path` only once it is whole. `options` go to x264.
    """
    width, height = even(size)
    with (
        replacing(path) as draft,
        av.open(f"file:{draft.absolute()}", "w", format="mp4", options={"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(100_000), options=dict(options))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.thread_type = "FRAME"
        stream.codec_context.time_base = stream.time_base = Fraction(1, _TICKS)
        stream.codec_context.colorspace, stream.codec_context.color_range = _SMPTE170M, _LIMITED
        last = -1

        def write(picture: Array, seconds: float) -> None:
            nonlocal last
            frame = av.VideoFrame.from_numpy_buffer(picture if picture.ndim == 2 else to_i420(picture), "yuv420p")
            frame.pts = last = max(round(seconds * _TICKS), last + 1)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode(None))


def even(size: tuple[int, int]) -> tuple[int, int]:
    """H.264 in browsers needs even sides."""
    return size[0] + size[0] % 2, size[1] + size[1] % 2


def to_i420(rgb: Array) -> Array:
    height, width = rgb.shape[:2]
    if width % 2 or height % 2:
        rgb = cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
