"""Adds up the stats of the native loaders that serve one of PyG's."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

from .._loader import Loader, LoaderStats

_COUNTERS = [
    field.name for field in fields(LoaderStats) if field.type is not str and field.name != "bytes"
]


def _added(total: LoaderStats, before: LoaderStats, now: LoaderStats) -> LoaderStats:
    """What cannot be added is that of the latest loader to have made a batch."""
    sums = {
        name: getattr(total, name) + getattr(now, name) - getattr(before, name)
        for name in _COUNTERS
    }
    return replace(now if now.batches > before.batches else total, **sums)


class Totals:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.RLock()  # A finaliser may end an iteration while it is held.
        self._ended = LoaderStats(0, 0, 0.0, 0.0, 0.0, 0.0, "sample")
        self._running: dict[Loader[Any], LoaderStats] = {}  # with the stats that each began with

    def _own_lock(self) -> threading.RLock:
        """A forked child can use neither its parent's lock nor its loaders."""
        if self._process != os.getpid():
            self._reset()
        return self._lock

    @contextmanager
    def counting(self, native: Loader[Any]) -> Iterator[None]:
        with self._own_lock():
            self._running[native] = native.stats()
        try:
            yield
        finally:
            with self._own_lock():
                if (before := self._running.pop(native, None)) is not None:
                    now = native.stats()
                    self._ended = _added(self._ended, before, now)

    def stats(self) -> LoaderStats:
        with self._own_lock():
            total = self._ended
            for native, before in list(self._running.items()):
                total = _added(total, before, native.stats())
            return total
