"""Events: the stretches of a decided series."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.results.presence import Decision
from wild_shared.results.series import Series
from wild_shared.results.smoothing import blocks, runs

_PEAK_S = 3.0
"""The longest peak."""
_PEAK_HEIGHT = 1.6
"""Times the red total's level both before and after."""


class Kind(StrEnum):
    """The first four cover the video without overlap. The last two lie on top of them."""

    ABSENT = "absent"
    PRESENT = "present"
    """With a nest region: in view, but not on the nest."""
    ON_NEST = "on_nest"
    UNKNOWN = "unknown"
    TWO_ANIMALS = "two_animals"
    PEAK = "peak"
    """A brief rise of the red total, as from spread wings or a bird that flies through."""


@dataclass(frozen=True)
class Event:
    kind: Kind
    start_frame: int
    end_frame: int
    """Inclusive."""
    start_s: float
    end_s: float
    """Exclusive: the time of the next frame."""
    confidence: float | None
    """From the mean evidence of its frames: 0.5 is none, and 0.95 the most, or 0.73 in an untrained view."""


def find_events(series: Series, decision: Decision) -> list[Event]:
    bouts, nest = decision.bouts, decision.on_nest
    stretches = [
        (Kind.ABSENT, decision.known & ~bouts.answer, -bouts.evidence),
        (Kind.PRESENT, bouts.answer & ~nest.answer if nest else bouts.answer, bouts.evidence),
        *([(Kind.ON_NEST, nest.answer, nest.evidence)] if nest else []),
        (Kind.UNKNOWN, ~decision.known, None),
        (Kind.TWO_ANIMALS, decision.company.answer, decision.company.evidence),
        (Kind.PEAK, _peaks(series, decision), bouts.evidence),
    ]
    frames = np.append(series.frames, series.scan.frame_count)
    # Scores mean less in a view that training never showed, so its events come first in a review.
    events, unit = [], SCORE_UNIT * (1 if decision.familiar else 3)
    for kind, mask, evidence in stretches:
        for start, stop in runs(mask):
            confidence = None if evidence is None else float(1 / (1 + np.exp(-evidence[start:stop].mean() / unit)))
            times = float(series.times[start]), float(series.times[stop])
            events.append(Event(kind, int(frames[start]), int(frames[stop]) - 1, *times, confidence))
    return sorted(events, key=lambda event: event.start_frame)


def _peaks(series: Series, decision: Decision) -> Array:
    red = series.features["red"]
    starts = blocks(series.times, _PEAK_S, least=3)
    peaks = decision.present & ~decision.bouts.answer
    if len(starts) > 1:
        levels = np.pad(np.median(red[: len(starts) * starts[1]].reshape(len(starts), -1), axis=1), 1, "reflect")
        around = np.repeat(np.maximum(levels[:-2], levels[2:]), np.diff(starts, append=len(red)))
        for start, stop in runs(decision.present & (red > _PEAK_HEIGHT * around)):
            if stop - start > 1 and series.times[stop] - series.times[start] <= _PEAK_S:
                peaks[start:stop] = True
    return np.asarray(peaks)
