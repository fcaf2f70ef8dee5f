"""Laying corrections over the model's events. Nothing here touches storage."""

from bisect import bisect_right
from collections.abc import Sequence
from math import isnan, sqrt
from typing import NamedTuple

import numpy as np

from wild_shared.protocol.review import BEHAVIOURS, Bout, Mark
from wild_shared.records import Array
from wild_shared.season.recordings import EventRow, State, Stretch

_Z = 1.959964
"""For 95%."""


class Signed(NamedTuple):
    mark: Mark
    reviewer: str


def found_bouts(events: Sequence[EventRow], *, region: bool) -> list[Bout]:
    """`region` says that the analysis had a nest region, so that an animal in view can be off the nest."""
    names = {"absent": "empty", "present": "off nest" if region else "on nest", "on_nest": "on nest"}
    names |= {"glimpse": "off nest", "unknown": "unknown"}
    return [
        Bout(
            start_frame=event.start_frame,
            end_frame=event.end_frame,
            start_s=None if isnan(event.start_s) else event.start_s,
            end_s=None if isnan(event.end_s) else event.end_s,
            behaviour=names[event.kind],
            state=BEHAVIOURS[names[event.kind]].state,
            confidence=event.confidence,
            reviewer=None,
        )
        for event in _with_glimpses(events, set(names))
    ]


def _with_glimpses(events: Sequence[EventRow], covering: set[str]) -> list[EventRow]:
    """A passing animal is a bout of its own. Otherwise, confirming the empty time would teach that it is ground."""
    kept: list[EventRow] = []
    for event in events:
        if event.kind in covering:
            kept.append(event)
        elif event.kind == "peak" and kept and kept[-1].kind == "absent" and event.start_frame <= kept[-1].end_frame:
            empty = kept.pop()
            end = min(event, empty, key=lambda row: row.end_frame)
            parts = (
                empty._replace(end_frame=event.start_frame - 1, end_s=event.start_s),
                event._replace(kind="glimpse", end_frame=end.end_frame, end_s=end.end_s),
                empty._replace(start_frame=end.end_frame + 1, start_s=end.end_s),
            )
            kept += [part for part in parts if part.start_frame <= part.end_frame]
    return kept


def lay_over(found: Sequence[Bout], marks: Sequence[Signed], times: Array | None) -> list[Bout]:
    """Each frame takes its last mark, if it has one. `times` are those of the frames, and then of the video's end."""
    layers = [*found, *(_as_bout(signed) for signed in marks)]
    edges = np.unique([edge for bout in layers for edge in (bout.start_frame, bout.end_frame + 1)])
    uppermost = np.full(max(len(edges) - 1, 0), -1)
    for number, bout in enumerate(layers):
        uppermost[slice(*np.searchsorted(edges, [bout.start_frame, bout.end_frame + 1]))] = number
    pieces: list[tuple[Bout, int, int]] = []
    for number, start, stop in zip(uppermost.tolist(), edges.tolist(), edges[1:].tolist(), strict=False):
        if number < 0:
            continue
        if pieces and pieces[-1][2] == start and _alike(pieces[-1][0], layers[number]):
            start = pieces.pop()[1]
        pieces.append((layers[number], start, stop))
    return [_cut(bout, start, stop, times) for bout, start, stop in pieces]


def _as_bout(signed: Signed) -> Bout:
    said = signed.mark.model_dump() | {"state": signed.mark.meaning.state, "reviewer": signed.reviewer}
    return Bout(**said, start_s=None, end_s=None, confidence=None)


def _alike(one: Bout, other: Bout) -> bool:
    both_reviewed = one.reviewer is not None and other.reviewer is not None
    return one is other or (both_reviewed and (one.behaviour, one.state) == (other.behaviour, other.state))


def _cut(bout: Bout, start: int, stop: int, times: Array | None) -> Bout:
    start_s, end_s = (None, None) if times is None else times[[start, stop]].round(3).tolist()
    return bout.model_copy(update={"start_frame": start, "end_frame": stop - 1, "start_s": start_s, "end_s": end_s})


def reviewed_stretches(filmed: Sequence[Stretch], bouts: Sequence[Bout]) -> list[Stretch]:
    """Reviewed bouts as a report takes them. They cover only time that was filmed, which `filmed` gives in order."""
    ends, reviewed = [stretch.end_s for stretch in filmed], []
    for bout in bouts:
        start, end = bout.start_s or 0, bout.end_s or 0
        for stretch in filmed[bisect_right(ends, start) : bisect_right(ends, end) + 1]:
            if (low := max(start, stretch.start_s)) < (high := min(end, stretch.end_s)):
                reviewed.append(Stretch(low, high, bout.state, reviewed=True))
    return reviewed


def state_at(bouts: Sequence[Bout], frame: int) -> State:
    place = bisect_right(bouts, frame, key=lambda bout: bout.start_frame) - 1
    return bouts[place].state if place >= 0 and frame <= bouts[place].end_frame else State.UNKNOWN


def doubt(bout: Bout) -> tuple[float, int]:
    """Sorts the most doubtful first: the least confident, and of those the shortest. Unknown time comes first."""
    return bout.confidence or 0, bout.end_frame - bout.start_frame


def wilson(wrong: int, checked: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    if not checked:
        return 0, 1
    middle, half = wrong + _Z**2 / 2, _Z * sqrt(wrong * (checked - wrong) / checked + _Z**2 / 4)
    return max((middle - half) / (checked + _Z**2), 0), min((middle + half) / (checked + _Z**2), 1)
