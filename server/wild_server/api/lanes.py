"""Threads of their own for slow work, so that a crowd of uploads or slice cuts never delays a heartbeat."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio
from anyio.lowlevel import RunVar

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self._limiter: RunVar[anyio.CapacityLimiter] = RunVar(name)
        self._threads = threads

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        if (limiter := self._limiter.get(None)) is None:
            self._limiter.set(limiter := anyio.CapacityLimiter(self._threads))
        return await anyio.to_thread.run_sync(work, *arguments, limiter=limiter)


UPLOADS = Lane("uploads", 64)
SLICES = Lane("slices", 16)
STILLS = Lane("stills", 2)
WHOLE_VIDEOS = Lane("whole videos", 4)
"""Indexing, planning and merging."""
HEALTH = Lane("health", 2)
