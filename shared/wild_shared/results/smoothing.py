"""Turning frame-by-frame evidence into stretches.

Each frame gives evidence for or against, in proportion to how long it is shown. The answer is the path through "yes"
and "no" that collects the most evidence, less a fixed price for each change. It is found in integers, so that every
machine finds the same one.
"""

from itertools import accumulate

import numpy as np

from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT

CLEAR = 3 * SCORE_UNIT
"""Evidence is capped here, at odds of 20 to 1, so that no single frame outweighs its neighbours."""


def smooth(evidence: Array, durations: Array, seconds: float) -> Array:
    """The best path when a stretch needs `seconds` of clear evidence to pay for its two changes.

    It also needs three frames, unless they are more than ten times `seconds` apart, as in a time-lapse.
    """
    weights = np.minimum(durations, np.maximum(seconds / 2.5, durations / 10))
    gains = evidence.astype(np.int64) * np.maximum(np.rint(weights * 1000), 1).astype(np.int64)
    price = round(CLEAR * seconds * 1000 / 2)
    # A run of frames that lean the same way is never split, so it can be taken as one step.
    starts = np.flatnonzero(np.diff(np.sign(gains), prepend=2))
    steps = np.add.reduceat(gains, starts)

    def lead_before(run: Array) -> Array:
        """How far "yes" is ahead of "no" on arriving at each step."""
        leads = accumulate(run.tolist(), lambda lead, gain: max(min(lead + gain, price), -price), initial=0)
        return np.fromiter(leads, np.int64, len(run))

    leads = lead_before(steps) + steps + lead_before(steps[::-1])[::-1]
    return np.repeat(leads > 0, np.diff(starts, append=len(gains)))


def runs(mask: Array) -> list[tuple[int, int]]:
    """The half-open ranges in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def blocks(times: Array, seconds: float, least: int = 1) -> Array:
    """The first row of each block of about `seconds`, and of at least `least` rows if there are so many."""
    count = len(times) - 1
    usual = float(np.median(np.diff(times)))
    return np.arange(max(count // (size := max(round(seconds / usual), least)), 1)) * size
