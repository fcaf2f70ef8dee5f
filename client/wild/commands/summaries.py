"""What the commands print of a batch."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from wild.scanning.outcomes import Summary

_MBIT_PER_S = 100


class Ended(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def error(self) -> str | None: ...


def print_outcome(outcome: Ended) -> None:
    for note in outcome.notes:
        print(f"note: {outcome.name}: {note}", file=sys.stderr)
    if outcome.error:
        print(f"error: {outcome.name}: {outcome.error}", file=sys.stderr)


def print_skipped(paths: Iterable[Path]) -> None:
    for path in paths:
        print(f"skipped: {path} is not a video or picture", file=sys.stderr)


def tally(summary: Summary, seconds: float) -> str:
    scanned = [outcome.scanned for outcome in summary.outcomes if outcome.scanned and not outcome.error]
    return f"{len(scanned)} scanned ({sum(scanned):,} frames in {seconds:.1f} s), {_rest(summary, len(scanned))}"


def local_estimate(summary: Summary) -> str:
    total = summary.estimate
    return (
        f"{_to_scan(summary)}\n"
        f"Time:    {_duration(total.seconds)}\n"
        f"Disk:    about {_size(total.result_bytes)} of results\n"
        "Traffic: none"
    )


def remote_estimate(summary: Summary, copies: int, *, upload: bool) -> str:
    """`copies` is how many machines scan each unit."""
    total = summary.estimate
    footage, sent = total.footage_bytes, total.footage_bytes * upload
    return (
        f"{_to_scan(summary)}\n"
        f"Time:    {_duration(total.seconds and total.seconds * copies)}, to be shared among the volunteers\n"
        f"Disk:    about {_size(sent + 2 * total.result_bytes)} on the coordinator, "
        f"{_size(total.result_bytes)} of results here\n"
        f"Traffic: up to {_size(sent)} to the coordinator "
        f"({_span(sent * 8e-6 / _MBIT_PER_S)} at {_MBIT_PER_S} Mbit/s), {_size(footage * copies)} from it to volunteers"
    )


def _to_scan(summary: Summary) -> str:
    count, total = sum(outcome.estimate is not None for outcome in summary.outcomes), summary.estimate
    return f"{count} to scan (about {total.frames:,} frames, {_size(total.footage_bytes)}), {_rest(summary, count)}"


def _rest(summary: Summary, active: int) -> str:
    done = len(summary.outcomes) - active - len(summary.failed)
    return f"{done} already done, {len(summary.skipped)} skipped, {len(summary.failed)} failed."


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown, as this machine has no OpenCL device to try"
    return f"about {_span(seconds)} on a machine like this"


def _span(seconds: float) -> str:
    return (
        f"{seconds / 3600:.1f} h"
        if seconds >= 5400
        else f"{seconds / 60:.0f} min"
        if seconds >= 120
        else f"{seconds:.0f} s"
    )


def _size(count: int) -> str:
    unit, name = (1e12, "TB") if count >= 1e12 else (1e9, "GB") if count >= 1e9 else (1e6, "MB")
    return f"{count / unit:.1f} {name}"
