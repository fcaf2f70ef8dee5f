"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

import jinja2

from wild_shared import __version__
from wild_shared.season import clocks, drawing
from wild_shared.season.bouts import Bout
from wild_shared.season.methods import methods_paragraph
from wild_shared.season.nests import Nest
from wild_shared.season.recordings import State
from wild_shared.season.report import Report

MOST_MOMENTS = 120
MOST_MOMENTS_A_NEST = 8
_AROUND_S = 2
_MOST_PROBLEMS = 200

Shot = tuple[str, float]
"""A file's name, and seconds into it."""
Camera = Callable[[Sequence[Shot]], dict[Shot, bytes]]
"""Gives a small JPEG for each shot that it can find."""


class _Moment(NamedTuple):
    kind: str
    when: str
    at: Shot
    before: Shot
    after: Shot


def render_page(report: Report, camera: Camera | None = None) -> bytes:
    share = max(2, min(MOST_MOMENTS_A_NEST, MOST_MOMENTS // max(len(report.subjects), 1)))
    moments = {nest.name: _moments(nest, share) if camera else [] for nest in report.subjects}
    shots = [shot for some in moments.values() for moment in some for shot in (moment.before, moment.after)]
    pictures = {shot: b64encode(jpeg).decode() for shot, jpeg in (camera(shots) if camera else {}).items()}
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(
        span=_span, share=_share, number=_number, offset=lambda seconds: timedelta(seconds=int(seconds))
    )
    problems = [row for row in report.files if row.problem or row.notes]
    return (
        pages.get_template("report.html")
        .render(
            report=report,
            days={nest: list(rows) for nest, rows in groupby(report.days, lambda row: row.nest)},
            moments=moments,
            pictures=pictures,
            problems=sorted(problems, key=lambda row: (row.duration_s is not None, not row.problem))[:_MOST_PROBLEMS],
            problem_count=len(problems),
            methods=methods_paragraph(report),
            drawing=drawing,
            version=__version__,
        )
        .encode(errors="replace")
    )


def _moments(nest: Nest, count: int) -> list[_Moment]:
    """Arrivals and departures in equal numbers, spread over the season."""
    bouts, chosen = nest.all_bouts, set[int]()
    for state in (State.ON, State.OFF):
        seen = [place for place, bout in enumerate(bouts) if bout.start_seen and bout.state is state]
        chosen.update(seen[(2 * step + 1) * len(seen) // (count // 2 * 2)] for step in range(count // 2) if seen)
    return [_moment(nest, bouts[place - 1], bouts[place]) for place in sorted(chosen)]


def _moment(nest: Nest, old: Bout, new: Bout) -> _Moment:
    assert old.last and new.first
    before = old.end - min(round(_AROUND_S * old.last.pace), (old.end - old.start) // 2)
    after = new.start + min(round(_AROUND_S * new.first.pace), (new.end - new.start) // 2)
    return _Moment(
        "Arrival" if new.state is State.ON else "Departure",
        "" if new.first.start is None else f"{clocks.local(new.start, nest.zone):%Y-%m-%d %H:%M:%S}",
        (new.first.recording.name, new.first.offset_s(new.start)),
        (old.last.recording.name, max(old.last.offset_s(before), 0)),
        (new.first.recording.name, min(new.first.offset_s(after), (new.first.recording.duration_s or 0) - 0.001)),
    )


def _span(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def _share(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.1%}"


def _number(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
