"""What the commands print of a batch or a job."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from wild.outcomes import Outcome, Summary
from wild.progress import print_note

if TYPE_CHECKING:
    from wild_shared.protocol.jobs import Job

_MBIT_PER_S = 100


def print_outcome(outcome: Outcome) -> None:
    for note in outcome.notes:
        print_note(f"{outcome.name}: {note}")
    if outcome.error:
        print(f"error: {outcome.name}: {outcome.error}", file=sys.stderr)


def end_with(outcomes: Sequence[Outcome]) -> NoReturn:
    for outcome in outcomes:
        print_outcome(outcome)
    raise typer.Exit(any(outcome.error for outcome in outcomes))


def print_job(job: "Job") -> None:
    progress = f"{job.validated:,} of {job.units:,} units validated"
    if job.kind != "scan":
        progress = f"{job.frames_done:,} of {job.frames:,} frames done"
    failed = f", {job.failed:,} failed (`wild retry {job.id}` asks again)" if job.failed else ""
    print(f"Job {job.id} ({job.name}) is {job.state}: {progress}{failed}.")
    if job.changed:
        when = f"{job.changed.astimezone():%Y-%m-%d %H:%M}"
        print(
            f"{job.reopened} units were reopened and {job.corrected} corrected; results from before {when} are stale."
        )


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
