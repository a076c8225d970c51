"""Delimited text, parsed a block at a time by pandas."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._errors import ArgumentError, FileFormatError
from .budget import Budget
from .chunk import NOT_A_NUMBER, Chunk, Rows, Wanted, note_unread_columns, shown
from .lines import Block, read_blocks

_SPACES = " "  # as a delimiter: any run of spaces and tabs
_DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "space": _SPACES,
    "spaces": _SPACES,
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
# As NumPy and R write whole numbers, but not 1.000, which is a thousand to many.
_DECIMAL = re.compile(r"(?![0-9]{1,3}\.000$)[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_LARGEST_DECIMAL = 1e11  # spreadsheets round larger ids when they write them so


@dataclass(frozen=True)
class Dialect:
    """None is worked out from the first data line."""

    delimiter: str | None = None
    header: bool | None = None
    comments: str | None = None
    encoding: str = "utf-8"

    def given_delimiter(self) -> str | None:
        if self.delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
            raise ArgumentError(
                f"the delimiter is {self.delimiter!r}, but must be one character, tab or spaces"
            )
        return delimiter


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _whole(text: str) -> int:
    if _INTEGER.fullmatch(text) and abs(int(text)) < 2**63:
        return int(text)
    if (
        _DECIMAL.fullmatch(text)
        and abs(number := float(text)) < _LARGEST_DECIMAL
        and number.is_integer()
    ):
        return int(number)
    raise ValueError(text)


class _Table:
    """A file's layout, as its first data line shows it."""

    def __init__(self, path: str, dialect: Dialect, strings: bool, budget: Budget) -> None:
        self.path = path
        self._blocks = read_blocks(path, dialect.encoding, dialect.comments, strings, budget)
        self._first = next(self._blocks, Block(b"", []))
        self.empty = not self._first.numbers
        self.line = self._first.text.partition(b"\n")[0].decode()
        self._delimiter = dialect.given_delimiter() or self._find_delimiter(strings)
        self.fields = self._split(self.line)
        while self.fields and not self.fields[-1]:
            self.fields.pop()

    def fail(self, problem: str) -> FileFormatError:
        return FileFormatError(f"{self.path}, line {self._first.numbers[0]}: {problem}")

    def _find_delimiter(self, strings: bool) -> str:
        found = re.findall("[\t;,]", re.sub('"[^"]*"', "", self.line).rstrip())
        if not found or (
            not strings and re.match(r"\s*[0-9]+[ \t]+[0-9]", self.line) and "\t" not in found
        ):
            return _SPACES
        if strings and "\t" in found:
            return "\t"
        if strings and len(set(found)) > 1:
            raise self.fail("it has both commas and semicolons: pass --delimiter")
        return str(found[0])

    def _split(self, line: str) -> list[str]:
        if self._delimiter == _SPACES:
            line = line.replace("\t", " ").strip()
        try:
            fields = next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise FileFormatError(f"{self.path}: {error}") from None
        return [field.strip() for field in fields]

    def refuse_index_column(self, cure: str) -> None:
        if not self.fields or not self.fields[0]:
            raise self.fail(
                f"the first field is empty, as above the row numbers that pandas and R add: {cure}"
            )

    def blocks(self, header: bool) -> Iterator[Block]:
        first = self._first
        if header:
            first = Block(first.text.partition(b"\n")[2], first.numbers[1:])
        if first.numbers:
            yield first
        yield from self._blocks

    def parse(self, block: Block, dtype: Any) -> Any:
        """A row for each line. One more column is read, to see lines with too many fields."""
        width = len(self.fields)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                frame = pd.read_csv(
                    io.BytesIO(block.text),
                    sep=r"\s+" if self._delimiter == _SPACES else self._delimiter,
                    names=range(width + 1),
                    index_col=False,
                    dtype=dtype,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values=[""],
                    low_memory=False,
                )
            if len(frame) == len(block.numbers) and frame.iloc[:, width:].isna().all(axis=None):
                return frame.iloc[:, :width]
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            pass
        return self._parse_by_line(block)

    def _parse_by_line(self, block: Block) -> Any:
        """Slow, but it knows which line is at fault."""
        width, rows = len(self.fields), []
        place = Chunk(self.path, "line", block.numbers)
        for entry, line in enumerate(block.lines()):
            fields = self._split(line)
            if line.count('"') % 2:
                place.fail(entry, "a quote is not closed")
            if any(fields[width:]):
                place.fail(entry, f"it has {len(fields)} fields, but the first line has {width}")
            rows.append([*fields, *[""] * width][:width])
        return pd.DataFrame(rows, dtype=object)


def _converted(
    chunk: Chunk, cells: Any, convert: Callable[[str], Any], problem: str
) -> "NDArray[Any]":
    """The cells, which are text, row by row. The first that fails is named."""
    values = []
    for entry, row in enumerate(cells.fillna("").to_numpy().tolist()):
        for column, cell in zip(cells.columns, row, strict=True):
            if not cell.strip():
                chunk.fail(entry, f"field {column + 1} is missing")
            try:
                values.append(convert(cell.strip()))
            except ValueError:
                chunk.fail(entry, f"{shown(cell)} {problem}")
    return np.array(values).reshape(cells.shape)


def _numbers(table: _Table, block: Block, frame: Any, places: list[int]) -> "NDArray[Any]":
    cells = frame[places]
    if all(dtype.kind in "iufb" for dtype in cells.dtypes) and cells.notna().all(axis=None):
        whole = all(dtype.kind in "ib" for dtype in cells.dtypes)
        return np.asarray(cells, np.int64 if whole else np.float64)
    chunk = Chunk(table.path, "line", block.numbers)
    return _converted(
        chunk,
        table.parse(block, str)[places],
        float,
        "is not a number with a point for its decimals",
    )


def _has_header(table: _Table, wanted: Wanted, given: bool | None) -> bool:
    if given is not None:
        return given
    if any(isinstance(column, str) for column in wanted.chosen or ()):
        return True
    if wanted.strings:
        raise table.fail(
            f"{shown(table.line)} may be a header or hold ids: pass --header or --no-header"
        )
    places = wanted.places(table.path, None, len(table.fields))[: wanted.count]
    return not any(re.match(r"[+-]?[0-9]", table.fields[place]) for place in places)


def read_ids(path: str, wanted: Wanted, dialect: Dialect, budget: Budget) -> Iterator[Chunk]:
    table = _Table(path, dialect, wanted.strings, budget)
    if table.empty:
        return
    if wanted.chosen is None:
        table.refuse_index_column("save it without them, or pass --columns")
    if len(table.fields) < wanted.count:
        raise table.fail(
            f"{shown(table.line)} has one field, but an edge needs two: "
            "put a # before a title, or pass --delimiter"
        )
    header = _has_header(table, wanted, dialect.header)
    places = wanted.places(path, table.fields if header else None, len(table.fields))
    ids, weight = places[: wanted.count], places[wanted.count :]
    note_unread_columns(path, wanted, len(table.fields))
    for block in table.blocks(header):
        chunk = Chunk(path, "line", block.numbers)
        frame = table.parse(block, dict.fromkeys(ids, str) if wanted.strings else None)
        if wanted.strings:
            for place in ids:
                chunk.add_strings(
                    pc.utf8_trim_whitespace(pa.array(frame[place], pa.large_string()))
                )
        elif all(frame[place].dtype == np.int64 for place in ids):
            chunk.ids = [frame[place].to_numpy() for place in ids]
        else:
            chunk.ids = list(
                _converted(chunk, table.parse(block, str)[ids], _whole, NOT_A_NUMBER).T
            )
        if weight:
            chunk.weights = _numbers(table, block, frame, weight)[:, 0].astype(np.float32)
        yield chunk


def _read_numbers(path: str, dialect: Dialect, budget: Budget) -> Rows:
    table = _Table(path, dialect, False, budget)
    if table.empty:
        return
    table.refuse_index_column("save it without them")
    width = len(table.fields)
    header = not any(
        _is_number(field) or field.lower() in ("true", "false") for field in table.fields
    )
    if width > 2 and table.fields == [str(column) for column in range(width)]:
        if dialect.header is None:
            raise table.fail(
                "it may be pandas' column numbers or data: pass --header or --no-header"
            )
        header = dialect.header
    for block in table.blocks(header):
        values = _numbers(table, block, table.parse(block, None), list(range(width)))
        yield values[:, 0] if width == 1 else values


def read_rows(path: str, dialect: Dialect, budget: Budget) -> Rows:
    """int64 if every value is written as a whole number, else float32. One column is a vector."""
    whole = all(values.dtype == np.int64 for values in _read_numbers(path, dialect, budget))
    for values in _read_numbers(path, dialect, budget):
        yield values if whole else values.astype(np.float32)
