"""`wild detect`: bring the units of local files to this machine's devices, and merge them."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wild.folders import HEATMAP, ResultFolder
from wild.progress import progress_bar
from wild_kernels.engine import Engine
from wild_kernels.scanning.heatmap import heatmap_writer
from wild_kernels.scanning.unit import Observer
from wild_shared.commands import explain
from wild_shared.errors import InputError
from wild_shared.model import Model
from wild_shared.records import Array
from wild_shared.results.events import Event
from wild_shared.results.features import ARITHMETIC, ScanResult
from wild_shared.results.outputs import write_results
from wild_shared.results.series import Scan, Series, merge
from wild_shared.settings import Analysis
from wild_shared.sources import Source, find_sources
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import UNIT_FRAMES, Span, plan_spans, widen

_WORTH_SAVING = 2000
"""Frames in a video above which its finished units are kept on disk for a run that resumes."""


@dataclass(frozen=True)
class Outcome:
    """What became of one file."""

    name: str
    source: Path
    folder: Path
    events: list[Event] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    scanned: int = 0
    """Frames scanned in this run; 0 if an earlier scan still held."""


@dataclass(frozen=True)
class Summary:
    outcomes: list[Outcome]
    skipped: list[Path]
    """Files in the folders that are not footage."""

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.error]


def detect(
    paths: str | Path | Iterable[str | Path],
    model: Model | str | Path,
    output: str | Path,
    *,
    devices: Sequence[str] = (),
    heatmap: bool = False,
    overlay: bool = False,
    progress: bool = True,
    on_outcome: Callable[[Outcome], None] | None = None,
    **analysis: Any,
) -> Summary:
    """Scan videos, pictures or folders, and write each file's results to a folder below `output`.

    `analysis` takes the fields of `wild.Analysis`. A file that cannot be read is reported in the summary and does not
    stop the others. A scan that is already in `output` is not repeated.
    """
    options = Analysis.of(**analysis)
    model = model if isinstance(model, Model) else Model.load(model)
    sources, skipped = find_sources([paths] if isinstance(paths, str | Path) else paths, Path(output))
    with ExitStack() as stack:
        engine = stack.enter_context(Engine(devices))
        bar = stack.enter_context(progress_bar("Scanning", len(sources), show=progress))
        units = stack.enter_context(ThreadPoolExecutor(engine.width))
        # One more file than there are decoders, so that none waits while a file is indexed or written.
        files = stack.enter_context(ThreadPoolExecutor(engine.width + (not heatmap and not overlay)))
        stop = threading.Event()
        stack.callback(files.shutdown, wait=False, cancel_futures=True)
        stack.callback(stop.set)
        pieces = -(-2 * engine.width // len(sources))
        run = _Run(engine, units, stop, model, options, heatmap or overlay, overlay, pieces, bar.advance)
        outcomes = []
        for outcome in files.map(lambda source: run.detect(source, Path(output, source.name)), sources):
            outcomes.append(outcome)
            if on_outcome:
                on_outcome(outcome)
    return Summary(outcomes, skipped)


@dataclass(frozen=True)
class _Run:
    engine: Engine
    units: ThreadPoolExecutor
    stop: threading.Event
    model: Model
    analysis: Analysis
    heatmap: bool
    overlay: bool
    pieces: int
    """Units to cut each file into at least, so that every decoder has work."""
    advance: Callable[[float], None]
    """Is told of progress, in files."""

    def detect(self, source: Source, path: Path) -> Outcome:
        folder = ResultFolder(path, source.path)
        options = self.analysis
        settings = options.scan_settings(self.model.scale)
        question = f"{ARITHMETIC} {self.model.network.digest} {settings} {options.fps} {options.frame_rate}"
        scanned = 0
        try:
            series = None if self.heatmap else folder.unchanged_series(question)
            if series is None:
                index = index_video(source.path).at_rate(options.frame_rate)
                options.check_fit(*index.stream.size, self.model.scale)
                frames = index.select(options.fps)
                scan = Scan.of(index, self.model.network.digest, settings, options.fps)
                series = folder.claim(scan)
                if series is None or self.heatmap:
                    series, scanned = self._scan(folder, index, frames, scan), len(frames)
            options.check_fit(series.scan.width, series.scan.height, self.model.scale)
            findings = write_results(path, source.name, series, self.model, options)
            folder.mark(question)
        except (InputError, OSError) as error:
            return Outcome(source.name, source.path, path, error=explain(error))
        finally:
            self.advance(not scanned)
        return Outcome(source.name, source.path, path, findings.events, findings.notes, scanned=scanned)

    def _scan(self, folder: ResultFolder, index: VideoIndex, frames: Array, scan: Scan) -> Series:
        def compute(span: Span, observer: Observer | None = None, share: float = 1 / len(frames)) -> ScanResult:
            result = self.engine.scan(
                cut_slice(folder.source, index, span, frames),
                self.model.network,
                scan.settings,
                progress=lambda count: self.advance(count * share),
                stop=self.stop,
                observer=observer,
            )
            wider = widen(index, span) if result.mismatch else None
            return compute(wider, observer, 0) if wider else result

        def resume(span: Span) -> ScanResult:
            if result := folder.saved_unit(scan, span):
                self.advance(span.rows / len(frames))
            else:
                folder.save_unit(scan, span, result := compute(span))
            return result

        if self.heatmap:
            spans = plan_spans(index, frames)
            with heatmap_writer(folder.path / HEATMAP, index, scan.settings, overlay=self.overlay) as observer:
                results = [compute(span, observer) for span in spans]
        else:
            spans = plan_spans(index, frames, max_frames=min(-(-index.frame_count // self.pieces), UNIT_FRAMES))
            results = list(self.units.map(resume if len(frames) > _WORTH_SAVING else compute, spans))
        series = merge(index, self.analysis, scan.network, self.model.scale, zip(spans, results, strict=True))
        if not series.features["decoded"].any():
            raise InputError("no frame of the file can be decoded; copy it from the camera again")
        return series
