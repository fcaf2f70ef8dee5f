"""Local copies of a bucket's files, for code that needs a path. Those used longest ago go first."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

GRACE_S = 5.0
"""A copy stays this long after its path was given out, so that it can be opened."""
IDLE_S = 86400
"""Also how long a copy outlasts a file that another coordinator has deleted."""
_LEAST_BYTES = 64 << 10
"""What a small file counts as, which keeps the folder quick to list."""


class Cache:
    """It holds more than `most` bytes only while the files in use do."""

    def __init__(self, folder: Path, most: float) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._most, self._booted = folder, most, psutil.boot_time()
        self._held = most  # unknown until the folder is listed
        self._next_trim = 0.0
        self._pins: Counter[str] = Counter()
        self._lock = threading.Lock()

    def find(self, name: str) -> Path | None:
        """Copies are not flushed to disk, so one from before the machine started may be torn and does not count."""
        path = self._folder / name
        with self._lock, suppress(FileNotFoundError):
            if path.lstat().st_mtime > self._booted:
                if not path.is_symlink():
                    os.utime(path)
                return path
        return None

    def add(self, source: Path, name: str) -> Path:
        size = source.lstat().st_size
        if not source.is_symlink():
            os.utime(source)
        path = source.replace(self._folder / name)
        with self._lock:
            self._held += max(size, _LEAST_BYTES)
            if self._held > self._most and time.monotonic() >= self._next_trim:
                self._trim()
        return path

    def drop(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)

    @contextmanager
    def pinning(self, name: str) -> Iterator[None]:
        with self._lock:
            self._pins[name] += 1
        try:
            yield
        finally:
            with self._lock:
                self._pins -= {name: 1}

    def trim(self) -> None:
        with self._lock:
            self._trim()

    def _trim(self) -> None:
        """Down to nine tenths, so that the folder is seldom listed."""
        copies, now = [], time.time()
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                status = path.lstat()
                copies.append((status.st_mtime, max(status.st_size, _LEAST_BYTES), path.name))
        self._held = sum(size for _, size, _ in copies)
        for used, size, name in sorted(copies):
            if now - used < (GRACE_S if self._held > 0.9 * self._most else IDLE_S):
                break
            if name not in self._pins:
                self.drop(name)
                self._held -= size
        self._next_trim = time.monotonic() + (GRACE_S / 5 if self._held > self._most else 0)
