"""`wild import`: labels in from other tools."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from wild.arguments import Paths, as_paths
from wild.results.bulk import in_bulk
from wild_shared.errors import InputError, LabelError
from wild_shared.files import write_file
from wild_shared.interchange.sheet import Choices, Sheet
from wild_shared.labels import EMPTY, PRESENT
from wild_shared.sources import find_sources

_FORMATS = ("boris", "coco", "cvat", "megadetector", "yolo")
"""Each has its reader in a module of its name, which is loaded only when it is needed."""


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


@in_bulk()
def import_labels(format: str, path: str | Path, footage: Paths, output: str | Path, **choices: Any) -> Imported:
    """Turn another tool's labels of `footage` into boxes.csv and presence.csv in `output`.

    `choices` are `labels`, `threshold`, `first_frame`, `complete` and `frame_rate`.
    """
    if format not in _FORMATS:
        raise InputError(f"there is no format {format!r} to import; choose from {', '.join(_FORMATS)}")
    if not Path(path).exists():
        raise InputError(f"{path} does not exist; check the path")
    sheet = Sheet(find_sources(as_paths(footage))[0], Choices(**choices))
    resolve_name(f"wild_shared.interchange.{format}:read_{format}")(Path(path), sheet)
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
