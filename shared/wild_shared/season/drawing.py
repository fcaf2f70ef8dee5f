"""The geometry of a report's figures, as SVG paths. Their colours and labels are the page's."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from wild_shared.records import Array
from wild_shared.season import clocks
from wild_shared.season.bouts import Bout
from wild_shared.season.nests import HOUR, Day, Nest
from wild_shared.season.placing import Placed
from wild_shared.season.recordings import State

WIDTH = 900
ROW = 20
SERIES_HEIGHT = 60
_COLUMNS = 450
_THINNEST, _VISIT = 0.6, 2.5
"""The least widths, so that a brief bout or a triggered clip still shows."""
_MOST_LOOSE = 24
"""Files without a clock time that are drawn for one nest."""
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 86_400)

Tick = tuple[float, str]


class Actogram(NamedTuple):
    rows: list[dict[str, str]]
    """For each day, the path of each state."""
    ticks: list[Tick]


class Trace(NamedTuple):
    title: str
    bouts: dict[str, str]
    line: str
    top: float
    ticks: list[Tick]


def actogram(nest: Nest) -> Actogram:
    """A row a day, against the time that clocks showed, over the hours in which there is footage."""
    days = [list(_on_the_dial(nest, day)) for day in nest.days]
    spans = [span for day in days for span in day]
    low = min((start for _, start, _ in spans), default=0) // HOUR * HOUR
    high = -(-max((end for _, _, end in spans), default=24 * HOUR) // HOUR) * HOUR
    return Actogram(
        [_bands(day, low, high, _VISIT if nest.triggered else _THINNEST) for day in days], _ticks(low, high)
    )


def traces(nest: Nest) -> list[Trace]:
    """The red total with the bouts: for each day with footage, and for files that have no clock time."""
    times, levels = _samples([file for file in nest.files if file.start is not None])
    found = []
    for day in nest.days:
        if spans := list(_known(nest.touching(day.start, day.end), day.start, day.end)):
            low, high = spans[0][1], spans[-1][2]
            ticks = _ticks(low, high, nest)
            found.append(Trace(day.date.isoformat(), _bands(spans, low, high), *_line(times, levels, low, high), ticks))
    for file, bouts in list(nest.loose.items())[:_MOST_LOOSE]:
        if bouts:
            end = bouts[-1].end
            bands, line = _bands(_known(bouts, 0, end), 0, end), _line(*_samples([file]), 0, end)
            found.append(Trace(f"{file.recording.name}, from its start", bands, *line, _ticks(0, end)))
    return found


def _known(bouts: Iterable[Bout], low: int, high: int, shift: int = 0) -> Iterator[tuple[State, int, int]]:
    for bout in bouts:
        if bout.state is not State.UNKNOWN:
            yield bout.state, max(bout.start, low) + shift, min(bout.end, high) + shift


def _on_the_dial(nest: Nest, day: Day) -> Iterator[tuple[State, int, int]]:
    midnight = (day.start + _offset(nest, day.start)) // (24 * HOUR) * 24 * HOUR
    for offset, group in groupby(day.hours, lambda hour: _offset(nest, hour[0])):
        hours = list(group)
        yield from _known(nest.touching(hours[0][0], hours[-1][1]), hours[0][0], hours[-1][1], offset - midnight)


def _offset(nest: Nest, instant: int) -> int:
    return (clocks.local(instant, nest.zone).utcoffset() or timedelta()) // timedelta(milliseconds=1)


def _bands(spans: Iterable[tuple[State, int, int]], low: int, high: int, thinnest: float = _THINNEST) -> dict[str, str]:
    """Horizontal strokes, which the page thickens."""
    paths: dict[str, list[str]] = {State.OFF: [], State.ON: []}
    scale = WIDTH / (high - low)
    for state, start, end in spans:
        paths[state].append(f"M{(start - low) * scale:.1f} 0h{max((end - start) * scale, thinnest):.1f}")
    return {state: "".join(dict.fromkeys(strokes)) for state, strokes in paths.items()}


def _samples(files: list[Placed]) -> tuple[Array, Array]:
    """The start and end of each step of the files' outlines, in order, and its level."""
    outlines = [file.recording.outline.split() for file in files]
    counts = np.array([len(outline) for outline in outlines], int)
    level = np.array([*chain.from_iterable(outlines)], float)
    starts = np.repeat([file.start or 0 for file in files], counts)
    steps = np.repeat([file.length for file in files] / np.maximum(counts, 1), counts)
    places = np.arange(len(level)) - np.repeat(np.cumsum(counts) - counts, counts)
    times = np.column_stack([starts + places * steps, starts + (places + 1) * steps])
    order = np.argsort(times[:, 0], kind="stable")
    order = order[np.isfinite(level[order])]
    return np.asfortranarray(times[order]), level[order]


def _line(times: Array, levels: Array, low: int, high: int) -> tuple[str, float]:
    """The mean level in each column, broken where there is none, and the level at the top."""
    first, stop = np.searchsorted(times[:, 0], [low, high])
    edges = (times[first:stop] - low) * (_COLUMNS / (high - low))
    starts = edges[:, 0].astype(int)
    ends = np.clip(np.ceil(edges[:, 1]).astype(int), starts + 1, _COLUMNS + 1)
    counts, sums = (
        np.cumsum(np.bincount(starts, weights, _COLUMNS + 2) - np.bincount(ends, weights, _COLUMNS + 2))[:_COLUMNS]
        for weights in (None, levels[first:stop])
    )
    columns = np.flatnonzero(counts)
    means = sums[columns] / counts[columns]
    top = float(means.max(initial=1))
    heights = np.rint(SERIES_HEIGHT - means / top * (SERIES_HEIGHT - 4)).astype(int)
    breaks = np.diff(columns, prepend=-2) > 1
    points = zip(breaks.tolist(), (columns * WIDTH // _COLUMNS + 1).tolist(), heights.tolist(), strict=True)
    return "".join(f"M{x} {y}L{x} {y}" if new else f" {x} {y}" for new, x, y in points), top


def _ticks(low: int, high: int, nest: Nest | None = None) -> list[Tick]:
    """Round times: on the nest's clock, or counted from 0."""
    length, offset = (high - low) / 1000, _offset(nest, low) if nest else 0
    step = next((step for step in _TICKS_S if length / step <= 12), round(length / 12)) * 1000
    ticks = []
    for at in range(-(-(low + offset) // step) * step - offset, high + 1, step):
        hours, seconds = divmod(((at + _offset(nest, at)) % (24 * HOUR) if nest else at) // 1000, 3600)
        label = f"{hours:02}:{seconds // 60:02}" + f":{seconds % 60:02}" * (step < 60_000)
        ticks.append((round((at - low) / (high - low) * WIDTH, 1), label))
    return ticks
