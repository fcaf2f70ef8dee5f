"""The pixel classifier (section III-C): from window scores to each pixel's red and blue, and the red total.

Every pixel between two window edges lies under the same windows, so the work is done once for each such cell.
"""

import numpy as np

from wild_kernels.scanning.grid import Grid
from wild_shared.records import Array
from wild_shared.settings import WINDOW

WHOLE = 1 << 16
"""A probability of 1, and a log-odds of 1."""
RED_FLOOR = 150
"""Less red than this is left out of the total."""

_REACH, _STEPS = 12, 64
# No entry is near a tie in rounding, so every machine's exp gives this table.
_LOGISTIC = np.rint(WHOLE * 16 / (1 + np.exp(-np.arange(-_REACH * _STEPS, _REACH * _STEPS + 2) / _STEPS))).astype(
    np.int32
)
_SLOPES = np.diff(_LOGISTIC)


def probabilities(scores: Array) -> Array:
    """Softmax from log-odds, both in units of WHOLE, by interpolating in a table."""
    at = np.clip(scores, -_REACH * WHOLE, _REACH * WHOLE) + _REACH * WHOLE
    step = at >> 10
    return np.asarray((_LOGISTIC.take(step) + (_SLOPES.take(step) * (at & 1023) >> 10) + 8) >> 4)


class _Cells:
    """The cells along one side of the picture."""

    def __init__(self, windows: int, stride: int, length: int) -> None:
        starts = np.arange(windows) * stride
        self.edges = np.unique(np.concatenate([starts, starts + WINDOW, [length]]))
        # Windows [first, stop) cover a cell.
        self.first = np.searchsorted(starts + WINDOW, self.edges[:-1], "right")
        self.stop = np.searchsorted(starts, self.edges[:-1], "right")
        self.sizes = np.diff(self.edges)

    def under(self, chosen: Array) -> slice:
        """The run of cells from the first chosen window to the last."""
        windows = np.flatnonzero(chosen)
        return slice(np.searchsorted(self.stop, windows[0], "right"), np.searchsorted(self.first, windows[-1], "right"))


class PixelClassifier:
    def __init__(self, grid: Grid) -> None:
        self.down = _Cells(grid.rows, grid.stride, grid.height)
        self.across = _Cells(grid.columns, grid.stride, grid.width)

    def red_totals(self, scores: Array) -> Array:
        """For each frame of [frame, row, column], the sum of its pixels' red values of RED_FLOOR and above."""
        totals = np.zeros(len(scores), np.int64)
        # A pixel is that red only under some window that favours the animal.
        favoured = scores > 0
        frames = np.flatnonzero(favoured.any(axis=(1, 2)))
        if len(frames):
            down, across = (
                self.down.under(np.asarray(favoured.any(axis=(0, 2)))),
                self.across.under(np.asarray(favoured.any(axis=(0, 1)))),
            )
            animal, whole = self._classifiers(scores[frames], down, across)
            frame, row, column = place = np.nonzero(2 * animal > whole)
            red = _share(animal[place], whole[row, column])
            areas = self.down.sizes[down][row] * self.across.sizes[across][column]
            np.add.at(totals, frames[frame], np.where(red >= RED_FLOOR, red * areas, 0))
        return totals

    def red_and_blue(self, scores: Array) -> tuple[Array, Array]:
        """Eq. 1 and 2 as [frame, cell row, cell column]. Cells that no window covers are 0 in both."""
        animal, whole = self._classifiers(scores, slice(None), slice(None))
        return _share(animal, whole), _share(whole - animal, whole)

    def _classifiers(self, scores: Array, down: slice, across: slice) -> tuple[Array, Array]:
        """For some cells, the sum of the animal's probabilities over their windows, and of both classes'."""
        counts = []
        bounds = [(self.down.first[down], self.down.stop[down]), (self.across.first[across], self.across.stop[across])]
        (top, bottom), (left, right) = ((first[0], stop[-1]) for first, stop in bounds)
        sums = probabilities(scores[:, top:bottom, left:right])
        for axis, (first, stop) in enumerate(bounds, 1):
            # Running sums may wrap around in 32 bits; their differences, at most 2^26, are still right.
            running = np.insert(np.cumsum(sums, axis, dtype=np.int32), 0, 0, axis)
            sums = running.take(stop - first[0], axis) - running.take(first - first[0], axis)
            counts.append(stop - first)
        return sums, (np.outer(*counts) * WHOLE).astype(np.int32)


def _share(one: Array, whole: Array) -> Array:
    """Eq. 1, truncated: 255 c_p^2 / (c_p^2 + c_n^2)."""
    mine, other = one.astype(np.int64) ** 2, (whole - one).astype(np.int64) ** 2
    return np.asarray(255 * mine // np.maximum(mine + other, 1))
