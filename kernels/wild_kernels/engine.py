"""The engine: every usable device of this machine, shared by any number of scans at once."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

import cv2
import pyopencl as cl

from wild_kernels.devices import Device, choose_devices, list_devices
from wild_kernels.programs import Session
from wild_kernels.runtime import available_cores, limit_cores
from wild_kernels.scanning.batches import Batch
from wild_kernels.scanning.pool import Pool
from wild_kernels.scanning.scanner import Scanner
from wild_kernels.scanning.selftest import self_test
from wild_kernels.scanning.tuning import open_scanner
from wild_kernels.scanning.unit import Observer, Scorer, scan_slice
from wild_shared.errors import DeviceError
from wild_shared.model import Network
from wild_shared.records import Array
from wild_shared.results.features import ScanResult
from wild_shared.settings import ScanSettings
from wild_shared.video.slices import Slice

_MOST_DECODERS = 16


class Engine:
    """Use as `with Engine() as engine: engine.scan(...)`. Raises DeviceError if no device passes the self-test.

    Without `device_ids`, each piece of hardware is used once. `cores` limits CPU threads, if this is the process's
    first use of OpenCL.
    """

    def __init__(self, device_ids: Sequence[str] = (), cores: int | None = None) -> None:
        if cores:
            limit_cores(cores)
        # Each decoder is a thread already; OpenCV's own would spin between its tiny jobs.
        cv2.setNumThreads(1)
        self._cores = min(cores or available_cores(), available_cores())
        self._pool = Pool([(choices[0].id, partial(_open_first, choices)) for choices in choose_devices(device_ids)])
        try:
            self._pool.wait_until_ready()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    @property
    def devices(self) -> list[Device]:
        """The devices still in use."""
        return list(dict.fromkeys(worker.tool.session.device for worker in self._pool.ready if worker.tool))

    @property
    def batches_by_device(self) -> dict[str, int]:
        workers = [(worker.tool.session.device.id, worker.finished) for worker in self._pool.workers if worker.tool]
        return {name: sum(finished for other, finished in workers if other == name) for name, _ in workers}

    @property
    def width(self) -> int:
        """How many scans to run at once, each from its own thread, to keep the machine busy."""
        return min(self._cores, _MOST_DECODERS)

    def scan(
        self,
        piece: Slice,
        network: Network,
        settings: ScanSettings,
        *,
        progress: Callable[[int], None] | None = None,
        stop: threading.Event | None = None,
        observer: Observer | None = None,
    ) -> ScanResult:
        """Decode on the calling thread and compute on every device. Raises Cancelled once `stop` is set."""
        return scan_slice(piece, settings, self.scorer(network, stop), progress, observer)

    def scorer(self, network: Network, stop: threading.Event | None = None) -> Scorer:
        def score(scanner: Scanner, batch: Batch) -> Array:
            return scanner.scores(network, batch)

        return lambda batches: self._pool.map(score, batches, lambda b: len(b) * b.grid.rows * b.grid.columns, stop)

    def self_test(self) -> None:
        """Test every device again and drop those that fail. Raises DeviceError if none is left."""
        self._pool.on_each(self_test)


def _open_first(choices: Sequence[Device]) -> list[Scanner]:
    """Of several drivers for one piece of hardware, the first that works.

    Two scanners share it, so that one's batch is queued while the other's is being fetched.
    """
    try:
        scanner = open_scanner(choices[0])
    except (cl.Error, DeviceError):
        if len(choices) == 1:
            raise
        return _open_first(choices[1:])
    return [scanner, Scanner(Session(choices[0]), scanner.mapping)]


def survey_devices() -> list[dict[str, Any]]:
    """A row for each device of this machine, with the verdict of its self-test."""
    rows, taken = [], set()
    for device in list_devices():
        pool = Pool([(device.id, partial(_open_first, [device]))])
        with suppress(DeviceError):
            pool.wait_until_ready()
        pool.close()
        problem = pool.workers[0].failure
        facts = {name: getattr(device, name) for name in ("id", "name", "platform", "kind", "driver")}
        default = not problem and device.hardware not in taken
        rows.append({**facts, "usable": not problem, "default": default, "problem": problem})
        if default:
            taken.add(device.hardware)
    return rows
