"""Who scans a batch's units: this machine's devices, or a cluster's."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from wild.scanning.footage import Footage
from wild_kernels.engine import Engine
from wild_kernels.scanning.unit import Observer
from wild_shared.results.features import ScanResult
from wild_shared.video.spans import Span


class Crashed(Exception):
    """A unit ended the process that scanned it, on another machine."""

    def __init__(self, span: Span) -> None:
        self.span = span


class Crew(Protocol):
    threads: Executor
    """Each scan is called from one of these."""
    files_at_once: int
    painted_at_once: int
    """Units of one file that are under way while its heat map is painted."""
    survives_crashes: bool
    """Whether a unit that crashes the decoder raises Crashed, rather than ending this process."""

    def turn_to_index(self) -> AbstractContextManager[object]: ...

    def plan(self, footage: Footage) -> list[Span]: ...

    def scan(
        self, footage: Footage, span: Span, progress: Callable[[int], None], observer: Observer | None
    ) -> ScanResult: ...

    def close(self) -> None: ...


class LocalCrew:
    painted_at_once = 1
    survives_crashes = False

    def __init__(self, devices: Sequence[str], files: int, heatmap: bool, stop: threading.Event) -> None:
        self._engine, self._stop = Engine(devices), stop
        width = self._engine.width
        self.threads: Executor = ThreadPoolExecutor(width)
        # One more file than there are decoders, so that none waits while a file is indexed or written.
        self.files_at_once = width + (not heatmap)
        self._pieces = 1 if heatmap else -(-2 * width // files)
        """Of each file, so that every decoder has work."""

    def turn_to_index(self) -> AbstractContextManager[object]:
        return nullcontext()

    def plan(self, footage: Footage) -> list[Span]:
        return footage.divide(footage.units(), footage.index.frame_count / self._pieces)

    def scan(
        self, footage: Footage, span: Span, progress: Callable[[int], None], observer: Observer | None
    ) -> ScanResult:
        piece = footage.cut(span)
        return self._engine.scan(
            piece, footage.network, footage.settings, progress=progress, stop=self._stop, observer=observer
        )

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self._engine.close()
