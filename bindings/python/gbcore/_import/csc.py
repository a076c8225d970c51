"""A relation's edges, as columns by edge id, and their CSC form."""

import errno
import shutil
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .._errors import file_error
from .._host_memory import release_scratch
from .columns import Column, Rows, aligned, narrowest
from .sorting import ROW, in_order_of, repeated_rows, sorted_by


@dataclass
class Edges:
    src: Column
    dst: Column
    features: dict[str, Column]
    timed: bool = False  # by the feature "time"
    classes: dict[str, list[str]] = field(default_factory=dict)
    splits: dict[str, Column] = field(default_factory=dict)

    def _columns(self) -> list[Column]:
        return [self.src, self.dst, *self.features.values()]

    def reversed(self) -> "Edges":
        return replace(self, src=self.dst, dst=self.src, splits={})

    def add_reverses(self) -> None:
        """The reverse of edge e of n gets the id n + e."""
        count = self.src.rows
        for column, more in zip(self._columns(), self.reversed()._columns(), strict=True):
            for rows in more.pieces(0, count):
                column.append(rows)

    def merge_repeats(self) -> None:
        """Keeps the first of the edges that have the same ends and time."""
        work, keys = self.src.work, {"dst": self.dst, "src": self.src}
        if self.timed:
            keys["time"] = self.features["time"]
        repeats = work.column(repeated_rows(keys))
        repeats.become(in_order_of(repeats, repeats))

        def kept(column: Column) -> Rows:
            passed = 0
            for first, rows in aligned(column):
                dropped = repeats.read(passed, passed + len(rows)) - first
                dropped = dropped[dropped < len(rows)]
                passed += len(dropped)
                yield np.delete(rows, dropped, axis=0)

        for column in self._columns():
            column.become(work.column(kept(column)))

    def parts(self, labels: Column, count: int) -> list["Edges"]:
        """The edges of each label, in their order."""
        work = labels.work
        sizes = sum(np.bincount(piece, minlength=count) for piece in labels.pieces())
        stops = np.cumsum(sizes).tolist()
        for column in self._columns():
            column.become(in_order_of(labels, column))
        parts = []
        for span in zip([0, *stops], stops, strict=False):
            src, dst, *rest = (work.column(column.pieces(*span)) for column in self._columns())
            features = dict(zip(self.features, rest, strict=True))
            parts.append(replace(self, src=src, dst=dst, features=features))
        return parts

    def _times(self, of_sources: Column | None) -> Column | None:
        """An edge's time is the later of its own and its source's."""
        own = self.features["time"] if self.timed else None
        if of_sources is None:
            return own
        times = of_sources.at(self.src)
        if own is not None:
            times.become(own.work.column(np.maximum(a, b) for _, a, b in aligned(own, times)))
        return times

    def csc(self, num_src: int, num_dst: int, source_times: Column | None) -> list[Column]:
        """indptr, indices, edge ids and any times. Columns are in order of time, then edge id."""
        work = self.src.work
        if 8 * num_dst > (free := shutil.disk_usage(work.folder).free):
            problem = f"{num_dst} nodes need {8 * num_dst} bytes, but the disk has {free} free"
            raise file_error(errno.ENOSPC, problem)
        keys = {"dst": self.dst}
        dtypes = {"src": narrowest(num_src), ROW: narrowest(self.src.rows)}
        if (times := self._times(source_times)) is not None:
            keys["time"], dtypes["time"] = times, np.int64
        indptr = work.column([np.zeros(1, np.int64)])
        arrays = {name: work.column(dtype=dtype) for name, dtype in dtypes.items()}

        def end_columns(stop: int, dst: NDArray[np.int64]) -> None:
            step = work.budget.piece(32)
            for first in range(indptr.rows - 1, stop, step):
                last = min(first + step, stop)
                before, within = np.searchsorted(dst, [first, last])
                degrees = np.bincount(dst[before:within] - first, minlength=last - first)
                indptr.append(arrays[ROW].rows + before + degrees.cumsum())

        for records in sorted_by(list(keys), keys | {"src": self.src}):
            if len(records):
                end_columns(int(records["dst"][-1]), records["dst"].astype(np.int64))
            for name, array in arrays.items():
                array.append(records[name].astype(dtypes[name], copy=False))
        end_columns(num_dst, np.empty(0, np.int64))
        release_scratch()
        return [indptr, *arrays.values()]
