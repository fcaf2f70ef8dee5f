"""The inputs of recent orders. A researcher who trains, looks and trains again sends the same videos each time."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

KEPT_S = 3600


class RecentInputs:
    """Files move in and out whole. One that has gone is only downloaded again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def lend(self, digests: Iterable[str], target: Path) -> None:
        for digest in digests:
            with suppress(OSError):
                target.mkdir(exist_ok=True)
                (self._folder / digest).replace(target / digest)

    def keep(self, digests: Iterable[str], source: Path) -> None:
        for digest in digests:
            with suppress(OSError):
                os.utime((source / digest).replace(self._folder / digest))

    def trim(self, room: float) -> None:
        """Down to `room` bytes of those used last."""
        kept = []
        for path in self._folder.iterdir():
            with suppress(OSError):
                kept.append(((status := path.stat()).st_mtime, status.st_size, path))
        for used, size, path in sorted(kept, reverse=True):
            if size <= room and used > time.time() - KEPT_S:
                room -= size
            else:
                with suppress(OSError):
                    path.unlink()
