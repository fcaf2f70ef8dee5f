"""Where to look next for a lost animal: where the picture has changed most since it was last searched."""

import cv2
import numpy as np

from wild_kernels.tracking.frames import Frame, Rect, grid_for, outside, within
from wild_kernels.tracking.state import Stateful
from wild_shared.records import Array

REACH = 6.0
"""A search window's side, as a multiple of the animal's."""
PATIENCE = 30
"""Frames after which a place is due even if nothing has changed there."""
CHANGE = 20.0
"""Grey levels, over a patch the size of the animal, that make a place due at once."""
_NOISE = 4
_CELLS = 6000


class Search(Stateful):
    def __init__(self, frame: Frame) -> None:
        self._size = grid_for(frame.whole, _CELLS)
        self.restart(frame)

    def restart(self, frame: Frame) -> None:
        """Make every place due."""
        self.seen = self._thumbnail(frame)
        self.waited = np.full_like(self.seen, PATIENCE)

    def next_window(self, frame: Frame, last: Rect, frames_passed: int) -> Rect | None:
        """None if no place is due. `last` is where the animal was last seen."""
        self.waited += frames_passed
        thumbnail, whole = self._thumbnail(frame), frame.whole
        sides = np.minimum(REACH * np.sqrt(last[2] * last[3]), frame.size)
        sides = np.minimum(sides * REACH * np.sqrt(last[2] * last[3]) / np.sqrt(sides.prod()), frame.size)
        x, y, w, h = within(last, whole, self._size)
        change = cv2.blur(np.maximum(abs(thumbnail - self.seen) - _NOISE, 0), (int(w) | 1, int(h) | 1))
        urgency = self.waited / PATIENCE + np.minimum(change / CHANGE, 1.5)
        if urgency.max() < 1:
            return None
        rows, columns = np.indices(urgency.shape)
        urgency += 0.5 / (1 + np.hypot(columns - x, rows - y) / max(w, h))
        row, column = np.unravel_index(urgency.argmax(), urgency.shape)
        centre = outside(np.array([column + 0.5, row + 0.5, 1, 1]), whole, self._size)[:2]
        window = np.concatenate([np.clip(centre, sides / 2, frame.size - sides / 2), sides])
        x, y, w, h = within(window, whole, self._size)
        searched = (abs(columns + 0.5 - x) <= w / 2 + 0.5) & (abs(rows + 0.5 - y) <= h / 2 + 0.5)
        self.seen[searched], self.waited[searched] = thumbnail[searched], 0
        return window

    def _thumbnail(self, frame: Frame) -> Array:
        return frame.grey(frame.whole, self._size).astype(np.float32)
