"""One file's results as plain data: all that a report reads of it."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import nan
from typing import NamedTuple

from wild_shared.errors import ResultError


class State(StrEnum):
    ON = "on"
    OFF = "off"
    UNKNOWN = "unknown"


class Stretch(NamedTuple):
    """Seconds `[start_s, end_s)` of one file. Where stretches overlap, a reviewed one wins."""

    start_s: float
    end_s: float
    state: State
    confidence: float | None = None
    reviewed: bool = False


class Method(NamedTuple):
    """How a file was analysed."""

    version: str
    network: str
    stride: int
    scale: float
    fps: float | None
    smooth_s: float
    masks: int
    region: bool


@dataclass(frozen=True)
class Recording:
    name: str
    """Its path below the results folder."""
    stretches: Sequence[Stretch] = ()
    """Time that none of them covers has no footage."""
    duration_s: float | None = None
    created: str | None = None
    """The container's start time, as it is written there."""
    outline: str = ""
    """The mean red total in equal steps of time, with spaces between them; `nan` where there is no frame."""
    method: Method | None = None
    notes: Sequence[str] = ()
    problem: str | None = None
    frames: int | None = None
    footage: str | None = None
    """Equal for files that hold the same video."""
    region: Sequence[int] | None = None
    """The nest, as the analysis had it."""
    glimpse: Stretch | None = None
    """From the first to the last sight of an animal that never stayed for a bout."""


class EventRow(NamedTuple):
    kind: str
    start_frame: int
    end_frame: int
    start_s: float
    end_s: float
    confidence: float | None


def read_events(events: bytes) -> list[EventRow]:
    """From the contents of events.csv; times are NaN where the footage has none. Raises ResultError."""
    try:
        rows = csv.reader(events.decode().splitlines()[1:])
        return [
            EventRow(kind, int(first), int(last), float(start or nan), float(end or nan), float(sure) if sure else None)
            for kind, first, last, start, end, _, sure in rows
        ]
    except (ValueError, csv.Error) as error:
        raise ResultError("its events.csv has been changed; run `wild detect` again") from error


def read_recording(name: str, record: bytes, events: bytes) -> Recording:
    """From the contents of record.json and events.csv. Raises ResultError."""
    try:
        facts = json.loads(record)
        scan, analysis = facts["scan"], facts["analysis"]
        settings, region = scan["settings"], analysis["nest"] is not None
        chosen = settings["stride"], settings["scale"], scan["fps"], analysis["smooth_s"], len(settings["masks"])
        method = Method(facts["wildgrid"], scan["network"], *chosen, region)
        if not scan["timed"]:
            return Recording(name, method=method, problem="it has no timestamps; scan it again with --frame-rate")
        states = {"absent": State.OFF, "present": State.OFF if region else State.ON}
        states |= {"on_nest": State.ON, "unknown": State.UNKNOWN}
        found = sorted(read_events(events), key=lambda event: event.start_frame)
        stretches = [Stretch(e.start_s, e.end_s, states[e.kind], e.confidence) for e in found if e.kind in states]
        peaks = [event for event in found if event.kind == "peak"]
        glimpsed = peaks and not region and all(stretch.state is not State.ON for stretch in stretches)
        return Recording(
            name,
            _without(stretches, facts["gaps"]),
            facts["duration_s"],
            scan["created"],
            facts["outline"],
            method,
            facts["notes"],
            frames=scan["frame_count"],
            footage=scan["footage"],
            region=analysis["nest"],
            glimpse=Stretch(peaks[0].start_s, peaks[-1].end_s, State.ON, peaks[0].confidence) if glimpsed else None,
        )
    except (ValueError, KeyError, TypeError) as error:
        raise ResultError("its record.json has been changed; run `wild detect` again") from error


def _without(stretches: list[Stretch], gaps: list[list[float]]) -> list[Stretch]:
    """Both are in order, and each gap lies within one stretch."""
    kept, waiting = [], gaps[::-1]
    for stretch in stretches:
        while waiting and waiting[-1][0] < stretch.end_s:
            start, end = waiting.pop()
            kept.append(stretch._replace(end_s=start))
            stretch = stretch._replace(start_s=end)
        kept.append(stretch)
    return [stretch for stretch in kept if stretch.end_s > stretch.start_s]
