"""Sorts edges by destination, out of core and stably.

Edges that do not fit the budget are dealt into files by ranges of destinations, and each range is
treated the same way. Nothing is held per node, and a hub larger than the budget is only copied.
"""

import errno
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import file_error
from .._graph import Graph
from .._host_memory import release_scratch
from .._manifest import GRAPH_FILES
from .budget import Budget
from .writer import NpyWriter

_RANGES = 128  # files open at once
_BYTES_PER_EDGE = 160  # while a range is sorted or dealt
_SOURCE, _DESTINATION, _EDGE_ID = range(3)

Records = Iterator[NDArray[Any]]  # each shaped (n, 3)


def _narrowest(count: int, dtype: Any) -> Any:
    return dtype if count <= np.iinfo(dtype).max else np.int64


class CscBuilder:
    """Takes edges in the order of their ids."""

    def __init__(self, spare: Path, budget: Budget) -> None:
        self._spare = spare
        self._budget = budget
        self._capacity = min(budget.items(_BYTES_PER_EDGE), 2**31 - 1)
        self._spilled = 0
        self.num_edges = 0
        self.largest_id = -1

    def add(self, src: "NDArray[np.int64]", dst: "NDArray[np.int64]") -> None:
        largest = int(max(src.max(initial=-1), dst.max(initial=-1)))
        with open(self._spare / f"edges-{self._spilled}", "wb") as file:
            np.save(file, np.stack([src, dst], dtype=_narrowest(largest, np.int32)))
        self._spilled += 1
        self.num_edges += len(src)
        self.largest_id = max(self.largest_id, largest)

    def write(self, folder: Path, num_nodes: int, add_reverse: bool) -> None:
        """The reverse of edge e gets the id `num_edges` + e."""
        edges = self.num_edges * (1 + add_reverse)
        dtypes = (np.int64, _narrowest(num_nodes, np.int32), _narrowest(edges, np.int32))
        if 8 * num_nodes > (free := shutil.disk_usage(folder).free):
            problem = f"{num_nodes} nodes need {8 * num_nodes} bytes, but the disk has {free} free"
            raise file_error(errno.ENOSPC, problem)
        self._files = [
            NpyWriter(folder / name, dtype) for name, dtype in zip(GRAPH_FILES, dtypes, strict=True)
        ]
        self._dtype = _narrowest(max(num_nodes, edges), np.uint32)
        self._files[0].append(np.zeros(1, np.int64))
        with self._budget.bar("sorting", 2 * edges, " steps") as self._bar:
            self._sort(self._spilled_records(add_reverse), edges, range(num_nodes))
        release_scratch()
        for file in self._files:
            file.finish()

    def _spilled_records(self, add_reverse: bool) -> Records:
        first = 0
        for reverse in range(1 + add_reverse):
            for number in range(self._spilled):
                ends = np.load(path := self._spare / f"edges-{number}")
                if reverse == add_reverse:
                    path.unlink()
                records = np.empty((ends.shape[1], 3), self._dtype)
                records[:, _SOURCE], records[:, _DESTINATION] = ends[::-1] if reverse else ends
                records[:, _EDGE_ID] = np.arange(first, first := first + len(records))
                yield records
                self._bar.update(len(records))

    def _stored_records(self, path: Path) -> Records:
        with open(path, "rb") as file:
            path.unlink()
            while len(records := np.fromfile(file, self._dtype, 3 * self._capacity)):
                yield records.reshape(-1, 3)

    def _emit(self, records: "NDArray[Any]") -> None:
        self._files[1].append(records[:, _SOURCE])
        self._files[2].append(records[:, _EDGE_ID])
        self._bar.update(len(records))

    def _sort(self, pieces: Records, edges: int, nodes: range) -> None:
        if edges == 0 or len(nodes) == 1:
            for records in pieces:
                self._emit(records)
            for first in range(0, len(nodes), self._capacity):
                self._files[0].append(
                    np.full(min(self._capacity, len(nodes) - first), self._files[1].rows)
                )
        elif max(edges, len(nodes)) <= self._capacity:
            self._sort_in_memory(np.concatenate(list(pieces)), nodes)
        else:
            for path, count, part in self._deal(pieces, nodes):
                self._sort(self._stored_records(path), count, part)

    def _sort_in_memory(self, records: "NDArray[Any]", nodes: range) -> None:
        columns = (records[:, _DESTINATION] - self._dtype(nodes.start)).astype(np.int32)
        ordered = Graph.from_edges(columns, columns, num_nodes=len(nodes))
        self._files[0].append(self._files[1].rows + ordered.indptr[1:])
        self._emit(records.take(ordered.edge_ids, axis=0))

    def _deal(self, pieces: Records, nodes: range) -> list[tuple[Path, int, range]]:
        width = -(-len(nodes) // _RANGES)
        parts = [nodes[first : first + width] for first in range(0, len(nodes), width)]
        paths = [self._spare / f"range-{part.start}-{part.stop}" for part in parts]
        totals = np.zeros(len(parts), np.int64)
        with ExitStack() as stack:
            files = [stack.enter_context(open(path, "wb")) for path in paths]
            for records in pieces:
                offsets = records[:, _DESTINATION] - self._dtype(nodes.start)
                labels = (offsets // self._dtype(width)).astype(np.uint8)
                counts = np.bincount(labels, minlength=len(parts))
                grouped = records.take(labels.argsort(kind="stable"), axis=0)
                for file, group in zip(files, np.split(grouped, counts.cumsum()[:-1]), strict=True):
                    file.write(group.reshape(-1).data)
                totals += counts
        return list(zip(paths, totals.tolist(), parts, strict=True))
