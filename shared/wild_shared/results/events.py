"""Events: the stretches of a decided series."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from wild_shared.records import Array
from wild_shared.results.features import SCORE_UNIT
from wild_shared.results.presence import Decision
from wild_shared.results.series import Series


class Kind(StrEnum):
    ABSENT = "absent"
    PRESENT = "present"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Event:
    kind: Kind
    start_frame: int
    end_frame: int
    """Inclusive."""
    start_s: float
    end_s: float
    """Exclusive: the time of the next event."""
    confidence: float | None


def runs(mask: Array) -> list[tuple[int, int]]:
    """The half-open ranges in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def find_events(series: Series, decision: Decision) -> list[Event]:
    frames = np.append(series.frames, series.scan.frame_count)
    stretches = [
        (Kind.UNKNOWN, ~decision.known, None),
        (Kind.ABSENT, decision.known & ~decision.present, -decision.evidence),
        (Kind.PRESENT, decision.present, decision.evidence),
    ]
    events = []
    for kind, mask, evidence in stretches:
        for start, stop in runs(mask):
            confidence = (
                None if evidence is None else float(1 / (1 + np.exp(-evidence[start:stop].mean() / SCORE_UNIT)))
            )
            times = float(series.times[start]), float(series.times[stop])
            events.append(Event(kind, int(frames[start]), int(frames[stop]) - 1, *times, confidence))
    return sorted(events, key=lambda event: event.start_frame)
