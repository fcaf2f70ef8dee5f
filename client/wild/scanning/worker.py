"""The process in which `wild detect` reads video, so that a file that crashes the decoder does not end the batch.

It takes pickled requests, and for each sends messages that end with `done` or `raised`. It ends when its input does.
"""

import atexit
import os
import pickle
import subprocess
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from wild_shared.children import start_child, take_pipes
from wild_shared.errors import WildError

_STOPPING_S = 5


@dataclass(frozen=True)
class Request:
    """The arguments of `wild.detect`, as plain values."""

    paths: list[str | Path]
    model: bytes | Path | None
    output: Path | None
    analysis: dict[str, Any]
    deployments: str | Path | None = None
    devices: tuple[str, ...] = ()
    heatmap: bool = False
    overlay: bool = False
    dry_run: bool = False
    only: list[tuple[Path, str]] | None = None
    """After a crash: the sources that are left, in place of `paths`."""
    avoided: frozenset[int] | None = None
    """For a file under suspicion: scan one unit at a time, but not those that start at these frames."""
    folder: Path = field(default_factory=Path.cwd)


class Worker:
    def __init__(self) -> None:
        self._process, self._parent = start_child("wild.scanning.worker"), os.getpid()
        self.environment = _environment()
        self.busy = False

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def ask(self, request: Request) -> Iterator[tuple[Any, ...]]:
        """The messages. If they end while the worker is still `busy`, it has died."""
        assert self._process.stdin and self._process.stdout
        self.busy = True
        with suppress(OSError):
            self._process.stdin.write(pickle.dumps(request))
            self._process.stdin.flush()
        while self.busy:
            try:
                kind, *content = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._process.wait()
                return
            self.busy = kind not in ("done", "raised")
            if kind == "raised":
                raise content[0]
            yield kind, *content

    def close(self) -> None:
        if os.getpid() == self._parent:
            with suppress(subprocess.TimeoutExpired, OSError):
                self._process.communicate(timeout=_STOPPING_S)
            self._process.kill()
            self._process.wait()


_idle: dict[int, Worker] = {}
"""By this process's id. One worker stays, so that a script's next call need not wait for OpenCL and FFmpeg."""


@contextmanager
def hired() -> Iterator[Worker]:
    worker = _idle.pop(os.getpid(), None)
    if worker and (worker.status is not None or worker.environment != _environment()):
        worker.close()
        worker = None
    worker = worker or Worker()
    try:
        yield worker
    finally:
        if worker.busy or _idle.setdefault(os.getpid(), worker) is not worker:
            worker.close()


@atexit.register
def dismiss() -> None:
    if worker := _idle.pop(os.getpid(), None):
        worker.close()


def _environment() -> dict[str, str]:
    """The variables that decide which code and which drivers a worker loads."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHONPATH", "OCL_", "WILD_"))}


def main() -> None:
    requests, replies = take_pipes()
    waiting: SimpleQueue[Request | None] = SimpleQueue()
    stop, sending = threading.Event(), threading.Lock()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(requests))
        stop.set()
        waiting.put(None)

    def send(*message: object) -> None:
        with sending, suppress(OSError):
            replies.write(pickle.dumps(message))
            replies.flush()

    from wild.scanning.batch import run_batch

    threading.Thread(target=listen, daemon=True).start()
    while request := waiting.get():
        try:
            os.chdir(request.folder)
            run_batch(request, send, stop)
            ending: tuple[object, ...] = ("done",)
        except (WildError, OSError) as error:
            ending = ("raised", error)
        except Exception:
            ending = ("raised", RuntimeError(f"the worker failed:\n{traceback.format_exc()}"))
        os.chdir(request.folder.anchor)  # Windows cannot delete a folder that a process is in
        send(*ending)
    os._exit(0)
