"""The chart of red pixels against time (the paper's Fig. 6), with the events beneath it.

Drawn with OpenCV in a few milliseconds; a plotting library would take longer than scanning a short clip.
"""

from math import floor, log10

import cv2
import numpy as np

from wild_shared.records import Array
from wild_shared.results.events import Event, Kind
from wild_shared.results.series import Series

_VIDEO, _STILL = (1000, 400, 318), (600, 160, 126)
"""Width, height, and the row of zero. A still picture has one value and no time axis."""
_LEFT, _TOP, _MARGIN = 84, 52, 24
_PNG = (cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
"""On flat colours this is both quicker and smaller than the default."""
# Blue, green, red.
_INK, _FAINT, _GRID, _LINE = (40, 36, 32), (112, 104, 96), (232, 230, 228), (40, 45, 200)
_KIND_COLOURS = {
    Kind.ON_NEST: (140, 80, 0),
    Kind.PRESENT: (233, 180, 86),
    Kind.ABSENT: (240, 238, 236),
    Kind.UNKNOWN: (130, 130, 130),
    Kind.TWO_ANIMALS: (167, 121, 204),
    Kind.PEAK: (0, 159, 230),
}


def draw_chart(title: str, series: Series, events: list[Event]) -> bytes:
    """A PNG."""
    still = series.scan.frame_count == 1
    width, height, bottom = _STILL if still else _VIDEO
    right, strip = width - _MARGIN, (bottom + 8, bottom + 24)
    canvas = np.full((height, width, 3), 255, np.uint8)
    font = cv2.FontFace("sans")

    def write(text: str, x: float, y: int, align: float = 0, size: int = 13, colour: tuple[int, ...] = _FAINT) -> int:
        length = cv2.getTextSize((0, 0), text, (0, 0), font, size)[2]
        cv2.putText(canvas, text, (round(x - align * length), y), colour, font, size)
        return length

    edges = series.times if series.scan.timed else np.append(series.frames, series.scan.frame_count)
    red = series.features["red"]
    levels = _ticks(max(int(red.max()), 1000), 1 if still else 4, cover=True)
    top = levels[-1]

    def across(at: Array | float) -> Array:
        return np.asarray(_LEFT + np.rint(at / edges[-1] * (right - _LEFT)), np.int32)

    for value in levels:
        y = round(bottom - value / top * (bottom - _TOP))
        cv2.line(canvas, (_LEFT, y), (right, y), _GRID)
        write(_short(value), _LEFT - 10, y + 4, align=1)
    if not still:
        unit, label = _time_axis(series)
        for value in _ticks(edges[-1] / unit, 10, cover=False):
            write(f"{value:g}", float(across(value * unit)), strip[1] + 20, align=0.5)
        write(label, (_LEFT + right) / 2, height - 12, align=0.5)
    write("Red total", _LEFT - 10, _TOP - 18, align=1)
    write(title[-40:].encode(errors="replace").decode(), _LEFT + 8, _TOP - 18, size=17, colour=_INK)

    for event in sorted(events, key=lambda event: event.kind is not Kind.ABSENT):
        bounds = (event.start_s, event.end_s) if series.scan.timed else (event.start_frame, event.end_frame + 1)
        start, stop = across(np.array(bounds)).tolist()
        rows = (strip[0] - 5, strip[0] - 2) if event.kind in (Kind.TWO_ANIMALS, Kind.PEAK) else strip
        cv2.rectangle(canvas, (start, rows[0]), (stop, rows[1]), _KIND_COLOURS[event.kind], cv2.FILLED)
    x = right
    for kind in reversed([kind for kind in _KIND_COLOURS if any(event.kind is kind for event in events)]):
        x -= write(kind.replace("_", " "), x, _TOP - 18, align=1) + 18
        cv2.rectangle(canvas, (x, _TOP - 29), (x + 12, _TOP - 17), _KIND_COLOURS[kind], cv2.FILLED)
        x -= 14

    heights = (bottom - np.rint(red / top * (bottom - _TOP))).astype(np.int32)
    lines = _envelope(across(edges), heights, series.features["decoded"] > 0)
    cv2.polylines(canvas, lines, False, _LINE, 1, cv2.LINE_AA)
    return cv2.imencode(".png", canvas, _PNG)[1].tobytes()


def _envelope(columns: Array, heights: Array, decoded: Array) -> list[Array]:
    """Lines through the highest and lowest point in each pixel column, broken where frames are missing."""
    rows = np.flatnonzero(decoded)
    if not len(rows):
        return []
    starts = np.flatnonzero(np.diff(columns[rows], prepend=-1))
    ends = rows[np.append(starts[1:], len(rows)) - 1] + 1
    x = columns[rows[starts]]
    low, high = np.maximum.reduceat(heights[rows], starts), np.minimum.reduceat(heights[rows], starts)
    points = np.stack([x, low, x, high], axis=1).reshape(-1, 2)
    if len(rows) == 1:
        points[1, 0] = columns[rows[0] + 1]
    return np.split(points, 2 * (np.flatnonzero(columns[ends[:-1]] < x[1:]) + 1))


def _time_axis(series: Series) -> tuple[float, str]:
    if not series.scan.timed:
        return 1, "Frame"
    length = series.times[-1]
    return (3600, "Time (hours)") if length > 10_800 else (60, "Time (minutes)") if length > 600 else (1, "Time (s)")


def _ticks(limit: float, most: int, *, cover: bool) -> list[float]:
    """Round values from 0 up to `limit`, or to the first at or beyond it."""
    power = 10.0 ** floor(log10(limit / most))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if limit / (power * factor) <= most + 1)
    return [step * count for count in range(int(-(-limit // step) if cover else limit // step) + 1)]


def _short(value: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"
