import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """Many readers or one writer. A waiting writer holds back new readers."""

    def __init__(self) -> None:
        self._reset()
        _all_locks.add(self)

    def _reset(self) -> None:
        self._entry = threading.Lock()
        self._count = threading.Lock()
        self._left = threading.Condition(self._count)
        self._readers = 0

    def __enter__(self) -> None:
        with self._entry, self._count:
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._count:
            self._readers -= 1
            if self._entry.locked():
                self._left.notify()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._entry:
            with self._left:
                self._left.wait_for(lambda: self._readers == 0)
            yield


_all_locks: "weakref.WeakSet[SharedLock]" = weakref.WeakSet()


def _reset_after_fork() -> None:
    """The threads that held them do not exist in the child."""
    for lock in _all_locks:
        lock._reset()


os.register_at_fork(after_in_child=_reset_after_fork)
