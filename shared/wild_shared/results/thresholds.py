"""Fitting the model's threshold to the footage at hand.

In other light, empty ground scores higher or lower than it did in training, but it holds its score from frame to
frame. The threshold follows that steady level, within limits that keep a motionless animal from being taken for it.
"""

from itertools import pairwise

import numpy as np

from wild_shared.model import LIKE_THE_BOXES, Calibration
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
_LOWEST = -1.5
"""Of the threshold, from the model's own."""
_LOOKALIKE = 6.0
"""Ground may score this far above the model's threshold, but only if the animal outscores it somewhere else."""

# In shares of the gap from the ground's lowest level to the animal's.
_RESTLESS = 0.15
"""As _STEADY, for the patch of ground that looks most like the animal: grass settles there, and chicks stir."""
_REACH = 0.33
"""How high that patch's level may rise."""
_LULL = 8
"""In moments: the longest pause between high scores that is still the animal."""

_STIRRING = 0.25
"""Of the animal's typical score: the most that its empty place's moves within a moment."""


def thresholds(series: Series, calibration: Calibration, visible: Array) -> Array:
    """A threshold for each frame, in SCORE_UNITs."""
    best = series.features["regions"][:, 0]
    scores = best["score"].astype(np.int64)
    fitted = np.full(len(scores), round(calibration.threshold * SCORE_UNIT))
    if len(scores) < 3:
        return fitted
    moments = blocks(series.times, _MOMENT_S, least=3)
    low, high = np.minimum.reduceat(scores, moments), np.maximum.reduceat(scores, moments)
    seen, places = np.logical_and.reduceat(visible, moments), best["centre"][moments].astype(np.int64)
    # Regions this close are in one place. An animal that fills half the picture leaves no other.
    size = calibration.animal_size
    near = size / 3 if 2 * size < max(series.scan.width, series.scan.height) else np.inf
    periods = np.append(blocks(series.times, _PERIOD_S), len(scores))
    for frames, (first, last) in zip(pairwise(periods), pairwise(np.searchsorted(moments, periods)), strict=True):
        chosen = first + np.flatnonzero(seen[first:last])
        fitted[slice(*frames)] = round(_fit(low[chosen], high[chosen], places[chosen], near, calibration))
    return fitted


def could_be_the_place(series: Series, calibration: Calibration) -> Array:
    """The frames whose score is steady and well below the boxed ones'. A model with a blind spot cannot read them."""
    scores, typical = series.features["regions"][:, 0]["score"].astype(np.int64), calibration.typical * SCORE_UNIT
    moments = blocks(series.times, _MOMENT_S, least=3)
    steady = np.maximum.reduceat(scores, moments) - np.minimum.reduceat(scores, moments) <= _STIRRING * typical
    return np.asarray(np.repeat(steady, np.diff(moments, append=len(scores))) & (scores < LIKE_THE_BOXES * typical))


def _fit(low: Array, high: Array, places: Array, near: float, calibration: Calibration) -> float:
    """The threshold for one period, from each moment's lowest and highest score and the place of its best region."""
    own, spread = calibration.threshold * SCORE_UNIT, calibration.spread * SCORE_UNIT
    margin, levels = _MARGIN * spread, (low + high) // 2
    steady = high - low <= _STEADY * spread
    if not steady.any():
        return own
    quietest = np.flatnonzero(steady)[levels[steady].argmin()]
    lowest = int(levels[quietest])
    stronger = low > lowest + margin
    there = np.abs(places - places[quietest]).max(axis=1) <= near
    outscored_elsewhere = (stronger & ~there).sum() > (stronger & there).sum()
    if lowest > own + (_LOOKALIKE if outscored_elsewhere else 1) * spread:
        return own

    gap = max(float(np.quantile(high, 0.9, method="lower")), calibration.typical * SCORE_UNIT) - lowest
    restless = there & (high - low <= _RESTLESS * gap) & (levels <= lowest + _REACH * gap)
    # A brief lull between high scores is the animal, poorly seen.
    strong = np.flatnonzero(levels > lowest + _REACH * gap)
    following = np.searchsorted(strong, np.arange(len(levels)))
    restless &= np.diff(strong, prepend=-np.inf, append=np.inf)[following] > _LULL
    ground = float(np.quantile(levels[restless | (steady & (levels <= lowest + margin))], 0.9, method="lower"))
    return max(min(ground + margin, lowest + 1.2 * max(margin, _REACH * gap)), own + _LOWEST * spread)
