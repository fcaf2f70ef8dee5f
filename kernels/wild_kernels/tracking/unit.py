"""A track unit: from a video and one box to a `Track`. A laptop and a house volunteer both come here.

The video is followed forwards from the box's frame, then backwards from it, in legs of LEG frames. Between legs the
tracker's state is all there is to save, so a track that is resumed equals one that was never interrupted.
"""

import io
import time
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from wild_kernels.tracking.backbones import Backbone
from wild_kernels.tracking.frames import Frame, from_box, to_box
from wild_kernels.tracking.methods import cores_for_the_backbone, start_tracker
from wild_kernels.tracking.state import Sighting, Tracker
from wild_shared import __version__
from wild_shared.errors import VideoError
from wild_shared.files import sha256
from wild_shared.records import Array
from wild_shared.track_settings import TrackSettings
from wild_shared.tracks import Track
from wild_shared.video.index import VideoIndex
from wild_shared.video.picture import Picture
from wild_shared.video.reader import pictures_along, read_pictures

LEG = 250
CHECKPOINT_S = 10.0
"""The least time between checkpoints."""


@dataclass(frozen=True)
class Watch:
    """`on_progress` hears how many frames are done, and may raise to stop the work."""

    on_progress: Callable[[int], None] = lambda _: None
    on_checkpoint: Callable[[bytes], None] | None = None
    checkpoint: bytes | None = None
    """To go on from. One that is damaged, or from another question, is passed over."""


def track_video(path: Path, index: VideoIndex, settings: TrackSettings, backbone: Backbone, watch: Watch) -> Track:
    """Raises InputError if the box or its frame does not fit the video."""
    index = index.at_rate(settings.frame_rate)
    frames, box = settings.frames(index.frame_count), settings.box_inside(*index.stream.size)
    opening = dict(read_pictures(path, index, [settings.frame]))
    if not opening:
        raise VideoError(f"frame {settings.frame} is damaged; draw the box on another frame")
    key = sha256(f"{__version__} {index.digest} {backbone.identity} {settings.model_dump_json()}".encode())
    rows = np.full((len(frames), 5), np.nan, np.float32)
    rows[settings.frame - frames.start] = *box, 1
    done, saved_at = 1, time.monotonic()
    with cores_for_the_backbone():
        tracker = start_tracker(settings.method, backbone, Frame(opening[settings.frame]), from_box(box))
        fresh = tracker.state()
        if saved := _read_checkpoint(watch.checkpoint, key):
            done, rows = int(saved.pop("_done")), saved.pop("_rows")
            tracker.restore(saved)
        before = 1
        for way in (range(settings.frame + 1, frames.stop), range(settings.frame - 1, frames.start - 1, -1)):
            if done == before:
                tracker.restore(fresh)
            ahead, before = way[done - before :], before + len(way)
            pictures = pictures_along(path, index, ahead)
            for start in range(0, len(ahead), LEG):
                leg = ahead[start : start + LEG]
                for number, sighting in _follow(tracker, zip(leg, islice(pictures, len(leg)), strict=True)):
                    rows[number - frames.start] = as_row(sighting)
                    watch.on_progress(done + abs(number - leg.start) + 1)
                done += len(leg)
                if watch.on_checkpoint and done < len(frames) and time.monotonic() >= saved_at + CHECKPOINT_S:
                    watch.on_checkpoint(_checkpoint(tracker, key, done, rows))
                    saved_at = time.monotonic()
    numbers = np.arange(frames.start, frames.stop)
    times = index.times[numbers] if index.timed else np.full(len(numbers), np.nan)
    return Track.of(numbers, np.column_stack([times, rows.astype(float)]))


def as_row(sighting: Sighting) -> Array:
    """x, y, w, h and confidence."""
    return np.append(np.full(4, np.nan) if sighting.rect is None else to_box(sighting.rect), sighting.confidence)


def _follow(tracker: Tracker, pictures: Iterable[tuple[int, Picture | None]]) -> Iterator[tuple[int, Sighting]]:
    numbers: deque[int] = deque()

    def whole_frames() -> Iterator[Frame]:
        for number, picture in pictures:
            if picture:
                numbers.append(number)
                yield Frame(picture)

    return ((numbers.popleft(), sighting) for sighting in tracker.follow(whole_frames()))


def _checkpoint(tracker: Tracker, key: str, done: int, rows: Array) -> bytes:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, _key=key, _done=done, _rows=rows, **tracker.state())
    return content.getvalue()


def _read_checkpoint(content: bytes | None, key: str) -> dict[str, Array] | None:
    with suppress(zipfile.BadZipFile, EOFError, KeyError, ValueError), np.load(io.BytesIO(content or b"")) as file:
        arrays = dict(file)
        return arrays if arrays.pop("_key") == key else None
    return None
