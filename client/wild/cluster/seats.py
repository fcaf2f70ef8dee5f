"""Which of a cluster's workers gets the next unit, and when."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from wild_shared.errors import DeviceError, WildError

MOST_BYTES = 512 << 20
"""Of slices and scores under way. One unit is let through whatever its size."""
UNFIT_S = 20
"""How long a run waits for a worker that can scan, while all that are there cannot."""


class Seats:
    """A worker has a seat for each thread, and half as many again so that its next slice is there when a scan ends."""

    def __init__(self, scheduler: str, note: Callable[[str], None]) -> None:
        self._scheduler, self._note = scheduler, note
        self._changed = threading.Condition()
        self._threads: Mapping[str, int] = {}
        self._unfit: dict[str, str] = {}
        self._taken: Counter[str] = Counter()
        self._bytes = 0
        self._waiting = 0
        self._starved_since: float | None = None
        self._told: set[str] = set()
        self._failure: WildError | None = None

    @contextmanager
    def seat(self, size: int) -> Iterator[str]:
        """Wait for the address of a worker with room for a unit of `size` bytes."""
        with self._changed:
            self._waiting += 1
            while not self._failure and not (worker := self._roomiest(size)):
                self._changed.wait()
            self._waiting -= 1
            self.check()
            assert worker
            self._taken[worker] += 1
            self._bytes += size
            self._changed.notify()  # each who finds a seat wakes the next; waking hundreds would be slow
        try:
            yield worker
        finally:
            with self._changed:
                self._taken[worker] -= 1
                self._bytes -= size
                self._changed.notify()

    def update(self, threads: Mapping[str, int]) -> bool:
        """Take the scheduler's list of workers. Returns whether units are waiting with no worker to scan them."""
        with self._changed:
            self._threads = threads
            self._unfit = {worker: cause for worker, cause in self._unfit.items() if worker in threads}
            self._changed.notify()
            if not self._waiting or threads.keys() - self._unfit.keys():
                self._starved_since = None
                return False
            if self._starved_since is None:
                self._starved_since = time.monotonic()
                wanted = f"up to {UNFIT_S} s for a worker that can scan" if threads else "for a worker"
                self._note(f"waiting {wanted} to join {self._scheduler}")
            if not threads:
                self._starved_since = time.monotonic()
            elif time.monotonic() > self._starved_since + UNFIT_S:
                cause = next(iter(self._unfit.values()))
                self.fail(DeviceError(f"no worker of {self._scheduler} can scan: {cause}"))
            return True

    def reject(self, worker: str, cause: str) -> None:
        """Give a worker no more units. Each cause is told once, since a cluster's workers tend to be alike."""
        with self._changed:
            self._unfit[worker] = cause
            if cause not in self._told:
                self._told.add(cause)
                self._note(f"leaving out the worker {worker}, and any like it: {cause}")

    def fail(self, failure: WildError) -> None:
        """End the run: `seat` and `check` raise the first failure from now on."""
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify_all()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _roomiest(self, size: int) -> str | None:
        if self._bytes and self._bytes + size > MOST_BYTES:
            return None
        loads = [
            (self._taken[worker] / threads, worker)
            for worker, threads in self._threads.items()
            if worker not in self._unfit and self._taken[worker] < 1.5 * threads
        ]
        return min(loads)[1] if loads else None
