"""`wild export` and `wild import`: results out to other tools, and labels in from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wild.results.stored import StoredResults
from wild_shared.errors import InputError, LabelError
from wild_shared.files import write_file
from wild_shared.interchange import boris, coco, cvat, megadetector, trackfiles, yolo
from wild_shared.interchange.sheet import Choices, Sheet
from wild_shared.labels import EMPTY, PRESENT
from wild_shared.results.outputs import SCAN_FILE
from wild_shared.results.series import Series
from wild_shared.season.recordings import EventRow, read_events
from wild_shared.sources import find_sources
from wild_shared.tracks import Track

Paths = str | Path | Iterable[str | Path]
_READERS: dict[str, Callable[[Path, Sheet], None]] = {
    "boris": boris.read_boris,
    "coco": coco.read_coco,
    "cvat": cvat.read_cvat,
    "megadetector": megadetector.read_megadetector,
    "yolo": yolo.read_yolo,
}
_TRACK_WRITERS = {"mot": trackfiles.write_mot, "via": trackfiles.write_via}


@dataclass(frozen=True)
class Imported:
    """`wild.train(found.videos, boxes=found.boxes, presence=found.presence)` learns from it."""

    videos: list[Path]
    boxes: Path
    presence: Path
    box_count: int
    frames_present: int
    frames_empty: int
    unmatched: list[str]
    """Names in the other tool's file that are not among the footage."""


def import_labels(format: str, path: str | Path, footage: Paths, output: str | Path, **choices: Any) -> Imported:
    """Turn another tool's labels of `footage` into boxes.csv and presence.csv in `output`.

    `choices` are `labels`, `threshold`, `first_frame`, `complete` and `frame_rate`.
    """
    if format not in _READERS:
        raise InputError(f"there is no format {format!r} to import; choose from {', '.join(_READERS)}")
    Path(path).stat()
    sheet = Sheet(find_sources(_listed(footage))[0], Choices(**choices))
    _READERS[format](Path(path), sheet)
    if not (used := [clip for clip in sheet.clips if clip.used]):
        named = f", but names others such as {min(sheet.unmatched)!r}" if sheet.unmatched else ""
        raise LabelError(f"{path} labels none of the footage{named}; give the files that were labelled")
    tables = {Path(output, name): content for name, content in sheet.tables().items()}
    for target, content in tables.items():
        if target.exists() and target.read_bytes() != content:
            raise InputError(f"{target} holds other labels; choose another -o folder, or delete it")
    for target, content in tables.items():
        write_file(target, content)
    present, empty = (sum(int((clip.labels.presence == state).sum()) for clip in used) for state in (PRESENT, EMPTY))
    count = sum(len(set(boxes)) for clip in used for boxes in clip.labels.boxes.values())
    boxes, presence = tables
    return Imported(
        [clip.source.path for clip in used], boxes, presence, count, present, empty, sorted(sheet.unmatched)
    )


def export(
    format: str, paths: Paths, output: str | Path, *, footage: str | Path | None = None, every_s: float = 1
) -> dict[str, str]:
    """Write a results folder as `boris` or `megadetector`, or track files as `mot` or `via`.

    Returns the files that have no results to export, each with the cause.
    """
    given, target = _listed(paths), Path(output)
    if target.resolve() in (Path(path).resolve() for path in given):
        raise InputError(f"{output} is one of the inputs; choose another name")
    if format in _TRACK_WRITERS:
        write_file(target, _TRACK_WRITERS[format]([Track.load(path) for path in given]))
        return {}
    if format not in ("boris", "megadetector"):
        raise InputError(f"there is no format {format!r} to export; choose from boris, megadetector, mot, via")
    if len(given) != 1:
        raise InputError(f"{len(given)} paths were given; name the one folder that holds all the results")
    if target.exists():
        raise InputError(f"{output} exists and may hold corrections; choose another name, or delete it")
    stored = StoredResults(given[0], footage)
    if format == "boris":
        content = boris.write_boris(stored.root.name, stored.each(lambda name, _: _observation(stored, name)))
    else:
        content = megadetector.write_megadetector(stored.each(_scanned), stored.problems, every_s)
    write_file(target, content)
    return stored.problems


def _observation(stored: StoredResults, name: str) -> boris.Observation:
    events = _events(stored.root / name)
    if not (seconds := max((event.end_s for event in events), default=0)) > 0:
        raise InputError("it has no timestamps; scan it again with --frame-rate")
    source = stored.source(name)
    return boris.Observation(name, source.as_posix() if source else name, seconds, events)


def _scanned(name: str, folder: Path) -> tuple[str, Series, list[EventRow]]:
    return name, Series.from_bytes((folder / SCAN_FILE).read_bytes()), _events(folder)


def _events(folder: Path) -> list[EventRow]:
    return read_events((folder / "events.csv").read_bytes())


def _listed(paths: Paths) -> list[str | Path]:
    return [paths] if isinstance(paths, str | Path) else list(paths)
