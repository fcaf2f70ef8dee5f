"""Cutting windows out of a frame. A rectangle here is an array of centre x, centre y, width and height."""

from collections.abc import Sequence

import cv2
import numpy as np

from wild_shared.records import Array
from wild_shared.video.picture import Picture

Rect = Array
_MOST_SHRINKING = 1.5
"""Beyond this, interpolation would skip pixels, and a halved plane is used."""


class Frame:
    """Only what is cut out is converted to RGB, so a large picture costs little more than a small one."""

    def __init__(self, picture: Picture) -> None:
        self._colour = picture.colour
        self._pyramids = [[plane if plane.strides[1] == 1 else plane.copy()] for plane in picture.planes]
        self.size = np.array(picture.planes[0].shape[::-1], float)

    @property
    def whole(self) -> Rect:
        return np.concatenate([self.size / 2, self.size])

    def rgb(self, window: Rect, size: Sequence[int]) -> Array:
        """`window` at `size` (width, height). Beyond the picture, its edge is repeated."""
        first, second, third = (self._plane(levels, window, size) for levels in self._pyramids)
        return Picture((first, second, third), self._colour).rgb()

    def grey(self, window: Rect, size: Sequence[int]) -> Array:
        return self._plane(self._pyramids[0], window, size)

    def _plane(self, levels: list[Array], window: Rect, size: Sequence[int]) -> Array:
        x, y, w, h = window.tolist()
        width, height = self.size.tolist()
        level = 0
        while w * h / (size[0] * size[1]) * levels[level].size / (width * height) > _MOST_SHRINKING**2:
            if min(levels[level].shape) < 4:
                break
            if (level := level + 1) == len(levels):
                rows, columns = levels[-1].shape
                levels.append(cv2.resize(levels[-1], (columns // 2, rows // 2), interpolation=cv2.INTER_LINEAR))
        across, down = levels[level].shape[1] / width, levels[level].shape[0] / height
        return resampled(levels[level], np.array([x * across, y * down, w * across, h * down]), size)


def resampled(image: Array, window: Rect, size: Sequence[int], border: int = cv2.BORDER_REPLICATE) -> Array:
    x, y, w, h = window.tolist()
    across, down = w / size[0], h / size[1]
    matrix = np.array([[across, 0, x - (w - across + 1) / 2], [0, down, y - (h - down + 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (int(size[0]), int(size[1])), flags=flags, borderMode=border)


def from_box(box: Sequence[float] | Array) -> Rect:
    x, y, w, h = box
    return np.array([x + w / 2, y + h / 2, w, h], float)


def to_box(rect: Rect) -> Array:
    return np.concatenate([rect[:2] - rect[2:] / 2, rect[2:]])


def grown(rect: Rect, factor: float | Array) -> Rect:
    return np.concatenate([rect[:2], rect[2:] * factor])


def moved(rect: Rect, shift: Array) -> Rect:
    return np.concatenate([rect[:2] + shift, rect[2:]])


def clipped(rect: Rect, size: Array, least: float = 2) -> Rect:
    """The part inside a picture of `size`; at its edge and `least` wide if there is none."""
    low = np.clip(rect[:2] - rect[2:] / 2, 0, size - least)
    high = np.clip(rect[:2] + rect[2:] / 2, low + least, size)
    return np.concatenate([(low + high) / 2, high - low])


def at_edge(rect: Rect, size: Array) -> bool:
    return bool((np.minimum(rect[:2], size - rect[:2]) < 0.53 * rect[2:]).any())


def within(rect: Rect, window: Rect, size: Sequence[int] | Array) -> Rect:
    """`rect` in the pixels of `window` cut out at `size`."""
    scale = np.asarray(size) / window[2:]
    return np.concatenate([(rect[:2] - window[:2] + window[2:] / 2) * scale, rect[2:] * scale])


def outside(rect: Rect, window: Rect, size: Sequence[int] | Array) -> Rect:
    """The inverse of `within`."""
    scale = window[2:] / np.asarray(size)
    return np.concatenate([rect[:2] * scale + window[:2] - window[2:] / 2, rect[2:] * scale])


def grid_for(window: Rect, cells: float, least: int = 4) -> tuple[int, int]:
    """Columns and rows of about `cells` nearly square cells."""
    columns = int(np.clip(round(np.sqrt(cells * window[2] / window[3])), least, cells // least))
    return columns, max(round(cells / columns), least)
