"""Where the windows of a picture lie."""

from dataclasses import dataclass

from wild_shared.settings import WINDOW


@dataclass(frozen=True)
class Grid:
    """Windows every `stride` pixels from the top left of a working picture, as far as they fit."""

    width: int
    height: int
    stride: int

    @property
    def rows(self) -> int:
        return (self.height - WINDOW) // self.stride + 1

    @property
    def columns(self) -> int:
        return (self.width - WINDOW) // self.stride + 1
