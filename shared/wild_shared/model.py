"""The model file: the network of Table I with its working scale, calibration and lineage."""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from operator import not_
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from wild_shared.errors import ModelError
from wild_shared.files import sha256, write_file
from wild_shared.records import Array, Record, pack, unpack
from wild_shared.settings import Scale

_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Width = Annotated[int, Field(ge=1, le=32)]
Widths = tuple[Width, Width, Width, Width]
TABLE_I: Widths = (6, 7, 10, 5)
"""Filters in each of the four convolutions."""
LEAK = 0.01
DEVIATION_FLOOR = 4.0
"""Grey levels added to a window's deviation before dividing by it, so that flat sky does not become noise."""
MEMORY_SIDE = 64
MOST_VIEWS = 256
LIKE_THE_BOXES = 0.75
"""A place that was never seen empty scores as part of the animal, but under this share of the boxed frames' median."""
MAX_MODEL_BYTES = 64 << 20
MAX_WEIGHT = 1e3
"""Keeps every sum in the network finite in float32."""


def weight_shapes(widths: Widths) -> dict[str, tuple[int, ...]]:
    """Every tensor of the network, in the order of `Network.flat`. Filters are [out, in, row, column]."""
    shapes: dict[str, tuple[int, ...]] = {}
    layers = zip(
        ("conv1", "conv2", "conv3", "conv4", "dense"), (3, *widths), (*widths, 2), (5, 3, 3, 3, 4), strict=True
    )
    for name, inputs, outputs, side in layers:
        shapes[f"{name}.weight"] = (outputs, inputs, side, side)
        shapes[f"{name}.bias"] = (outputs,)
    return shapes


@dataclass(frozen=True, eq=False)
class Network:
    """Weights alone: all of a model that a volunteer gets."""

    widths: Widths
    weights: dict[str, Array]

    @classmethod
    def from_flat(cls, widths: Widths, flat: Array) -> Self:
        shapes = weight_shapes(widths)
        parts = np.split(flat.astype(np.float32), np.cumsum([prod(shape) for shape in shapes.values()])[:-1])
        return cls(widths, {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)})

    def flat(self) -> Array:
        return np.concatenate([self.weights[name].ravel() for name in weight_shapes(self.widths)])

    def to_bytes(self) -> bytes:
        """A model file with nothing but the weights in it; `Model.from_bytes` reads it."""
        return Model(self).to_bytes()

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of `to_bytes`."""
        return sha256(self.to_bytes())


class Calibration(Record):
    """How the merge reads a frame's strongest region; see `results.presence`.

    A field that is added must be left out while unset: the defaults are part of `Network.to_bytes`, and so of its name.
    """

    threshold: float = Field(
        0.0, ge=-128, le=128, description="The score at which present and absent are equally likely."
    )
    spread: float = Field(1.0, ge=0.01, description="The change of score that multiplies the odds by e.")
    typical: float = Field(0.0, description="Reached by nine in ten occupied training frames; with a blind spot, half.")
    animal_size: float = Field(32.0, gt=0, description="The longer side of the typical box, in unscaled pixels.")
    contrast: float = Field(1.0, ge=0, description="Of the plainest training video, in grey levels.")
    clarity: float = Field(
        0, ge=0, exclude_if=not_, description="The least contrast of a training video, as a share of its brightness."
    )
    sides: tuple[Annotated[int, Field(ge=1)], ...] = Field(
        (), max_length=MOST_VIEWS, exclude_if=not_, description="The training videos' longer sides, in working pixels."
    )
    doubt: float = Field(0, ge=0, exclude_if=not_, description="How far under the threshold absence is still unsure.")
    blind_spot: bool = Field(False, description="Training never showed the place where the animal sits without it.")
    views: tuple[Annotated[str, Field(pattern="^[0-9a-f]{128}$")], ...] = Field(
        (), max_length=MOST_VIEWS, description="Layouts of training frames, each followed by its most marked cells."
    )


@dataclass(frozen=True, eq=False)
class Memory:
    """Small crops of the footage trained on, which refinement rehearses. Volunteers never get them."""

    animals: Array = field(default_factory=lambda: np.zeros((0, MEMORY_SIDE, MEMORY_SIDE, 4), np.uint8))
    """RGB, with the animal's outline as a fourth channel where it is known."""
    grounds: Array = field(default_factory=lambda: np.zeros((0, MEMORY_SIDE, MEMORY_SIDE, 3), np.uint8))


class _Header(Record):
    format: Literal["model/1"]
    widths: Widths
    scale: Scale
    calibration: Calibration
    lineage: tuple[_Digest, ...]
    trained_on: dict[_Digest, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Model:
    network: Network
    scale: float = 1.0
    calibration: Calibration = field(default_factory=Calibration)
    lineage: tuple[str, ...] = ()
    """Digests of the networks that this one was continued from, oldest first."""
    memory: Memory = field(default_factory=Memory)
    trained_on: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The frames that it learnt from, by the digest of their video's index."""

    def to_bytes(self) -> bytes:
        header = _Header(
            format="model/1",
            widths=self.network.widths,
            scale=self.scale,
            calibration=self.calibration,
            lineage=self.lineage,
            trained_on=self.trained_on,
        )
        crops = {f"memory.{name}": crops for name, crops in vars(self.memory).items() if len(crops)}
        return pack(header, self.network.weights | crops)

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "the file") -> Self:
        """Raises ModelError unless `content` is a whole, finite model."""
        try:
            if len(content) > MAX_MODEL_BYTES:
                raise ValueError(f"it is over {MAX_MODEL_BYTES >> 20} MiB")
            header, arrays = unpack(content, _Header)
            weights = {key: _weight(arrays, key, shape) for key, shape in weight_shapes(header.widths).items()}
            memory = Memory(**{name: _crops(arrays, f"memory.{name}", none) for name, none in vars(Memory()).items()})
        except ValueError as error:
            raise ModelError(f"{name} is not a Wildgrid model ({error}); make one with `wild train`") from error
        return cls(
            Network(header.widths, weights), header.scale, header.calibration, header.lineage, memory, header.trained_on
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with Path(path).open("rb") as file:
                return cls.from_bytes(file.read(MAX_MODEL_BYTES + 1), str(path))
        except OSError as error:
            raise ModelError(f"cannot read the model {path} ({error.strerror}); make one with `wild train`") from error

    def save(self, path: str | Path) -> None:
        write_file(Path(path), self.to_bytes(), durable=True)


def _weight(arrays: dict[str, Array], name: str, shape: tuple[int, ...]) -> Array:
    array = arrays.get(name)
    if array is None or array.shape != shape or array.dtype != np.float32:
        raise ValueError(f"{name} should be float32 of shape {shape}")
    if not (np.abs(array) <= MAX_WEIGHT).all():
        raise ValueError(f"{name} holds values that are not finite or are over {MAX_WEIGHT:g}")
    return array


def _crops(arrays: dict[str, Array], name: str, none: Array) -> Array:
    crops = arrays.get(name, none)
    if crops.shape[1:] != none.shape[1:] or crops.dtype != none.dtype:
        raise ValueError(f"{name} should be bytes of shape [n, {MEMORY_SIDE}, {MEMORY_SIDE}, {none.shape[-1]}]")
    return crops
