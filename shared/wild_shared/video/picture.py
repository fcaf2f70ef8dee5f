"""From a decoded frame to an upright picture at the working size, by integer steps that every machine repeats."""

from dataclasses import dataclass
from functools import cache
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation

from wild_shared.records import Array
from wild_shared.video.stream import Stream

Colour = tuple[int, ...]
"""Red, green and blue in turn as the weights of the three planes and a constant, in 4,096ths."""

_GBR: Colour = (0, 0, 4096, 0, 4096, 0, 0, 0, 0, 4096, 0, 0)
_UNSPECIFIED, _FULL_RANGE = 2, 2
_BT601 = (0.299, 0.114)
# The shares of red and blue in luma, by FFmpeg's number for the matrix. Untagged video is BT.601, as in FFmpeg.
_LUMA_SHARES = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_EXACT = Interpolation.POINT | Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True, eq=False)
class Picture:
    """Three 8-bit planes. The last two have the first's size, or half of it each way, rounded up."""

    planes: tuple[Array, Array, Array]
    colour: Colour

    @classmethod
    def from_rgb(cls, rgb: Array) -> "Picture":
        return cls((rgb[..., 1], rgb[..., 2], rgb[..., 0]), _GBR)

    @property
    def subsampled(self) -> bool:
        return self.planes[0].shape != self.planes[1].shape

    def rgb(self) -> Array:
        """The pixels that the network sees, as [row, column, channel]."""
        luma, *tints = self.planes
        height, width = luma.shape
        if self.subsampled:
            tints = [cv2.resize(t, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width] for t in tints]
        # float32 holds every term exactly, and the nudge turns rounding into the kernel's shift.
        matrix = (np.reshape(self.colour, (3, 4)) - [0, 0, 0, 2047.5]) / 4096
        levels = cv2.transform(cv2.merge([luma, *tints]).astype(np.float32), matrix)
        return cv2.add(levels, (0, 0, 0), dtype=cv2.CV_8U)


def to_picture(frame: av.VideoFrame, stream: Stream, size: tuple[int, int]) -> Picture:
    """Convert a frame by its own format. `size` is the upright width and height that it should have."""
    planes, colour = _planes(frame, stream)
    width, height = size[::-1] if stream.quarter_turns % 2 else size
    halved = ((height + 1) // 2, (width + 1) // 2)
    if stream.quarter_turns or planes[0].shape != (height, width) or planes[1].shape != halved:
        planes = [np.rot90(_resize(plane, width, height), stream.quarter_turns) for plane in planes]
    return Picture((planes[0], planes[1], planes[2]), colour)


def _planes(frame: av.VideoFrame, stream: Stream) -> tuple[list[Array], Colour]:
    name = frame.format.name
    family, bits = _family(name)
    if family == "other":
        frame = frame.reformat(format="gbrp" if bits else "yuv444p", interpolation=_EXACT, threads=1)
        family, bits = _family(frame.format.name)
    planes = []
    for plane in frame.planes[: 1 if family == "gray" else 3]:
        rows = np.frombuffer(cast(bytes, plane), np.uint8 if bits == 8 else "<u2")
        pixels = rows.reshape(plane.height, -1)[:, : plane.width]
        planes.append(pixels if bits == 8 else (pixels >> (bits - 8)).astype(np.uint8))
    if family == "gbrp":
        return planes, _GBR
    matrix = stream.colorspace if frame.colorspace == _UNSPECIFIED else frame.colorspace
    span = frame.color_range or stream.color_range
    if family == "gray":
        neutral = np.full(((frame.height + 1) // 2, (frame.width + 1) // 2), 128, np.uint8)
        return [planes[0], neutral, neutral], _yuv_colour(matrix, span in (0, _FULL_RANGE))
    return planes, _yuv_colour(matrix, span == _FULL_RANGE or name.startswith("yuvj"))


@cache
def _family(name: str) -> tuple[str, int]:
    """How to read a pixel format: planar `yuv`, `gbrp` or `gray` with its depth, or `other` and whether it is RGB."""
    layout = av.VideoFormat(name)
    bits = layout.components[0].bits
    for family in ("yuv", "gbrp", "gray"):
        if name.startswith(family) and 8 <= bits <= 16 and not layout.is_big_endian and "msb" not in name:
            return family, bits
    return "other", layout.is_rgb or layout.has_palette or len(layout.components) < 3


@cache
def _yuv_colour(matrix: int, full_range: bool) -> Colour:
    red, blue = _LUMA_SHARES.get(matrix, _BT601)
    green = 1 - red - blue
    black, luma, chroma = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
    from_u, from_v = 2 * (1 - blue) * chroma, 2 * (1 - red) * chroma
    colour: list[int] = []
    for row in ((luma, 0, from_v), (luma, -from_u * blue / green, -from_v * red / green), (luma, from_u, 0)):
        y, u, v = (round(weight * 4096) for weight in row)
        colour += [y, u, v, 2048 - black * y - 128 * (u + v)]
    return tuple(colour)


def _resize(plane: Array, width: int, height: int) -> Array:
    """Halve while that is not too much, so that every pixel counts, then interpolate. Both steps are bit-exact."""
    while plane.shape[1] >= 2 * width and plane.shape[0] >= 2 * height:
        half = (plane.shape[1] // 2, plane.shape[0] // 2)
        plane = cv2.resize(plane, half, interpolation=cv2.INTER_LINEAR_EXACT)
    if plane.shape == (height, width):
        return plane
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
