"""Work stealing between devices (section III-D).

A worker, of which a device may have several, takes the oldest waiting task. With nothing waiting, it repeats a task
that another device has held for longer than it would itself need. The first answer counts, as every device gives the
same bits. So a slow or hung device delays the end by little more than one task's time on a good one.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from wild_shared.errors import Cancelled, DeviceError

HANG_S = 120.0
"""Longer than any task, compiling included, takes on a device that works."""
_LATECOMER_S = 15.0
"""How long the start waits for other devices once one is ready. They join when they can."""
_TICK_S = 0.1
_FIRST_GUESS_S = 0.05

log = logging.getLogger(__name__)
Tool = TypeVar("Tool")
Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass(eq=False)
class _Task(Generic[Tool]):
    work: Callable[[Tool], Any]
    cost: float
    only: "Worker[Tool] | None" = None
    started: float = 0.0
    done: bool = False
    answer: Any = None


@dataclass(eq=False)
class Worker(Generic[Tool]):
    name: str
    tool: Tool | None = None
    """None until the device is ready."""
    failure: str | None = None
    finished: int = 0
    """Tasks for which its answer was the first."""
    task: _Task[Tool] | None = field(default=None, repr=False)
    busy_s: float = 0.0
    seconds_per_cost: float | None = None


class Pool(Generic[Tool]):
    """`openers` name each device and make a tool for each of its workers. One that raises is left out."""

    def __init__(self, openers: Sequence[tuple[str, Callable[[], Sequence[Tool]]]], hang_s: float = HANG_S) -> None:
        self.workers: list[Worker[Tool]] = []
        self._hang_s = hang_s
        self._changed = threading.Condition()
        self._waiting: deque[_Task[Tool]] = deque()
        self._closed = False
        self._last_tick = time.monotonic()
        self._threads: list[threading.Thread] = []
        with self._changed:
            for name, opener in openers:
                self._start(Worker(name), opener)

    def wait_until_ready(self) -> None:
        self._wait(lambda: bool(self.ready))
        deadline = time.monotonic() + _LATECOMER_S
        self._wait(lambda: all(w.tool or w.failure for w in self.workers) or time.monotonic() > deadline)

    @property
    def ready(self) -> list[Worker[Tool]]:
        return [worker for worker in self.workers if worker.tool and not worker.failure]

    def map(
        self,
        work: Callable[[Tool, Item], Answer],
        items: Iterable[Item],
        cost: Callable[[Item], float],
        stop: threading.Event | None = None,
    ) -> Iterator[tuple[Item, Answer]]:
        """Items with their answers, in order. Only as many items are taken ahead as keep the devices busy."""
        held: deque[tuple[Item, _Task[Tool]]] = deque()

        def oldest() -> tuple[Item, Answer]:
            item, task = held[0]
            self._wait(lambda: task.done, stop)
            held.popleft()
            return item, task.answer

        try:
            for item in items:
                held.append((item, self._post(_Task(lambda tool, item=item: work(tool, item), cost(item)))))  # type: ignore[misc]
                while held and (held[0][1].done or len(held) >= len(self.ready) + 1):
                    yield oldest()
            while held:
                yield oldest()
        finally:
            for _, task in held:
                task.done = True

    def on_each(self, check: Callable[[Tool], None]) -> None:
        """Run `check` on every device; one on which it raises is dropped."""
        tasks = [(worker, self._post(_Task(check, 0, worker))) for worker in self.ready]
        self._wait(lambda: bool(self.ready) and all(task.done or worker.failure for worker, task in tasks))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        # A driver that is still at work when the process ends may crash it; a hung one must not keep it alive.
        deadline = time.monotonic() + 2
        for thread, worker in zip(self._threads, self.workers, strict=False):
            thread.join(0 if worker.failure else max(deadline - time.monotonic(), 0))

    def _start(self, worker: Worker[Tool], opener: Callable[[], Sequence[Tool]] | None = None) -> None:
        self.workers.append(worker)
        self._threads.append(threading.Thread(target=self._serve, args=(worker, opener), name=worker.name, daemon=True))
        self._threads[-1].start()

    def _post(self, task: _Task[Tool]) -> _Task[Tool]:
        with self._changed:
            self._waiting.append(task)
            self._changed.notify_all()
        return task

    def _wait(self, condition: Callable[[], bool], stop: threading.Event | None = None) -> None:
        with self._changed:
            while True:
                if self._closed or (stop and stop.is_set()):
                    raise Cancelled("the scan was stopped")
                self._drop_hung()
                if condition():
                    return
                if all(worker.failure for worker in self.workers):
                    reasons = "; ".join(dict.fromkeys(f"{worker.name} {worker.failure}" for worker in self.workers))
                    raise DeviceError(f"no usable OpenCL device ({reasons}); update the driver, or see `wild devices`")
                self._changed.wait(_TICK_S)

    def _drop_hung(self) -> None:
        # Time for which the whole process stood still, as when a laptop sleeps, is not held against a device.
        now = time.monotonic()
        passed, self._last_tick = min(now - self._last_tick, 10 * _TICK_S), now
        for worker in self.workers:
            if not worker.failure and (worker.task or not worker.tool):
                worker.busy_s += passed
                if worker.busy_s > self._hang_s:
                    self._drop(worker, f"gave no answer in {self._hang_s:g} s")

    def _drop(self, worker: Worker[Tool], failure: str) -> None:
        if worker.failure:
            return
        for twin in (twin for twin in self.workers if twin.name == worker.name):
            if twin.task and not twin.task.only:
                self._waiting.appendleft(twin.task)
            twin.failure, twin.task = failure, None
        if not all(other.failure for other in self.workers):
            log.warning("device %s %s; going on without it", worker.name, failure)
        self._changed.notify_all()

    def _serve(self, worker: Worker[Tool], opener: Callable[[], Sequence[Tool]] | None) -> None:
        try:
            if opener:
                first, *others = opener()
                with self._changed:
                    worker.tool = first
                    for tool in others:
                        self._start(Worker(worker.name, tool, worker.failure))
                    self._changed.notify_all()
            while worker.tool and (task := self._take(worker)):
                started = time.monotonic()
                answer = task.work(worker.tool)
                with self._changed:
                    if task.cost:
                        worker.seconds_per_cost = (time.monotonic() - started) / task.cost
                    if not task.done and not worker.failure:
                        task.answer, task.done = answer, True
                        worker.finished += 1
                    worker.task = None
                    self._changed.notify_all()
                del task, answer
        except Exception as error:
            with self._changed:
                self._drop(worker, f"failed: {(str(error) or repr(error)).splitlines()[0]}")

    def _take(self, worker: Worker[Tool]) -> _Task[Tool] | None:
        with self._changed:
            while not self._closed and not worker.failure:
                self._waiting = deque(task for task in self._waiting if not task.done)
                now = time.monotonic()
                task = next((task for task in self._waiting if task.only in (None, worker)), None)
                if task:
                    self._waiting.remove(task)
                    task.started = now
                else:
                    others = [w.task for w in self.workers if w.name != worker.name]
                    held = [task for task in others if task and not task.done and not task.only]
                    task = min(held, key=lambda task: _overdue_at(task, worker), default=None)
                    if task is None or _overdue_at(task, worker) > now:
                        self._changed.wait(_overdue_at(task, worker) - now if task else None)
                        continue
                worker.task, worker.busy_s = task, 0.0
                self._changed.notify_all()
                return task
            return None


def _overdue_at(task: _Task[Tool], thief: Worker[Tool]) -> float:
    own_time = _FIRST_GUESS_S if thief.seconds_per_cost is None else thief.seconds_per_cost * task.cost
    return task.started + 2 * own_time
