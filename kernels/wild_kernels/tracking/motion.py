"""Distance and speed along a track."""

from dataclasses import dataclass
from math import isnan
from typing import Self

import numpy as np

from wild_shared.records import Array
from wild_shared.results.smoothing import runs
from wild_shared.tracks import Track, frame_table

SMOOTHING = 2
"""Frames either side that a position is averaged with."""
SLACK = 0.04
"""Of the box's side. The path follows the centre on a leash this long, so that a resting animal covers no distance."""


@dataclass(frozen=True, eq=False)
class Motion:
    """A row for each row of the track. Nothing is counted across a stretch in which the animal is lost."""

    track: Track
    distance: Array
    """So far, in `unit`."""
    speed: Array
    """In `speed_unit`; NaN where this frame or the one before has no box."""
    unit: str

    @classmethod
    def of(cls, track: Track, px_per_m: float | None = None) -> Self:
        steps, centres = np.full(len(track.frames), np.nan), track.centres
        for start, stop in runs(track.found):
            slack = SLACK * float(np.median(np.sqrt(track.boxes[start:stop, 2:].prod(axis=1))))
            steps[start + 1 : stop] = _steps(centres[start:stop] @ [1, 1j], slack) / (px_per_m or 1)
        durations = np.diff(_clock(track), prepend=np.nan)
        speed = steps / np.where(durations > 0, durations, np.nan)
        return cls(track, np.nancumsum(steps), speed, "m" if px_per_m else "px")

    @property
    def clock(self) -> Array:
        """Seconds, or frames for footage that has no timestamps."""
        return _clock(self.track)

    @property
    def speed_unit(self) -> str:
        return f"{self.unit}/{'frame' if isnan(self.track.times[0]) else 's'}"

    def summary(self) -> dict[str, object]:
        moving = ~np.isnan(self.speed)
        time = np.diff(self.clock, prepend=np.nan)[moving].sum()
        undecoded = int(np.isnan(self.track.confidence).sum())
        return {
            "frames": len(self.speed),
            "found": int(self.track.found.sum()),
            "lost": int((~self.track.found).sum()) - undecoded,
            "undecoded": undecoded,
            "distance": round(float(self.distance[-1]), 3),
            "distance_unit": self.unit,
            "mean_speed": round(float(self.distance[-1] / time), 3) if time else None,
            "top_speed": round(float(self.speed[moving].max()), 3) if time else None,
            "speed_unit": self.speed_unit,
        }

    def to_csv(self) -> bytes:
        columns = ("frame", "time_s", f"distance_{self.unit}", f"speed_{self.speed_unit.replace('/', '_per_')}")
        values = np.column_stack([self.track.times, self.distance, self.speed]).round(4)
        return frame_table(columns, self.track.frames, values)


def _clock(track: Track) -> Array:
    return track.frames.astype(float) if isnan(track.times[0]) else track.times


def _steps(places: Array, slack: float) -> Array:
    """The lengths of the steps between places, which are complex numbers."""
    width = 2 * SMOOTHING + 1
    smooth = np.convolve(np.pad(places, SMOOTHING, "reflect", reflect_type="odd"), np.ones(width) / width, "valid")
    at, steps = complex(smooth[0]), []
    for place in smooth[1:].tolist():
        steps.append(max(abs(place - at) - slack, 0))
        at += (place - at) * steps[-1] / (steps[-1] + slack)
    return np.array(steps)
