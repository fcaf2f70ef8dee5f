"""Training examples as `examples.cl` reads them: a bank of pictures, and for each example how to cut and light it."""

from collections.abc import Sequence

import numpy as np

from wild_shared.records import Array
from wild_shared.settings import WINDOW

CUT = np.dtype([("start", "i4"), ("size", "f4", 2), ("centre", "f4", 2), ("axes", "f4", (2, 2))])
"""A picture of the bank, and the map from a window's coordinates to that picture's."""

EXAMPLE = np.dtype(
    [
        ("ground", CUT),
        ("animal", CUT),  # laid over the ground by its alpha, times `paste`
        ("paste", "f4"),
        ("tint", "f4", 3),  # the pasted animal's colour is level * tint + lift
        ("lift", "f4", 3),
        ("shade", "f4", 4),  # light is 1 + shade[3] * clip(shade[0] * x + shade[1] * y + shade[2], 0, 1)
        ("colour", "f4", (3, 4)),
        ("grain", "f4"),  # amplitude of uniform noise, in grey levels
        ("seed", "u4"),
        ("tone", "f4"),  # bends mid-tones up or down, from -1 to 1
        ("label", "f4"),
        ("weight", "f4"),
    ]
)
FIELD_PLACES = {name.upper(): field[1] // 4 for name, field in (EXAMPLE.fields or {}).items()}
HALF_WINDOW = (WINDOW - 1) / 2
"""From a window's first pixel to its centre."""


class Bank:
    """RGBA pictures of any sizes, end to end."""

    def __init__(self, pictures: Sequence[Array]) -> None:
        self.sizes = np.array([picture.shape[1::-1] for picture in pictures])
        self._starts = np.append(0, np.cumsum(self.sizes.prod(axis=1)))
        self.pixels = np.concatenate([picture.reshape(-1, 4) for picture in pictures])

    def cuts(self, pictures: Array, centres: Array) -> Array:
        """Upright, unscaled cuts around `centres`, given as [n, (x, y)]."""
        cuts = np.zeros(len(pictures), CUT)
        cuts["start"], cuts["size"] = self._starts[pictures], self.sizes[pictures]
        cuts["centre"], cuts["axes"] = centres, np.eye(2)
        return cuts

    def examples(self, pictures: Array, centres: Array, labels: Array | float) -> Array:
        """Examples that show their windows as they are."""
        examples = np.zeros(len(pictures), EXAMPLE)
        examples["ground"] = examples["animal"] = self.cuts(pictures, centres)
        examples["colour"], examples["label"], examples["weight"] = np.eye(3, 4), labels, 1
        return examples
