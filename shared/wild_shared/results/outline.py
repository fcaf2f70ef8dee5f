"""What record.json says of a video's time, so that a report need not read its series."""

import numpy as np

from wild_shared.results.series import Series

_STEP_S = 10
_FEWEST_STEPS, _MOST_STEPS = 60, 1440
_LEAST_GAP_S, _ALWAYS_GAP_S = 2, 20_000
_GAP_FRAMES = 10


def gaps(series: Series) -> list[tuple[float, float]]:
    """Where timestamps jump, as when a recorder lost its signal. Nothing is known of these seconds."""
    steps = np.diff(series.times)
    usual = min(float(np.median(steps)), _ALWAYS_GAP_S / 2)
    jumps = np.flatnonzero(steps > min(max(_LEAST_GAP_S, _GAP_FRAMES * usual), _ALWAYS_GAP_S))
    return [(round(series.times[at].item() + usual, 3), round(series.times[at + 1].item(), 3)) for at in jumps]


def outline(series: Series) -> str:
    """The mean red total in equal steps of time."""
    length, decoded = float(series.times[-1]), series.features["decoded"] > 0
    count = min(max(round(length / _STEP_S), _FEWEST_STEPS), _MOST_STEPS, len(series.frames))
    steps = np.minimum(series.times[:-1][decoded] / length * count + 1e-6, count - 1).astype(int)
    totals, frames = (np.bincount(steps, weights, count) for weights in (series.features["red"][decoded], None))
    return " ".join(f"{total / n:.0f}" if n else "nan" for total, n in zip(totals, frames, strict=True))
