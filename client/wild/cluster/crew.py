"""Sending units through a Dask scheduler. Only the workers need Wildgrid, and none needs the footage's folder."""

import gc
import logging
import operator
import pkgutil
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import dask.config
from dask.task_spec import Task
from distributed import Client, KilledWorker

from wild.cluster.seats import Seats
from wild.scanning.crews import Crashed
from wild.scanning.footage import Footage
from wild.scanning.request import Request
from wild_kernels.runtime import available_cores
from wild_kernels.scanning.grid import Grid
from wild_kernels.scanning.unit import Observer
from wild_shared import __version__
from wild_shared.commands import explain
from wild_shared.errors import Cancelled, InputError, ResultError, ServerError
from wild_shared.results.features import ARITHMETIC, ScanResult
from wild_shared.video.decoding import decode_slice
from wild_shared.video.spans import Span

UNIT_BYTES = 8 << 20
UNIT_FRAMES = 500
"""A second or two on one core. The cut must not depend on how many workers there are, or a run could not resume."""
MOST_UNITS = 256
"""Under way at once. This machine could not cut slices fast enough for more."""
MOST_LOSSES = 5
"""Workers that may die while they hold one unit, before its file is given up."""
_MOST_SCORE_BYTES = 64 << 20
"""For a heat map, from one unit. Only this limit cuts footage at keys that are not clean."""
_NODE = "wild.cluster.node:scan_unit"
_POLL_S = 0.25
_SILENCE_S = 120
_SAME_VERSION = f"install Wildgrid {__version__} where the workers run"


class ClusterCrew:
    painted_at_once = 8
    survives_crashes = True

    def __init__(self, request: Request, note: Callable[[str], None], stop: threading.Event) -> None:
        self._request, self._address, self._stop = request, request.scheduler or "", stop
        self._client = _connect(self._address)
        self._seats = Seats(self._address, note)
        self._indexing = threading.Semaphore(available_cores())
        self.threads: Executor = ThreadPoolExecutor(MOST_UNITS)
        self.files_at_once = 2 * available_cores() if request.heatmap else MOST_UNITS
        self._closed = threading.Event()
        self._asked: dict[Any, str] = {}
        """The worker of each Dask future."""
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @contextmanager
    def turn_to_index(self) -> Iterator[None]:
        """Only once the units of earlier files are under way, so that indexes do not pile up in memory."""
        with self._indexing:
            self.threads.submit(self._seats.check).result()
            yield

    def plan(self, footage: Footage) -> list[Span]:
        scores = max(self._score_bytes(footage), 1)
        units = footage.units(_MOST_SCORE_BYTES // scores)
        return footage.divide(units, min(UNIT_FRAMES, UNIT_BYTES / scores), UNIT_BYTES)

    def scan(
        self, footage: Footage, span: Span, progress: Callable[[int], None], observer: Observer | None
    ) -> ScanResult:
        result, batches = self._answer(footage, span)
        if observer:
            decoded = decode_slice(footage.cut(span)) if self._request.overlay else iter(())
            for numbers, scores in batches:
                observer(numbers, scores, [frame for _, frame in islice(decoded, len(numbers))])
        progress(span.rows)
        return result

    def close(self) -> None:
        self._closed.set()
        self._watcher.join(5)
        self.threads.shutdown(wait=False, cancel_futures=True)

    def _answer(self, footage: Footage, span: Span) -> tuple[ScanResult, list[Any]]:
        """Ask until a worker answers. One crash is forgiven, as the machine may have been shutting down."""
        crashes = losses = 0
        while crashes < 2 and losses < MOST_LOSSES:
            with self._seats.seat(span.size + span.rows * self._score_bytes(footage)) as worker:
                match self._ask(worker, footage, span):
                    case ("scanned", content, batches):
                        with suppress(ResultError):
                            if (result := ScanResult.from_bytes(content, span.rows)).arithmetic == ARITHMETIC:
                                return result, batches
                        self._seats.reject(worker, f"its arithmetic is not version {ARITHMETIC}; {_SAME_VERSION}")
                    case ("refused", cause):
                        raise InputError(cause)
                    case ("failed", trace):
                        raise RuntimeError(trace.splitlines()[-1])
                    case ("crashed",):
                        crashes += 1
                    case ("lost",):
                        losses += 1
                    case ("unfit", cause):
                        self._seats.reject(worker, cause)
                    case _:
                        self._seats.reject(worker, f"its reply is of another version; {_SAME_VERSION}")
        if losses < MOST_LOSSES:
            raise Crashed(span)
        raise InputError(f"{losses} workers died while they held one part of it; give them more memory, and run again")

    def _ask(self, worker: str, footage: Footage, span: Span) -> tuple[Any, ...]:
        """A reply of `node.scan_unit`, or ("lost",) or ("unfit", cause)."""
        order = {
            "slice": footage.cut(span).to_bytes(),
            "network": footage.network.to_bytes(),
            "settings": footage.settings.model_dump_json(),
            "devices": self._request.devices,
            "scores": self._request.heatmap,
        }
        # Named and not pickled: the scheduler unpickles every task, and may have no Wildgrid or another Python.
        function, key = Task(None, pkgutil.resolve_name, _NODE), f"wild-scan-{uuid.uuid4().hex}"
        try:
            future = self._client.submit(operator.call, function, order, key=key, workers=[worker])
        except Exception as error:  # Dask raises a bare Exception once it has given the scheduler up
            raise self._lost_scheduler() from error
        self._asked[future] = worker
        try:
            return tuple(future.result())
        except (CancelledError, KilledWorker):
            self._seats.check()
            return ("lost",)
        except Exception as error:
            if future.status != "error":
                raise self._lost_scheduler() from error
            return "unfit", f"{explain(error)}; {_SAME_VERSION}" if isinstance(error, ImportError) else explain(error)
        finally:
            del self._asked[future]
            future.release()

    def _watch(self) -> None:
        """Follow the workers as they come and go, until the run ends. Closing the client cancels what is asked."""
        call = None
        try:
            while not (self._stop.is_set() or self._closed.is_set()):
                asked, threads = self._asked.copy(), self._client.nthreads(callback_timeout=_SILENCE_S)
                # A task that waits is what makes an adaptive cluster start its first worker.
                call = (call or self._client.submit(int, pure=False)) if self._seats.update(threads) else None
                if orphans := [future for future, worker in asked.items() if worker not in threads]:
                    self._client.cancel(orphans)
                self._closed.wait(_POLL_S)
        except Exception:
            self._seats.fail(self._lost_scheduler())
        self._seats.fail(Cancelled("the scan was stopped"))
        with suppress(Exception):
            self._client.close(timeout=2)

    def _lost_scheduler(self) -> ServerError:
        return ServerError(f"lost the Dask scheduler at {self._address}; once it is back, run the command again")

    def _score_bytes(self, footage: Footage) -> int:
        """That come back for each frame, beside its result."""
        grid = Grid(*footage.settings.working_size(*footage.index.stream.size), footage.settings.stride)
        return 4 * grid.rows * grid.columns * self._request.heatmap


def _connect(address: str) -> Any:
    # This process is Wildgrid's own, and says what the user needs to know in its own lines.
    for name in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed")
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
    dask.config.update_defaults({"distributed": {"comm": {"timeouts": {"connect": "10s"}}}})
    if not address.strip():
        raise InputError("the scheduler's address is empty; give it as tcp://HOST:8786")
    gc.collect()  # a client that failed to connect deadlocks Dask if it is collected while the next one starts
    try:
        return Client(address, set_as_default=False, name="wild-detect")  # type: ignore[no-untyped-call]
    except Exception as error:
        cause = explain(error.__cause__ if isinstance(error.__cause__, Exception) else error)
        raise ServerError(
            f"cannot reach a Dask scheduler at {address} ({cause}); "
            "check that it runs there, and for tls:// the certificates in Dask's configuration"
        ) from error
