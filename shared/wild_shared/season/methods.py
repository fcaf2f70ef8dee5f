"""The methods paragraph of a report, from what its results record."""

from collections.abc import Iterable

from wild_shared import __version__
from wild_shared.season.recordings import Method
from wild_shared.season.report import Report
from wild_shared.season.rows import FULL_DAY

_SOURCES = {
    "name": "file names",
    "table": "a table",
    "container": "the files' metadata, read as the camera's local time",
    "container-utc": "the files' metadata, read as UTC",
}


def methods_paragraph(report: Report) -> str:
    files = [file for nest in report.subjects for file in nest.files]
    users: dict[Method, set[str]] = {}
    for file in files:
        if file.recording.method:
            users.setdefault(file.recording.method, set()).add(file.deployment.nest or "")
    sentences = [
        f"Nest attendance was scored from {sum(row.observed_h for row in report.nests):,.2f} h of video "
        f"({_count(len(files), 'file')}, {_count(len(report.subjects), 'nest')}) with Wildgrid "
        f"{_listed(method.version for method in users) or __version__}, which classifies 32 x 32 pixel windows "
        "with a convolutional network (Bowley et al. 2016).",
        *(
            _settings(method, f"At {_listed(nests)}, the" if len(users) > 1 else "The")
            for method, nests in users.items()
        ),
    ]
    if placed := [file for file in files if file.start is not None]:
        corrected = {file.deployment.nest or "" for file in placed if file.deployment.correction_s}
        sentences.append(
            f"Start times were taken from {_listed(_SOURCES[file.source] for file in placed)}, and are given in "
            f"{_listed(file.deployment.zone or '' for file in placed)} time"
            + (f"; the camera's clock was corrected at {_listed(corrected)}." if corrected else ".")
        )
    known = [row for row in report.bouts if row.state != "unknown"]
    sentences.append(
        f"Gaps of up to {report.options.bridge_s:g} s were bridged when the state was the same on both sides, and "
        "overlapping files were counted once. Other missing, unreadable or excluded time was treated as unknown. "
        "Constancy is time on the nest divided by time observed. Time was split at local midnight, each bout was "
        f"counted on the day that it began, and a day is full if {FULL_DAY:.0%} of it was observed. Of "
        f"{_count(len(known), 'bout')}, {sum(row.bouts_cut_short for row in report.nests):,} were cut short and left "
        f"out of bout lengths, and {sum(row.reviewed for row in known):,} were reviewed by a person."
    )
    if intervals := [f"{file.deployment.frame_interval_s:g}" for file in files if file.deployment.frame_interval_s]:
        sentences.append(f"Frames of time-lapses were taken to be {_listed(intervals)} s apart.")
    if triggered := [nest.name for nest in report.subjects if nest.triggered]:
        sentences.append(f"Recording at {_listed(triggered)} was triggered, so only visits are given.")
    return " ".join(sentences)


def _settings(method: Method, opening: str) -> str:
    frames = f"up to {method.fps:g} frames a second" if method.fps else "every frame"
    masks = f" and {_count(method.masks, 'masked region')}" if method.masks else ""
    return (
        f"{opening} model {method.network[:12]} scanned {frames} at scale {method.scale:g} with a stride of "
        f"{method.stride} pixels{masks}; a bout began or ended after {method.smooth_s:g} s of clear evidence, and the "
        f"animal was taken to be on the nest when {'in the nest region' if method.region else 'in view'}."
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(items: Iterable[str]) -> str:
    *others, last = sorted(set(items)) or [""]
    return f"{', '.join(others)} and {last}" if others else last
