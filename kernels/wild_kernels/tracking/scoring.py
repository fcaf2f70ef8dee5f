"""One-pass evaluation, as the OTB toolkit does it (the paper's section 5.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wild_shared.records import Array

DISTANCES = np.arange(51)
OVERLAPS = np.linspace(0, 1, 21)


def overlaps(boxes: Array, truths: Array) -> Array:
    """Eq. 13 for rows of x, y, w, h. A missing box overlaps nothing."""
    low = np.maximum(boxes[:, :2], truths[:, :2])
    high = np.minimum(boxes[:, :2] + boxes[:, 2:], truths[:, :2] + truths[:, 2:])
    shared = np.maximum(high - low, 0).prod(axis=1)
    return np.asarray(np.nan_to_num(shared / (boxes[:, 2:].prod(axis=1) + truths[:, 2:].prod(axis=1) - shared)))


@dataclass(frozen=True, eq=False)
class Curves:
    precisions: Array
    """The share of frames whose centre is within each of DISTANCES."""
    successes: Array
    """The share of frames whose overlap is above each of OVERLAPS."""

    @classmethod
    def of(cls, boxes: Array, truths: Array) -> Self:
        """Frames without a true box (NaN) are left out. In the others, a lost animal counts as a miss."""
        present = ~np.isnan(truths[:, 0])
        boxes, truths = boxes[present], truths[present]
        errors = np.linalg.norm(boxes[:, :2] - truths[:, :2] + (boxes[:, 2:] - truths[:, 2:]) / 2, axis=1)
        shares = np.minimum(overlaps(boxes, truths), 1)
        return cls((errors[:, None] <= DISTANCES).mean(axis=0), (shares[:, None] > OVERLAPS).mean(axis=0))

    @classmethod
    def mean(cls, each: Sequence["Curves"]) -> Self:
        """Every sequence counts alike."""
        return cls(np.mean([c.precisions for c in each], axis=0), np.mean([c.successes for c in each], axis=0))

    @property
    def precision(self) -> float:
        """At 20 pixels."""
        return float(self.precisions[20])

    @property
    def success(self) -> float:
        """At an overlap of 0.5."""
        return float(self.successes[10])

    @property
    def auc(self) -> float:
        return float(self.successes.mean())
