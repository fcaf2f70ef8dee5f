"""Between two looks of the backbone, a small correlation filter carries the box from frame to frame."""

import numpy as np

from wild_kernels.tracking.correlation import Filter, peak_shift, spectrum
from wild_kernels.tracking.frames import Frame, Rect, grown, moved
from wild_kernels.tracking.hog import CELL, hog
from wild_kernels.tracking.reliability import quality
from wild_kernels.tracking.state import Stateful
from wild_shared.records import Array

WINDOW = 2.0
CELLS = 20
_SIGMA = np.full(2, 0.08 / WINDOW)


class Guide(Stateful):
    """It knows only the frame that it was made on, so its peak says how much has changed since."""

    def __init__(self, frame: Frame, rect: Rect) -> None:
        self.filter = Filter(_sample(frame, grown(rect, WINDOW)), _SIGMA)

    def carry(self, frame: Frame, rect: Rect) -> tuple[Rect, float]:
        """The rectangle, moved to where the filter finds it near `rect`, and the response's peak."""
        window = grown(rect, WINDOW)
        response = self.filter.respond(_sample(frame, window), (2 * CELLS, 2 * CELLS))
        return moved(rect, peak_shift(response) * window[2:]), float(quality(response)[0])


def _sample(frame: Frame, window: Rect) -> Array:
    return spectrum(hog(frame.grey(window, (CELLS * CELL,) * 2)[None])[0])
