"""Reading chosen frames of a file, by the same path and so with the same numbers as a scan."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wild_shared.video.decoding import decode_slice
from wild_shared.video.index import VideoIndex
from wild_shared.video.picture import Picture, to_picture
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans


def read_pictures(
    path: Path, index: VideoIndex, frames: Iterable[int], size: tuple[int, int] | None = None
) -> Iterator[tuple[int, Picture]]:
    """Frame numbers with their upright pictures at `size`, ascending. Damaged frames are left out."""
    chosen = np.unique(np.fromiter(frames, np.int64))
    for span in plan_spans(index, chosen):
        for number, frame in decode_slice(cut_slice(path, index, span, chosen)):
            yield number, to_picture(frame, index.stream, size or index.stream.size)
