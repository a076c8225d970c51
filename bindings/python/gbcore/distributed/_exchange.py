"""The threads that fetch a store's rows from their ranks, and serve this rank's to the others.

Ranks talk in pairs, so none has to read when another does, and an idle store sends nothing.
"""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import numpy as np

from .. import _capi as c
from .._call import view_of
from .._context import context
from .._errors import Error, OutOfMemoryError, WaitTimeoutError
from .._types import CPU, NUMPY_DTYPES
from ._failures import Failure, status_of, summary
from ._shard import Ids, Rows, Shard
from ._wire import FAILED, FINISHED, Wire

_PROBE_SECONDS = 1.0
_PARTING_SECONDS = 2.0


@dataclass(eq=False)
class _Read:
    ticket: int
    ids: Ids  # distinct and sorted, so each rank's lie together
    places: Ids  # of the ids that were asked for, among those
    rows: Rows
    missing: dict[int, range]  # by rank, the part that has yet to arrive


def _started(work: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="gbcore-rows", daemon=True)
    thread.start()
    return thread


def _join(threads: Sequence[threading.Thread], seconds: float) -> None:
    end = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(end - time.monotonic(), 0))


class Exchange:
    """It serves the shard until every rank has finished with the store, or until `close`."""

    def __init__(
        self, mailbox: Any, shard: Shard, sizes: Sequence[int], wire: Wire, timeout: float
    ) -> None:
        self._mailbox, self._shard, self._wire, self._timeout = mailbox, shard, wire, timeout
        self._starts = [0, *itertools.accumulate(sizes)]
        self._lock = threading.Lock()  # guards the next two, and each read's `missing`
        self._reads: set[_Read] = set()
        self._lost: dict[int, Failure] = {}
        self._asked_at: dict[int, float] = {}  # by rank, while an answer is due
        self._queues: list[SimpleQueue[_Read | None]] = [SimpleQueue() for _ in sizes]
        self._leave: tuple[int, str] | None = None
        self._closing = False
        self.served_at = 0.0
        self._fetchers = [_started(self._fetch_from, rank) for rank in range(len(sizes))]
        self._servers = [_started(self._serve, rank) for rank in wire.others]
        self._dispatcher = _started(self._dispatch)

    def finish(self, failure: str | None = None) -> None:
        """Ends this rank's reads. It takes no lock, so a finaliser may call it."""
        if self._leave is None:
            self._leave = (FINISHED, "") if failure is None else (FAILED, failure)

    def is_needed(self) -> bool:
        """Whether another rank may still ask for rows."""
        pairs = zip(self._wire.others, self._servers, strict=True)
        return any(server.is_alive() and rank not in self._lost for rank, server in pairs)

    def is_running(self) -> bool:
        return self._dispatcher.is_alive()

    def close(self) -> None:
        """After `finish`. A thread that gloo woke during the interpreter's exit would abort it."""
        self._closing = True
        self._dispatcher.join()

    def _dispatch(self) -> None:
        try:
            self._take_reads()
        finally:
            c.close_mailbox(self._mailbox)
            for queue in self._queues:
                queue.put(None)
            while self.is_needed() and not self._closing:
                time.sleep(0.02)
            self._part()

    def _take_reads(self) -> None:
        checked = time.monotonic()
        while self._leave is None:
            if (posted := c.take_read(self._mailbox)) is not None:
                ticket, ids, dtype = posted
                try:
                    self._split(ticket, np.frombuffer(ids, NUMPY_DTYPES[dtype]))
                except Exception as error:
                    c.fail_read(self._mailbox, ticket, status_of(self._own_failure(error)))
            if time.monotonic() - checked > _PROBE_SECONDS:
                checked = time.monotonic()
                self._check_on_late_ranks(checked)

    def _part(self) -> None:
        _join(self._fetchers, _PARTING_SECONDS)
        self._wire.cut()
        _join(self._fetchers + self._servers, _PARTING_SECONDS)
        self._reads.clear()
        del self._shard  # The caller's rows need not wait for this object's end.

    def _split(self, ticket: int, wanted: Ids) -> None:
        ids, places = np.unique(wanted, return_inverse=True)
        ids = ids.astype(np.int64, copy=False)
        cuts = itertools.pairwise(np.searchsorted(ids, self._starts).tolist())
        parts = {rank: range(*cut) for rank, cut in enumerate(cuts) if cut[0] < cut[1]}
        read = _Read(ticket, ids, places, self._shard.empty(len(ids)), dict(parts))
        with self._lock:
            self._reads.add(read)
            lost = [self._lost[rank] for rank in parts if rank in self._lost]
        if lost:
            self._fail(read, lost[0])
            return
        for rank in parts:
            self._queues[rank].put(read)

    def _check_on_late_ranks(self, now: float) -> None:
        for rank, asked_at in self._asked_at.copy().items():
            if rank in self._lost or now - asked_at < _PROBE_SECONDS:
                continue
            try:
                self._wire.probe(rank)
            except RuntimeError as error:
                self._disconnected(rank, error)
            if now - asked_at > self._timeout:
                late = f"has not answered within the group's timeout of {self._timeout:g} s"
                self._lose(rank, Failure(WaitTimeoutError, f"{self._name(rank)} {late}"))

    def _fetch_from(self, rank: int) -> None:
        while (read := self._queues[rank].get()) is not None:
            try:
                self._fetch(rank, read)
            except Exception as error:
                self._fail(read, self._own_failure(error))
            del read
        if rank != self._wire.rank and rank not in self._lost:
            with suppress(RuntimeError):
                self._wire.take_leave(rank, *(self._leave or (FAILED, "its exchange broke")))

    def _fetch(self, rank: int, read: _Read) -> None:
        part = read.missing[rank]
        for first in part[:: self._shard.piece]:
            if read not in self._reads or not c.renew_read(self._mailbox, read.ticket):
                self._forget(read)
                return
            piece = slice(first, min(first + self._shard.piece, part.stop))
            ids, rows = read.ids[piece] - self._starts[rank], read.rows[piece]
            if rank == self._wire.rank:
                self._shard.read(ids, rows)
            elif (failure := self._ask(rank, ids, rows)) is not None:
                self._fail(read, failure)
                return
        with self._lock:
            del read.missing[rank]
            if read.missing:
                return
        arrays = self._shard.typed(read.rows), view_of(read.places, "places")
        c.answer_read(self._mailbox, read.ticket, context(CPU), *arrays)
        self._forget(read)

    def _ask(self, rank: int, ids: Ids, rows: Rows) -> Failure | None:
        self._asked_at[rank] = time.monotonic()
        try:
            problem = self._wire.ask(rank, ids, rows)
        except RuntimeError as error:
            self._disconnected(rank, error)
            return self._lost[rank]
        finally:
            del self._asked_at[rank]
        if problem:
            return Failure(Error, f"{self._name(rank)} could not read them: {problem}")
        return None

    def _serve(self, rank: int) -> None:
        try:
            shard = self._shard
            ids, rows = np.empty(shard.piece, np.int64), shard.empty(shard.piece)
            while (request := self._wire.next_request(rank))[0] >= 0:
                count, problem = request[0], ""
                self._wire.receive_ids(rank, ids[:count])
                try:
                    shard.read(ids[:count], rows[:count])
                except Exception as error:
                    problem = summary(error)
                self._wire.answer(rank, rows[:count], problem)
                self.served_at = time.monotonic()
            if request[0] == FAILED:
                self._lose(rank, Failure(Error, f"{self._name(rank)} ended with {request[1]}"))
            self._wire.acknowledge(rank)
        except RuntimeError as error:
            self._disconnected(rank, error)

    def _name(self, rank: int) -> str:
        return f"rank {rank}, which has rows [{self._starts[rank]}, {self._starts[rank + 1]}),"

    def _own_failure(self, error: Exception) -> Failure:
        kind = OutOfMemoryError if isinstance(error, MemoryError) else Error
        message = f"this rank ({self._wire.rank}) could not read rows: {summary(error)}"
        return Failure(kind, message, error)

    def _disconnected(self, rank: int, error: RuntimeError) -> None:
        message = f"{self._name(rank)} has exited, been killed or lost its connection"
        self._lose(rank, Failure(Error, message, error.with_traceback(None)))

    def _lose(self, rank: int, failure: Failure) -> None:
        with self._lock:
            failure = self._lost.setdefault(rank, failure)
            waiting = [read for read in self._reads.copy() if rank in read.missing]
        for read in waiting:
            self._fail(read, failure)

    def _fail(self, read: _Read, failure: Failure) -> None:
        self._forget(read)
        c.fail_read(self._mailbox, read.ticket, status_of(failure))

    def _forget(self, read: _Read) -> None:
        with self._lock:
            self._reads.discard(read)
