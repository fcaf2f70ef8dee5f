"""From one file to its folder of results: plan its units, have a crew scan those that are missing, and merge."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass
from typing import Any

from wild.outcomes import Outcome
from wild.processes import Tell
from wild.recipes import Recipe
from wild.results.folders import HEATMAP, ResultFolder
from wild.scanning.crews import Crew
from wild.scanning.footage import Footage
from wild.scanning.request import Request
from wild_kernels.scanning.heatmap import heatmap_writer
from wild_kernels.scanning.unit import Observer
from wild_shared.errors import InputError
from wild_shared.results.features import ScanResult
from wild_shared.results.outputs import write_results
from wild_shared.results.series import Scan, Series, merge
from wild_shared.sources import Source
from wild_shared.video.spans import Span, widen

_WORTH_SAVING = 2000
"""Frames in a video above which its finished units are kept on disk for a run that resumes."""
_SUSPECT_PIECES = 32
"""Units that a file which crashed is cut into at least, so that little is lost with one."""
_TOLD_FRAMES = 200
"""Progress is told in steps of this many frames, since each wakes another process."""
_PARTLY_CRASHED = "parts of it crash the decoder, and their frames are unknown; copy it from the camera again"

_Before = Future[ScanResult] | None
"""The result of the unit before, unless this is the first."""


@dataclass(frozen=True)
class FileScanner:
    request: Request
    crew: Crew
    tell: Tell

    def detect(self, source: Source, folder: ResultFolder, recipe: Recipe) -> Outcome:
        finished = not self.request.heatmap and folder.finished(recipe.question, recipe.decision)
        scanned = 0 if finished else self._renew(source, folder, recipe)
        (notes, events), error = folder.findings(), _PARTLY_CRASHED if self.request.avoided else None
        return Outcome(source.name, source.path, folder.path, notes, error, scanned, events_csv=events)

    def _renew(self, source: Source, folder: ResultFolder, recipe: Recipe) -> int:
        """Returns how many frames had to be scanned."""
        model, options, scanned = recipe.model, recipe.analysis, 0
        series = None if self.request.heatmap else folder.unchanged_series(recipe.question)
        if series is None:
            with self.crew.turn_to_index():
                footage = Footage.of(source.path, recipe)
            scan = Scan.of(footage.index, model.network.digest, footage.settings, options.fps)
            series = folder.claim(scan)
            if series is None or self.request.heatmap:
                series, scanned = self._scan(source.name, folder, recipe, footage, scan), len(footage.frames)
        options.check_fit(series.scan.width, series.scan.height, model.scale)
        if not scanned:
            folder.mark(recipe.question)  # an interruption must not leave new results under the old decision
        write_results(folder.path, source.name, series, model, options)
        if not self.request.avoided:
            folder.mark(recipe.question, recipe.decision)
        return scanned

    def _scan(self, name: str, folder: ResultFolder, recipe: Recipe, footage: Footage, scan: Scan) -> Series:
        crew, avoided, index = self.crew, self.request.avoided, footage.index
        suspect = avoided is not None
        spans = footage.units(-(-index.frame_count // _SUSPECT_PIECES)) if suspect else crew.plan(footage)
        spans = [span for span in spans if span.first_frame not in (avoided or ())]

        def paint(span: Span, before: _Before) -> ScanResult:
            def in_turn(*batch: Any) -> None:
                if before:
                    before.result()
                observer(*batch)

            result = self._compute(name, footage, span, in_turn)
            if before:
                before.result()  # even with nothing to paint, since the next unit waits only for this one
            return result

        def resume(span: Span, _: _Before) -> ScanResult:
            if not suspect and len(footage.frames) <= _WORTH_SAVING:
                return self._compute(name, footage, span)
            if result := folder.saved_unit(scan, span):
                self.tell("advance", span.rows / len(footage.frames))
            else:
                folder.save_unit(scan, span, result := self._compute(name, footage, span))
            return result

        if self.request.heatmap:
            with heatmap_writer(folder.path / HEATMAP, index, scan.settings, overlay=self.request.overlay) as observer:
                results = _each(crew.threads, paint, spans, crew.painted_at_once)
        else:
            results = _each(crew.threads, resume, spans, 1 if suspect and not crew.survives_crashes else len(spans))
        self.tell("reading", name, None)
        series = merge(index, recipe.analysis, scan.network, recipe.model.scale, zip(spans, results, strict=True))
        if not series.features["decoded"].any():
            cause = "reading it crashes the decoder" if avoided else "no frame of the file can be decoded"
            raise InputError(f"{cause}; copy it from the camera again")
        return series

    def _compute(self, name: str, footage: Footage, span: Span, observer: Observer | None = None) -> ScanResult:
        """One unit's result, from a wider cut if its own loses frames."""
        untold = 0

        def advance(count: int) -> None:
            nonlocal untold
            if (untold := untold + count) >= _TOLD_FRAMES or not count:
                self.tell("advance", untold / len(footage.frames))
                untold = 0

        self.tell("reading", name, span.first_frame)
        result = self.crew.scan(footage, span, advance, observer)
        advance(0)
        while result.mismatch and (wider := widen(footage.index, span)):
            result = self.crew.scan(footage, span := wider, lambda _: None, observer)
        return result


def _each(
    threads: Executor, work: Callable[[Span, _Before], ScanResult], spans: list[Span], at_once: int
) -> list[ScanResult]:
    """The results in order. Even after a failure, no unit is still running when this ends."""
    futures: list[Future[ScanResult]] = []
    try:
        for span in spans:
            if len(futures) >= at_once:
                futures[-at_once].result()
            futures.append(threads.submit(work, span, futures[-1] if futures else None))
        return [future.result() for future in futures]
    finally:
        wait([future for future in reversed(futures) if not future.cancel()])
