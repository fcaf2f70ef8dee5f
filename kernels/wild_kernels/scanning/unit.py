"""The one function from a unit to its result, whoever runs it and on whatever devices."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import av
import numpy as np

from wild_kernels.scanning.batches import Batch, batched
from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.pixels import PixelClassifier
from wild_kernels.scanning.regions import IGNORED, strongest_regions
from wild_kernels.scanning.view import cell_levels, describe_view
from wild_shared.errors import InputError
from wild_shared.records import Array
from wild_shared.results.features import FEATURES, ScanResult
from wild_shared.settings import WINDOW, ScanSettings
from wild_shared.video.decoding import decode_slice
from wild_shared.video.picture import Picture, to_picture
from wild_shared.video.slices import Slice

Scorer = Callable[[Iterable[Batch]], Iterator[tuple[Batch, Array]]]
"""Gives each batch back with its scores, in order."""
Observer = Callable[[list[int], Array, list[av.VideoFrame]], None]
"""Is shown each batch's frame numbers, scores and decoded frames, in order."""


def scan_slice(
    piece: Slice,
    settings: ScanSettings,
    scorer: Scorer,
    progress: Callable[[int], None] | None = None,
    observer: Observer | None = None,
) -> ScanResult:
    """`progress` is told how many more of the slice's frames are done."""
    size = settings.working_size(*piece.stream.size)
    grid = Grid(*size, settings.stride)
    classifier = PixelClassifier(grid)
    masked = masked_windows(grid, settings, piece.stream.size)
    wanted = piece.wanted
    features = np.zeros(len(wanted), FEATURES)
    digest = hashlib.sha256()
    unobserved: deque[av.VideoFrame] = deque()

    def pictures() -> Iterator[tuple[int, Picture]]:
        for number, frame in decode_slice(piece):
            if observer:
                unobserved.append(frame)
            yield number, to_picture(frame, piece.stream, size)

    for batch, scores in scorer(batched(pictures(), grid)):
        levels = cell_levels(batch.luma)
        for frame_scores, frame_levels in zip(scores, levels, strict=True):
            digest.update(frame_scores.data)
            digest.update(frame_levels.tobytes())
        scores[:, masked] = IGNORED
        measured = np.zeros(len(batch), FEATURES)
        measured["decoded"] = 1
        measured["red"] = classifier.red_totals(scores)
        measured["regions"] = strongest_regions(scores, grid, piece.stream.size)
        describe_view(levels, measured)
        features[np.searchsorted(wanted, batch.numbers)] = measured
        if observer:
            observer(batch.numbers, scores, [unobserved.popleft() for _ in batch.numbers])
        if progress:
            progress(len(batch))
    missing = int((features["decoded"] == 0).sum())
    if progress and missing:
        progress(missing)
    return ScanResult(features, digest.digest(), mismatch=missing > 0)


def masked_windows(grid: Grid, settings: ScanSettings, source_size: tuple[int, int]) -> Array:
    """The windows that touch a mask, as [row, column]."""

    def touching(count: int, start: int, length: int, working: int, source: int) -> Array:
        starts = np.arange(count) * grid.stride
        return np.asarray(
            (starts * source < (start + length) * working) & ((starts + WINDOW) * source > start * working)
        )

    masked = np.zeros((grid.rows, grid.columns), bool)
    for x, y, w, h in settings.masks:
        down = touching(grid.rows, y, h, grid.height, source_size[1])
        masked |= np.outer(down, touching(grid.columns, x, w, grid.width, source_size[0]))
    if masked.all():
        raise InputError("the masks cover every window of the picture; make them smaller")
    return masked
