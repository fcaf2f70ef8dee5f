"""Deciding, over a whole file, in which frames the animal is there.

Each frame gives evidence for or against, in proportion to how long it is shown. The decision is the path through
"there" and "not there" that collects the most evidence, less a fixed price for each change. All of it is in integers,
so that every machine decides alike.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from wild_shared.model import Calibration
from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.results.series import Series
from wild_shared.settings import Analysis

CLEAR = 3 * SCORE_UNIT
"""Evidence is capped here, at odds of 20 to 1, so that no single frame outweighs its neighbours."""


@dataclass(frozen=True, eq=False)
class Decision:
    """An entry for each analysed frame."""

    known: Array
    present: Array
    evidence: Array


def decide(series: Series, calibration: Calibration, analysis: Analysis) -> Decision:
    known = series.features["decoded"] > 0
    scores = series.features["regions"]["score"][:, 0].astype(np.int64)
    evidence = np.rint((scores - calibration.threshold * SCORE_UNIT) / calibration.spread).astype(np.int64)
    evidence = np.clip(evidence, -CLEAR, CLEAR) * known
    return Decision(known, known & smooth(evidence, series.times, analysis.smooth_s), evidence)


def smooth(evidence: Array, times: Array, seconds: float) -> Array:
    """The best path when a stretch must show `seconds` of clear evidence to pay for its two changes."""
    milliseconds = np.maximum(np.rint(np.diff(times) * 1000), 1).astype(np.int64)
    gains = evidence * milliseconds
    price = round(CLEAR * seconds * 1000 / 2)

    def lead_before(run: Array) -> Array:
        def step(lead: int, gain: int) -> int:
            lead += gain
            return price if lead > price else -price if lead < -price else lead

        return np.fromiter(accumulate(run.tolist(), step, initial=0), np.int64, len(run))

    return np.asarray(lead_before(gains) + gains + lead_before(gains[::-1])[::-1] > 0)
