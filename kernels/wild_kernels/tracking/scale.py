"""Scale estimation: a one-dimensional correlation filter over HOG of the target at many sizes, as in DSST."""

import cv2
import numpy as np

from wild_kernels.tracking.correlation import summit
from wild_kernels.tracking.frames import Frame, Rect, grid_for, grown
from wild_kernels.tracking.hog import CELL, hog
from wild_kernels.tracking.state import Stateful
from wild_shared.records import Array

SCALES = 33
STEP = 1.02
RATE = 0.025
REGULARISATION = 1e-2
SIZE, ASPECT = (1.0, 1.0), (0.5, -0.5)
"""What one step does to width and height, in powers of STEP."""
_CELLS = 32
_STEPS = np.arange(SCALES) - SCALES // 2
_TRANSFORM = np.fft.rfft(np.diag(np.hanning(SCALES + 2)[1:-1]), axis=0).astype(np.complex64)
_LABEL = np.fft.rfft(np.exp(-0.5 * (_STEPS / (0.25 * SCALES**0.5)) ** 2))


class ScaleFilter(Stateful):
    def __init__(self, frame: Frame, rect: Rect, axes: tuple[float, float]) -> None:
        columns, rows = (CELL * cells for cells in grid_for(rect, _CELLS, 3))
        # Every size is sampled from one cut-out that is twice as fine as the largest needs.
        self._size = 2 * columns, 2 * rows
        self._axes = np.array(axes)
        x, y = np.meshgrid(np.arange(columns) + 0.5 - columns / 2, np.arange(rows) + 0.5 - rows / 2)
        self._maps = tuple(
            (2 * STEP ** (axis * _STEPS[:, None, None] - _STEPS[-1]) * place + half - 0.5)
            .reshape(-1, columns)
            .astype(np.float32)
            for place, half, axis in ((x, columns, axes[0]), (y, rows, axes[1]))
        )
        self.template = self._sample(frame, rect)
        self.energy = np.vecdot(self.template, self.template).real

    def adapt(self, frame: Frame, rect: Rect) -> Array:
        """The factors by which the target's width and height have outgrown `rect`."""
        sample = self._sample(frame, rect)
        response = np.fft.irfft(_LABEL * np.vecdot(self.template, sample) / (self.energy + REGULARISATION), SCALES)
        steps = summit(response, int(response.argmax())) - SCALES // 2 if response.any() else 0
        centring = np.exp(2j * np.pi * steps * np.fft.rfftfreq(SCALES)).astype(np.complex64)
        self.template = (1 - RATE) * self.template + RATE * centring[:, None] * sample
        self.energy = (1 - RATE) * self.energy + RATE * np.vecdot(sample, sample).real
        return np.asarray(STEP ** (steps * self._axes))

    def _sample(self, frame: Frame, rect: Rect) -> Array:
        region = cv2.blur(frame.grey(grown(rect, STEP ** _STEPS[-1]), self._size), (2, 2))
        sizes = cv2.remap(region, self._maps[0], self._maps[1], cv2.INTER_LINEAR)
        return np.asarray(_TRANSFORM @ hog(sizes.reshape(SCALES, -1, sizes.shape[1])).reshape(SCALES, -1))
