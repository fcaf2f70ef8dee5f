"""What a scan measures in each frame, and the result of one unit."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np

from wild_shared.errors import ResultError
from wild_shared.files import sha256
from wild_shared.records import Array

ARITHMETIC = 1
"""Raised by any change to the bits of a result. Only results of one version are compared or merged."""
REGIONS = 3
SCORE_UNIT = 256
"""Steps in one unit of log-odds."""
LAYOUT_SIDE = 16

REGION = np.dtype([("x", "<u2"), ("y", "<u2"), ("w", "<u2"), ("h", "<u2"), ("centre", "<u2", 2), ("score", "<i2")])
"""A patch of strong windows and its centre of weight, in unscaled pixels. An unused slot is all zeros."""

FEATURES = np.dtype(
    [
        ("red", "<i8"),
        ("regions", REGION, (REGIONS,)),  # strongest first
        ("layout", "u1", (LAYOUT_SIDE**2 // 8,)),  # a bit for each cell: brighter than the cells around it
        ("contrast", "<u2"),  # fine detail, in 256ths of a grey level
        ("brightness", "u1"),
        ("decoded", "u1"),  # 0: the frame could not be read, and every other field is 0
    ]
)

_HEADER = struct.Struct("<4sH?x32s")
_MAGIC = b"WGR1"


def result_size(rows: int) -> int:
    """The exact length of a result of `rows` frames."""
    return _HEADER.size + rows * FEATURES.itemsize


@dataclass(frozen=True, eq=False)
class ScanResult:
    features: Array
    """A row of FEATURES for each wanted frame of the slice."""
    digest: bytes
    """SHA-256 over every window's raw score and pixel sums: it cannot be made without doing the work."""
    arithmetic: int = ARITHMETIC
    mismatch: bool = False
    """Frames that the index promised did not come out; a wider cut (`spans.widen`) may recover them."""

    def to_bytes(self) -> bytes:
        return _HEADER.pack(_MAGIC, self.arithmetic, self.mismatch, self.digest) + self.features.tobytes()

    @property
    def fingerprint(self) -> str:
        """Equal for two results exactly when they agree in digest and in every feature."""
        return sha256(self.to_bytes())

    @classmethod
    def from_bytes(cls, content: bytes, rows: int) -> Self:
        """Raises ResultError unless `content` is a well-formed result for `rows` frames."""
        if len(content) != result_size(rows):
            raise ResultError(f"the result has {len(content)} bytes where {rows} frames take {result_size(rows)}")
        magic, arithmetic, mismatch, digest = _HEADER.unpack_from(content)
        features = np.frombuffer(content, FEATURES, offset=_HEADER.size)
        if magic != _MAGIC:
            raise ResultError("the result is not in Wildgrid's format; upgrade wild-client")
        if (features["decoded"] > 1).any() or (features["red"] < 0).any():
            raise ResultError("the result holds values that no scan gives; run `wild devices` to test the machine")
        return cls(features, digest, arithmetic, mismatch)
