"""The rows of a report's tables. The fields of each class are its CSV columns; None is unknown or does not apply."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import chain, pairwise, repeat
from statistics import fmean
from typing import NamedTuple

from wild_shared.season import clocks
from wild_shared.season.bouts import Bout
from wild_shared.season.nests import HOUR, Nest
from wild_shared.season.placing import Placed
from wild_shared.season.recordings import State

FULL_DAY = 0.95
"""The share of a day that must be observed for it to count as full."""


class BoutRow(NamedTuple):
    nest: str
    state: str
    start: str | None
    end: str | None
    duration_s: float
    start_local: str | None
    end_local: str | None
    start_file: str | None
    start_offset_s: float | None
    end_file: str | None
    end_offset_s: float | None
    start_cut_short: bool | None
    end_cut_short: bool | None
    bridged_s: float
    confidence: float | None
    reviewed: bool


class DayRow(NamedTuple):
    nest: str
    date: str
    coverage: str
    observed_h: float
    unknown_h: float
    constancy: float | None
    visits: int | None
    visits_per_h: float | None
    off_bouts: int | None
    mean_off_s: float | None
    longest_off_s: float | None
    on_bouts: int | None
    mean_on_s: float | None
    bouts_cut_short: int
    first_departure: str | None
    last_return: str | None


class HourRow(NamedTuple):
    nest: str
    date: str
    hour: int
    start: str
    observed_s: float
    unknown_s: float
    on_s: float | None
    constancy: float | None
    visits: int | None


class NestRow(NamedTuple):
    nest: str
    recording: str
    zone: str | None
    files: int
    files_failed: int
    files_without_clock: int
    observed_h: float
    constancy: float | None
    visits: int | None
    visits_per_h: float | None
    off_bouts: int | None
    mean_off_s: float | None
    longest_off_s: float | None
    on_bouts: int | None
    mean_on_s: float | None
    bouts_cut_short: int
    notes: str


class FileRow(NamedTuple):
    nest: str
    file: str
    start: str | None
    start_from: str | None
    duration_s: float | None
    network: str | None
    problem: str | None
    notes: str


class _Tally(NamedTuple):
    constancy: float | None
    visits: int | None
    visits_per_h: float | None = None
    off_bouts: int | None = None
    mean_off_s: float | None = None
    longest_off_s: float | None = None
    on_bouts: int | None = None
    mean_on_s: float | None = None
    bouts_cut_short: int = 0


def bout_rows(nest: Nest) -> Iterator[BoutRow]:
    # Each bout on the clock ends where the next starts. The rest have no clock time.
    edges = [_stamp(at, nest.zone) for at in (*nest.starts, *(bout.end for bout in nest.bouts[-1:]))]
    for bout, (start, end) in zip(nest.all_bouts, chain(pairwise(edges), repeat((None, None))), strict=False):
        known, confidence = bout.state is not State.UNKNOWN, bout.confidence
        yield BoutRow(
            nest.name,
            bout.state.value,
            start,
            end,
            (bout.end - bout.start) / 1000,
            start and start[:19].replace("T", " "),
            end and end[:19].replace("T", " "),
            *_in_file(bout.first, bout.start),
            *_in_file(bout.last, bout.end),
            not bout.start_seen if known else None,
            not bout.end_seen if known else None,
            bout.bridged / 1000,
            None if confidence is None else round(confidence, 2),
            bout.reviewed,
        )


def day_rows(nest: Nest) -> Iterator[DayRow]:
    for date, start, end in nest.days:
        on, off = (nest.time_in(state, start, end) for state in (State.ON, State.OFF))
        bouts = nest.starting(start, end)
        departures, returns = (
            [bout.start for bout in bouts if bout.start_seen and bout.state is state and not nest.triggered]
            for state in (State.OFF, State.ON)
        )
        yield DayRow(
            nest.name,
            date.isoformat(),
            "full" if on + off >= FULL_DAY * (end - start) else "partial",
            round((on + off) / HOUR, 6),
            round((end - start - on - off) / HOUR, 6),
            *_tally(nest, bouts, on, off),
            _stamp(departures[0], nest.zone) if departures else None,
            _stamp(returns[-1], nest.zone) if returns else None,
        )


def hour_rows(nest: Nest) -> Iterator[HourRow]:
    for day in nest.days:
        for start, end in day.hours:
            on, off = (nest.time_in(state, start, end) for state in (State.ON, State.OFF))
            tally, clock = _tally(nest, nest.starting(start, end), on, off), clocks.local(start, nest.zone)
            yield HourRow(
                nest.name,
                day.date.isoformat(),
                clock.hour,
                clock.isoformat(),
                (on + off) / 1000,
                (end - start - on - off) / 1000,
                on / 1000 if on + off else None,
                tally.constancy,
                tally.visits,
            )


def nest_rows(nest: Nest) -> Iterator[NestRow]:
    """Over all the nest's footage, with or without a clock time."""
    on, off = (sum(b.end - b.start for b in nest.all_bouts if b.state is state) for state in (State.ON, State.OFF))
    row = nest.files[0].deployment
    yield NestRow(
        nest.name,
        row.recording.value,
        row.zone,
        len(nest.files),
        sum(not file.recording.stretches for file in nest.files),
        len(nest.loose),
        round((on + off) / HOUR, 6),
        *_tally(nest, nest.all_bouts, on, off),
        " ".join(dict.fromkeys(file.deployment.notes for file in nest.files)).strip(),
    )


def file_rows(nest: Nest) -> Iterator[FileRow]:
    for file in nest.files:
        recording = file.recording
        yield FileRow(
            nest.name,
            recording.name,
            None if file.start is None else _stamp(file.start, nest.zone),
            None if file.start is None else file.source,
            recording.duration_s,
            recording.method.network if recording.method else None,
            recording.problem or file.doubt,
            " | ".join(recording.notes),
        )


def _tally(nest: Nest, bouts: list[Bout], on: int, off: int) -> _Tally:
    """`bouts` are those that start in a period, and `on` and `off` the time spent in it."""
    if not on + off:
        return _Tally(None, None)
    if nest.only_moments:
        return _Tally(round(on / (on + off), 6), None)
    ons, offs = ([bout for bout in bouts if bout.state is state] for state in (State.ON, State.OFF))
    cut_short = sum(not bout.whole for bout in ons + offs)
    if nest.triggered:
        return _Tally(None, len(ons), bouts_cut_short=cut_short)
    on_lengths, off_lengths = ([(b.end - b.start) / 1000 for b in some if b.whole] for some in (ons, offs))
    visits = sum(bout.start_seen for bout in ons)
    return _Tally(
        round(on / (on + off), 6),
        visits,
        round(visits * HOUR / (on + off), 4),
        len(offs),
        round(fmean(off_lengths), 3) if off_lengths else None,
        max(off_lengths, default=None),
        len(ons),
        round(fmean(on_lengths), 3) if on_lengths else None,
        cut_short,
    )


def _stamp(instant: int, zone: tzinfo) -> str:
    return clocks.local(instant, zone).isoformat(timespec="milliseconds")


def _in_file(file: Placed | None, instant: int) -> tuple[str | None, float | None]:
    return (file.recording.name, file.offset_s(instant)) if file else (None, None)
