"""The deployments table: what is true of each folder of footage. Also the table of files' start times."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from wild_shared.errors import InputError
from wild_shared.paths import path_parts
from wild_shared.records import Record, first_problem
from wild_shared.season import clocks
from wild_shared.settings import MAX_FRAME_RATE, Analysis, Box, FrameRate, Masks, Scale
from wild_shared.tables import Row, read_table

_SYNONYMS = {
    **dict.fromkeys(("nest_region", "nest_box"), "region"),
    **dict.fromkeys(("timezone", "time_zone", "tz"), "zone"),
    **dict.fromkeys(("correction", "clock_correction", "clock_correction_s"), "correction_s"),
    **dict.fromkeys(("active_start", "start"), "active_from"),
    **dict.fromkeys(("active_end", "active_until", "end"), "active_to"),
    **dict.fromkeys(("video", "name", "path", "filename"), "file"),
    "nest_id": "nest",
    "masks": "mask",
    "note": "notes",
}
_LAPSE_SMOOTH_S = 0.1
"""A time-lapse plays hours in seconds, so the usual smoothing would hide its bouts."""
_NUMERIC = ("scale", "frame_rate", "frame_interval_s", "correction_s")
_BLANK = ("", "NA", "N/A", "n/a", "#N/A")
_COMMENT = "# "
"""With its space, since a folder may be called #12."""


def _zone(text: str) -> str:
    clocks.parse_zone(text)
    return text


def _clock(text: str) -> str:
    if text not in (clocks.CONTAINER, clocks.CONTAINER_UTC):
        clocks.name_pattern(text)
    return text


def _time(time: datetime) -> datetime:
    if time.year not in clocks.YEARS:
        raise ValueError(f"the year {time.year} is out of range; correct it")
    return time


Text = Annotated[str, Field(max_length=1000)]
Zone = Annotated[str, Field(max_length=64), AfterValidator(_zone)]
Clock = Annotated[str, Field(max_length=100), AfterValidator(_clock)]
Interval = Annotated[float, Field(ge=0.001, le=86_400, description="Real seconds between a time-lapse's frames.")]
Time = Annotated[datetime, AfterValidator(_time)]


class Mode(StrEnum):
    CONTINUOUS = "continuous"
    TRIGGERED = "triggered"
    """The camera runs only when something moves, so its clips give visits and not constancy."""


class Deployment(Record):
    """One row. Times without an offset are true local times in `zone`."""

    folder: Text
    nest: Text | None = Field(None, description="The folder, if not given.")
    model: Text | None = None
    mask: Masks = ()
    region: Box | None = None
    scale: Scale | None = None
    frame_rate: FrameRate | None = None
    frame_interval_s: Interval | None = None
    zone: Zone | None = Field(None, description="Where the nest is: days and hours are counted in it.")
    camera_zone: Zone | None = Field(None, description="What the camera's clock was set to, if not `zone`.")
    clock: Clock | None = Field(None, description="name, container, container-utc or a file-name pattern.")
    correction_s: float = Field(0, ge=-4e9, le=4e9, description="Added to the camera's clock.")
    active_from: Time | None = None
    active_to: Time | None = None
    exclude: tuple[tuple[Time, Time], ...] = Field((), max_length=2000)
    recording: Mode = Mode.CONTINUOUS
    notes: Annotated[str, Field(max_length=10_000)] = ""

    @model_validator(mode="after")
    def _periods_run_forwards(self) -> Self:
        zone = clocks.parse_zone(self.zone or "UTC")
        for start, end in ((self.active_from, self.active_to), *self.exclude):
            if start and end and clocks.instant(end, zone, late=True) <= clocks.instant(start, zone):
                raise ValueError(f"the period from {start} ends at {end}, which is not later; swap them")
        return self

    def analysis(self, default: Analysis) -> Analysis:
        """The row's own settings in place of the command's."""
        own: dict[str, object] = {"masks": self.mask, "nest": self.region, "frame_rate": self.frame_rate}
        own |= {"scale": self.scale, "smooth_s": self.frame_interval_s and min(default.smooth_s, _LAPSE_SMOOTH_S)}
        return default.model_copy(update={name: value for name, value in own.items() if value})


class Deployments:
    """Finds each file's row."""

    def __init__(self, rows: Iterable[Deployment] = ()) -> None:
        self._rows: dict[tuple[str, ...], Deployment] = {}
        for row in rows:
            if self._rows.setdefault(path_parts(row.folder), row) is not row:
                raise InputError(f"the deployments have two rows for the folder {row.folder!r}; keep one")

    @property
    def rows(self) -> list[Deployment]:
        return list(self._rows.values())

    def find(self, name: str, root: str | Path = "") -> Deployment | None:
        """The deepest folder that holds the file `name`. A row may also name the end of `root`, where names begin."""
        if not self._rows:
            return None
        below, above = path_parts(name), path_parts(str(root))
        for lead in range(len(above) + 1):
            parts = above[len(above) - lead :] + below
            for depth in range(len(parts), max(lead, 1) - 1, -1):
                if row := self._rows.get(parts[:depth]):
                    return row
        return self._rows.get(())


def read_deployments(path: str | Path | None) -> Deployments:
    """Models are named from the table's own folder. Other columns are the researcher's, and are passed over."""
    if path is None:
        return Deployments()
    header, rows = read_table(Path(path), ["folder"], _SYNONYMS, _COMMENT, numeric=_NUMERIC)
    for column in set(header) - set(Deployment.model_fields):
        if meant := difflib.get_close_matches(column, set(Deployment.model_fields) - set(header), 1, 0.8):
            raise InputError(f"{path} has a column {column!r}; call it {meant[0]}, or something less like that")
    return Deployments(_deployment(row, Path(path).parent) for row in rows)


def read_starts(path: str | Path) -> dict[str, datetime]:
    """A table of `file` and `start`: what the camera's clock showed when each file began."""
    starts: dict[str, datetime] = {}
    for row in read_table(Path(path), ["file", "start"], _SYNONYMS | {"start": "start"}, _COMMENT)[1]:
        if (text := row.cells.get("start", "")) in _BLANK:
            continue
        try:
            start = clocks.parse_time(text)
        except ValueError as error:
            raise row.error(str(error)) from None
        if ":" not in text:
            raise row.error(f"{text!r} has no time of day; write it as 2026-05-31 14:30:00")
        if starts.setdefault(row.cells.get("file", ""), start) != start:
            raise row.error("an earlier row gives this file another start; keep one")
    return starts


def _deployment(row: Row, home: Path) -> Deployment:
    readers: dict[str, Callable[[str], Any]] = {
        "model": lambda text: str(home / text.replace("\\", "/")),
        "mask": _boxes,
        "region": _box,
        "scale": lambda _: row.number("scale", lambda scale: scale < 1000),
        "frame_rate": lambda _: row.number("frame_rate", lambda rate: rate <= MAX_FRAME_RATE),
        "frame_interval_s": lambda text: _clock_seconds(text) if ":" in text else row.number("frame_interval_s"),
        "correction_s": lambda text: _clock_seconds(text) if ":" in text else row.number("correction_s"),
        "active_from": clocks.parse_time,
        "active_to": lambda text: clocks.parse_time(text, closing=True),
        "exclude": lambda text: [_period(part) for part in re.split("[;\n]", text) if part.strip()],
        "recording": str.lower,
    }
    if not row.cells.get("folder"):
        raise row.error("the folder is empty; name one, or write . for all the footage")
    values = {"folder": row.cells["folder"]}
    for column in Deployment.model_fields:
        if (text := row.cells.get(column, "")) not in _BLANK:
            try:
                values[column] = readers.get(column, str)(text)
            except ValueError as error:
                raise row.error(f"{column}: {error}") from None
    try:
        return Deployment.model_validate(values)
    except ValidationError as error:
        raise row.error(first_problem(error)) from None


def _boxes(text: str) -> list[Sequence[int]]:
    numbers = re.split(r"[\s,;]+", text.strip(" ;"))
    if len(numbers) % 4 or not all(number.isdecimal() for number in numbers):
        raise ValueError(f"{text!r} is not a box; give whole pixels as X Y W H")
    return [[int(number) for number in numbers[at : at + 4]] for at in range(0, len(numbers), 4)]


def _box(text: str) -> Sequence[int]:
    box, *more = _boxes(text)
    if more:
        raise ValueError("there are several boxes; give one")
    return box


def _clock_seconds(text: str) -> int:
    if not (match := re.fullmatch(r"([+-]?)(\d{1,6}):([0-5]\d):([0-5]\d)", text)):
        raise ValueError(f"{text!r} is not a length of time; give seconds, or H:MM:SS")
    return int(f"{match[1]}1") * (int(match[2]) * 3600 + int(match[3]) * 60 + int(match[4]))


def _period(text: str) -> tuple[datetime, datetime]:
    """`FROM to UNTIL`, or one whole day."""
    ends = re.split(r"\sto\s|\s-\s|/(?=\s*\d{4}-)", text)
    if len(ends) > 2 or (len(ends) == 1 and ":" in text):
        raise ValueError(f"{text!r} is not a period; write it as 2026-05-31 14:30 to 2026-05-31 15:00")
    return clocks.parse_time(ends[0]), clocks.parse_time(ends[-1], closing=True)
