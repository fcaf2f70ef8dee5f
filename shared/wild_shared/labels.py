"""What a person has said about a video: boxes around the animal, and when it is there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wild_shared.errors import LabelError
from wild_shared.paths import Parts, path_parts, tails
from wild_shared.records import Array
from wild_shared.settings import MAX_SIDE, Box, cut_to_picture
from wild_shared.tables import Row, read_table
from wild_shared.video.index import VideoIndex

UNKNOWN, EMPTY, PRESENT = -1, 0, 1
_LEAST_INSIDE = 0.75
"""The share of a box that must lie in the picture. The rest is cut off."""
_ANSWERS = {"1": PRESENT, "true": PRESENT, "yes": PRESENT, "0": EMPTY, "false": EMPTY, "no": EMPTY}
_LIKE_PRESENT = ("animal", "bird", "in_view", "label", "occupied", "on_nest", "seen", "state", "status", "visible")


@dataclass(frozen=True, eq=False)
class Labels:
    presence: Array
    """UNKNOWN, EMPTY or PRESENT for each frame."""
    boxes: dict[int, list[Box]] = field(default_factory=dict)
    """Every animal in each of some frames."""


def read_labels(videos: dict[Path, VideoIndex], boxes: Sequence[Path], presence: Sequence[Path]) -> dict[Path, Labels]:
    """Labels for each video. A kind of table comes once for each video, in order, or has a `video` column."""
    labels = {path: Labels(np.full(index.frame_count, UNKNOWN, np.int8)) for path, index in videos.items()}
    for path, header, rows in _tables(list(videos), presence, ("start_frame", "end_frame"), "--presence"):
        if not (partial := "present" in header):
            _require_no_other_answers(rows)
        _add_presence(labels[path].presence, rows, partial=partial)
    for path, _, rows in _tables(list(videos), boxes, ("frame", "x", "y", "w", "h"), "--boxes"):
        for row in rows:
            _add_box(labels[path], row, videos[path].stream.size)
    for video in labels.values():
        video.boxes.update({frame: sorted(set(found)) for frame, found in video.boxes.items()})
    return labels


def _tables(
    videos: list[Path], tables: Sequence[Path], columns: Sequence[str], option: str
) -> list[tuple[Path, list[str], list[Row]]]:
    shares, by_tail = [], defaultdict(list)
    for video in videos:
        for tail in tails(path_parts(str(video.absolute()))):
            by_tail[tail].append(video)
    for place, table in enumerate(tables):
        header, rows = read_table(table, columns)
        if "video" in header:
            by_video: dict[Path, list[Row]] = {}
            for row in rows:
                by_video.setdefault(_named_video(row, by_tail), []).append(row)
            shares += [(video, header, own) for video, own in by_video.items()]
        elif len(tables) == len(videos):
            shares.append((videos[place], header, rows))
        else:
            raise LabelError(
                f"give {option} once for each of the {len(videos)} videos, or add a video column to {table}"
            )
    return shares


def _named_video(row: Row, by_tail: dict[Parts, list[Path]]) -> Path:
    name = row.cells.get("video", "")
    matches = by_tail.get(path_parts(name), [])
    if len(matches) != 1:
        raise row.error(f"{name!r} is the end of {len(matches)} of the videos' paths; it should name exactly one")
    return matches[0]


def _frame(row: Row, column: str, count: int) -> int:
    frame = row.whole_number(column)
    if not 0 <= frame < count:
        raise row.error(f"{column} is {frame}, but the video has frames 0 to {count - 1}; frames count from 0")
    return frame


def _require_no_other_answers(rows: list[Row]) -> None:
    """Without a column `present` every row means present, which another column must not seem to deny."""
    for row in rows:
        for column, cell in row.cells.items():
            word = cell.lower().removesuffix(".0")
            if word == "absent" or (column in _LIKE_PRESENT and word in ("0", "false", "no", "off", "empty")):
                raise row.error(f"{column} is {cell!r}, but each row counts as present; add a `present` of 1 or 0")


def _add_presence(presence: Array, rows: list[Row], *, partial: bool) -> None:
    for row in rows:
        start, end = (_frame(row, column, len(presence)) for column in ("start_frame", "end_frame"))
        answer = _ANSWERS.get(row.cells.get("present", "").lower().removesuffix(".0")) if partial else PRESENT
        if answer is None:
            raise row.error(f"present is {row.cells.get('present', '')!r}; it should be 1 or 0")
        if end < start:
            raise row.error(f"the range ends at {end}, before it starts at {start}; swap them")
        if (presence[start : end + 1] == 1 - answer).any():
            raise row.error("the range overlaps one that says the opposite; correct one of them")
        presence[start : end + 1] = answer
    if not partial:
        presence[presence == UNKNOWN] = EMPTY


def _add_box(labels: Labels, row: Row, size: tuple[int, int]) -> None:
    frame = _frame(row, "frame", len(labels.presence))
    x, y = (round(row.number(column, lambda place: place <= MAX_SIDE)) for column in "xy")
    w, h = (round(row.number(column, lambda length: 2 <= length <= MAX_SIDE)) for column in "wh")
    if min(w, h) < 2:
        raise row.error(f"the box is {w}x{h}; w and h are its width and height in pixels, at least 2")
    if not (box := cut_to_picture((x, y, w, h), size, _LEAST_INSIDE)):
        raise row.error(
            f"the box {x},{y},{w},{h} is outside the {size[0]}x{size[1]} picture; give x,y,w,h in its pixels"
        )
    if labels.presence[frame] == EMPTY:
        raise row.error(f"frame {frame} has a box, but the presence table says it is empty; correct one of them")
    labels.presence[frame] = PRESENT
    labels.boxes.setdefault(frame, []).append(box)
