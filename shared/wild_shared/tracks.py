"""One animal's path through a video, and its file: `frame,time_s,x,y,w,h,confidence`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, isnan, nan
from operator import ge
from pathlib import Path
from typing import Self

import numpy as np

from wild_shared.errors import LabelError
from wild_shared.files import write_file
from wild_shared.records import Array
from wild_shared.settings import MAX_SIDE
from wild_shared.tables import Row, read_table, read_text

COLUMNS = ("frame", "time_s", "x", "y", "w", "h", "confidence")
_DECIMALS = (3, 1, 1, 1, 1, 2)
_MOST = {"time_s": inf, **dict.fromkeys("xywh", MAX_SIDE), "confidence": 1}
_AS_WRITTEN = re.compile(",".join(COLUMNS) + r"\r?\n((?:[0-9]{1,9}(?:,(?:-?[0-9]{1,9}\.[0-9]++)?){6}\r?\n)++)")
_BLANKS = ("", "na", "nan")


@dataclass(frozen=True, eq=False)
class Track:
    """A row for each frame. NaN stands for an empty cell."""

    frames: Array
    """Ascending."""
    times: Array
    """Seconds; NaN if the footage has no timestamps."""
    boxes: Array
    """[row, (x, y, w, h)] in pixels from 0; NaN while the animal is lost."""
    confidence: Array
    """From 0 to 1; NaN where the frame could not be decoded, so that nothing is known."""

    @classmethod
    def of(cls, frames: Array, values: Array) -> Self:
        """From the columns after `frame`, rounded as the file rounds them."""
        rounded = np.stack([values[:, place].round(decimals) for place, decimals in enumerate(_DECIMALS)], axis=1)
        return cls(frames, rounded[:, 0], rounded[:, 1:5], rounded[:, 5])

    @property
    def found(self) -> Array:
        """Whether each row has a box."""
        return np.asarray(~np.isnan(self.boxes[:, 0]))

    @property
    def centres(self) -> Array:
        return np.asarray(self.boxes[:, :2] + self.boxes[:, 2:] / 2)

    def to_csv(self) -> bytes:
        return frame_table(COLUMNS, self.frames, np.column_stack([self.times, self.boxes, self.confidence]))

    def save(self, path: str | Path) -> None:
        write_file(Path(path), self.to_csv())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a track's file, also after a spreadsheet has sorted or saved it. Raises LabelError."""
        if (table := _as_written(read_text(Path(path)))) is not None:
            return cls.of(table[:, 0].astype(int), table[:, 1:])
        _, rows = read_table(Path(path), COLUMNS)
        by_frame: dict[int, list[float]] = {}
        for row in rows:
            frame = row.whole_number("frame")
            if frame < 0 or frame in by_frame:
                raise row.error(f"frame {frame} is negative or repeated; a track has one row for each frame, from 0")
            by_frame[frame] = _values(row)
        if not by_frame:
            raise LabelError(f"{path} has no rows; make it again with `wild track`")
        frames = sorted(by_frame)
        return cls.of(np.array(frames), np.array([by_frame[frame] for frame in frames]))


def frame_table(columns: Sequence[str], frames: Array, values: Array) -> bytes:
    """CSV with a row of numbers for each frame, in which NaN is empty."""
    rows = (
        ",".join([str(frame), *("" if isnan(value) else str(value + 0.0) for value in row)])
        for frame, row in zip(frames.tolist(), values.tolist(), strict=True)
    )
    return "\n".join([",".join(columns), *rows, ""]).encode()


def _as_written(text: str) -> Array | None:
    """The numbers of a sound file that nobody has edited, at once. Any other is read row by row."""
    if not (body := _AS_WRITTEN.fullmatch(text)):
        return None
    table = np.array([float(cell or nan) for cell in ",".join(body[1].split()).split(",")]).reshape(-1, len(COLUMNS))
    boxes, confidence = table[:, 2:6], table[:, 6]
    boxed = np.isnan(boxes).all(1) | (~np.isnan(boxes).any(1) & (boxes[:, 2:] > 0).all(1))
    sound = boxed.all() and (np.diff(table[:, 0]) > 0).all() and not ((confidence < 0) | (confidence > 1)).any()
    return table if sound else None


def _values(row: Row) -> list[float]:
    values = [
        nan if row.cells.get(name, "").lower() in _BLANKS else row.number(name, partial(ge, most))
        for name, most in _MOST.items()
    ]
    box = values[1:5]
    if not all(map(isnan, box)) and (any(map(isnan, box)) or min(box[2:]) <= 0):
        raise row.error("the box is incomplete or has no size; fill in x, y, w and h, or leave all four empty")
    if values[5] < 0 or values[5] > 1:
        raise row.error(f"confidence is {values[5]:g}; it should be from 0 to 1")
    return values
