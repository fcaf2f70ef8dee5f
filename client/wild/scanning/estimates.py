"""A dry run: what scanning would take, from each file's header and a short trial of each kind of footage."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wild.outcomes import Estimate, Outcome
from wild.recipes import Recipe
from wild.results.folders import ResultFolder
from wild.scanning.footage import Footage
from wild.scanning.request import Request
from wild_kernels.engine import Engine
from wild_shared.errors import DeviceError
from wild_shared.results.features import FEATURES
from wild_shared.sources import Source
from wild_shared.video.container import open_video
from wild_shared.video.slices import cut_slice

_TRIAL_PIXELS = 100_000_000
"""Of footage in a trial: 300 frames of 704x480."""
_FILE_S = 0.01
"""Indexing a small file and writing its results."""
_FOLDER_BYTES = 50_000
_ROW_BYTES = FEATURES.itemsize + 16 + 24
"""In scan.safetensors, with the frame's number and time, and in series.csv."""
_HEATMAP_BITS = 0.05
"""For each pixel."""


class _Trial(NamedTuple):
    bytes_a_frame: float
    analysed: float
    """The share of frames."""
    seconds_a_frame: float | None
    """For each frame of the footage, analysed or not."""


class Estimator:
    def __init__(self, request: Request, stop: threading.Event) -> None:
        self._request, self._stop = request, stop
        self._trials: dict[tuple[object, ...], _Trial] = {}
        self._engine: Engine | None = None
        with suppress(*[] if request.devices else [DeviceError]):
            self._engine = Engine(request.devices)

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    def estimate(self, source: Source, folder: ResultFolder, recipe: Recipe) -> Outcome:
        if self._request.output and not self._request.heatmap and folder.answers(recipe.question):
            return Outcome(source.name, source.path, folder.path)
        size, chosen = source.path.stat().st_size, recipe.analysis
        with open_video(source.path) as (container, stream):
            rate = float(stream.average_rate or 0)
            declared = stream.frames or round((container.duration or 0) / 1e6 * rate)
            pixels = stream.width * stream.height
            kind = (stream.codec_context.name, pixels, round(rate), recipe.model.network.widths, recipe.model.scale)
        if kind not in self._trials:
            self._trials[kind] = self._try(source.path, recipe, pixels)
        trial = self._trials[kind]
        frames = declared or size / trial.bytes_a_frame
        analysed = max(round(frames * (trial.analysed if chosen.fps else 1)), 1)
        disk = _FOLDER_BYTES + analysed * (_ROW_BYTES + self._request.heatmap * pixels * _HEATMAP_BITS / 8)
        seconds = None if trial.seconds_a_frame is None else _FILE_S + frames * trial.seconds_a_frame
        return Outcome(source.name, source.path, folder.path, estimate=Estimate(analysed, seconds, size, round(disk)))

    def _try(self, path: Path, recipe: Recipe, pixels: int) -> _Trial:
        footage, seconds = Footage.of(path, recipe), None
        index, frames = footage.index, footage.frames
        if engine := self._engine:
            spans = footage.units(_TRIAL_PIXELS // pixels + 1)
            span = spans[(len(spans) - 1) // 2]
            sample = frames[frames >= span.first_frame][: min(span.rows, _TRIAL_PIXELS // pixels + 1)]

            def scan(count: int) -> None:
                piece = cut_slice(path, index, span, sample[:count])
                engine.scan(piece, footage.network, footage.settings, stop=self._stop)

            scan(1)  # compiles the kernels for this size
            with ThreadPoolExecutor(engine.width) as threads:
                started = time.perf_counter()
                list(threads.map(scan, [len(sample)] * engine.width))
                seconds = (
                    (time.perf_counter() - started) / (engine.width * len(sample)) * len(frames) / index.frame_count
                )
        return _Trial(path.stat().st_size / index.frame_count, len(frames) / index.frame_count, seconds)
