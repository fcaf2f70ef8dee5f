"""How far a response can be trusted: its peak and its APCE, against what is usual (Eq. 9 to 11)."""

from collections.abc import Sequence

import numpy as np

from wild_kernels.tracking.state import Stateful
from wild_shared.records import Array

ALPHA = 0.8
"""The paper's alpha 1 and alpha 2."""
_RATE = 0.02
"""The means reach back about fifty frames."""


def quality(response: Array) -> Array:
    """F_max and APCE."""
    peak, valley = response.max(), response.min()
    return np.array([peak, (peak - valley) ** 2 / (np.mean((response - valley) ** 2) + 1e-12)])  # Eq. 9


class Reliability(Stateful):
    def __init__(self) -> None:
        self.means = np.zeros(2)
        self.frames = 0

    def note(self, qualities: Sequence[Array]) -> None:
        """Add the qualities of one frame's responses to the means."""
        self.frames += 1
        self.means = self.means + max(_RATE, 1 / self.frames) * (np.mean(qualities, axis=0) - self.means)

    def standing(self, measured: Array) -> Array:
        """A quality as shares of the means."""
        return np.asarray(measured / np.maximum(self.means, 1e-9))

    def trusts(self, measured: Array) -> bool:
        return bool((self.standing(measured) > ALPHA).all())  # Eq. 10 and 11
