"""Fitting the model's threshold to the footage at hand.

In other light, empty ground scores higher or lower than it did in training, but it holds its score from frame to
frame. The threshold follows that steady level, within limits that keep a motionless animal from being taken for it.
"""

from itertools import pairwise

import numpy as np

from wild_shared.model import Calibration
from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.results.series import Series
from wild_shared.results.smoothing import blocks

_MOMENT_S, _PERIOD_S = 0.5, 300.0
# In the model's spreads.
_STEADY = 1.7
"""The most that a score moves within a moment of empty ground."""
_MARGIN = 2.5
"""From the ground's level up to the threshold."""
_LOWEST = -1.0
"""Of the threshold, from the model's own."""
_LOOKALIKE = 6.0
"""Above the model's threshold, ground may score this much, but only if the animal is seen to outscore it elsewhere."""


def thresholds(series: Series, calibration: Calibration, visible: Array) -> Array:
    """A threshold for each frame, in SCORE_UNITs."""
    own, spread = calibration.threshold * SCORE_UNIT, calibration.spread * SCORE_UNIT
    best = series.features["regions"][:, 0]
    scores, centres = best["score"].astype(np.int64), best["centre"].astype(np.int64)
    fitted = np.full(len(scores), round(own))
    moments = blocks(series.times, _MOMENT_S, least=3)
    if len(scores) < 3:
        return fitted
    low, high = np.minimum.reduceat(scores, moments), np.maximum.reduceat(scores, moments)
    seen = np.logical_and.reduceat(visible, moments)
    steady = seen & (high - low <= _STEADY * spread)

    periods = np.append(blocks(series.times, _PERIOD_S), len(scores))
    for (start, stop), (first, last) in zip(
        pairwise(periods), pairwise(np.searchsorted(moments, periods)), strict=True
    ):
        calm = first + np.flatnonzero(steady[first:last])
        if not len(calm):
            continue
        # The middle one of the steady moments that score near the lowest.
        levels = (low[calm] + high[calm]) // 2
        ground = np.flatnonzero(levels <= levels.min() + _MARGIN * spread)
        pick = ground[np.argsort(levels[ground], kind="stable")[len(ground) // 2]]
        level = levels[pick]
        if level > own + spread:
            stronger = first + np.flatnonzero(seen[first:last] & (low[first:last] > level + _MARGIN * spread))
            distances = np.abs(centres[moments[stronger]] - centres[moments[calm[pick]]]).max(axis=1)
            if level > own + _LOOKALIKE * spread or 2 * (distances > calibration.animal_size / 2).sum() <= len(
                stronger
            ):
                continue
        fitted[start:stop] = round(max(level + _MARGIN * spread, own + _LOWEST * spread))
    return fitted
