"""Which row of a table belongs to which node or edge: by its key, or else by its place."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import FileFormatError
from .cells import whole_numbers
from .columns import Column, Rows, Workspace, aligned
from .headers import are_whole
from .sorting import in_order_of, repeated_rows
from .table import BadCell, Batch, Table
from .text import TextTable
from .values import Copy, Ids, Times, Values

# Whether the first row is a header, and the rows that follow empty ones that count.
Reading = tuple[bool, list[int]]


def is_in_order(nodes: Column) -> bool:
    return all((ids == np.arange(first, first + len(ids))).all() for first, ids in aligned(nodes))


def refuse_repeats(key: Ids) -> None:
    if not is_in_order(key.nodes):
        key.refuse_rows(repeated_rows({"node": key.nodes}), "is listed twice")


def first_absent(present: Column) -> int:
    """The least number from 0 that distinct numbers lack."""
    for first, ids in aligned(in_order_of(present, present)):
        if (skipped := ids != np.arange(first, first + len(ids))).any():
            return int(first + skipped.argmax())
    return present.rows


@dataclass
class Alignment:
    """Without a key, the number of nodes settles what is a row: it may rule out a first line that
    could be a header, and rule in lines that are empty."""

    table: Table
    key: Ids | None = None
    doubtful: bool = False
    flagged: bool = False  # --header was passed, though perhaps for another file

    def __post_init__(self) -> None:
        if self.key is None and isinstance(self.table, TextTable):
            self.table.gaps = []

    def readings(self, wanted: int | None = None) -> dict[int, list[Reading]]:
        """By their numbers of rows. Empty lines at the end count only to reach `wanted`."""
        rows, gaps = self.table.rows, self.table.gaps or []
        inner = [gap for gap in gaps if gap < rows]
        found: dict[int, list[Reading]] = {}
        for header in (False, True)[: 1 + self.doubtful]:
            for kept in ([], inner)[: 1 + bool(inner)]:
                found.setdefault(rows - header + len(kept), []).append((header, kept))
        if wanted is not None and wanted not in found:
            for header in (False, True)[: 1 + self.doubtful]:
                if len(inner) < (needed := wanted - rows + header) <= len(gaps):
                    found.setdefault(wanted, []).append((header, gaps[:needed]))
        return found

    def question(self) -> FileFormatError:
        name = self.table.name
        if self.doubtful:
            return FileFormatError(
                f"{name}: its first line may be a header, such as pandas' column numbers, or the "
                f"first row: pass --header-in {name} or --no-header-in {name}"
            )
        return FileFormatError(
            f"{name} has empty lines, which may be rows without values: "
            "pass --num-nodes, or remove them"
        )

    def settle(self, count: int) -> Reading:
        options = self.readings(count).get(count, [(False, [])])
        if len(options) > 1 and not self.flagged:
            raise self.question()
        if options[-1][0] and isinstance(self.table, TextTable) and self.table.names is None:
            self.table.take_header()
        return options[-1]


@dataclass
class Feature:
    values: Values | Times | Copy
    alignment: Alignment | None = None

    @property
    def key(self) -> Ids | None:
        return self.alignment.key if self.alignment else None

    def in_own_order(self, count: int) -> Column:
        values = self.values
        if self.alignment is not None and self.key is None and isinstance(values, Values):
            header, gaps = self.alignment.settle(count)
            column = values.column
            if gaps:
                column.become(column.work.column(_filled(column, np.array(gaps), values.no_value)))
            if header:
                column.become(column.work.column(column.pieces(1)))
                values.drop_first_class()
            elif self.alignment.doubtful and values.classes and values.rows_of_first_class() == 1:
                raise self.alignment.question()  # A header would hide that a row is lacking.
        return values.finish()


def numbers_its_rows(column: Column, first: int = 0) -> bool:
    """From 0 or from 1 in any order, judging by the least, the largest and the mean."""
    if (rows := column.rows - first) < 1:
        return False
    pieces = (ids.astype(np.float64) for ids in column.pieces(first))
    least, largest, total = np.array([(ids.min(), ids.max(), ids.sum()) for ids in pieces]).T
    low, high = least.min(), largest.max()
    spans = low in (0, 1) and high - low == rows - 1
    return bool(spans and np.isclose(total.sum() / rows, (low + high) / 2, 1e-12))


def if_numbering(
    table: Table, place: int, work: Workspace, then: Callable[[Column], None], unsure: bool = False
) -> bool:
    """Calls `then` with a column that turns out to number the rows, as a key might. Returns whether
    it starts with different whole numbers. With `unsure`, the first row may be a header."""
    sample, column = table.sample(place)[unsure:], work.column()
    if not (sample and all(sample) and len(set(sample)) == len(sample) and are_whole(sample)):
        return False

    def keep(batch: Batch) -> None:
        with suppress(BadCell):
            if column.rows == table.rows:
                column.append(whole_numbers(batch.column(place), ""))

    def check() -> None:
        if column.rows == table.rows and any(numbers_its_rows(column, n) for n in {0, unsure}):
            then(column)
        column.discard()

    table.attach(keep, [], "")
    table.watched.add(place)
    table.checks.append(check)
    return True


def _filled(column: Column, gaps: Any, value: Any) -> Rows:
    for first, rows in aligned(column):
        stop = first + len(rows) + (first + len(rows) == column.rows)
        own = gaps[np.searchsorted(gaps, first) : np.searchsorted(gaps, stop)] - first
        wide = rows.astype(np.float64) if value != value and rows.dtype.kind != "f" else rows
        yield np.insert(wide, own, value, axis=0)
