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
_SUPPORT_REACH = 15
"""Working pixels from a window to the neighbours that back it up."""


def supported(scores: Array, stride: int) -> Array:
    """Each window's score plus that of its better neighbour across and its better neighbour down.

    An animal raises several windows together; a chance likeness in the ground seldom does.
    """
    reach = round(_SUPPORT_REACH / stride) if stride <= 2 * WINDOW // 3 else 0
    total = scores.copy()
    for axis in (1, 2):
        along = scores.swapaxes(0, axis)
        if 0 < 2 * reach <= len(along):
            better = [
                along[reach : 2 * reach],
                np.maximum(along[: -2 * reach], along[2 * reach :]),
                along[-2 * reach : -reach],
            ]
            # A masked neighbour says nothing either way.
            along = np.where((backing := np.concatenate(better)) == IGNORED, along, backing)
        total += along.swapaxes(0, axis)
    return np.where(scores == IGNORED, 3 * IGNORED, total)


def strongest_regions(scores: Array, grid: Grid, source_size: tuple[int, int]) -> Array:
    """REGION records as [frame, rank], from scores as [frame, row, column]. A region scores as its best-backed window.

    The best-backed window of a frame always makes a region, even if it does not favour the animal.
    """
    count, rows, columns = scores.shape
    backed = supported(scores, grid.stride)
    # Frames are labelled in one go, stacked with an empty row between them.
    strong = np.zeros((count, rows + 1, columns), np.uint8)
    strong[:, :rows] = (scores > 0) | (backed == backed.max(axis=(1, 2), keepdims=True))
    labelled, labels, boxes, _ = cv2.connectedComponentsWithStats(strong.reshape(-1, columns), connectivity=8)
    _, down, across = place = np.unravel_index(np.flatnonzero(strong.view(bool)), strong.shape)
    region = labels.reshape(strong.shape)[place].astype(np.intp) - 1
    peaks = np.full(labelled - 1, 3 * IGNORED, np.int32)
    np.maximum.at(peaks, region, backed[place])
    # Whole numbers, which float64 adds exactly.
    weights = np.maximum(scores[place] >> 12, 1)
    mass = np.bincount(region, weights).astype(np.int64)
    left, top, wide, tall = boxes[1:, :4].T.astype(np.int64)
    frame, top = np.divmod(top, rows + 1)

    found = np.zeros(len(frame), REGION)
    found["score"] = peaks // (3 * WHOLE // SCORE_UNIT)
    sides = (("x", "w", left, wide, across, grid.width), ("y", "h", top, tall, down, grid.height))
    for axis, (start, length, first, many, windows, working) in enumerate(sides):
        source = source_size[axis]
        found[start] = first * grid.stride * source // working
        found[length] = -(-((first + many - 1) * grid.stride + WINDOW) * source // working) - found[start]
        middle = np.bincount(region, weights * windows).astype(np.int64) * grid.stride // mass + WINDOW // 2
        found["centre"][:, axis] = middle * source // working

    order = np.lexsort((tall, wide, left, top, -peaks, frame))
    rank = np.arange(len(order)) - np.searchsorted(frame[order], frame[order])
    kept = order[rank < REGIONS]
    regions = np.zeros((count, REGIONS), REGION)
    regions[frame[kept], rank[rank < REGIONS]] = found[kept]
    return regions
