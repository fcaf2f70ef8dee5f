"""Batches: pictures of one size and colour matrix, packed as `colour.cl` reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from wild_kernels.scanning.grid import Grid
from wild_shared.records import Array
from wild_shared.video.picture import Colour, Picture

_MOST_FRAMES = 64
_MOST_PIXELS = 9 << 20
"""In a batch of several frames: enough to hide the cost of a launch, and few enough to stay in cache."""
_MOST_WINDOWS = 1 << 19
"""In a batch of several frames, so that at a small stride one still takes well under a second."""


def aligned_bytes(size: int) -> Array:
    """Memory that a CPU runtime can use where it is, without a copy."""
    raw = np.empty(size + 4096, np.uint8)
    start = -raw.ctypes.data % 4096
    return raw[start : start + size]


@dataclass(eq=False)
class Batch:
    grid: Grid
    colour: Colour
    halved: bool
    """The last two planes have half the size each way."""
    numbers: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        grid = self.grid
        self.pitch = -(-grid.width // 32) * 32
        chroma = ((grid.height + self.halved) >> self.halved, self.pitch >> self.halved)
        fitting = min(_MOST_PIXELS // (grid.width * grid.height), _MOST_WINDOWS // (grid.rows * grid.columns))
        self.capacity = 1 << (min(max(fitting, 1), _MOST_FRAMES).bit_length() - 1)
        luma_size = grid.height * self.pitch
        self._rows = aligned_bytes(self.capacity * (luma_size + 2 * chroma[0] * chroma[1])).reshape(self.capacity, -1)
        self._luma = self._rows[:, :luma_size].reshape(-1, grid.height, self.pitch)[..., : grid.width]
        self._chroma = self._rows[:, luma_size:].reshape(-1, 2, *chroma)[
            ..., : (grid.width + self.halved) >> self.halved
        ]

    def __len__(self) -> int:
        return len(self.numbers)

    def accepts(self, picture: Picture) -> bool:
        return len(self) < self.capacity and picture.colour == self.colour and picture.subsampled == self.halved

    def add(self, number: int, picture: Picture) -> None:
        place = len(self)
        self._luma[place], self._chroma[place, 0], self._chroma[place, 1] = picture.planes
        self.numbers.append(number)

    def picture(self, place: int) -> Picture:
        return Picture((self._luma[place], self._chroma[place, 0], self._chroma[place, 1]), self.colour)

    @property
    def luma(self) -> Array:
        """The first plane of each picture."""
        return self._luma[: len(self)]

    @property
    def content(self) -> Array:
        return self._rows[: len(self)]


def batched(pictures: Iterable[tuple[int, Picture]], grid: Grid) -> Iterator[Batch]:
    """Pack numbered pictures of the grid's size, in order."""
    batch = None
    for number, picture in pictures:
        if batch and not batch.accepts(picture):
            yield batch
            batch = None
        batch = batch or Batch(grid, picture.colour, picture.subsampled)
        batch.add(number, picture)
        if len(batch) == batch.capacity:
            yield batch
            batch = None
    if batch:
        yield batch
