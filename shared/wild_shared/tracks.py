"""One animal's path through a video, and its file: `frame,time_s,x,y,w,h,confidence`."""

from dataclasses import dataclass
from math import isnan, nan
from pathlib import Path
from typing import Self

import numpy as np

from wild_shared.errors import LabelError
from wild_shared.files import write_file
from wild_shared.records import Array
from wild_shared.tables import Row, read_table

COLUMNS = ("frame", "time_s", "x", "y", "w", "h", "confidence")
_DECIMALS = (3, 1, 1, 1, 1, 2)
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
        values = np.column_stack([self.times, self.boxes, self.confidence]).tolist()
        rows = (
            ",".join([str(frame), *("" if isnan(value) else str(value + 0.0) for value in row)])
            for frame, row in zip(self.frames.tolist(), values, strict=True)
        )
        return "\n".join([",".join(COLUMNS), *rows, ""]).encode()

    def save(self, path: str | Path) -> None:
        write_file(Path(path), self.to_csv())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a track's file, also after a spreadsheet has sorted or saved it. Raises LabelError."""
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


def _values(row: Row) -> list[float]:
    values = [nan if row.cells.get(name, "").lower() in _BLANKS else row.number(name) for name in COLUMNS[1:]]
    box = values[1:5]
    if not all(map(isnan, box)) and (any(map(isnan, box)) or min(box[2:]) <= 0):
        raise row.error("the box is incomplete or has no size; fill in x, y, w and h, or leave all four empty")
    if values[5] < 0 or values[5] > 1:
        raise row.error(f"confidence is {values[5]:g}; it should be from 0 to 1")
    return values
