"""What the camera sees, in a few bytes a frame: enough to tell darkness, fog and a changed view from an empty nest."""

import numpy as np

from wild_shared.records import Array
from wild_shared.results.features import LAYOUT_SIDE

_ROWS_IN_CELL = 8


def cell_levels(luma: Array) -> Array:
    """The mean grey level of each cell, in 256ths, as [frame, row, column]. Only some rows are read."""
    count, height, width = luma.shape
    sampled = LAYOUT_SIDE * _ROWS_IN_CELL
    rows = luma[:, (2 * np.arange(sampled) + 1) * height // (2 * sampled)]
    strips = rows.reshape(count, LAYOUT_SIDE, _ROWS_IN_CELL, width).sum(axis=2, dtype=np.uint16)
    edges = np.arange(LAYOUT_SIDE + 1) * width // LAYOUT_SIDE
    sums = np.add.reduceat(strips, edges[:-1], axis=2, dtype=np.int32)
    return np.asarray(sums * (256 // _ROWS_IN_CELL) // np.diff(edges), "<i4")


def cell_detail(levels: Array) -> Array:
    """Four times how much brighter each cell is than its four neighbours, as [frame, cell]."""
    ring = np.clip(np.arange(-1, LAYOUT_SIDE + 1), 0, LAYOUT_SIDE - 1)
    padded = levels.take(ring, 1).take(ring, 2)
    around = padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]
    return np.asarray(4 * levels - around).reshape(len(levels), -1)


def describe_view(levels: Array, features: Array) -> None:
    """Fill in `layout`, `contrast` and `brightness`."""
    detail = cell_detail(levels)
    features["layout"] = np.packbits(detail > 0, axis=1)
    # The upper quartile passes over a burnt-in clock or a lamp, and over side bars and plain sky.
    quartile = 3 * LAYOUT_SIDE**2 // 4
    features["contrast"] = np.minimum(np.partition(np.abs(detail), quartile, axis=1)[:, quartile] // 4, 65535)
    features["brightness"] = levels.sum(axis=(1, 2)) // (256 * LAYOUT_SIDE**2)
