"""Letting one thread do what several want done."""

import threading
from collections.abc import Hashable
from contextlib import AbstractContextManager
from weakref import WeakValueDictionary


class Turns:
    """`with turns.of(key)` waits for the other blocks of that key in this process."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._guard = threading.Lock()

    def of(self, key: Hashable) -> AbstractContextManager[bool]:
        with self._guard:
            return self._locks.setdefault(key, threading.Lock())
