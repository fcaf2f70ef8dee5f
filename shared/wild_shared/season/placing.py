"""Giving each file its nest and its place on the clock."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import Field

from wild_shared.errors import InputError
from wild_shared.paths import Parts, path_parts, tails
from wild_shared.records import Options
from wild_shared.season import clocks
from wild_shared.season.deployments import Clock, Deployment, Deployments, Text, Time, Zone
from wild_shared.season.recordings import Recording

_NEAR_MS = 3 * 3_600_000
_MOST_IN_DOUBT = 500
"""Files of one nest in a repeated hour, above which their neighbours are not consulted."""


class ReportOptions(Options):
    """The options of `wild report`. A deployment's own zone and clock come before these."""

    zone: Zone | None = Field(None, description="Such as Europe/Oslo or UTC-05:00. Without one, no clock times.")
    camera_zone: Zone | None = Field(None, description="What the cameras' clocks were set to, if not `zone`.")
    clock: Clock = Field(clocks.NAME, description="name, container, container-utc or a file-name pattern.")
    bridge_s: float = Field(10, ge=0, le=3600, description="The longest gap that is bridged when both sides agree.")
    deployments: tuple[Deployment, ...] = Field((), max_length=10_000)
    starts: dict[Text, Time] = Field({}, description="Start times by the end of a file's path; these come first.")


@dataclass(eq=False)
class Placed:
    recording: Recording
    deployment: Deployment
    """With its nest, zone and clock filled in."""
    start: int | None = None
    """Milliseconds since 1970."""
    source: str = ""
    """Where the start came from."""
    doubt: str | None = None
    """Why there is no start."""

    @property
    def length(self) -> int:
        return round((self.recording.duration_s or 0) * 1000)


def place(recordings: Iterable[Recording], options: ReportOptions, root: str | Path = "") -> dict[str, list[Placed]]:
    """The files of each nest, by name."""
    table = Deployments(options.deployments)
    ordered = sorted(recordings, key=lambda recording: recording.name)
    starts = _starts_by_name([recording.name for recording in ordered], options.starts)
    filled: dict[str, Deployment] = {}
    nests: dict[str, list[Placed]] = {}
    repeated: dict[str, dict[Placed, list[int]]] = {}
    for recording in ordered:
        row = table.find(recording.name, root)
        folder = row.folder if row else recording.name.rpartition("/")[0].partition("/")[0]
        if folder not in filled:
            filled[folder] = _filled(row or Deployment(folder=folder), options)
        file = Placed(recording, filled[folder])
        nest = file.deployment.nest or ""
        nests.setdefault(nest, []).append(file)
        try:
            choices = _possible_starts(file, starts.get(recording.name))
        except ValueError as error:
            file.doubt = str(error)
            continue
        if len(choices) == 1:
            file.start = choices[0]
        else:
            repeated.setdefault(nest, {})[file] = choices
    for nest, files in nests.items():
        for column in ("zone", "recording"):
            if len({getattr(file.deployment, column) for file in files}) > 1:
                raise InputError(f"the folders of nest {nest!r} differ in {column}; give them the same, or two nests")
        _settle(repeated.get(nest, {}), files, round(options.bridge_s * 1000))
    return dict(sorted(nests.items()))


def _filled(row: Deployment, options: ReportOptions) -> Deployment:
    zone = row.zone or options.zone
    return row.model_copy(
        update={
            "nest": row.nest or "/".join(path_parts(row.folder)) or "nest",
            "zone": zone,
            "camera_zone": row.camera_zone or options.camera_zone or zone,
            "clock": row.clock or options.clock,
        }
    )


def _starts_by_name(names: list[str], starts: dict[str, datetime]) -> dict[str, datetime]:
    by_parts = {path_parts(name): start for name, start in starts.items()}
    found, uses = {}, Counter[Parts]()
    for name in names if starts else ():
        if tail := next((tail for tail in tails(path_parts(name)) if tail in by_parts), None):
            found[name] = by_parts[tail]
            uses[tail] += 1
            if uses[tail] > 1:
                raise InputError(f"the start of {'/'.join(tail)!r} fits several files; put its folder before its name")
    return found


def _possible_starts(file: Placed, listed: datetime | None) -> list[int]:
    row, clock = file.deployment, file.deployment.clock or clocks.NAME
    written = listed or clocks.written_start(clock, file.recording.name, file.recording.created)
    if not (row.zone and row.camera_zone):
        raise ValueError("its time zone is not known; give --zone, or a zone in the deployments table")
    file.source = "table" if listed else clock if clock.startswith(clocks.CONTAINER) else clocks.NAME
    choices = clocks.instants(written, clocks.parse_zone(row.camera_zone))
    if not choices:
        raise ValueError("its start is in the hour that daylight saving skips; give the camera's own --camera-zone")
    return [choice + round(row.correction_s * 1000) for choice in choices]


def _settle(doubtful: dict[Placed, list[int]], files: list[Placed], slack: int) -> None:
    """A start in the hour that comes twice is taken if just one reading joins a neighbour, and no other file's does."""
    for file in doubtful:
        file.doubt = "its start is in the hour that daylight saving repeats; give it, with its offset, in --starts"
    if len(doubtful) > _MOST_IN_DOUBT:
        return
    hours = {choices[0] // _NEAR_MS + step for choices in doubtful.values() for step in (-1, 0, 1)}
    spans = [(file.start, file.start + file.length) for file in files if file.start is not None]
    spans = [span for span in spans if span[0] // _NEAR_MS in hours or span[1] // _NEAR_MS in hours]
    joining: dict[Placed, set[int]] = {file: set() for file in doubtful}
    while spans:
        for file, found in joining.items():
            for start in doubtful[file]:
                if any(abs(start - end) <= slack or abs(start + file.length - first) <= slack for first, end in spans):
                    found.add(start)
        claims = [start for found in joining.values() for start in found]
        spans = []
        for file, (start, *others) in [(file, list(found)) for file, found in joining.items() if found]:
            if not others and sum(abs(start - claim) <= slack for claim in claims) == 1:
                file.start, file.doubt = start, None
                spans.append((start, start + file.length))
                del joining[file]
