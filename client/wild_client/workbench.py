"""The attempts that this machine holds: each is downloaded, scanned, and its report put in the outbox."""

import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wild_client.backoff import Backoff
from wild_client.connection import Connection, Refused, Unavailable
from wild_client.home import Home
from wild_client.inputs import RecentInputs
from wild_client.manners import Limits
from wild_client.orders import Desk
from wild_client.outbox import Outbox
from wild_kernels.engine import Engine
from wild_shared.commands import explain
from wild_shared.errors import Cancelled, InputError
from wild_shared.model import MAX_MODEL_BYTES, Model, Network
from wild_shared.protocol.base import one_line
from wild_shared.protocol.orders import Order
from wild_shared.protocol.pacing import Bucket
from wild_shared.protocol.work import Assignment, Outcome, Report
from wild_shared.video.slices import Slice

MOST_STARTS = 5
"""An attempt whose scan has begun this often without an end is taken to be what crashes the client."""
MOST_TRIES = 10
"""At one download, in a row without progress."""
NETWORKS_KEPT = 16
CHECKPOINT_BYTES = 1 << 30


class Unobtainable(InputError):
    """The coordinator cannot supply the unit's footage, which says nothing about this machine."""


@dataclass
class _Task:
    assignment: Assignment
    stop: threading.Event = field(default_factory=threading.Event)
    downloaded: int = 0


class Workbench:
    """`on_end` hears of each attempt that ends by itself: its assignment, and the failure if there was one."""

    def __init__(
        self,
        engine: Engine,
        connection: Connection,
        home: Home,
        outbox: Outbox,
        limits: Callable[[], Limits],
        on_end: Callable[[Assignment, Exception | None], None],
    ) -> None:
        self.engine, self._connection, self._home, self._outbox = engine, connection, home, outbox
        self._limits, self._on_end = limits, on_end
        self._width = engine.width
        self._tasks: dict[str, _Task] = {}
        self._networks: dict[str, Network] = {}
        self._downloading, self._scanning = threading.Lock(), threading.Semaphore(self._width)
        self._queueing = threading.Lock()
        self._pace = Bucket(burst_s=0.25)
        self._recent = RecentInputs(home.folder / "inputs")
        home.work.mkdir(exist_ok=True)

    @property
    def attempts(self) -> list[str]:
        return list(self._tasks)

    @property
    def free_slots(self) -> int:
        """Half as many again as are scanned at once, so that the next slice is here when a scan ends."""
        return max(0, self._width + (self._width + 1) // 2 - len(self._tasks))

    @property
    def room(self) -> int:
        """Bytes of further slices that the disk and download limits allow."""
        to_come = sum(max(0, task.assignment.size - task.downloaded) for task in list(self._tasks.values()))
        return int(max(0, min(self._free_disk, self._limits().monthly_gb * 1e9 - self._home.downloaded - to_come)))

    @property
    def _free_disk(self) -> float:
        """The inputs of earlier orders do not count, since they give way."""
        return self._limits().disk_gb * 1e9 - sum(task.assignment.size for task in list(self._tasks.values()))

    def take(self, assignment: Assignment) -> None:
        if assignment.attempt not in self._tasks:
            self._tasks[assignment.attempt] = task = _Task(assignment)
            if assignment.order:
                self._recent.lend(assignment.order.inputs(), self._file(task, "order"))
            self._recent.trim(self._free_disk)
            threading.Thread(target=self._work_on, args=[task], daemon=True).start()

    def drop(self, attempts: Iterable[str]) -> None:
        for attempt in attempts:
            if task := self._tasks.pop(attempt, None):
                task.stop.set()

    def release_all(self) -> None:
        """Give back what is unfinished, so that others need not wait for it."""
        for attempt in self.attempts:
            self.release(attempt)

    def release(self, attempt: str) -> None:
        self._outbox.put(Report(attempt=attempt, outcome=Outcome.RELEASED, result=None))
        self.drop([attempt])

    def sweep(self) -> None:
        """Remove what an earlier run left of attempts that are no longer held, and inputs that are no longer recent."""
        self._recent.trim(self._free_disk)
        for path in self._home.work.iterdir():
            if path.stem not in self._tasks:
                _remove(path)

    def close(self) -> None:
        """Returns once the engine is idle."""
        self.release_all()
        for _ in range(self._width):
            self._scanning.acquire(timeout=10)

    def _work_on(self, task: _Task) -> None:
        attempt, failure = task.assignment.attempt, None
        try:
            self._outbox.put(Report(attempt=attempt, outcome=Outcome.ANSWERED, result=self._compute(task)))
        except Exception as error:
            failure = error
            if not task.stop.is_set():
                self._outbox.put(_report_of(attempt, error))
        if order := task.assignment.order:
            self._recent.keep(order.inputs(), self._file(task, "order"))
        for ending in ("network", "slice", "order", "starts"):
            _remove(self._file(task, ending))
        # An answer can be acknowledged, and its attempt dropped, before this thread gets here.
        if self._tasks.pop(attempt, None) or failure is None:
            self._on_end(task.assignment, failure)

    def _compute(self, task: _Task) -> bytes:
        assignment = task.assignment
        if assignment.order:
            return self._fulfil(task, assignment.order)
        if not (assignment.network and assignment.settings):
            raise InputError(f"this client cannot compute a {assignment.kind} unit; upgrade Wildgrid")
        with self._downloading:
            network = self._network(task, assignment.network)
            # Beside its packets, a slice holds a few bytes for each, and the codec's set-up.
            self._download(task, "slice", 16 * assignment.size + (16 << 20))
        with self._turn(task):
            piece = Slice.from_bytes(self._file(task, "slice").read_bytes())
            return self.engine.scan(piece, network, assignment.settings, stop=task.stop).to_bytes()

    def _fulfil(self, task: _Task, order: Order) -> bytes:
        folder = self._file(task, "order")
        folder.mkdir(exist_ok=True)
        for digest in filter(None, [*sorted(order.inputs()), task.assignment.checkpoint]):
            self._download(task, f"inputs/{digest}", task.assignment.size + CHECKPOINT_BYTES, folder / digest)
        with self._turn(task):
            return Desk(
                task.assignment, self._connection, folder, self.engine, self._limits().cores, task.stop
            ).fulfil()

    @contextmanager
    def _turn(self, task: _Task) -> Iterator[None]:
        """A unit that was running when the client ended runs alone, so that a crash is held against the right one."""
        record = self._file(task, "starts")
        with ExitStack() as places:
            with self._queueing:
                for _ in range(self._width if record.exists() else 1):
                    places.enter_context(self._scanning)
            if task.stop.is_set():
                raise Cancelled
            with record.open("ab") as starts:
                if starts.tell() >= MOST_STARTS:
                    raise InputError(f"the client ended abruptly in each of {MOST_STARTS} scans of this unit")
                starts.write(b".")
            yield

    def _network(self, task: _Task, digest: str) -> Network:
        if digest not in self._networks:
            if self._download(task, "network", MAX_MODEL_BYTES) != digest:
                raise Unavailable("the coordinator sent other weights than it named; tell its admin")
            if len(self._networks) >= NETWORKS_KEPT:
                self._networks.clear()
            self._networks[digest] = Model.load(self._file(task, "network")).network
        return self._networks[digest]

    def _download(self, task: _Task, what: str, most: int, target: Path | None = None) -> str:
        def on_bytes(size: int) -> None:
            task.downloaded += size
            self._home.count_download(size)
            rate = self._limits().mbit_per_s
            if task.stop.wait(self._pace.delay(size, rate * 125_000) if rate else 0):
                raise Cancelled

        path, target = f"/work/attempts/{task.assignment.attempt}/{what}", target or self._file(task, what)
        backoff, tries = Backoff(longest_s=60), 0
        while not task.stop.is_set():
            before = task.downloaded
            try:
                return self._connection.download(path, target, on_bytes, most, by_link=what != "network")
            except Unavailable:
                if task.downloaded > before and target.exists():
                    backoff, tries = Backoff(longest_s=60), 0
                if (tries := tries + 1) >= MOST_TRIES:
                    raise
                task.stop.wait(backoff.pause())
            except Refused as refusal:
                if refusal.code == "not_found":
                    break
                raise Unobtainable(str(refusal)) if refusal.code == "invalid" else refusal from None
        raise Cancelled

    def _file(self, task: _Task, ending: str) -> Path:
        return self._home.work / f"{task.assignment.attempt}.{ending}"


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _report_of(attempt: str, failure: Exception) -> Report:
    """Only a fault of the unit counts against the unit. Of the machine's own faults, the coordinator learns nothing."""
    if isinstance(failure, InputError):
        return Report(attempt=attempt, outcome=Outcome.ERROR, result=None, error=one_line(explain(failure)))
    return Report(attempt=attempt, outcome=Outcome.RELEASED, result=None)
