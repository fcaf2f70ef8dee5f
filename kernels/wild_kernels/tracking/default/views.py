"""What the default tracker sees of one window: DINOv2's patch features, and the colours at a finer grain."""

from dataclasses import dataclass

import cv2
import numpy as np

from wild_kernels.tracking.backbones import PATCH, Backbone
from wild_kernels.tracking.frames import Frame, Rect, clipped, grid_for, grown, outside, resampled, within
from wild_shared.records import Array

GRAIN = 7
"""Pixels of a map along one patch."""
PATCHES = 168
CONTEXT = 1.5
"""A window's sides, as multiples of the animal's."""
LEAST_WINDOW = 52
"""Pixels. A smaller window would be mostly blur."""


@dataclass(frozen=True, eq=False)
class View:
    window: Rect
    patches: Array
    """[row, column, channel], of unit length."""
    rgb: Array
    """At GRAIN, like every map of this view."""

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    @property
    def pixel_area(self) -> float:
        """Of a map's pixel, in the frame's pixels."""
        return float(self.window[2] * self.window[3] / (self.size[0] * self.size[1]))

    def fine(self, by_patch: Array) -> Array:
        return cv2.resize(by_patch, self.size, interpolation=cv2.INTER_CUBIC)

    def coarse(self, by_pixel: Array) -> Array:
        return cv2.resize(by_pixel.astype(np.float32), self.patches.shape[1::-1], interpolation=cv2.INTER_AREA)

    def carried(self, by_pixel: Array, window: Rect) -> Array:
        """A map of another window, as a map of this view."""
        place = within(self.window, window, by_pixel.shape[1::-1])
        return resampled(by_pixel.astype(np.float32), place, self.size, cv2.BORDER_CONSTANT)

    def inside(self, rect: Rect) -> Array:
        x, y, w, h = within(rect, self.window, self.size)
        across, down = np.arange(self.size[0]) + 0.5, np.arange(self.size[1]) + 0.5
        return np.outer(abs(down - y) <= max(h / 2, 0.5), abs(across - x) <= max(w / 2, 0.5))

    def extent(self, mask: Array) -> Rect:
        """Around a mask that is not empty, in the frame's pixels."""
        x, y, w, h = cv2.boundingRect(mask.astype(np.uint8))
        return outside(np.array([x + w / 2, y + h / 2, w, h]), self.window, self.size)


def window_around(rect: Rect, frame: Frame, context: float = CONTEXT) -> Rect:
    """The margin is the same all round, and nothing is spent on what lies beyond the frame."""
    margin = (context - 1) * np.sqrt(rect[2] * rect[3])
    sides = rect[2:] + margin
    sides = sides * max(LEAST_WINDOW / np.sqrt(sides.prod()), 1)
    return clipped(grown(rect, sides / rect[2:]), frame.size)


def look(backbone: Backbone, frame: Frame, window: Rect, *, mirrored: bool = False, patches: int = PATCHES) -> View:
    columns, rows = grid_for(window, patches)
    rgb = frame.rgb(window, (columns * PATCH, rows * PATCH))
    features = backbone(rgb[:, ::-1])[0][:, ::-1] if mirrored else backbone(rgb)[0]
    return View(window, features, cv2.resize(rgb, (columns * GRAIN, rows * GRAIN), interpolation=cv2.INTER_AREA))
