"""Keeps the runs in one process from racing each other. Safety never depends on it."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class KeyedLocks:
    """A semaphore for each name, which exists only while someone holds it or waits for it."""

    def __init__(self, at_once: int = 1) -> None:
        self._at_once = at_once
        self._locks: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    def of(self, name: Hashable) -> asyncio.Semaphore:
        return self._locks.setdefault(name, asyncio.Semaphore(self._at_once))
