"""Deciding, over a whole file, in which frames the animal is there, on the nest, or in company."""

from dataclasses import dataclass

import numpy as np

from wild_shared.model import Calibration
from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.results.series import Series
from wild_shared.results.smoothing import CLEAR, smooth
from wild_shared.results.thresholds import could_be_the_place, thresholds
from wild_shared.results.visibility import fitting_scale, sight, strange_views
from wild_shared.settings import WINDOW, Analysis, Box

_GLIMPSE_S = 0.2
"""Clear evidence for this long is an animal passing, though too brief to be a bout."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """One yes-or-no question, answered for each frame."""

    answer: Array
    evidence: Array
    """Each frame's own log-odds, in SCORE_UNITs and capped at CLEAR."""


@dataclass(frozen=True, eq=False)
class Decision:
    known: Array
    """No question has an answer in the other frames."""
    bouts: Verdict
    present: Array
    """In a bout, or glimpsed between bouts."""
    on_nest: Verdict | None
    company: Verdict
    dim: Array
    strange: Array
    unsure: Array
    """It may be the animal or its empty place: no label showed the one without the other."""
    familiar: bool
    """Some view in the file is like one that the model was trained on."""
    fitting_scale: float | None
    """Set if that view is at another resolution. Unless the scale was asked for, nothing is then known."""


def decide(series: Series, calibration: Calibration, analysis: Analysis) -> Decision:
    regions, durations = series.features["regions"], np.diff(series.times)
    seeing = sight(series, calibration)
    fitted = thresholds(series, calibration, ~seeing.dim)
    scores = np.where(regions["w"] > 0, regions["score"], np.iinfo(np.int16).min).astype(np.int64)
    evidence = _evidence(scores, fitted, calibration)
    nested = _on_nest(regions, analysis.nest, series.scan.settings.scale) if analysis.nest else regions["w"] > 0

    # A camera that has turned may still see the bird, but then the nest is no longer where it was drawn.
    plain = nested & (evidence == CLEAR) & (scores >= (calibration.threshold + calibration.typical) / 2 * SCORE_UNIT)
    strange, familiar = strange_views(
        series, calibration, ~seeing.blind, plain.any(axis=1), max(analysis.smooth_s, _GLIMPSE_S)
    )

    def lasting(frames: Array) -> Array:
        return smooth(np.where(frames, CLEAR, -CLEAR), durations, analysis.smooth_s)

    # In poor light, finding the animal still counts and not finding it does not.
    veiled = lasting(seeing.misted & (evidence[:, 0] <= 0))
    unseen = seeing.blind | strange | veiled | (seeing.dim & (evidence[:, 0] < CLEAR))
    better = fitting_scale(series, calibration) if familiar else None
    misfit = better is not None and analysis.scale is None
    unseen |= lasting(unseen) | misfit
    unsure = np.zeros_like(unseen)
    if calibration.blind_spot:
        unsure = ~unseen & lasting((evidence[:, 0] > 0) & could_be_the_place(series, calibration))
    elif calibration.doubt:
        lowest = np.minimum(fitted, (calibration.threshold - calibration.doubt) * SCORE_UNIT)
        surely, possibly = (
            smooth(_evidence(scores, bar, calibration)[:, 0] * ~unseen, durations, analysis.smooth_s)
            for bar in (fitted, lowest)
        )
        unsure = ~unseen & lasting(possibly & ~surely)
    known = ~(unseen | unsure)

    def judge(frame_evidence: Array, within: Array, seconds: float = analysis.smooth_s) -> Verdict:
        return Verdict(within & smooth(frame_evidence * known, durations, seconds), frame_evidence)

    bouts = judge(evidence[:, 0], known)
    glimpses = judge(evidence[:, 0], known & (evidence[:, 0] > 0), min(_GLIMPSE_S, analysis.smooth_s))
    apart = np.abs(regions["centre"].astype(np.int64) - regions["centre"][:, :1]).max(axis=2) > calibration.animal_size
    return Decision(
        known,
        bouts,
        bouts.answer | glimpses.answer,
        judge(np.where(nested, evidence, -CLEAR).max(axis=1), bouts.answer) if analysis.nest else None,
        judge(np.where(apart, evidence, -CLEAR).max(axis=1), bouts.answer),
        (seeing.dim | veiled) & (series.features["decoded"] > 0) & unseen & (not misfit),
        strange,
        unsure,
        familiar,
        better,
    )


def _evidence(scores: Array, bars: Array, calibration: Calibration) -> Array:
    """Each region's log-odds against its frame's threshold."""
    return np.asarray(np.clip(np.rint((scores - bars[:, None]) / calibration.spread), -CLEAR, CLEAR), np.int64)


def _on_nest(regions: Array, nest: Box, scale: float) -> Array:
    """A region's centre is in the nest, or the nest's centre is among its windows', as when a mate stands close."""
    inset = WINDOW / 2 / scale
    centred = covering = regions["w"] > 0
    for axis, (start, length) in enumerate((("x", "w"), ("y", "h"))):
        low, high = nest[axis], nest[axis] + nest[axis + 2]
        centred = centred & (low <= regions["centre"][..., axis]) & (regions["centre"][..., axis] < high)
        first, last = regions[start] + inset, regions[start] - inset + regions[length]
        covering = covering & (first <= (low + high) / 2) & ((low + high) / 2 <= last)
    return np.asarray(centred | covering)
