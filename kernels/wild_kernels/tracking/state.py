"""What every tracker is, and saving what it has learnt so that it can go on later."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from wild_kernels.tracking.frames import Frame, Rect
from wild_shared.records import Array


class Sighting(NamedTuple):
    rect: Rect | None
    """None while the animal is lost."""
    confidence: float


class Stateful:
    """Its state is its attributes that are arrays, numbers, other Statefuls or lists of those."""

    def state(self) -> dict[str, Array]:
        arrays = {
            name: np.array(v) for name, v in vars(self).items() if isinstance(v, np.ndarray | np.generic | float | int)
        }
        for prefix, part in self._parts():
            arrays |= {f"{prefix}.{name}": array for name, array in part.state().items()}
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Into an object that was built in the same way as the one saved."""
        for name, array in arrays.items():
            if "." not in name:
                setattr(self, name, array.copy() if array.ndim else array.item())
        for prefix, part in self._parts():
            part.restore({name.split(".", 1)[1]: a for name, a in arrays.items() if name.startswith(f"{prefix}.")})

    def _parts(self) -> Iterator[tuple[str, "Stateful"]]:
        for name, value in vars(self).items():
            for place, part in enumerate(value if isinstance(value, list) else [value]):
                if isinstance(part, Stateful):
                    yield f"{name}{place}", part


class Tracker(Stateful):
    """Built from a frame and the animal's rectangle in it."""

    def follow(self, frames: Iterable[Frame]) -> Iterator[Sighting]:
        """One sighting for each frame, in order. It may read some frames ahead, and can be called again with more."""
        raise NotImplementedError
