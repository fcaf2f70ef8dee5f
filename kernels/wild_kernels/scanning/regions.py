"""The strongest regions of a frame: connected patches of windows that favour the animal."""

import cv2
import numpy as np

from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.pixels import WHOLE
from wild_shared.records import Array
from wild_shared.results.features import REGION, REGIONS, SCORE_UNIT
from wild_shared.settings import WINDOW

IGNORED = -127 * WHOLE
"""The score of a masked window, and the lowest that the kernel gives."""


def strongest_regions(scores: Array, grid: Grid, source_size: tuple[int, int]) -> Array:
    """REGION records as [frame, rank], from scores as [frame, row, column].

    A frame in which no window favours the animal still has a region: its best window, with a score below zero.
    """
    count, rows, columns = scores.shape
    floor = np.clip(scores.max(axis=(1, 2), keepdims=True), IGNORED + 1, 1)
    # Frames are labelled in one go, stacked with an empty row between them.
    strong = np.zeros((count, rows + 1, columns), np.uint8)
    chosen = np.greater_equal(scores, floor, out=strong[:, :rows].view(bool))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(strong.reshape(-1, columns), connectivity=8)
    peaks = np.full(len(boxes), IGNORED, np.int32)
    np.maximum.at(peaks, labels.reshape(strong.shape)[:, :rows][chosen], scores[chosen])
    left, top, across, down, windows = boxes[1:].T.astype(np.int64)
    frame, top = np.divmod(top, rows + 1)

    found = np.zeros(len(frame), REGION)
    for start, length, first, many, source, working in (
        ("x", "w", left, across, source_size[0], grid.width),
        ("y", "h", top, down, source_size[1], grid.height),
    ):
        found[start] = first * grid.stride * source // working
        found[length] = -(-((first + many - 1) * grid.stride + WINDOW) * source // working) - found[start]
    found["score"] = peaks[1:] // (WHOLE // SCORE_UNIT)
    found["windows"] = np.minimum(windows, 65535)

    order = np.lexsort((down, across, left, top, -windows, -peaks[1:], frame))
    rank = np.arange(len(order)) - np.searchsorted(frame[order], frame[order])
    kept = order[rank < REGIONS]
    regions = np.zeros((count, REGIONS), REGION)
    regions[frame[kept], rank[rank < REGIONS]] = found[kept]
    return regions
