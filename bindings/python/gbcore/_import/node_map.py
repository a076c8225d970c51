"""Numbers sparse or string ids from 0, in order of first appearance.

The ids seen so far are only in the dataset's own files. Each batch of new ids is hashed, and those
files stream past it. So memory is bounded by the batch, and time is batches times nodes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._manifest import ID_FILES
from .budget import Budget
from .chunk import Chunk
from .writer import NpyWriter

_COPIES = 8  # of an id's bytes
_BYTES_PER_ID = 200  # beside those: mostly Arrow's hash tables, as they double


class NodeMap:
    def __init__(self, kind: str, folder: Path, budget: Budget) -> None:
        self._budget = budget
        self._strings = kind == "string"
        self._files = [
            NpyWriter(folder / name, dtype)
            for name, dtype in zip(ID_FILES[kind], (np.int64, np.uint8), strict=False)
        ]
        if self._strings:
            self._files[0].append(np.zeros(1, np.int64))

    def __len__(self) -> int:
        return self._files[0].rows - self._strings

    def finish(self) -> None:
        for file in self._files:
            file.finish()

    def _known(self) -> Iterator[tuple[int, Any]]:
        first, step = 0, self._budget.items(128)
        while first < len(self):
            ids = self._files[0].read(first, first + step + self._strings)
            if self._strings:
                offsets = ids[: max(np.searchsorted(ids, ids[0] + 8 * step), 2)]
                utf8 = pa.py_buffer(self._files[1].read(offsets[0], offsets[-1]))
                ids = pa.LargeStringArray.from_buffers(
                    len(offsets) - 1, pa.py_buffer(offsets - offsets[0]), utf8
                )
            yield first, ids
            first += len(ids)

    def _append(self, ids: Any) -> None:
        if not self._strings:
            return self._files[0].append(ids.to_numpy())
        ends = np.cumsum(pc.binary_length(ids).to_numpy())
        if len(ends):
            self._files[0].append(self._files[1].rows + ends)
            self._files[1].append(np.frombuffer(ids.buffers()[2], np.uint8, ends[-1]))

    def _number(self, ids: Any, grow: bool) -> "NDArray[np.int64]":
        """-1 for an unknown id, unless the map grows to hold it."""
        encoded = ids.dictionary_encode()
        nodes = np.full(len(encoded.dictionary), -1, np.int64)
        for first, known in self._known():
            places = pc.index_in(known, encoded.dictionary).fill_null(-1).to_numpy()
            found = np.flatnonzero(places >= 0)
            nodes[places[found]] = first + found
        if grow:
            new = np.flatnonzero(nodes < 0)
            nodes[new] = len(self) + np.arange(len(new))
            self._append(encoded.dictionary.take(new))
        return nodes[encoded.indices.to_numpy()]  # type: ignore[no-any-return]

    def _batches(self, chunks: Iterator[Chunk]) -> Iterator[list[Chunk]]:
        batch, cost = [], 0
        for chunk in chunks:
            batch.append(chunk)
            cost += sum(_BYTES_PER_ID * len(ids) + _COPIES * ids.nbytes for ids in chunk.ids)
            if cost >= self._budget.items(2):
                yield batch
                batch, cost = [], 0
        if batch:
            yield batch

    def translate(self, chunks: Iterator[Chunk], unknown: str | None = None) -> Iterator[Chunk]:
        """The chunks with nodes for ids. A new id is an error if `unknown` says why."""
        for batch in self._batches(chunks):
            ids = pa.concat_arrays([_row_by_row(chunk) for chunk in batch])
            nodes = self._number(ids, grow=unknown is None)
            first = 0
            for chunk in batch:
                width = len(chunk.ids)
                own = nodes[first : (first := first + width * len(chunk))]
                for column in range(width):
                    chunk.require(own[column::width] >= 0, chunk.ids[column], unknown or "")
                chunk.ids = [own[column::width] for column in range(width)]
                yield chunk

    def list_nodes(self, chunks: Iterator[Chunk]) -> None:
        """Makes the i-th of these ids node i."""
        listed = 0
        for chunk in self.translate(chunks):
            repeated = np.flatnonzero(chunk.ids[0] != listed + np.arange(len(chunk)))
            if len(repeated):
                chunk.fail(repeated[0], "this id is listed twice")
            listed += len(chunk)


def _row_by_row(chunk: Chunk) -> Any:
    """In this order, the numbering does not depend on where chunks end."""
    ids = pa.concat_arrays(
        [pa.array(ids) if isinstance(ids, np.ndarray) else ids for ids in chunk.ids]
    )
    return ids.take(np.arange(len(ids)).reshape(len(chunk.ids), -1).T.reshape(-1))
