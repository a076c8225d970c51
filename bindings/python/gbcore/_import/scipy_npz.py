"""Matrices from `scipy.sparse.save_npz`. The stored entry (i, j) is the edge i -> j."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import FileFormatError, needing_extra
from .arrays import StoredArray, members_of
from .budget import Budget
from .columns import Rows
from .table import Batch, Table, batch_of

_BYTES_PER_ENTRY = 96


def is_matrix(path: str) -> bool:
    return {"format", "shape", "data"} <= set(members_of(path))


def _expanded(indptr: StoredArray, lines: int, entries: int, step: int) -> Rows:
    """Each entry's row or column, `step` entries at a time."""
    damaged = FileFormatError(f"{indptr.name} does not rise from 0 to its {entries} entries")
    if indptr.shape != (lines + 1,) or indptr.small()[0] != 0:
        raise damaged
    pieces = (piece.astype(np.int64) for piece in indptr.elements(step, first=1))
    # A window on the ends of lines, and the lines before it.
    ends, passed = np.zeros(1, np.int64), -1
    for first in range(0, entries, step):
        stop, parts = min(first + step, entries), []
        while first < stop:
            if ends[-1] <= first:
                passed, last = passed + len(ends), ends[-1]
                ends = next(pieces, ends[:0])
                if len(ends) == 0 or (np.diff(ends, prepend=last) < 0).any() or ends[-1] > entries:
                    raise damaged
            counts = np.diff(ends.clip(first, stop), prepend=first)
            parts.append(np.repeat(np.arange(passed, passed + len(ends)), counts))
            first += len(parts[-1])
        yield np.concatenate(parts)
    if ends[-1] != entries or any((rest != entries).any() for rest in pieces):
        raise damaged


def _entries(path: str, layout: str, size: int, budget: Budget) -> Iterator[tuple[Any, ...]]:
    """Rows, columns and values. SciPy loads a matrix whole, so the usual layouts are streamed."""
    values, step = StoredArray(path, "data"), budget.piece(_BYTES_PER_ENTRY)
    entries = math.prod(values.shape)
    if entries == 0:
        return iter(())

    def member(name: str) -> Rows:
        if (array := StoredArray(path, name)).shape != values.shape:
            raise FileFormatError(
                f"{array.name} has shape {array.shape}, but data has {values.shape}"
            )
        return array.elements(step)

    if layout == "coo":
        return zip(member("row"), member("col"), values.elements(step), strict=True)
    if layout in ("csr", "csc"):
        ends = [
            _expanded(StoredArray(path, "indptr").require_integers(), size, entries, step),
            member("indices"),
        ]
        return zip(*(ends if layout == "csr" else ends[::-1]), values.elements(step), strict=True)
    stored = sum(StoredArray(path, name).nbytes for name in members_of(path))
    if max(entries, stored // _BYTES_PER_ENTRY, size) > budget.items(_BYTES_PER_ENTRY):
        raise FileFormatError(
            f"{path} is a {layout} matrix, which must fit the memory budget: save it as CSR"
        )
    with needing_extra("import", "Importing"):
        from scipy.sparse import load_npz
    try:
        matrix = load_npz(path)
        if layout == "bsr":
            matrix.check_format()  # SciPy converts without checking.
        matrix = matrix.tocoo()
    except Exception as error:  # SciPy's checks raise many kinds.
        raise FileFormatError(f"{path} is not a whole {layout} matrix: {error}") from None
    return iter([(matrix.row, matrix.col, matrix.data)])


class SparseMatrix(Table):
    unit = "entry"

    def __init__(self, path: str, budget: Budget) -> None:
        super().__init__(path, ["row", "column", "value"], 3)
        self.shape = StoredArray(path, "shape").require_integers().small()
        layout = next(iter(StoredArray(path, "format").small()), None)
        if len(self.shape) != 2:
            raise FileFormatError(f"{path} has shape {tuple(self.shape)}, but must be a matrix")
        layout = layout.decode("ascii", "replace") if isinstance(layout, bytes) else str(layout)
        self._layout, self._budget, self.about = layout, budget, f"a {layout} matrix"

    def batches(self) -> Iterator[Batch]:
        first, total = 0, math.prod(StoredArray(self.name, "data").shape)
        size = self.shape[self._layout == "csc"]
        with self._budget.bar("reading edges", total, " edges") as bar:
            for columns in _entries(self.name, self._layout, size, self._budget):
                if len(columns[0]):
                    yield batch_of(columns, range(first, first := first + len(columns[0])))
                bar.update(len(columns[0]))
