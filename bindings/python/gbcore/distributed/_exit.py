"""Keeps a rank that exits serving its rows, for as long as the others are reading them."""

import atexit
import multiprocessing.util
import os
import sys
import time
from contextlib import suppress

from ._exchange import Exchange
from ._failures import summary

_IDLE_SECONDS = 60.0

# By process: a forked child must neither close its parent's exchanges nor free their groups.
_exchanges: dict[int, list[Exchange]] = {}


def close_at_exit(exchange: Exchange) -> None:
    if os.getpid() not in _exchanges:
        atexit.register(_close_all)
        # A child of multiprocessing may end without running atexit's functions.
        multiprocessing.util.Finalize(None, _close_all, exitpriority=0)
    running = [each for each in _exchanges.get(os.getpid(), ()) if each.is_running()]
    _exchanges[os.getpid()] = [*running, exchange]


def _fatal_error() -> str | None:
    """The exception that is ending this process, if there is one."""
    error = sys.exc_info()[1] or getattr(sys, "last_value", None)
    if isinstance(error, SystemExit):
        error = (error.__context__ or error) if error.code else None
    return None if error is None else summary(error)


def _close_all() -> None:
    exchanges = _exchanges.pop(os.getpid(), [])
    error, since = _fatal_error(), time.monotonic()
    for exchange in exchanges:
        exchange.finish(error)
    # After a failure the others may be waiting in a collective, which only this exit will end.
    with suppress(KeyboardInterrupt):
        while error is None and any(exchange.is_needed() for exchange in exchanges):
            if time.monotonic() - max(since, *(e.served_at for e in exchanges)) > _IDLE_SECONDS:
                break
            time.sleep(0.02)
    for exchange in exchanges:
        exchange.close()
