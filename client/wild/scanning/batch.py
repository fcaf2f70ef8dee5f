"""Bringing the units of local files to this machine's devices, and merging them. This runs in a worker process."""

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from wild.results.folders import HEATMAP, ResultFolder
from wild.scanning.estimates import Estimator
from wild.scanning.outcomes import Outcome
from wild.scanning.recipes import Recipe, recipes_for
from wild.scanning.worker import Request
from wild_kernels.engine import Engine
from wild_kernels.scanning.heatmap import heatmap_writer
from wild_kernels.scanning.unit import Observer
from wild_shared.commands import explain
from wild_shared.errors import Cancelled, InputError, WildError
from wild_shared.model import Model
from wild_shared.records import Array
from wild_shared.results.features import ScanResult
from wild_shared.results.outputs import Findings, write_results
from wild_shared.results.series import Scan, Series, merge
from wild_shared.settings import Analysis
from wild_shared.sources import Source, find_sources
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import UNIT_FRAMES, Span, plan_spans, widen

_WORTH_SAVING = 2000
"""Frames in a video above which its finished units are kept on disk for a run that resumes."""
_SUSPECT_PIECES = 32
"""Units that a file which crashed is cut into at least, so that little is lost with one."""
_TOLD_FRAMES = 200
"""Progress is told in steps of this many frames, since each wakes another process."""
_PARTLY_CRASHED = "parts of it crash the decoder, and their frames are unknown; copy it from the camera again"

Tell = Callable[..., None]


def run_batch(request: Request, tell: Tell, stop: threading.Event) -> None:
    """Tells `found`, then for each file `reading` before it is opened, `advance`, and its `outcome`."""
    analysis = Analysis.of(**request.analysis)
    if request.output is None and not request.dry_run:
        raise InputError("no folder for the results; give -o DIR")
    model = Model.from_bytes(request.model) if isinstance(request.model, bytes) else request.model
    if request.only is None:
        sources, skipped = find_sources(request.paths, request.output)
        tell("found", {source.name: source.path for source in sources}, skipped)
    else:
        sources = [Source(*source) for source in request.only]
    recipes = recipes_for(sources, model, analysis, request.deployments, whole=request.only is None)
    with ExitStack() as stack:
        if request.dry_run:
            work, at_once = stack.enter_context(Estimator(request, stop)).estimate, 1
        else:
            engine = stack.enter_context(Engine(request.devices))
            units = stack.enter_context(ThreadPoolExecutor(engine.width))
            pieces = -(-2 * engine.width // len(sources)) if request.avoided is None else _SUSPECT_PIECES
            work = _Run(request, engine, units, stop, pieces, tell).detect
            # One more file than there are decoders, so that none waits while a file is indexed or written.
            at_once = engine.width + (not request.heatmap)
            stack.callback(units.shutdown, wait=False, cancel_futures=True)
        files = ThreadPoolExecutor(at_once)
        stack.callback(files.shutdown, cancel_futures=True)

        def attempt(source: Source) -> None:
            if stop.is_set():
                raise Cancelled("the scan was stopped")
            path, recipe = Path(request.output or "", source.name), recipes[source.name]
            tell("reading", source.name, None)
            try:
                if isinstance(recipe, str):
                    raise InputError(recipe)
                outcome = work(source, ResultFolder(path, source.path), recipe)
            except (InputError, OSError) as error:
                outcome = Outcome(source.name, source.path, path, error=explain(error))
            except WildError:
                raise
            except Exception as error:
                cause = f"reading it failed unexpectedly ({error!r}); convert it to H.264, and report this"
                outcome = Outcome(source.name, source.path, path, error=cause)
            tell("advance", not outcome.scanned)
            tell("outcome", outcome)

        list(files.map(attempt, sources))


@dataclass(frozen=True)
class _Run:
    request: Request
    engine: Engine
    units: ThreadPoolExecutor
    stop: threading.Event
    pieces: int
    """Units to cut each file into at least, so that every decoder has work."""
    tell: Tell

    def detect(self, source: Source, folder: ResultFolder, recipe: Recipe) -> Outcome:
        findings = None if self.request.heatmap else folder.finished(recipe.question, recipe.decision)
        findings, scanned = (findings, 0) if findings else self._renew(source, folder, recipe)
        error = _PARTLY_CRASHED if self.request.avoided else None
        events = pickle.dumps(findings.events)
        return Outcome(source.name, source.path, folder.path, findings.notes, error, scanned, packed_events=events)

    def _renew(self, source: Source, folder: ResultFolder, recipe: Recipe) -> tuple[Findings, int]:
        """Also returns how many frames had to be scanned."""
        model, options, scanned = recipe.model, recipe.analysis, 0
        series = None if self.request.heatmap else folder.unchanged_series(recipe.question)
        if series is None:
            index = index_video(source.path).at_rate(options.frame_rate)
            options.check_fit(*index.stream.size, model.scale)
            frames = index.select(options.fps)
            scan = Scan.of(index, model.network.digest, options.scan_settings(model.scale), options.fps)
            series = folder.claim(scan)
            if series is None or self.request.heatmap:
                series, scanned = self._scan(source, folder, recipe, index, frames, scan), len(frames)
        options.check_fit(series.scan.width, series.scan.height, model.scale)
        if not scanned:
            folder.mark(recipe.question)  # an interruption must not leave new results under the old decision
        findings = write_results(folder.path, source.name, series, model, options)
        if not self.request.avoided:
            folder.mark(recipe.question, recipe.decision)
        return findings, scanned

    def _scan(
        self, source: Source, folder: ResultFolder, recipe: Recipe, index: VideoIndex, frames: Array, scan: Scan
    ) -> Series:
        heatmap, avoided = self.request.heatmap, self.request.avoided

        def compute(span: Span, observer: Observer | None = None, share: float = 1 / len(frames)) -> ScanResult:
            untold = 0

            def advance(count: int) -> None:
                nonlocal untold
                if (untold := untold + count) >= _TOLD_FRAMES or not count:
                    self.tell("advance", untold * share)
                    untold = 0

            self.tell("reading", source.name, span.first_frame)
            piece = cut_slice(source.path, index, span, frames)
            result = self.engine.scan(
                piece, recipe.model.network, scan.settings, progress=advance, stop=self.stop, observer=observer
            )
            advance(0)
            wider = widen(index, span) if result.mismatch else None
            return compute(wider, observer, 0) if wider else result

        def resume(span: Span) -> ScanResult:
            if result := folder.saved_unit(scan, span):
                self.tell("advance", span.rows / len(frames))
            else:
                folder.save_unit(scan, span, result := compute(span))
            return result

        pieces = 1 if heatmap and avoided is None else self.pieces
        spans = plan_spans(index, frames, max_frames=min(-(-index.frame_count // pieces), UNIT_FRAMES))
        spans = [span for span in spans if span.first_frame not in (avoided or ())]
        if heatmap:
            with heatmap_writer(folder.path / HEATMAP, index, scan.settings, overlay=self.request.overlay) as observer:
                results = [compute(span, observer) for span in spans]
        elif avoided is not None:
            results = [resume(span) for span in spans]
        else:
            results = list(self.units.map(resume if len(frames) > _WORTH_SAVING else compute, spans))
        self.tell("reading", source.name, None)
        series = merge(index, recipe.analysis, scan.network, recipe.model.scale, zip(spans, results, strict=True))
        if not series.features["decoded"].any():
            cause = "reading it crashes the decoder" if avoided else "no frame of the file can be decoded"
            raise InputError(f"{cause}; copy it from the camera again")
        return series
