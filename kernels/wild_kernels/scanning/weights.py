"""A network's weights in the form and order that `scan.cl` reads them."""

from itertools import accumulate

import numpy as np

from wild_shared.model import Network
from wild_shared.records import Array

# The finite points of winograd.cl, each with the factor that its input transform leaves out.
_EIGHT_POINTS = ((0, 1), (1, -2 / 9), (-1, -2 / 9), (2, 1 / 90), (-2, 1 / 90), (0.5, 32 / 45), (-0.5, 32 / 45))
_SIX_POINTS = ((0, 1 / 4), (1, -1 / 6), (-1, -1 / 6), (2, 1 / 24), (-2, 1 / 24))
_NEGLIGIBLE = 2.0**-30
"""Smaller weights become zero: their products could be denormal, which some devices flush and others do not."""


def pack_weights(network: Network) -> tuple[Array, dict[str, int]]:
    """One float32 array, and the offset of each part by its name in the kernel."""
    w = {name: array.astype(np.float64) for name, array in network.weights.items()}
    first = w["conv1.weight"]
    parts = {
        "FILTERS_1": _at_points(first, _EIGHT_POINTS).transpose(0, 3, 2, 1),
        "FILTER_SUMS_1": np.cumsum(first.reshape(len(first), -1), axis=1)[:, -1],
        "BIASES_1": w["conv1.bias"],
        "FILTERS_2": _at_points(_at_points(w["conv2.weight"], _SIX_POINTS), _SIX_POINTS).transpose(0, 1, 3, 2),
        "BIASES_2": w["conv2.bias"],
        "FILTERS_3": _at_points(_at_points(w["conv3.weight"], _SIX_POINTS), _SIX_POINTS).transpose(0, 1, 3, 2),
        "BIASES_3": w["conv3.bias"],
        "FILTERS_4": w["conv4.weight"].transpose(2, 1, 3, 0),
        "BIASES_4": w["conv4.bias"],
        "DENSE": (w["dense.weight"][1] - w["dense.weight"][0]).transpose(1, 2, 0),
        "DENSE_BIAS": np.diff(w["dense.bias"]),
    }
    packed = np.concatenate([part.ravel() for part in parts.values()])
    offsets = accumulate((part.size for part in parts.values()), initial=0)
    return np.where(np.abs(packed) < _NEGLIGIBLE, 0, packed).astype(np.float32), dict(zip(parts, offsets, strict=False))


def _at_points(filters: Array, points: tuple[tuple[float, float], ...]) -> Array:
    """Evaluate the last axis as a polynomial at each point and at infinity, giving a new first axis.

    Summed term by term: a matrix product would round differently from one machine to the next.
    """
    taps = np.moveaxis(filters, -1, 0)
    values = [factor * sum(tap * float(point) ** power for power, tap in enumerate(taps)) for point, factor in points]
    return np.stack([*values, taps[-1]])
