"""Child processes in which video is read, so that a file that crashes the decoder ends nothing else.

A child takes pickled requests, and for each sends messages that end with `done` or `raised`. It ends when its input
does.
"""

import atexit
import os
import pickle
import subprocess
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from wild_shared.children import start_child, take_pipes
from wild_shared.errors import WildError

Tell = Callable[..., None]
"""Sends a message to the parent: its kind, then its content."""

_STOPPING_S = 5
_IDLE_S = 120
"""How long a child stays for the next request, which then need not wait for OpenCL and FFmpeg."""


class Child:
    """Runs `main` of `module`, which calls `serve`."""

    def __init__(self, module: str) -> None:
        self._process, self._parent = start_child(module), os.getpid()
        self.kind = _kind(module)
        self.busy = False

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def ask(self, request: object) -> Iterator[tuple[Any, ...]]:
        """The messages. If they end while the child is still `busy`, it has died."""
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


_idle: dict[Child, threading.Timer] = {}
"""Whoever pops a child from here owns it."""


@contextmanager
def hired(module: str) -> Iterator[Child]:
    child = _take_idle(module) or Child(module)
    try:
        yield child
    finally:
        if child.busy:
            child.close()
        else:
            timer = threading.Timer(_IDLE_S, _dismiss, [child])
            timer.daemon = True
            _idle[child] = timer
            timer.start()


def _take_idle(module: str) -> Child | None:
    kind = _kind(module)
    for child in reversed(_idle.copy()):
        if child.kind == kind and child.status is None and (timer := _idle.pop(child, None)):
            timer.cancel()
            return child
    return None


def _dismiss(child: Child) -> None:
    if _idle.pop(child, None):
        child.close()


@atexit.register
def _dismiss_all() -> None:
    for child in _idle.copy():
        _dismiss(child)


def _kind(module: str) -> object:
    """Equal for children that can stand in for each other: of one parent, with the same code, drivers and settings."""
    deciding = ("PYTHONPATH", "OCL_", "WILD_", "DASK_")
    return os.getpid(), module, {name: value for name, value in os.environ.items() if name.startswith(deciding)}


def serve(answer: Callable[[Any, Tell, threading.Event], None]) -> None:
    """In the child: call `answer` with each request, a `Tell`, and an event that is set once the parent has gone."""
    requests, replies = take_pipes()
    waiting: SimpleQueue[object] = SimpleQueue()
    stop, sending = threading.Event(), threading.Lock()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(requests))
        stop.set()
        waiting.put(None)

    def tell(*message: object) -> None:
        with sending, suppress(OSError):
            replies.write(pickle.dumps(message))
            replies.flush()

    threading.Thread(target=listen, daemon=True).start()
    while request := waiting.get():
        try:
            answer(request, tell, stop)
        except (WildError, OSError) as error:
            tell("raised", error)
        except Exception:
            tell("raised", RuntimeError(f"the scanning process failed:\n{traceback.format_exc()}"))
        else:
            tell("done")
    os._exit(0)
