"""Joining the stretches of a nest's files into bouts. Times are whole milliseconds, and intervals are half open."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from wild_shared.season import clocks
from wild_shared.season.deployments import Mode
from wild_shared.season.placing import Placed
from wild_shared.season.recordings import State

_EXCLUDED, _REVIEWED, _GLIMPSED, _KNOWN, _UNKNOWN = range(5)
"""Which of several overlapping pieces counts: the lowest, and then the one whose file began first."""


class _Piece(NamedTuple):
    start: int
    end: int
    rank: int
    state: State
    confidence: float | None
    file: Placed | None


@dataclass(slots=True)
class Bout:
    state: State
    start: int
    end: int
    """Since 1970 or, for a file with no clock time, since its own start."""
    first: Placed | None = None
    last: Placed | None = None
    """The files in which it starts and ends."""
    start_seen: bool = False
    end_seen: bool = False
    """The change of state is in the footage. If not, the bout was cut short at that end."""
    bridged: int = 0
    """Time without footage that is counted in it."""
    reviewed: bool = False
    """A person has confirmed or corrected all of it that was filmed."""
    _evidence: float = 0.0
    _judged: int = 0

    @property
    def whole(self) -> bool:
        return self.start_seen and self.end_seen

    @property
    def confidence(self) -> float | None:
        return self._evidence / self._judged if self._judged else None


def join(files: list[Placed], bridge: int) -> list[Bout]:
    """Bouts without gaps or overlaps. Give the files of one nest that have a start, or one file that has none."""
    bouts: list[Bout] = []
    for piece in _uppermost(_pieces(files)):
        last = bouts[-1] if bouts else None
        if last and (gap := piece.start - last.end):
            # A time-lapse never shows the change itself, so its clock's jitter must not cut every bout short.
            lapse = piece.file and piece.file.deployment.frame_interval_s
            if (
                (last.state is piece.state or lapse)
                and State.UNKNOWN not in (last.state, piece.state)
                and gap <= bridge
            ):
                last.bridged, last.end = last.bridged + gap, piece.start
            elif last.state is State.UNKNOWN:
                last.end, last.last, last.reviewed = piece.start, None, False
            else:
                bouts.append(last := Bout(State.UNKNOWN, last.end, piece.start))
        if last is None or last.state is not piece.state:
            seen = last is not None and State.UNKNOWN not in (last.state, piece.state)
            if last:
                last.end_seen = seen
            bouts.append(last := Bout(piece.state, piece.start, piece.end, piece.file, start_seen=seen, reviewed=True))
        last.end, last.last = piece.end, piece.file
        last.reviewed &= piece.rank == _REVIEWED
        if piece.confidence is not None:
            last._evidence += piece.confidence * (piece.end - piece.start)
            last._judged += piece.end - piece.start
    return bouts


def _pieces(files: list[Placed]) -> list[_Piece]:
    pieces: list[_Piece] = []
    by_folder: dict[str, list[Placed]] = {}
    for file in files:
        by_folder.setdefault(file.deployment.folder, []).append(file)
    for own in by_folder.values():
        row = own[0].deployment
        low, high, excluded = -(2**62), 2**62, []
        if row.zone and own[0].start is not None:
            zone = clocks.parse_zone(row.zone)
            low = clocks.instant(row.active_from, zone) if row.active_from else low
            high = clocks.instant(row.active_to, zone, late=True) if row.active_to else high
            excluded = [(clocks.instant(a, zone), clocks.instant(b, zone, late=True)) for a, b in row.exclude]
        filmed = [piece for file in own for piece in _filmed(file, low, high)]
        if filmed:
            low, high = min(piece.start for piece in filmed), max(piece.end for piece in filmed)
            filmed += [_Piece(max(a, low), min(b, high), _EXCLUDED, State.UNKNOWN, None, None) for a, b in excluded]
        pieces += [piece for piece in filmed if piece.start < piece.end]
    return pieces


def _filmed(file: Placed, low: int, high: int) -> Iterator[_Piece]:
    origin, pace, stretches = file.start or 0, file.pace, file.recording.stretches
    # A camera that wakes at a movement often catches only the animal's last moments.
    glimpse = file.recording.glimpse if file.deployment.recording is Mode.TRIGGERED else None
    for stretch in (*stretches, glimpse) if glimpse else stretches:
        start, end = max(origin + round(stretch.start_s * pace), low), min(origin + round(stretch.end_s * pace), high)
        rank = _REVIEWED if stretch.reviewed else _UNKNOWN if stretch.state is State.UNKNOWN else _KNOWN
        rank = _GLIMPSED if stretch is glimpse else rank
        if start < end:
            yield _Piece(start, end, rank, stretch.state, stretch.confidence, file)


def _uppermost(pieces: list[_Piece]) -> Iterable[_Piece]:
    """For each moment that any piece covers, the one that counts."""
    waiting = sorted(enumerate(pieces), key=lambda item: -item[1].start)
    live: list[tuple[int, int, int, _Piece]] = []
    for start, end in pairwise(sorted({edge for piece in pieces for edge in piece[:2]})):
        while waiting and waiting[-1][1].start <= start:
            number, piece = waiting.pop()
            heapq.heappush(live, (piece.rank, (piece.file and piece.file.start) or 0, -number, piece))
        while live and live[0][3].end <= start:
            heapq.heappop(live)
        if live:
            yield _Piece(start, end, *live[0][3][2:])
