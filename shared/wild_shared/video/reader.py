"""Reading chosen frames of a file, by the same path and so with the same numbers as a scan."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wild_shared.video.decoding import decode_slice
from wild_shared.video.index import VideoIndex
from wild_shared.video.picture import Picture, to_picture
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans

REVERSING_BYTES = 256 << 20
"""Of pictures held in order to play them backwards."""


def read_pictures(
    path: Path, index: VideoIndex, frames: Iterable[int], size: tuple[int, int] | None = None
) -> Iterator[tuple[int, Picture]]:
    """Frame numbers with their upright pictures at `size`, ascending. Damaged frames are left out."""
    chosen = np.unique(np.fromiter(frames, np.int64))
    for span in plan_spans(index, chosen):
        for number, frame in decode_slice(cut_slice(path, index, span, chosen)):
            yield number, to_picture(frame, index.stream, size or index.stream.size)


def pictures_along(path: Path, index: VideoIndex, frames: range) -> Iterator[Picture | None]:
    """A picture for each frame, or None for a damaged one. `frames` may run backwards."""
    if frames.step < 0:
        size = max(REVERSING_BYTES // (3 * index.stream.size[0] * index.stream.size[1]), 1)
        for start in range(0, len(frames), size):
            held = list(pictures_along(path, index, frames[start : start + size][::-1]))
            yield from (held.pop() for _ in range(len(held)))
        return
    expected = frames.start
    for number, picture in read_pictures(path, index, frames) if frames else ():
        yield from [None] * (number - expected)
        yield picture
        expected = number + 1
    yield from [None] * (frames.stop - expected)
