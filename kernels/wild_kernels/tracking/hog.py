"""Histograms of oriented gradients, in Felzenszwalb's 31-channel form."""

import cv2
import numpy as np

from wild_shared.records import Array

CELL = 4
_BINS = 18
_CAP = 0.2


def hog(pictures: Array) -> Array:
    """From grey [n, rows, columns] to [n, rows / CELL, columns / CELL, 32]. The last channel is the brightness."""
    count, rows, columns = pictures.shape
    cells = (count, rows // CELL, columns // CELL)
    grey = pictures.astype(np.float32)
    across, down = np.zeros_like(grey), np.zeros_like(grey)
    across[:, :, 1:-1], down[:, 1:-1] = grey[:, :, 2:] - grey[:, :, :-2], grey[:, 2:] - grey[:, :-2]
    strength, angle = cv2.cartToPolar(across.reshape(-1, columns), down.reshape(-1, columns))
    bins = (angle * (_BINS / (2 * np.pi)) + 0.5).astype(np.int32) % _BINS
    cell = (np.arange(count * rows) // CELL * cells[2])[:, None] + np.arange(columns) // CELL
    totals = np.bincount((cell * _BINS + bins).ravel(), strength.ravel(), np.prod(cells) * _BINS)
    signed = totals.astype(np.float32).reshape(*cells, _BINS)
    unsigned = signed[..., : _BINS // 2] + signed[..., _BINS // 2 :]

    # Each cell is normalised by each of the four 2x2 blocks that it lies in.
    energy = np.pad(np.einsum("...c,...c", unsigned, unsigned), ((0, 0), (1, 1), (1, 1)), "edge")
    blocks = (energy[:, 1:, 1:] + energy[:, 1:, :-1] + energy[:, :-1, 1:] + energy[:, :-1, :-1] + 1e3) ** -0.5
    both = np.concatenate([signed, unsigned], axis=-1)
    features = np.zeros((*cells, 32), np.float32)
    total = np.zeros_like(both)
    for place, norm in enumerate((blocks[:, 1:, 1:], blocks[:, 1:, :-1], blocks[:, :-1, 1:], blocks[:, :-1, :-1])):
        capped = np.minimum(both * norm[..., None], _CAP)
        total += capped
        features[..., 27 + place] = np.einsum("...c->...", capped[..., :_BINS]) / _BINS**0.5
    features[..., :27] = total / 2
    brightness = cv2.resize(grey.reshape(-1, columns), (cells[2], count * cells[1]), interpolation=cv2.INTER_AREA)
    brightness = brightness.reshape(cells)
    features[..., 31] = (brightness - brightness.mean((1, 2), keepdims=True)) / 128
    return features
