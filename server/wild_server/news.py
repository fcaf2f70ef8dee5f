"""Waking the requests that wait for news."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

_LOOK_AGAIN_S = 5.0
"""News made by another process, or by the passing of time, is seen this late at worst."""
_TURN_S = 0.004
"""About twice what one look costs, so that a crowd of waiters takes at most half a core."""


class News:
    """`notify` may be called from any thread. It is only a hint: all state is in the database."""

    def __init__(self) -> None:
        self._waiters: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}
        self.closing = False

    def notify(self) -> None:
        for event, loop in self._waiters.copy().items():
            if not event.is_set():
                loop.call_soon_threadsafe(event.set)

    def close(self) -> None:
        """End every wait, so that the server can stop at once."""
        self.closing = True
        self.notify()

    async def looks(self, seconds: float) -> AsyncGenerator[None, None]:
        """Yield now, and again whenever there may be news, for `seconds`. Use with `aclosing`."""
        deadline, event = time.monotonic() + seconds, asyncio.Event()
        self._waiters[event] = asyncio.get_running_loop()
        try:
            yield
            while not self.closing and (left := deadline - time.monotonic()) > 0:
                await asyncio.sleep(min(left, _TURN_S * (len(self._waiters) - 1)))
                with suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), min(deadline - time.monotonic(), _LOOK_AGAIN_S))
                event.clear()
                yield
        finally:
            del self._waiters[event]
