"""Waiting longer after each failure."""

import random


class Backoff:
    """Doubling pauses, each cut by a random share so that a fleet does not come back all at once."""

    def __init__(self, first_s: float = 0.25, longest_s: float = 120) -> None:
        self._first_s, self._longest_s = first_s, longest_s
        self._next_s = first_s

    def pause(self) -> float:
        seconds, self._next_s = self._next_s, min(self._next_s * 2, self._longest_s)
        return seconds * random.uniform(0.5, 1)

    def reset(self) -> None:
        self._next_s = self._first_s
