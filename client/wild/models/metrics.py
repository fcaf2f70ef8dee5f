"""The measures that `wild evaluate` reports."""

from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from wild_shared.labels import EMPTY, PRESENT, UNKNOWN
from wild_shared.records import Array
from wild_shared.results.presence import Decision
from wild_shared.results.smoothing import runs

_LEAST_OVERLAP = 0.5
"""Of two bouts' joint length, for one to count as the other."""


@dataclass(frozen=True, eq=False)
class Truth:
    """A video's labels beside what was decided, with an entry for each analysed frame."""

    name: str
    times: Array
    labels: Array
    counted: Array
    decision: Decision
    scores: Array
    located: list[bool]
    """For each boxed frame, whether the strongest region's centre is in a box."""

    @property
    def right(self) -> Array:
        return np.asarray(self.decision.known & (self.decision.present == (self.labels == PRESENT)))


def _measure(meaning: str) -> float | None:
    return field(metadata={"meaning": meaning})  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Scores:
    """A measure is None where the labels cannot give it."""

    frames: int = field(metadata={"meaning": "frames counted"})
    unknown_frames: int = field(metadata={"meaning": "of them unknown, which count as wrong"})
    balanced_accuracy: float | None = _measure("balanced frame accuracy")
    auc: float | None = _measure("frame AUC")
    event_precision: float | None = _measure("event precision")
    event_recall: float | None = _measure("event recall")
    boundary_error_s: float | None = _measure("mean boundary error, in seconds")
    located: float | None = _measure("boxed frames whose strongest region is centred in a box")
    window_accuracy: float | None = _measure("window accuracy, classes weighted equally")
    false_positive_share: float | None = _measure("share of window errors that are false positives")


def measure(truths: list[Truth], animal_windows: Array, ground_windows: Array) -> Scores:
    columns = [np.stack([t.labels, t.right, t.decision.known, t.scores])[:, t.counted] for t in truths]
    labels, right, known, scores = np.concatenate(columns, axis=1)
    pairs, true_bouts, found_bouts = [], 0, 0
    for truth in truths:
        real = [truth.times[[*run]] for run in runs(truth.labels == PRESENT)]
        found = [truth.times[[*run]] for run in runs(truth.decision.present & (truth.labels != UNKNOWN))]
        pairs += matched(real, found)
        true_bouts, found_bouts = true_bouts + len(real), found_bouts + len(found)
    missed, mistaken = _mean(animal_windows <= 0), _mean(ground_windows > 0)
    errors = None if missed is None or mistaken is None else missed + mistaken
    return Scores(
        frames=len(labels),
        unknown_frames=int((known == 0).sum()),
        balanced_accuracy=_mean([right[labels == answer].mean() for answer in np.unique(labels)]),
        auc=auc(scores[labels == PRESENT], scores[labels == EMPTY]),
        event_precision=len(pairs) / found_bouts if found_bouts else None,
        event_recall=len(pairs) / true_bouts if true_bouts else None,
        boundary_error_s=_mean([np.abs(one - other).mean() for one, other in pairs]),
        located=_mean([hit for truth in truths for hit in truth.located]),
        window_accuracy=None if errors is None else 1 - errors / 2,
        false_positive_share=(mistaken or 0) / errors if errors else None,
    )


def auc(positives: Array, negatives: Array) -> float | None:
    """The chance that a positive outscores a negative, with ties as half."""
    if not len(positives) or not len(negatives):
        return None
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def matched(real: list[Array], found: list[Array]) -> list[tuple[Array, Array]]:
    """Pairs of (start, end) that overlap enough. Such a pair always holds each other's middle."""
    starts = [bout[0] for bout in found]
    nearest = [(bout, found[max(bisect_right(starts, bout.mean()) - 1, 0)]) for bout in real if found]
    return [(a, b) for a, b in nearest if min(a[1], b[1]) - max(a[0], b[0]) > _LEAST_OVERLAP * np.ptp([a, b])]


def _mean(values: Array | list[float] | list[bool]) -> float | None:
    return float(np.mean(values)) if len(values) else None
