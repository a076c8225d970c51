"""Readers of a table's columns, which keep them on disk as ids, features or times."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._errors import ArgumentError, FileFormatError
from .._types import NUMPY_CODES
from . import cells as read
from .cells import as_numpy, is_text, matches
from .columns import Column, Rows, Workspace, aligned
from .dialect import NUMBER, Dialect
from .table import BadCell, Batch, Table, note, require, shown

CLASSES = "class"  # as a dtype
MAX_CLASSES = 100_000
_JUDGED_COLUMNS = 1000
_VALUE = re.compile(f"{NUMBER.pattern}|true|false", re.I)
_QUANTITY = re.compile(r"[^\w\s]{0,2} ?\d")  # such as $5, 1.5kg, 01/02/2020 or [1, 2]


def and_more(count: int) -> str:
    return f" ({count} rows in all)" if count > 1 else " (the only such row)"


def _absent(cells: Any) -> NDArray[np.bool_]:
    if is_text(cells):
        return as_numpy(pc.equal(pc.binary_length(cells), 0).fill_null(True))
    if isinstance(cells, np.ndarray):
        return np.asarray(cells != cells)
    return as_numpy(cells.is_null(nan_is_null=True))


class Ids:
    """A column of ids. `nodes` has their numbers, once the nodes are numbered."""

    nodes: Column

    def __init__(
        self,
        table: Table,
        place: int,
        role: str,
        strings: bool,
        work: Workspace,
        optional: bool = False,
    ) -> None:
        self.table, self.place, self.keys = table, place, work.keys(strings)
        self.present = work.column(dtype=np.int64) if optional else None  # the rows that have one
        self.dropped = 0  # rows at the top, which turned out to be a header
        self._missing, self._first_missing = 0, 0
        table.attach(self._add, [place], role)

    def _add(self, batch: Batch) -> None:
        cells = batch.column(self.place)
        absent = _absent(cells)
        if self.present is not None:
            if is_text(cells) and not self.keys.strings:
                absent = as_numpy(read.without(cells, read.MISSING).is_null())
            self.present.append(self.table.rows + np.flatnonzero(~absent))
        elif absent.any():
            if not self._missing:
                self._first_missing = batch.numbers[int(absent.argmax())]
            self._missing += int(absent.sum())
        if absent.any():
            cells = cells.take(np.flatnonzero(~absent))
        try:
            self.keys.append(
                read.names(cells)
                if self.keys.strings
                else read.whole_numbers(cells, read.NOT_AN_ID)
            )
        except BadCell as bad:
            raise BadCell(np.flatnonzero(~absent)[bad.at], bad.problem) from None

    def require_whole(self) -> None:
        if self._missing:
            problem = f"the id in {self.table.label(self.place)} is missing"
            self.table.fail(self._first_missing, problem + and_more(self._missing))

    def fail(self, at: int, count: int, problem: str) -> None:
        at += self.dropped
        problem, mark, cure = problem.partition("; ")
        row = at if self.present is None else int(self.present.read(at, at + 1)[0])
        self.table.fail_at(
            row, f"{shown(self.keys.read(at, at + 1)[0])} {problem}{and_more(count)}{mark}{cure}"
        )

    def refuse(self, is_bad: Callable[[NDArray[Any]], Any], problem: str) -> None:
        self.refuse_rows(
            (first + np.flatnonzero(is_bad(ids)) for first, ids in aligned(self.nodes)), problem
        )

    def refuse_rows(self, bad: Rows, problem: str) -> None:
        if found := [(int(rows.min()), len(rows)) for rows in bad if len(rows)]:
            self.fail(min(found)[0], sum(count for _, count in found), problem)


def dtype_of(name: str, given: Any) -> Any:
    try:
        if given is None or given == CLASSES or np.dtype(given) in NUMPY_CODES:
            return given if given is None or given == CLASSES else np.dtype(given)
    except (TypeError, ValueError, SyntaxError):
        pass
    raise ArgumentError(
        f"the dtype of {name!r} is {given!r}, but must be a NumPy number or 'class'"
    )


def needs_double(values: NDArray[Any]) -> bool:
    """Whether float32 would confuse neighbouring whole numbers among them, or overflow."""
    size = np.abs(values.astype(np.float64, copy=False))
    with np.errstate(over="ignore"):
        large = size[size > 2**24]
        single = large.astype(np.float32)
    return bool(
        (np.where(large < 2**53, single != large, np.isinf(single) != np.isinf(large))).any()
    )


class Copy:
    """The rows of an array, as they are."""

    classes: list[str] | None = None

    def __init__(self, rows: Rows, name: str, work: Workspace, dtype: Any = None) -> None:
        self._rows, self.name, self._dtype = rows, name, dtype
        self.column = work.column()

    def read(self, head_only: bool = False) -> None:
        for rows in self._rows:
            if rows.dtype.newbyteorder("=") not in NUMPY_CODES:
                raise FileFormatError(
                    f"{self.name} holds {rows.dtype}, but must hold numbers or bools"
                )
            if self.column.rows and rows.shape[1:] != self.column.like.shape[1:]:
                shapes = f"{rows.shape[1:]}, after rows of shape {self.column.like.shape[1:]}"
                raise FileFormatError(f"{self.name} has rows of shape {shapes}")
            if isinstance(self._dtype, str):
                raise ArgumentError(f"{self.name} is an array, and only a table has classes")
            try:
                self.column.append(rows if self._dtype is None else read.cast(rows, self._dtype))
            except BadCell as bad:
                row = self.column.rows + bad.at // (rows.size // len(rows))
                raise FileFormatError(f"{self.name}, row {row}: {bad.problem}") from None
            if head_only:
                return

    def finish(self) -> Column:
        return self.column


class Values:
    """Numbers side by side, or one column of class names or dates, as its first value shows."""

    def __init__(
        self,
        table: Table,
        places: Sequence[int],
        role: str,
        dialect: Dialect,
        work: Workspace,
        dtype: Any = None,
        *,
        floats: bool = False,
    ) -> None:
        self.name, self._table, self._places, self._dialect = table.name, table, places, dialect
        self.column, self._floats = work.column(), floats
        self._dtype = None if isinstance(dtype, str) else dtype
        self._named = isinstance(dtype, str)
        self._missing = read.MISSING if dialect.missing is None else tuple(dialect.missing)
        self._codes: dict[str, int] = {}
        self._convert: Callable[[Any], NDArray[Any]] | None = None
        self._widths: dict[int, int] = {}
        self._untyped = self._double = False  # whether the dtype is ours to choose, and its needs
        self._huge: tuple[int, Any] | None = None  # the first integer that float64 would round
        self._decimal = dialect.decimal or self._decimal_mark()
        if len(places) > 1:
            if self._named:
                raise ArgumentError(f"{role} has several columns, but classes take one")
            self._convert = self._numbers
        elif self._named:
            self._convert = self._classes
        table.attach(self._add, places, role)

    @property
    def classes(self) -> list[str] | None:
        return list(self._codes) if self._convert == self._classes else None

    def _decimal_mark(self) -> str:
        """A mark before three digits may as well separate thousands."""
        texts = list(filter(is_text, self._table.head.cells(self._places[:_JUDGED_COLUMNS])))
        if not texts:
            return "."
        cells = pa.concat_arrays([each.cast(pa.large_string()) for each in texts])
        grouped = matches(cells, r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
        if (matches(cells, r"^[+-]?\d+,\d+(e[+-]?\d+)?$") & ~grouped).any():
            return ","
        pointed = matches(cells, r"\.")
        semicolons = getattr(self._table, "delimiter", None) == ";"
        if semicolons and pointed.any() and grouped[pointed].all() and not pointed.all():
            raise FileFormatError(
                f"{self.name}: the point in {shown(cells[pointed.argmax()])} may separate "
                "thousands: save the numbers without separators, or pass --decimal point"
            )
        return "."

    def _choose(self, cells: Any) -> None:
        if not is_text(cells):
            kind = as_numpy(cells[:0]).dtype.kind
            self._convert = self._dates if kind == "M" else self._numbers
        elif len(found := read.without(cells, self._missing).drop_null()):
            first = found[0].as_py()
            is_value, is_quantity = _VALUE.fullmatch(first), _QUANTITY.match(first)
            is_date = re.match(read.ISO_DATE, first) or (
                self._dialect.time_format and is_quantity and not is_value
            )
            is_number = is_value or is_quantity or self._floats or self._dtype is not None
            self._convert = (
                self._dates if is_date else self._numbers if is_number else self._classes
            )
            if self._convert == self._classes:  # The rows so far had no value.
                self.column.become(
                    self.column.work.column(np.full(len(rows), -1) for rows in self.column.pieces())
                )

    def _add(self, batch: Batch) -> None:
        blocks = batch.cells(self._places)
        if self._convert is None:
            self._choose(blocks[0])
        parts = []
        for self._block, cells in enumerate(blocks):
            if self._table.unit == "line" and is_text(cells) and cells.null_count:
                at, place = divmod(cells.is_null().index(True).as_py(), len(cells) // len(batch))
                raise BadCell(at, f"{self._table.label(self._places[place])} is missing")
            each = len(cells) // len(batch)
            try:
                part = (self._convert or self._numbers)(cells)
                each = part.size // len(batch)
                if self._dtype is not None:
                    part = read.cast(part, self._dtype)
                elif (at := self._first_huge(cells, part)) is not None and self._huge is None:
                    self._huge = batch.numbers[at // each], cells[at * len(cells) // part.size]
            except BadCell as bad:
                flat = len(blocks) < len(self._places)
                label = self._table.label(self._places[bad.at % each if flat else self._block])
                problem, mark, cure = bad.problem.partition(": pass ")
                where = f" (in {label})" * (self._table.width > 1)
                raise BadCell(bad.at // each, problem + where + mark + cure) from None
            parts.append(part.reshape(len(batch), -1) if part.size else part)
        rows = parts[0] if len(parts) == 1 else np.hstack(parts)
        self.column.append(rows[:, 0] if len(self._places) == 1 and not self._widths else rows)

    def _first_huge(self, cells: Any, part: NDArray[Any]) -> int | None:
        if part.dtype.itemsize < 8 or part.dtype.kind == "c":
            return None
        huge = (np.abs(part.astype(np.float64, copy=False)) >= 2**53).reshape(-1)
        if huge.any() and part.dtype.kind == "f":
            typed = pa.types.is_integer(cells.type) if isinstance(cells, pa.Array) else False
            huge &= matches(cells, read.WHOLE) if is_text(cells) else typed
        return int(huge.argmax()) if huge.any() else None

    def _numbers(self, cells: Any) -> NDArray[Any]:
        if is_text(cells):
            self._untyped = True
            problem = (
                "is not a number, written without units or separators of thousands: pass "
                "--missing for a word that means none, --decimal comma for decimal commas, "
                "--time-format for dates, --dtype NAME=class for class names, --key for a column "
                "of ids, or --nodes and --feature-columns to choose columns"
            )
            values = read.numbers(read.without(cells, self._missing), self._decimal, problem)
        elif hasattr(cells, "value_lengths"):
            lengths = as_numpy(cells.value_lengths().fill_null(0))
            width = self._widths.setdefault(self._block, int(lengths[0]))
            require(lengths == width, lengths, f"is this list's length, but the first has {width}")
            return self._numbers(cells.flatten()).reshape(len(cells), width)
        else:
            if isinstance(cells, pa.Array) and (
                pa.types.is_decimal(cells.type) or cells.null_count
            ):
                self._untyped |= not pa.types.is_floating(cells.type) and not pa.types.is_decimal(
                    cells.type
                )
                if not pa.types.is_floating(cells.type) and not pa.types.is_temporal(cells.type):
                    cells = cells.cast(pa.float64(), safe=False)
            values = as_numpy(cells)
            if values.dtype not in NUMPY_CODES:
                raise BadCell(0, f"{shown(cells[0])} is not a number")
            self._double |= values.dtype == np.float64 and not self._untyped
        self._double = self._double or (self._untyped and needs_double(values))
        return values

    def _classes(self, cells: Any) -> NDArray[Any]:
        cells = cells if is_text(cells) else pa.array(cells).cast(pa.string())
        encoded = read.without(cells, tuple(self._dialect.missing or ())).dictionary_encode()
        for name in encoded.dictionary.to_pylist():
            problem = None
            if name in self._codes:
                continue
            if name in read.MISSING and self._dialect.missing is None:
                problem = (
                    f"may be a class or a missing value: pass --missing '{name}' or --missing ''"
                )
            elif not self._named and _VALUE.fullmatch(name):
                problem = (
                    f"is a number among names such as {shown(next(iter(self._codes)))}: pass "
                    "--dtype NAME=class, or --missing for words that mean none"
                )
            elif len(self._codes) == MAX_CLASSES:
                problem = (
                    f"is a class past the limit of {MAX_CLASSES}: ids and free text are no features"
                )
            if problem:
                raise BadCell(cells.index(name).as_py(), f"{shown(name)} {problem}")
            self._codes[name] = len(self._codes)
        codes = np.array([*map(self._codes.get, encoded.dictionary.to_pylist()), -1], np.int64)
        return codes[as_numpy(encoded.indices.fill_null(-1))]  # type: ignore[no-any-return]

    def _dates(self, cells: Any) -> NDArray[Any]:
        """Seconds since 1970."""
        cells = read.without(cells, self._missing) if is_text(cells) else cells
        present, seconds = np.flatnonzero(~_absent(cells)), np.full(len(cells), np.nan)
        if len(present):
            try:
                moments, _ = read.dates(cells.take(present), self._dialect.time_format)
            except BadCell as bad:
                raise BadCell(present[bad.at], bad.problem) from None
            seconds[present] = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        self._double = True
        return seconds.astype(np.int64) if (seconds == np.floor(seconds)).all() else seconds

    def rows_of_first_class(self) -> int:
        return sum(int((codes == 0).sum()) for codes in self.column.pieces())

    def drop_first_class(self) -> None:
        """After a header, which had been taken for a row, has left the column."""
        if self.classes and not self.rows_of_first_class():
            del self._codes[self.classes[0]]
            self.column.become(
                self.column.work.column(np.maximum(codes - 1, -1) for codes in self.column.pieces())
            )

    @property
    def no_value(self) -> Any:
        if self._dtype is not None and self._dtype.kind not in "fc":
            raise FileFormatError(f"{self.name} has an empty row, which {self._dtype} cannot hold")
        return np.nan if self.classes is None else -1

    def _note_lookalikes(self) -> None:
        seen: dict[str, str] = {}
        for name in self._codes:
            other = seen.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
            if other != name:
                return note(f"{self.name} has both {other!r} and {name!r}, which are kept apart")

    def finish(self) -> Column:
        self._note_lookalikes()
        inexact = self.column.like.dtype.kind == "f"
        if inexact and self._huge is not None:
            self._table.fail(
                self._huge[0],
                f"{shown(self._huge[1])} would be rounded, since other values are missing or not "
                "whole: make the column a feature of its own, or pass --dtype NAME=float64",
            )
        if self._untyped and self._dtype is None and self.classes is None:
            if inexact or (self._floats and self._huge is None):
                self.column.cast(np.float64 if self._double else np.float32)
        elif self._dtype is not None:
            self.column.cast(self._dtype)
        return self.column


class Times:
    """Whole numbers, or dates as datetime64."""

    classes = None

    def __init__(self, table: Table, place: int, dialect: Dialect, work: Workspace) -> None:
        self.name, self._place, self._dialect = table.name, place, dialect
        self.column = work.column()
        self._zoned: bool | None = None
        table.attach(self._add, [place], "time")

    def _add(self, batch: Batch) -> None:
        cells, dialect = batch.column(self._place), self._dialect
        if (
            absent := _absent(read.without(cells, read.MISSING) if is_text(cells) else cells)
        ).any():
            raise BadCell(absent.argmax(), "the time is missing")
        if not is_text(cells):
            dated = as_numpy(cells[:0]).dtype.kind == "M"
        elif self.column.rows:
            dated = self._zoned is not None
        else:
            dated = bool(dialect.time_format) or not NUMBER.fullmatch(cells[0].as_py())
        if dated:
            times, zoned = read.dates(cells, dialect.time_format)
            require(
                [self._zoned in (None, zoned)],
                cells,
                "and the times above do not all have a time zone",
            )
            self._zoned = zoned
            if self.column.rows and times.dtype != self.column.like.dtype:
                unit = np.result_type(times.dtype, self.column.like.dtype)
                self.column.become(
                    self.column.work.column(
                        in_unit(rows, unit, self.name) for rows in self.column.pieces()
                    )
                )
                times = in_unit(times, unit, self.name)
        else:
            times = read.whole_numbers(cells, "is not a whole number, which a time must be")
            times = times.view(f"M8[{dialect.time_unit}]") if dialect.time_unit else times
        self.column.append(times)

    def finish(self) -> Column:
        return self.column


def in_unit(times: NDArray[Any], dtype: Any, name: str) -> NDArray[Any]:
    """NumPy lets a finer unit overflow."""
    result = times.astype(dtype)
    if (wrong := result.astype(times.dtype) != times).any():
        raise FileFormatError(f"{name} has the time {times[wrong][0]}, which {dtype} cannot hold")
    return result
