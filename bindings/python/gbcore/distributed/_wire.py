"""Requests and answers between two ranks, over a gloo group of their own.

The group is never NCCL's: two communicators whose work is not queued in one order on all ranks can
deadlock, and reads come in no order with a model's collectives.
"""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from ._shard import Ids, Rows

# In place of a request's count: the rank will ask for no more, or will not answer either.
FINISHED = -1
FAILED = -2

_REQUEST, _IDS, _REPLY, _ROWS, _NEVER_SENT = range(5)  # tags
_NOTE = np.dtype([("count", "<i8"), ("text", "S504")])
_FOREVER = timedelta(days=3650)  # A wait that times out closes all of the group's connections.


def timeout_of(group: Any) -> timedelta:
    for device in group._device_types:
        with suppress(AttributeError, RuntimeError):
            timeout: timedelta = group._get_backend(device).options._timeout
            return timeout
    return timedelta(minutes=30)


def _note(count: int = 0, text: str = "") -> NDArray[Any]:
    return np.array([(count, text.encode(errors="replace"))], _NOTE)


def _text(note: NDArray[Any]) -> str:
    return bytes(note["text"][0]).decode(errors="ignore")


def _wait(*works: Any) -> None:
    for work in works:
        work.wait(_FOREVER)


class Wire:
    """Its calls raise RuntimeError once the other rank is gone. But gloo may never wake one whose
    message was cut short, so only threads that nothing depends on may wait in them.
    """

    def __init__(self, group: Any, name: str) -> None:
        # PyTorch is not told of this group, so it outlasts destroy_process_group.
        store = dist.PrefixStore(name, dist.distributed_c10d._get_process_group_store(group))
        self.rank: int = group.rank()
        self.others = [rank for rank in range(group.size()) if rank != self.rank]
        self._gloo = dist.ProcessGroupGloo(store, self.rank, group.size(), timeout_of(group))

    def _send(self, rank: int, tag: int, array: NDArray[Any]) -> Any:
        return self._gloo.send([torch.from_numpy(array.view(np.uint8))], rank, tag)

    def _receive(self, rank: int, tag: int, array: NDArray[Any]) -> Any:
        return self._gloo.recv([torch.from_numpy(array.view(np.uint8))], rank, tag)

    def ask(self, rank: int, ids: Ids, out: Rows) -> str:
        """Fills `out`, or returns why that rank could not."""
        reply = _note()
        _wait(
            self._send(rank, _REQUEST, _note(len(ids))),
            self._send(rank, _IDS, ids),
            self._receive(rank, _REPLY, reply),
            self._receive(rank, _ROWS, out),
        )
        return _text(reply)

    def take_leave(self, rank: int, how: int, reason: str) -> None:
        """Waits for the reply, since closing a connection drops what is still on its way."""
        _wait(self._send(rank, _REQUEST, _note(how, reason)), self._receive(rank, _REPLY, _note()))

    def next_request(self, rank: int) -> tuple[int, str]:
        """A count of ids, or how and why that rank takes its leave."""
        request = _note()
        _wait(self._receive(rank, _REQUEST, request))
        return int(request["count"][0]), _text(request)

    def receive_ids(self, rank: int, ids: Ids) -> None:
        _wait(self._receive(rank, _IDS, ids))

    def answer(self, rank: int, rows: Rows, problem: str) -> None:
        _wait(self._send(rank, _REPLY, _note(0, problem)), self._send(rank, _ROWS, rows))

    def acknowledge(self, rank: int) -> None:
        _wait(self._send(rank, _REPLY, _note()))

    def probe(self, rank: int) -> None:
        """Raises if the connection has closed, and never waits."""
        self._receive(rank, _NEVER_SENT, _note())

    def cut(self) -> None:
        """Closes every connection, by a wait that times out. Gloo has no call for that."""
        for rank in self.others:
            with suppress(RuntimeError):
                self._receive(rank, _NEVER_SENT, _note()).wait(timedelta(milliseconds=1))
