"""Whether the camera can see the place that it was pointed at."""

from dataclasses import dataclass

import numpy as np

from wild_shared.model import Calibration
from wild_shared.records import Array
from wild_shared.results.features import LAYOUT_SIDE, SCORE_UNIT
from wild_shared.results.series import Series
from wild_shared.results.smoothing import CLEAR

# Shares of layout bits that agree. Unrelated scenes give 0.5, give or take 0.05; the same scene gives 0.9 or more
# from one minute to the next, and about 0.67 in another week's sun.
_SAME_VIEW = 0.68
_TRAINED_VIEW = 0.64
_BEST_VIEW = 0.56
"""Other scenes reach this too. It serves only for a file's likest view, at the trained contrast."""
_LIKE_CONTRAST = 1.4
"""How many times more or less still counts as that contrast."""
_LEAST_CLARITY, _HAZY = 0.35, 0.7
"""Shares of the training footage's clarity. Under the second, only a score like the trained ground's means empty."""
_MOST_ZOOM = 1.6
"""Training shows the network each animal up to about this many times larger or smaller."""
_LAG_S = 0.3
"""A change of view must be this sudden. Light that creeps across the scene is not one."""
_SAMPLES = 8
_MOST_ANCHORS = 256


@dataclass(frozen=True, eq=False)
class Sight:
    """An entry for each frame."""

    dim: Array
    """So little contrast that an animal could be missed: dusk, fog, a smeared lens."""
    blind: Array
    """So little that whatever is found is noise."""
    misted: Array
    """Too unclear to be sure of an absence, though an animal that is found is found."""


def sight(series: Series, calibration: Calibration) -> Sight:
    contrast = series.features["contrast"]
    needed = 256 * min(0.3 * calibration.contrast, 3.0)
    blind = (series.features["decoded"] == 0) | (contrast <= needed / 3)
    scores = series.features["regions"][:, 0]["score"].astype(np.int64)
    plainly_empty = scores < calibration.threshold * SCORE_UNIT - calibration.spread * CLEAR
    misted = clarity(series.features) < np.where(plainly_empty, _LEAST_CLARITY, _HAZY) * calibration.clarity
    return Sight(dim=blind | (contrast < needed), blind=blind, misted=misted)


def clarity(features: Array) -> Array:
    """Contrast as a share of brightness. Mist and a blurred lens lower it, and less light does not."""
    return np.asarray(features["contrast"] / 256 / np.maximum(features["brightness"], 1))


def fitting_scale(series: Series, calibration: Calibration) -> float | None:
    """For footage that was scanned much larger or smaller than any trained on, the scale that would match."""
    side = max(series.scan.width, series.scan.height)
    misfits = np.abs(np.log(np.array(calibration.sides) / (side * series.scan.settings.scale)))
    return calibration.sides[misfits.argmin()] / side if len(misfits) and misfits.min() > np.log(_MOST_ZOOM) else None


def strange_views(
    series: Series, calibration: Calibration, lit: Array, animal: Array, brief_s: float
) -> tuple[Array, bool]:
    """The `lit` frames in which the camera looks somewhere else, and whether any view is one the model was trained on.

    The file is split where its picture changes all at once. A part is trusted if it resembles a trained view or a
    trusted part, or if the `animal` is plainly seen in it for `brief_s`. Parts briefer than that are let pass.
    """
    strange = np.zeros(len(lit), bool)
    rows = np.flatnonzero(lit)
    if not len(rows):
        return strange, True
    layouts, durations = series.features["layout"][rows], np.diff(series.times)[rows]
    lag = max(round(_LAG_S / float(np.median(durations))), 1)
    changed = _agreement(layouts[lag:], layouts[:-lag]) < _SAME_VIEW
    starts = np.append(0, np.flatnonzero(changed) + lag)
    sizes = np.diff(starts, append=len(rows))
    lengths = np.add.reduceat(durations, starts)
    lasting = np.flatnonzero((lengths >= brief_s) | (lengths == lengths.max()))
    samples = layouts[starts[lasting, None] + np.arange(_SAMPLES) * (sizes[lasting, None] - 1) // (_SAMPLES - 1)]

    likeness = _likeness(samples, calibration) if calibration.views else (lengths == lengths.max())[lasting] * 1.0
    ratios = series.features["contrast"] / max(256 * calibration.contrast, 1)
    seen, alike = (
        (np.add.reduceat(durations * frames[rows], starts) >= np.minimum(brief_s, lengths / 2))[lasting]
        for frames in (animal, (ratios > 1 / _LIKE_CONTRAST) & (ratios < _LIKE_CONTRAST))
    )
    familiar = likeness >= _TRAINED_VIEW
    trusted = familiar | seen | (alike & (likeness == max(likeness.max(), _BEST_VIEW)))
    anchors = samples[trusted].reshape(-1, layouts.shape[1])
    for anchor in anchors[:: len(anchors) // _MOST_ANCHORS + 1]:
        trusted |= (_agreement(samples, anchor) >= _SAME_VIEW).any(axis=1)

    doubted = np.zeros(len(starts), bool)
    doubted[lasting[~trusted]] = True
    strange[rows] = np.repeat(doubted, sizes)
    return strange, bool(familiar.any())


def _likeness(samples: Array, calibration: Calibration) -> Array:
    """For each part, how well its samples match their nearest trained view, in that view's most marked cells."""
    best = np.zeros(samples.shape[:2])
    for view in calibration.views:
        layout, marked = np.frombuffer(bytes.fromhex(view), np.uint8).reshape(2, -1)
        differing = np.bitwise_count((samples ^ layout) & marked).sum(axis=-1)
        best = np.maximum(best, 1 - differing / max(int(np.bitwise_count(marked).sum()), 1))
    return np.asarray(np.quantile(best, 0.75, axis=1, method="lower"))


def _agreement(layouts: Array, others: Array) -> Array:
    return np.asarray(1 - np.bitwise_count(layouts ^ others).sum(axis=-1) / LAYOUT_SIDE**2)
