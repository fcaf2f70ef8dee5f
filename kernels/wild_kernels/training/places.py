"""Sets of windows to draw examples from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from wild_kernels.training.examples import HALF_WINDOW
from wild_shared.records import Array


class Part(NamedTuple):
    """Some windows of one scene."""

    scene: int
    group: Hashable
    weights: Array
    """A map of the scene's windows, `step` pixels apart. Those at zero are left out."""
    step: int = 1
    corner: tuple[int, int] = (0, 0)


class Places:
    """Each group, such as a video, is drawn from equally often, however many windows it has."""

    def __init__(self, parts: Iterable[Part]) -> None:
        parts = [part for part in parts if part.weights.any()]
        totals: dict[Hashable, float] = defaultdict(float)
        for part in parts:
            totals[part.group] += part.weights.sum(dtype=float)
        windows, chances = [np.zeros((0, 3), np.int32)], [np.zeros(0)]
        for scene, group, weights, step, (left, top) in parts:
            rows, columns = np.nonzero(weights)
            windows.append(np.stack([0 * rows + scene, left + columns * step, top + rows * step], 1, dtype=np.int32))
            chances.append(weights[rows, columns] / totals[group])
        self._windows, self._running = np.concatenate(windows), np.cumsum(np.concatenate(chances), dtype=float)

    def __bool__(self) -> bool:
        return len(self._windows) > 0

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Scenes and window centres, in the order of the scenes."""
        drawn = self._windows[np.searchsorted(self._running, np.sort(rng.random(count)) * self._running[-1:].sum())]
        return drawn[:, 0], drawn[:, 1:] + HALF_WINDOW
