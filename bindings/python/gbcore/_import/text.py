"""Delimited text as a table of strings.

Arrow splits the blocks of lines that are regular. It cannot number lines, skip comments or read
ragged rows, so Python's csv module splits the others.
"""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import sys
import warnings
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import IO, Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._archives import open_zip
from .._errors import Error, FileFormatError
from .budget import Budget
from .cells import matches
from .dialect import ATTRIBUTES, DELIMITER_NAMES, NUMBER, SPACES, Dialect
from .table import HEAD_ROWS, Batch, Table, batch_of, note

_MAX_LINE = 1 << 24
_MAX_COLUMNS = 1 << 20
_WIDE = 1000  # columns, past which Arrow's reader is the slower
_HEAD_CHARACTERS = 1 << 18
_SMALL_PIECE = 1 << 15
_BYTES_PER_CHARACTER = 48  # of a short line's fields, once they are Python's objects
_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
# A spreadsheet writes these in place of a value.
_CELL_ERROR = r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"

Line = tuple[int, list[str]]  # its number, and its fields


@contextmanager
def unpacked(path: str, member: str | None, budget: Budget) -> Iterator[tuple[IO[bytes], Any]]:
    """The content of a file, of a zip's member or of "-", and a call that shows the progress."""
    with ExitStack() as stack:
        raw: Any
        if member is not None:
            archive = stack.enter_context(open_zip(path))
            raw, size = stack.enter_context(archive.open(member)), archive.getinfo(member).file_size
        else:
            raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            size = os.path.getsize(path) if os.path.isfile(path) else 0
        bar = stack.enter_context(
            budget.bar(f"reading {os.path.basename(path)}", size or None, "B")
        )
        unpack = next((f for magic, f in _UNPACKERS.items() if raw.peek(8).startswith(magic)), None)
        try:
            yield unpack(raw) if unpack else raw, lambda: size and bar.update(raw.tell() - bar.n)
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None) or isinstance(error, Error):
                raise
            raise FileFormatError(f"{path} is a truncated or damaged archive: {error}") from None


class TextTable(Table):
    """`top` has the first lines. They are all rows, until `take_header` says otherwise."""

    unit = "line"
    _skips_header = False  # It does not if that was settled only by reading it as a row.

    def __init__(
        self,
        path: str,
        member: str | None,
        dialect: Dialect,
        budget: Budget,
        *,
        strings: bool = False,
        several: bool = False,
    ) -> None:
        super().__init__(path, None, 0)
        self._member, self.dialect, self._budget, self._strings = member, dialect, budget, strings
        self._several = several
        self._reopen = partial(
            TextTable, path, member, dialect, budget, strings=strings, several=several
        )
        self._markers = "#%" if dialect.comments is None else dialect.comments
        marker = f"[{re.escape(self._markers)}]" if self._markers else "(?!)"
        self._comment = re.compile(rf"(?m)^[ \t]*(?!{_CELL_ERROR}){marker}.*")
        self._remark = re.compile(rf"[ \t,;0-9.eE+-]*[0-9](?=[ \t]* {marker})")
        self.banner = ""  # the first line, if it names a format
        self.caption = ""  # the last line above the first row, which may name the columns
        self._line, self._started, self._ended = 0, False, False
        self._stream = self._open()
        self._text, self._show_progress = next(self._stream)
        self._read_top()

    def _open(self) -> Generator[tuple[IO[str], Any], None, None]:
        """Errors of reading are thrown into it."""
        with unpacked(self.name, self._member, self._budget) as (content, show_progress):
            text = io.TextIOWrapper(content, self.dialect.codec, "surrogateescape")
            try:
                yield text, show_progress
            except UnicodeError as error:
                raise FileFormatError(f"{self.name} is not {text.encoding} text: {error}") from None
            finally:
                with suppress(ValueError):  # It must not close the standard input.
                    text.detach()

    def _read(self, size: int = 0) -> str:
        """Whole lines."""
        try:
            piece, rest = self._text.read(size), self._text.readline(_MAX_LINE)
        except Exception as error:
            self._stream.throw(error)
            raise
        if len(rest) == _MAX_LINE:
            raise FileFormatError(f"{self.name} has a line longer than the limit of 16 MiB")
        piece += rest
        return piece if piece.endswith("\n") or not piece else piece + "\n"

    def _is_comment(self, line: str, number: int) -> bool:
        found = self._comment.match(line)
        # Such as a hashtag, which the user must tell from a comment.
        if found and self._strings and self.dialect.comments is None and re.match(r"\s*.\w", line):
            cure = f"pass --comments '{line.lstrip()[0]}' or --comments ''"
            self.fail(number, f"this may be a comment, or an id that starts so; {cure}")
        return bool(found)

    def _read_top(self) -> None:
        lines: list[str] = []
        for line in iter(self._read, ""):
            number = self._line + len(lines) + 1
            if (
                not lines
                and number > self.dialect.skip_lines
                and (sep := re.match(r'"?sep=(.)', line))
            ):
                self.dialect = replace(self.dialect, delimiter=self.dialect.delimiter or sep[1])
            elif number == 1 and re.match(r"%+ ?(matrixmarket|bip\b)", line, re.I):
                self.banner = line.strip("% \t\n").lower()
            elif number > self.dialect.skip_lines and (
                lines or (line.strip() and not self._is_comment(line, number))
            ):
                lines.append(line)
            elif line.strip():
                self.caption = line.strip(f"{self._markers} \t\n")
            self._line += not lines
            # Of long lines two must do, but an edge list may be three lines that lie sideways.
            few = 4 if self._several else 2
            if len(lines) >= (HEAD_ROWS if sum(map(len, lines)) < _HEAD_CHARACTERS else few):
                break
        else:
            self._ended = True
        data = [line for line in lines if line.strip(" \t\n,;") and not self._comment.match(line)]
        # Where rows start with words, one may start with the mark of a comment.
        self._strings |= any(re.match(r'\s*"?[^\W\d]', line) for line in data[len(data) // 2 + 1 :])
        self.has_attributes = bool(data and ATTRIBUTES.search(data[0]))
        data = [self._bare(line) for line in data]
        self.delimiters = self.dialect.delimiters_of(data, self._several)
        self.delimiter = self.delimiters[0]
        self._top = list(self._split("".join(lines)))
        self._skip_titles()
        raw = self.top[0][1] if self.top else []
        extent = max((_extent(fields) for _, fields in self.top), default=0)
        self.width = min(len(raw), extent)
        if self.width > _MAX_COLUMNS:
            self.fail(self.top[0][0], f"it has more fields than the limit of {_MAX_COLUMNS}")

    @property
    def top(self) -> list[Line]:
        return [line for line in self._top if any(line[1])]

    def _skip_titles(self) -> None:
        """Words above a header that is as wide as the rows, or one field above an edge list."""
        top = self.top
        widths = [_extent(fields) for _, fields in top]
        usual = max(widths[::-1], key=widths.count, default=0)
        first = widths.index(usual) if top else 0
        if first == 0 or any(NUMBER.fullmatch(fields[0]) for _, fields in top[:first]):
            return
        has_number = [any(map(NUMBER.fullmatch, fields)) for _, fields in top[first : first + 2]]
        lone = set(widths[:first]) == {1}
        if (has_number == [False, True] and (lone or not self._strings)) or (
            lone and (self._several or not any(has_number))
        ):
            note(f"{self.name}: what is above line {top[first][0]} is skipped as a title")
            self._top = self._top[self._top.index(top[first]) :]

    @property
    def about(self) -> str:  # type: ignore[override]
        names = {mark: name for name, mark in DELIMITER_NAMES.items()}
        header = f"header on line {self._header_line}" if self.names else "no header"
        delimiter = names.get(self.delimiter, repr(self.delimiter))
        return f"{header}, delimiter {delimiter}" if self.width > 1 else header

    @property
    def is_short(self) -> bool:
        return self._ended

    def take_header(self) -> None:
        self._header_line, fields = first = self.top[0]
        self._top = self._top[self._top.index(first) + 1 :]
        self.names, self._skips_header = fields[: self.width], not self._started
        self.__dict__.pop("head", None)

    def _bare(self, line: str) -> str:
        if self.has_attributes:
            line = ATTRIBUTES.sub("{}", line)
        remark = not self._strings and self._remark.match(line)
        return remark[0] + "\n" if remark else line

    def _split(self, piece: str) -> Iterator[Line]:
        """A quoted field may run on past the piece, and only a record's start can be a comment."""
        waiting = piece.split("\n")[-2::-1]
        record: list[str] = []
        remarks = self.has_attributes or any(marker in piece for marker in self._markers)

        def lines() -> Iterator[str]:
            while waiting or record:
                line = waiting.pop() + "\n" if waiting else self._read()
                self._line += 1
                if record and (not line or len(record) > _MAX_LINE // 256):
                    self.fail(self._line - len(record), "a quote is not closed")
                if remarks and not record:
                    if self._is_comment(line, self._line):
                        continue
                    line = self._bare(line)
                if not line.isascii() or "\0" in line:
                    self._require_text(line)
                record.append(line)
                yield line.replace("\t", " ").lstrip() if self.delimiter == SPACES else line

        form: Any = {"delimiter": self.delimiter, "skipinitialspace": True}
        limit = csv.field_size_limit(_MAX_LINE)
        try:
            for fields in csv.reader(lines(), **form):
                if len(record) > 1:  # Two stray quotes would swallow the rows between them.
                    list(csv.reader(record, strict=True, **form))
                yield self._line + 1 - len(record), list(map(str.strip, fields))
                record.clear()
        except csv.Error:
            self.fail(self._line + 1 - len(record), "a quote is not closed")
        finally:
            csv.field_size_limit(limit)

    def _require_text(self, line: str) -> None:
        if re.search("[\0\ud800-\udfff]", line):
            cure = "if it is text, pass its --encoding"
            self.fail(self._line, f"this is not {self.dialect.encoding} text; {cure}")

    def _batch(self, lines: Iterable[Line], first_row: int | None) -> Batch:
        """A short row has nulls. `first_row` is None if the rows are only looked at."""
        width = self.width
        numbers: list[int] = []
        cells: list[str | None] = []
        for number, fields in lines:
            if not any(fields):
                # A blank line can be a row only in a single column.
                if (
                    self.gaps is not None
                    and first_row is not None
                    and (len(fields) > 1 or width == 1)
                ):
                    self.gaps.append(first_row + len(numbers))
                continue
            if any(fields[width:]) and not self._comment.match(fields[width]):
                self._fail_wide(number, fields)
            numbers.append(number)
            cells += fields if len(fields) == width else [*fields, *[None] * width][:width]
        return _flat_batch(pa.array(cells, pa.string()), width, numbers)

    def _fail_wide(self, number: int, fields: list[str]) -> NoReturn:
        cure = "; if that is a title or a count, pass --skip-lines" * (number < HEAD_ROWS)
        self.fail(
            number, f"it has {_extent(fields)} fields, but the first line has {self.width}{cure}"
        )

    def _regular(self, piece: str) -> Batch | None:
        """None unless each line is a whole row that has a first field."""
        quoted, wide = '"' in piece, self.width > _WIDE
        if self.has_attributes or (wide and quoted) or "\0" in piece:
            return None
        marked = [marker for marker in self._markers if marker in piece]
        if any(f"{lead}{marker}" in "\n" + piece for marker in marked for lead in "\n\t "):
            return None
        if not quoted and piece.count(self.delimiter, 0, piece.index("\n")) == self.width:
            piece = piece.replace(f"{self.delimiter}\n", "\n")  # It ends each field.
        try:
            text = pa.array([piece], pa.string())
            if self.delimiter == SPACES and not quoted and re.search(r"\t|  | \n|\n ", piece):
                text = pc.replace_substring_regex(text, r"[ \t]+", " ")
                text = pc.replace_substring_regex(pc.ascii_ltrim(text, " "), " ?\n ?", "\n")
            columns = (_split_wide if wide else _read_csv)(text, self.delimiter, self.width)
        except (pa.ArrowInvalid, UnicodeError):
            return None
        # Arrow takes a quote after a space for text, and lets the last one stay open.
        if quoted and any(matches(column, '^\\s+"|\n').any() for column in columns):
            return None
        if " " in piece or "\t" in piece or not piece.isascii():
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        firsts = columns[0][:: self.width] if wide else columns[0]
        if pc.min(pc.binary_length(firsts)).as_py() == 0:
            return None
        self._line += len(firsts)
        numbers = range(self._line - len(firsts) + 1, self._line + 1)
        return _flat_batch(columns[0], self.width, numbers) if wide else batch_of(columns, numbers)

    @cached_property
    def head(self) -> Batch:
        return self._batch(self._top, None)

    def batches(self) -> Iterator[Batch]:
        if self._started:
            yield from self._again().batches()
            return
        self._started, rows = True, 0
        batch = self.head
        if len(self.head) < len(self._top):  # Again, to record the empty rows.
            batch = self._batch(self._top, rows)
        size = most = self._budget.piece(_BYTES_PER_CHARACTER)
        while True:
            if len(batch):
                yield batch
            rows += len(batch)
            self._show_progress()
            if not (piece := self._read(size)):
                return self.close()
            regular = self._regular(piece)
            # Small pieces keep the lines around a blank one or a comment from the slow path.
            size = min(size + size // 8 + 1 if regular else _SMALL_PIECE, most)
            batch = regular or self._batch(self._split(piece), rows)

    def close(self) -> None:
        self._stream.close()

    @property
    def can_reread(self) -> bool:
        return os.path.isfile(self.name)

    def _again(self) -> "TextTable":
        if not self.can_reread:
            raise FileFormatError(f"{self.name} must be read twice, so it must be a regular file")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            twin = self._reopen()
        if self._skips_header:
            twin.take_header()
        twin.width = self.width
        return twin

    def fail_at(self, row: int, problem: str) -> NoReturn:
        """Reads the file again, which is cheaper than keeping the line of every row."""
        passed = 0
        for batch in self.batches() if self.can_reread else [self.head]:
            if row < passed + len(batch):
                self.fail(batch.numbers[row - passed], problem)
            passed += len(batch)
        raise FileFormatError(f"{self.name}, row {row}: {problem}")


def _read_csv(text: Any, delimiter: str, width: int) -> list[Any]:
    content, names = text[0].as_buffer(), [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
        pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [column.combine_chunks() for column in table.columns]


def _split_wide(text: Any, delimiter: str, width: int) -> list[Any]:
    """All the fields in one array, since the CSV reader spends time and memory on each column."""
    rows = pc.split_pattern(pc.split_pattern(text, "\n").flatten()[:-1], delimiter)
    if rows.value_lengths().unique().to_pylist() != [width]:
        raise pa.ArrowInvalid("the rows are ragged")
    return [rows.flatten()]


def _flat_batch(cells: Any, width: int, numbers: Sequence[int]) -> Batch:
    starts = width * np.arange(len(numbers))[:, None]
    return Batch(
        numbers, lambda places: [cells.take((starts + np.array(places, np.int64)).reshape(-1))]
    )


def _extent(fields: list[str]) -> int:
    """The number of fields, less the empty ones at the end."""
    return next((place for place in range(len(fields), 0, -1) if fields[place - 1]), 0)
