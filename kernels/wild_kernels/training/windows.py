"""Which windows of a scene show the animal and which do not. Maps are indexed by a window's top left pixel."""

import numpy as np

from wild_kernels.training.material import Scene
from wild_shared.records import Array
from wild_shared.settings import WINDOW


def coverage(mask: Array) -> Array:
    """The share of each window that `mask` covers."""
    sums = np.pad(mask, ((1, 0), (1, 0))).cumsum(0, dtype=np.int32).cumsum(1)
    inside = sums[WINDOW:, WINDOW:] - sums[:-WINDOW, WINDOW:] - sums[WINDOW:, :-WINDOW] + sums[:-WINDOW, :-WINDOW]
    return np.asarray(inside / np.float32(WINDOW**2), np.float32)


def clear_windows(scene: Scene) -> Array:
    """Those known to hold no part of an animal."""
    clear = np.full(
        np.subtract(scene.rgb.shape[:2], WINDOW - 1),
        not scene.present or (bool(scene.boxes) and scene.video is not None),
    )
    for x, y, w, h in scene.boxes:
        clear[max(y - WINDOW + 1, 0) : y + h, max(x - WINDOW + 1, 0) : x + w] = False
    return clear


def boxed_windows(scene: Scene) -> Array:
    """Those that lie inside a box or, along a side on which the box is the smaller, around it."""
    boxed = np.zeros(np.subtract(scene.rgb.shape[:2], WINDOW - 1), bool)
    for x, y, w, h in scene.boxes:
        top, bottom = sorted((y, y + h - WINDOW))
        left, right = sorted((x, x + w - WINDOW))
        boxed[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = True
    return boxed
