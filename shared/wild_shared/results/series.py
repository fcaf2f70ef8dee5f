"""The series of one video: the results of its units, merged in frame order."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from wild_shared.errors import ResultError
from wild_shared.files import sha256
from wild_shared.records import Array, Record, pack, unpack
from wild_shared.results.features import ARITHMETIC, FEATURES, ScanResult
from wild_shared.settings import Analysis, ScanSettings
from wild_shared.video.index import VideoIndex
from wild_shared.video.spans import Span


class Scan(Record):
    """What was scanned and how. Equal scans give equal features."""

    format: Literal["series/1"] = "series/1"
    footage: str
    """`VideoIndex.digest`."""
    clock: str
    """SHA-256 of the frames' times."""
    network: str
    settings: ScanSettings
    fps: float | None
    arithmetic: int
    width: int
    height: int
    frame_count: int
    timed: bool
    shortened: bool
    created: str | None = None

    @classmethod
    def of(cls, index: VideoIndex, network: str, settings: ScanSettings, fps: float | None) -> Self:
        width, height = index.stream.size
        return cls(
            footage=index.digest,
            clock=sha256(index.times.tobytes()),
            network=network,
            settings=settings,
            fps=fps,
            arithmetic=ARITHMETIC,
            width=width,
            height=height,
            frame_count=index.frame_count,
            timed=index.timed,
            shortened=index.shortened,
            created=index.created,
        )


@dataclass(frozen=True, eq=False)
class Series:
    scan: Scan
    frames: Array
    times: Array
    """Seconds at each analysed frame, and then at the end of the video."""
    features: Array

    def to_bytes(self) -> bytes:
        return pack(self.scan, {"frames": self.frames, "times": self.times, "features": self.features.view(np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            scan, arrays = unpack(content, Scan)
            return cls(scan, arrays["frames"], arrays["times"], arrays["features"].view(FEATURES))
        except (ValueError, KeyError) as error:
            raise ResultError(f"not a stored scan ({error}); run `wild detect` again") from error


def chosen_frames(index: VideoIndex, analysis: Analysis) -> Array:
    """The frames that an analysis asks for; pass them to `plan_spans` and `cut_slice`."""
    return index.at_rate(analysis.frame_rate).select(analysis.fps)


def merge(
    index: VideoIndex, analysis: Analysis, network: str, model_scale: float, parts: Iterable[tuple[Span, ScanResult]]
) -> Series:
    """Join results in any order. Frames of spans that are not among `parts` are unknown."""
    index = index.at_rate(analysis.frame_rate)
    frames = index.select(analysis.fps)
    features = np.zeros(len(frames), FEATURES)
    for span, result in parts:
        if result.arithmetic != ARITHMETIC:
            raise ResultError(f"a result has arithmetic version {result.arithmetic}, not {ARITHMETIC}; scan again")
        first = int(np.searchsorted(frames, span.first_frame))
        features[first : first + span.rows] = result.features
    scan = Scan.of(index, network, analysis.scan_settings(model_scale), analysis.fps)
    return Series(scan, frames.astype(np.int64), np.append(index.times[frames], index.times[-1]), features)
