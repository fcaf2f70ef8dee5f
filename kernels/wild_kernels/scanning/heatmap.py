"""The paper's red and blue prediction as a video, alone or laid over the footage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np

from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.pixels import PixelClassifier
from wild_kernels.scanning.unit import Observer
from wild_shared.files import write_file
from wild_shared.records import Array
from wild_shared.settings import ScanSettings
from wild_shared.video.index import VideoIndex
from wild_shared.video.picture import to_picture
from wild_shared.video.writer import even, video_writer

# BT.601 limited range: Y, U and V from red, blue and 1.
_TO_YUV = np.array([[65.481, 24.966, 16 * 255], [-37.797, 112.0, 128 * 255], [112.0, -18.214, 128 * 255]]) / 255
_OVERLAY_SHARE = 0.4


class Painter:
    """Paints window scores at the size of the unscaled picture."""

    def __init__(self, settings: ScanSettings, size: tuple[int, int]) -> None:
        grid = Grid(*settings.working_size(*size), settings.stride)
        self._classifier = PixelClassifier(grid)
        self._size = size

        def cell_of_each_pixel(edges: Array, source: int, padded: int) -> Array:
            centres = (np.minimum(np.arange(padded), source - 1) + 0.5) * edges[-1] / source
            return np.asarray(np.searchsorted(edges, centres, "right") - 1)

        self._columns = cell_of_each_pixel(self._classifier.across.edges, size[0], even(size)[0])
        self._rows = cell_of_each_pixel(self._classifier.down.edges, size[1], even(size)[1])

    def rgb(self, scores: Array) -> Iterator[Array]:
        """A picture for each frame of [frame, row, column]."""
        width, height = self._size
        for red, blue in zip(*self._classifier.red_and_blue(scores), strict=True):
            cells = np.dstack([red, np.zeros_like(red), blue]).astype(np.uint8)
            yield cells.take(self._columns[:width], 1).take(self._rows[:height], 0)

    def i420(self, scores: Array) -> Iterator[Array]:
        """The same as the encoder takes it, converted cell by cell rather than pixel by pixel."""
        width, height = even(self._size)
        for colours in np.stack(self._classifier.red_and_blue(scores), axis=-1, dtype=np.uint8, casting="unsafe"):
            luma, *tints = cv2.split(cv2.transform(colours, _TO_YUV))
            picture = np.empty((height * 3 // 2, width), np.uint8)
            luma.take(self._columns, 1).take(self._rows, 0, out=picture[:height], mode="clip")
            for tint, plane in zip(tints, picture[height:].reshape(2, height // 2, width // 2), strict=True):
                tint.take(self._columns[::2], 1).take(self._rows[::2], 0, out=plane, mode="clip")
            yield picture


@contextmanager
def heatmap_writer(
    path: Path, index: VideoIndex, settings: ScanSettings, *, overlay: bool, origin: float = 0
) -> Iterator[Observer]:
    """An observer for the scans of a video's units, taken in order. A still picture also gets a PNG beside `path`.

    `origin` is the time in the footage at which the film starts.
    """
    size = index.stream.size
    painter = Painter(settings, size)
    last = -1

    def blended(scores: Array, frames: list[av.VideoFrame]) -> Iterator[Array]:
        for heat, frame in zip(painter.rgb(scores), frames, strict=True):
            footage = to_picture(frame, index.stream, size).rgb()
            yield cv2.addWeighted(footage, 1 - _OVERLAY_SHARE, heat, _OVERLAY_SHARE, 0)

    with video_writer(path, size, index.frame_count / index.times[-1]) as write:

        def observe(numbers: list[int], scores: Array, frames: list[av.VideoFrame]) -> None:
            nonlocal last
            for number, picture in zip(
                numbers, blended(scores, frames) if overlay else painter.i420(scores), strict=True
            ):
                if number > last:  # a unit that is cut again shows its frames again
                    last = number
                    write(picture, index.times[number] - origin)
            if index.frame_count == 1:
                still = next(blended(scores, frames) if overlay else painter.rgb(scores))
                write_file(path.with_suffix(".png"), cv2.imencode(".png", still[..., ::-1])[1].tobytes())

        yield observe
