"""Small pictures of a video at given times, without reading the rest of it where its container has an index."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from wild_shared.records import Array
from wild_shared.video.container import open_video
from wild_shared.video.index import index_video
from wild_shared.video.reader import read_pictures

SIDE = 240
_SEEKABLE = ("mov", "matroska", "avi", "asf")
_WORTH_SEEKING_BYTES = 8 << 20
_LEAD_S = 0.5
"""Frames just before a key may be stored after it, and need the key before."""


def thumbnails(path: Path, times: Sequence[float], length: float) -> dict[float, bytes]:
    """JPEGs of the frames shown at `times`, of a video that was `length` seconds long when it was scanned."""
    with open_video(path) as (container, _):
        seek = container.format.name.startswith(_SEEKABLE) and path.stat().st_size > _WORTH_SEEKING_BYTES
    found = _by_seeking(path, times) if seek else _by_index(path, times, length)
    return {time: _jpeg(rgb) for time, rgb in found}


def _by_index(path: Path, times: Sequence[float], length: float) -> Iterator[tuple[float, Array]]:
    index = index_video(path)
    index = index.at_rate(index.frame_count / length)
    frames = np.searchsorted(index.times[:-1], np.add(times, 1e-4), "right") - 1
    for frame, picture in read_pictures(path, index, frames.tolist()):
        yield from ((time, picture.rgb()) for time, own in zip(times, frames, strict=True) if own == frame)


def _by_seeking(path: Path, times: Sequence[float]) -> Iterator[tuple[float, Array]]:
    for time in times:
        with open_video(path) as (container, stream):
            tick, origin = float(stream.time_base or 1), stream.start_time or 0
            if time > _LEAD_S:
                container.seek(origin + int((time - _LEAD_S) / tick), stream=stream)
            shown = None
            for frame in (frame for packet in container.demux(stream) for frame in packet.decode()):
                if frame.pts is None or (frame.pts - origin) * tick > time + 1e-4:
                    break
                shown = frame
            if shown:
                yield time, np.rot90(shown.to_ndarray(format="rgb24"), round(shown.rotation / 90))


def _jpeg(rgb: Array) -> bytes:
    shrink = min(SIDE / max(rgb.shape[:2]), 1)
    small = cv2.resize(np.ascontiguousarray(rgb), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
