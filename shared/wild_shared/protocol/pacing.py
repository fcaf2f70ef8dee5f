"""Keeping bytes or requests to a rate."""

import threading
import time
from collections.abc import Callable


class Bucket:
    """A token bucket that holds `burst_s` seconds' worth. The rate comes with each call, so it may change."""

    def __init__(self, burst_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._burst_s, self._clock = burst_s, clock
        self._paid_until = clock()
        self._lock = threading.Lock()

    def delay(self, amount: float, rate: float) -> float:
        """Spend `amount`, and return the seconds to wait before using it."""
        with self._lock:
            now = self._clock()
            self._paid_until = max(self._paid_until, now) + amount / rate
            return max(0.0, self._paid_until - now - self._burst_s)

    def admit(self, rate: float) -> bool:
        """Spend one if it is there."""
        with self._lock:
            now = self._clock()
            paid_until = max(self._paid_until, now) + 1 / rate
            if paid_until - now > self._burst_s:
                return False
            self._paid_until = paid_until
            return True
