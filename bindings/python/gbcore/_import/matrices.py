"""Tables of edges that are made from others: Matrix Market, matrices, and edges as columns."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from .._errors import FileFormatError
from . import cells
from .table import BadCell, Batch, Table, batch_of, require
from .text import TextTable

_MIRRORED = {
    "general": None,
    "symmetric": np.positive,
    "skew-symmetric": np.negative,
    "hermitian": np.conjugate,
}


class _Derived(Table):
    """It has a source, a destination and perhaps a weight."""

    def __init__(self, table: Table, names: list[str], about: str) -> None:
        super().__init__(table.name, names, len(names))
        self._table, self.unit, self.about = table, table.unit, about

    @property
    def head(self) -> Batch:
        return self._converted(self._table.head, 0) if len(self._table.head) else self.no_rows()

    def _convert(self, batch: Batch, first: int) -> Batch:
        raise NotImplementedError

    def _converted(self, batch: Batch, first: int) -> Batch:
        try:
            return self._convert(batch, first)
        except BadCell as bad:
            self.fail(batch.numbers[bad.at], bad.problem)

    def _pass(self, expected: int) -> Iterator[Batch]:
        first = 0
        for batch in self._table.batches():
            yield self._converted(batch, first)
            first += len(batch)
        if first != expected:
            raise FileFormatError(
                f"{self.name} has {first} rows, but needs {expected}: {self.about}"
            )

    def fail_at(self, row: int, problem: str) -> NoReturn:
        raise FileFormatError(f"{self.name}, entry {row}: {problem}")


def _numbers(column: Any) -> Any:
    if not cells.is_text(column):
        return cells.as_numpy(column)
    require(cells.as_numpy(column.is_valid()), column, "is in the place of a missing field")
    return cells.numbers(column, ".", "is not a number")


class MatrixMarket(_Derived):
    """The entries as listed, and then the mirror images of those off the diagonal, as in SciPy."""

    def __init__(self, table: TextTable) -> None:
        _, _, layout, self._field, symmetry, *_ = [*table.banner.split(), *[""] * 4]
        sizes = table.top[0][1][:3] if table.top else []
        fields = {"pattern": 0, "integer": 1, "real": 1, "double": 1, "complex": 2}
        if layout != "coordinate" or self._field not in fields or symmetry not in _MIRRORED:
            table.fail(
                1, "only Matrix Market's coordinate form is read: save it as a sparse matrix"
            )
        if len(sizes) != 3 or not all(
            size.isascii() and size.isdecimal() and len(size) < 19 for size in sizes
        ):
            raise FileFormatError(
                f"{table.name} lacks Matrix Market's line of rows, columns and entries"
            )
        *self.shape, self._entries = map(int, sizes)
        self._mirror = _MIRRORED[symmetry]
        table.take_header()
        table.width = 2 + fields[self._field]
        names = ["row", "column", "value"][: table.width]
        super().__init__(
            table, names, f"Matrix Market, {self._field}, {symmetry}, {self._entries} entries"
        )

    def _convert(self, batch: Batch, first: int) -> Batch:
        columns = []
        for place, size in enumerate(self.shape):
            ids = cells.whole_numbers(batch.column(place).fill_null(""), "is not a whole number")
            require((ids >= 1) & (ids <= size), ids, f"is outside 1 to {size}")
            columns.append(ids - 1)
        if self._field != "pattern":
            values = _numbers(batch.column(2)).astype(np.float64)
            columns.append(
                values + 1j * _numbers(batch.column(3)) if self._field == "complex" else values
            )
        return batch_of(columns, batch.numbers)

    def batches(self) -> Iterator[Batch]:
        yield from self._pass(self._entries)
        for batch in self._pass(self._entries) if self._mirror else ():
            rows, columns, *values = batch.cells(range(self.width))
            if (off := rows != columns).any() and self._mirror:
                mirrored = [columns[off], rows[off], *(self._mirror(each[off]) for each in values)]
                yield batch_of(mirrored, np.asarray(batch.numbers)[off].tolist())


class Adjacency(_Derived):
    """An entry (i, j) that is not zero is the edge i -> j."""

    def __init__(self, table: Table, places: list[int]) -> None:
        super().__init__(table, ["row", "column", "value"], f"a matrix of {len(places)} columns")
        table.roles = dict.fromkeys(places, "")
        self._places, self.shape = places, [len(places)] * 2

    def _convert(self, batch: Batch, first: int) -> Batch:
        blocks = batch.cells(self._places)
        try:
            matrix = np.hstack([_numbers(block).reshape(len(batch), -1) for block in blocks])
        except BadCell as bad:
            raise BadCell(bad.at * len(batch) // len(blocks[0]), bad.problem) from None
        rows, columns = matrix.nonzero()
        values = matrix[rows, columns].astype(np.float64)
        return batch_of([first + rows, columns, values], np.asarray(batch.numbers)[rows].tolist())

    def batches(self) -> Iterator[Batch]:
        return filter(len, self._pass(len(self._places)))


class Sideways(Table):
    """Lines of text that are the columns of a table, as `np.savetxt(edge_index)` writes them."""

    unit = "field"
    about = "lines read as columns"

    def __init__(self, table: TextTable) -> None:
        if len(lines := table.top) > 3:
            raise FileFormatError(
                f"{table.name} has more than the three lines that --layout columns reads"
            )
        super().__init__(table.name, None, len(lines))
        flat, count = table.head.cells(range(table.width))[0], table.width
        self._columns = [flat[count * line : count * (line + 1)] for line in range(len(lines))]
        table.close()

    def batches(self) -> Iterator[Batch]:
        yield batch_of(self._columns, range(1, len(self._columns[0]) + 1))

    def fail_at(self, row: int, problem: str) -> NoReturn:
        self.fail(row + 1, problem)
