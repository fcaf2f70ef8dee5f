"""A generated nest camera with a known script: swaying grass, changing light, and a bird that comes and goes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import cos, pi, sin
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from wild_shared.files import write_file
from wild_shared.records import Array
from wild_shared.results.smoothing import runs
from wild_shared.settings import Box
from wild_shared.video.writer import FAST, video_writer

Doing = Literal["sits", "leaves", "away", "flies past", "returns", "stands by"]
Script = Sequence[tuple[Doing, float]]
"""What the bird does, and for how many seconds."""

_SWAY_PHASES = 24
_NEST = (0.5, 0.62)
_PERCH = (0.8, 0.42)
_BIRD = 0.085
"""Half the bird's length, as a share of the picture's width."""


@dataclass(frozen=True)
class _Pose:
    x: float
    y: float
    facing: int
    wings: float | None
    """How far they are raised, from -1 to 1; None when folded."""


class NestScene:
    """`noise` is the sensor's, in grey levels. A `calm` scene has no wind and steady light."""

    def __init__(
        self,
        script: Script,
        size: tuple[int, int] = (480, 320),
        *,
        seed: int = 0,
        noise: float = 3,
        calm: bool = False,
    ) -> None:
        self.size = width, height = size
        self._script = script
        self._starts = np.cumsum([0, *(seconds for _, seconds in script)])
        self._calm = calm
        self._radius = _BIRD * width
        # The place is always the same; the seed changes only the day's light and noise.
        self._grounds = _grounds(size, np.random.default_rng(7), 1 if calm else _SWAY_PHASES)
        rng = np.random.default_rng(seed)
        self._phase = rng.uniform(0, 2 * pi)
        self._noise = (
            (128 + noise * rng.standard_normal((height + 61, width + 61, 1), np.float32)).astype(np.uint8).repeat(3, 2)
        )

    @property
    def seconds(self) -> float:
        return float(self._starts[-1])

    @property
    def nest(self) -> Box:
        x, y, r = _NEST[0] * self.size[0], _NEST[1] * self.size[1], self._radius
        return Box(round(x - r), round(y - 0.8 * r), round(2 * r), round(1.5 * r))

    def acts(self) -> list[tuple[Doing, float, float]]:
        """The script with each act's start and end."""
        return [
            (doing, *times) for (doing, _), times in zip(self._script, pairwise(self._starts.tolist()), strict=True)
        ]

    def box(self, time: float) -> Box | None:
        """Around the bird, while the middle of its body is in the picture."""
        pose = self._pose(time)
        if pose is None or not (0 <= pose.x < self.size[0] and 0 <= pose.y < self.size[1]):
            return None
        r, reach = self._radius, 0.8 if pose.wings is None else 1.1
        left, top = max(round(pose.x - 1.35 * r), 0), max(round(pose.y - reach * r), 0)
        right, bottom = min(round(pose.x + 1.35 * r), self.size[0]), min(round(pose.y + 0.7 * reach * r), self.size[1])
        return Box(left, top, right - left, bottom - top)

    def picture(self, time: float) -> Array:
        picture = self._grounds[int(time * 10) % len(self._grounds)].copy()
        if pose := self._pose(time):
            _draw_bird(picture, pose, self._radius)
        light = 1 if self._calm else 0.92 + 0.13 * sin(time / 3.1 + self._phase) + 0.08 * sin(time / 47 + self._phase)
        top, left = int(time * 1009) % 61, int(time * 613) % 59
        noise = self._noise[top : top + self.size[1], left : left + self.size[0]]
        return cv2.addWeighted(picture, light, noise, 1, -128)

    def film(
        self,
        path: Path,
        rate: float = 10,
        options: Mapping[str, str] = FAST,
        effect: Callable[[Array, float], Array] | None = None,
    ) -> Path:
        """Write the whole script as H.264. `effect` may alter each picture, given its time."""
        with video_writer(path, self.size, rate, options) as write:
            for time in (np.arange(round(self.seconds * rate)) / rate).tolist():
                write(effect(self.picture(time), time) if effect else self.picture(time), time)
        return path

    def write_labels(self, folder: Path, rate: float = 10, boxes: int = 10) -> tuple[Path, Path]:
        """`boxes.csv` for a few frames and `presence.csv` for all, as a researcher would give them."""
        found = [self.box(frame / rate) for frame in range(round(self.seconds * rate))]
        present = np.array([box is not None for box in found])
        frames = np.flatnonzero(present)[((np.arange(boxes) + 0.5) * present.sum() / boxes).astype(int)]
        tables = {
            "boxes.csv": ["frame,x,y,w,h", *(",".join(map(str, (frame, *found[frame]))) for frame in frames)],
            "presence.csv": ["start_frame,end_frame", *(f"{start},{stop - 1}" for start, stop in runs(present))],
        }
        for name, lines in tables.items():
            write_file(folder / name, "".join(f"{line}\n" for line in lines).encode())
        return folder / "boxes.csv", folder / "presence.csv"

    def _pose(self, time: float) -> _Pose | None:
        act = min(int(np.searchsorted(self._starts, time + 1e-9, "right")) - 1, len(self._script) - 1)
        doing, seconds = self._script[act]
        done = (time - self._starts[act]) / seconds
        (x, y), facing, wings = _NEST, 1, sin(time * 23)
        if doing == "away":
            return None
        if doing in ("sits", "stands by"):
            x, y = _NEST if doing == "sits" else _PERCH
            fidget = 0 if self._calm else 0.004 * sin(time * 0.9)
            return _Pose((x + fidget) * self.size[0], y * self.size[1], 1 if self._calm or time % 14 < 9 else -1, None)
        if doing == "flies past":
            x, y, facing = 1 - done, 0.28 + 0.08 * cos(done * pi), -1
        else:
            way = done if doing == "leaves" else 1 - done
            x, y = x + way * (0.5 if doing == "leaves" else -0.5), y - 0.42 * way
        return _Pose(x * self.size[0], y * self.size[1], facing, wings)


def _draw_bird(picture: Array, pose: _Pose, radius: float) -> None:
    """A tern: white body, grey wing, black cap, yellow bill."""

    def at(*points: tuple[float, float]) -> Array:
        return np.rint(
            [(16 * (pose.x + pose.facing * x * radius), 16 * (pose.y + y * radius)) for x, y in points]
        ).astype(np.int32)

    def oval(x: float, y: float, across: float, down: float, colour: tuple[int, int, int]) -> None:
        axes = round(16 * across * radius), round(16 * down * radius)
        cv2.ellipse(picture, at((x, y))[0].tolist(), axes, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, 4)

    def shape(colour: tuple[int, int, int], *points: tuple[float, float]) -> None:
        cv2.fillPoly(picture, [at(*points)], colour, cv2.LINE_AA, 4)

    shape((215, 218, 222), (-0.5, -0.2), (-1.35, -0.25), (-1.1, -0.02), (-1.3, 0.12), (-0.5, 0.25))
    oval(0, 0.08, 0.85, 0.45, (238, 238, 234))
    if pose.wings is None:
        shape((150, 158, 170), (0.4, -0.12), (-0.1, -0.36), (-1.2, -0.2), (-0.3, 0.25), (0.25, 0.15))
    else:
        shape((150, 158, 170), (0.45, 0), (0.3, -0.55 * pose.wings - 0.2), (-0.6, -0.9 * pose.wings - 0.2), (-0.4, 0.1))
    oval(0.68, -0.4, 0.33, 0.31, (242, 242, 238))
    oval(0.63, -0.56, 0.31, 0.18, (24, 24, 28))
    shape((232, 178, 40), (0.95, -0.46), (1.35, -0.34), (0.95, -0.3))


def _grounds(size: tuple[int, int], rng: np.random.Generator, phases: int) -> list[Array]:
    """Sand, pebbles and a scrape with eggs, under grass at each phase of its sway."""
    width, height = size
    unit = width / 480
    ground = np.full((height, width, 3), (168, 150, 118), np.float32)
    for cells, strength in ((6, 16), (30, 10), (160, 9)):
        ground += cv2.resize(rng.normal(0, strength, (cells, cells)), size, interpolation=cv2.INTER_CUBIC)[..., None]
    sand = ground.clip(0, 255).astype(np.uint8)
    for x, y, radius, tilt, shade in rng.uniform((0, 0, 1.5, 0, 70), (width, height, 6, 180, 215), (170, 5)).tolist():
        pebble = ((x, y), (2.6 * radius * unit, 1.8 * radius * unit), tilt)
        cv2.ellipse(sand, pebble, (shade, shade * 0.96, shade * 0.9), cv2.FILLED, cv2.LINE_AA)
    x, y = _NEST[0] * width, _NEST[1] * height + 8 * unit
    cv2.ellipse(sand, ((x, y), (76 * unit, 36 * unit), 0), (122, 106, 82), cv2.FILLED, cv2.LINE_AA)
    for across, tilt in ((-8, 20), (8, -25)):
        cv2.ellipse(
            sand, ((x + across * unit, y), (16 * unit, 11 * unit), tilt), (192, 180, 150), cv2.FILLED, cv2.LINE_AA
        )

    tufts = rng.uniform((0, 0.15 * height), (width, 1.1 * height), (16, 2))
    blades = np.hstack([tufts.repeat(12, 0), rng.uniform((-0.6, 25, 0, 0.6), (0.6, 70, 1.5, 1.2), (192, 4))])
    grounds = []
    for phase in range(phases):
        grounds.append(sand.copy())
        for x, y, lean, length, lag, green in blades.tolist():
            bend = lean + 0.22 * sin(2 * pi * phase / phases + lag)
            blade = [(x + bend * length * unit * part**2, y - length * unit * part) for part in (0, 0.4, 0.7, 1)]
            colour = (84 * green, 116 * green, 52 * green)
            cv2.polylines(
                grounds[-1],
                [np.rint(np.multiply(blade, 16)).astype(np.int32)],
                False,
                colour,
                max(round(1.4 * unit), 1),
                cv2.LINE_AA,
                4,
            )
    return grounds
