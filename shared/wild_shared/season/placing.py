"""Giving each file its nest and its place on the clock."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from posixpath import splitext

from pydantic import Field

from wild_shared.errors import InputError
from wild_shared.paths import path_parts, tails
from wild_shared.records import Options
from wild_shared.season import clocks
from wild_shared.season.deployments import Clock, Deployment, Deployments, Interval, Text, Time, Zone
from wild_shared.season.recordings import Recording

_NEAR_MS = 3 * 3_600_000
_MOST_IN_DOUBT = 500
"""Files of one nest in a repeated hour, above which their neighbours are not consulted."""


class ReportOptions(Options):
    """The options of `wild report`. A deployment's own zone, clock and interval come before these."""

    zone: Zone | None = Field(None, description="Such as Europe/Oslo or UTC-05:00. Without one, no clock times.")
    camera_zone: Zone | None = Field(None, description="What the cameras' clocks were set to, if not `zone`.")
    clock: Clock = Field(clocks.NAME, description="name, container, container-utc or a file-name pattern.")
    bridge_s: float = Field(10, ge=0, le=3600, description="The longest gap that is bridged when both sides agree.")
    frame_interval_s: Interval | None = None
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
    listed: str | None = None
    """Its row in the table of starts."""

    @property
    def pace(self) -> float:
        """Milliseconds on the clock for each second of the file: 1,000, unless it is a time-lapse."""
        interval, recording = self.deployment.frame_interval_s, self.recording
        if interval and recording.frames and recording.duration_s:
            return 1000 * interval * recording.frames / recording.duration_s
        return 1000

    @property
    def length(self) -> int:
        return round((self.recording.duration_s or 0) * self.pace)

    def offset_s(self, instant: int) -> float:
        """Where in the file a player shows that moment."""
        return round((instant - (self.start or 0)) / self.pace, 3)


def place(recordings: Iterable[Recording], options: ReportOptions, root: str | Path = "") -> dict[str, list[Placed]]:
    """The files of each nest, by name."""
    table = Deployments(options.deployments)
    ordered = sorted(recordings, key=lambda recording: recording.name)
    rows = _rows_by_name([recording.name for recording in ordered], options.starts)
    filled: dict[str, Deployment] = {}
    nests: dict[str, list[Placed]] = {}
    repeated: dict[str, dict[Placed, list[int]]] = {}
    for recording in ordered:
        row = table.find(recording.name, root)
        folder = row.folder if row else recording.name.rpartition("/")[0].partition("/")[0]
        if folder not in filled:
            filled[folder] = _filled(row or Deployment.model_construct(folder=folder), options)  # it may not be Unicode
        file = Placed(recording, filled[folder], listed=rows.get(recording.name))
        nest = file.deployment.nest or ""
        nests.setdefault(nest, []).append(file)
        try:
            choices = _possible_starts(file, options.starts[file.listed] if file.listed else None)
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
        _doubt_folders_times(files)
    return dict(sorted(nests.items()))


def _filled(row: Deployment, options: ReportOptions) -> Deployment:
    zone = row.zone or options.zone
    return row.model_copy(
        update={
            "nest": row.nest or "/".join(path_parts(row.folder)) or "nest",
            "zone": zone,
            "camera_zone": row.camera_zone or options.camera_zone or zone,
            "clock": row.clock or options.clock,
            "frame_interval_s": row.frame_interval_s or options.frame_interval_s,
        }
    )


def _rows_by_name(names: list[str], listed: Iterable[str]) -> dict[str, str]:
    """A row names the end of a file's path, or a longer path that ends in it; case and the ending may be left out."""
    rows = {path_parts(row.casefold()): row for row in listed}
    paths = {name: path_parts(name.casefold()) for name in names if rows}
    found: dict[str, str] = {}
    for name, parts in paths.items():
        ends = (*tails(parts), *tails(path_parts(splitext(name)[0].casefold())))
        if row := next((rows[end] for end in ends if end in rows), None):
            found[name] = row
    if repeated := [row for row, uses in Counter(found.values()).items() if uses > 1]:
        raise InputError(f"the start of {repeated[0]!r} fits several files; give its folder, name and ending")
    used, longer = set(found.values()), dict[str, list[str]]()
    by_path = {parts: name for name, parts in paths.items() if len(parts) > 1}  # a folder must agree too
    for parts, row in rows.items():
        if row not in used and (named := next((by_path[end] for end in tails(parts) if end in by_path), None)):
            longer.setdefault(named, []).append(row)
    return {name: only[0] for name, only in longer.items() if len(only) == 1} | found


def _doubt_folders_times(files: list[Placed]) -> None:
    """A time in a folder's name can be the start of only one of its videos, and of one picture."""
    together: dict[tuple[int | None, str, bool], list[Placed]] = {}
    for file in (file for file in files if file.source == clocks.NAME and file.start is not None):
        folder = file.recording.name.rpartition("/")[0]
        together.setdefault((file.start, folder, file.recording.frames == 1), []).append(file)
    for file in (file for same in together.values() if len(same) > 1 for file in same):
        if clocks.is_the_folders(file.deployment.clock or clocks.NAME, file.recording.name):
            file.start, file.doubt = None, "only its folder's name shows a time; use --clock container or --starts"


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
