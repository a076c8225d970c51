"""Tables with typed columns, which Arrow reads: Parquet, Feather, JSON, and those in memory."""

import itertools
import json
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from .._errors import FileFormatError
from .budget import Budget
from .table import HEAD_ROWS, Batch, Table, batch_of
from .text import unpacked

_BYTES_PER_VALUE = 64
_BYTES_PER_JSON_BYTE = 48  # as Python's objects


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, RecursionError) as error:
        if getattr(error, "errno", None) or isinstance(error, FileFormatError):
            raise
        raise FileFormatError(f"{name} is truncated, damaged or no table: {error}") from None


def _plain(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.cast(pa.large_string()) if str(column.type) == "string_view" else column


def _is_unnamed_index(name: str) -> bool:
    return name.startswith(("__index_level_", "__null_dask_index__"))


class ArrowTable(Table):
    """`open_batches` takes the rows that a batch should have, and the names that will be read.

    An index of pandas that has no name is a last column without one, unless it counts from 0.
    """

    def __init__(
        self,
        name: str,
        schema: Any,
        open_batches: Callable[[int, list[str] | None], Iterator[Any]],
        budget: Budget,
        rows: int | None = None,
    ) -> None:
        self.indexed = schema.pandas_metadata is not None
        self._stored = sorted(schema.names, key=_is_unnamed_index)
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        # pandas keeps an index that counts in steps only in the metadata.
        self._ranges = [
            each
            for each in index
            if isinstance(each, dict)
            and (each["name"], each["start"], each["step"]) != (None, 0, 1)
        ]
        names = ["" if _is_unnamed_index(each) else each for each in self._stored]
        names += ["" if each["name"] is None else str(each["name"]) for each in self._ranges]
        super().__init__(name, names, len(names))
        self.index = [names.index(each) for each in index if each and each in names]
        self.index += [place for place in range(len(self._stored), len(names)) if names[place]]
        if len(set(self._stored)) < len(self._stored):
            raise FileFormatError(f"{name} has two columns of one name")
        self._open_batches, self._budget, self._total = open_batches, budget, rows

    def _batches(self, step: int, places: list[int] | None) -> Iterator[Batch]:
        first, stored = 0, self._stored
        wanted = None if places is None else [stored[p] for p in places if p < len(stored)] or None
        with _reporting(self.name):
            for whole in self._open_batches(step, wanted):
                for start in range(0, len(whole), step):
                    part = whole.slice(start, step)
                    rows = range(first, first := first + len(part))
                    found = dict(zip(part.schema.names, map(_plain, part.columns), strict=True))
                    if absent := set(wanted or stored) - set(found):
                        raise FileFormatError(f"a part of {self.name} lacks {sorted(absent)}")
                    counted = (
                        r["start"] + r["step"] * np.arange(rows.start, first) for r in self._ranges
                    )
                    yield batch_of([*map(found.get, stored), *map(pa.array, counted)], rows)

    @cached_property
    def head(self) -> Batch:
        return next(self._batches(HEAD_ROWS, None), None) or self.no_rows()

    def batches_of(self, places: list[int]) -> Iterator[Batch]:
        size = sum(cells.nbytes for cells in self.head.cells(places)) // max(len(self.head), 1)
        return self._batches(self._budget.piece(_BYTES_PER_VALUE * len(places) + 8 * size), places)

    def batches(self) -> Iterator[Batch]:
        label = f"reading {os.path.basename(self.name)}"
        with self._budget.bar(label, self._total, " rows") as bar:
            for batch in self.batches_of(sorted({*self.roles, *self.watched})):
                yield batch
                bar.update(len(batch))


def parquet_parts(folder: Path) -> list[Path]:
    """In the order of the numbers in their names. Spark's markers start with _ or a dot."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".parq", ".pq")
        and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def open_parquet(name: str, budget: Budget) -> Table:
    """A file, or a folder of parts. The folders COLUMN=VALUE in that give further columns."""
    parts = parquet_parts(Path(name)) if os.path.isdir(name) else [Path(name)]

    def constants(part: Path) -> dict[str, str]:
        folders = part.relative_to(name).parts[:-1]
        return {
            key: unquote(value) for key, _, value in (f.partition("=") for f in folders) if value
        }

    def open_batches(step: int, names: list[str] | None) -> Iterator[Any]:
        for part in parts:
            with pq.ParquetFile(part, buffer_size=1 << 20, pre_buffer=False) as file:
                for batch in file.iter_batches(step, columns=names, use_threads=False):
                    for key, value in constants(part).items():
                        batch = batch.append_column(key, pa.repeat(value, len(batch)))
                    yield batch

    with _reporting(name):
        schemas = [pq.read_schema(part) for part in parts]
        schema, rows = schemas[0], sum(pq.read_metadata(part).num_rows for part in parts)
        for key in constants(parts[0]):
            schema = schema.append(pa.field(key, pa.string()))
        table = ArrowTable(name, schema, open_batches, budget, rows)
    table.partitions = [table.place(key) for key in constants(parts[0])]
    if len(parts) > 1 and any(each["name"] is not None for each in table._ranges):
        raise FileFormatError(f"{name} has parts whose index is not stored: save it as a column")
    return table


def open_feather(name: str, budget: Budget) -> Table:
    def open_batches(*_: Any) -> Iterator[Any]:
        with pa.OSFile(name) as file:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))

    with _reporting(name), pa.OSFile(name) as file:
        return ArrowTable(name, pa.ipc.open_file(file).schema, open_batches, budget)


def open_json_lines(name: str, member: str | None, budget: Budget) -> Table:
    def open_batches(*_: Any) -> Iterator[Any]:
        with unpacked(name, member, budget) as (content, _):
            while block := content.read(1 << 20) + content.readline():
                yield from pyarrow.json.read_json(pa.BufferReader(block)).to_batches()

    with _reporting(name):
        return ArrowTable(name, next(open_batches()).schema, open_batches, budget)


def load_json(name: str, member: str | None, budget: Budget) -> Any:
    """A list of records as a table, or any other list as an array."""
    limit = max(budget.items(_BYTES_PER_JSON_BYTE), 1 << 20)
    with _reporting(name), unpacked(name, member, budget) as (content, _):
        if len(text := content.read(limit + 1)) > limit:
            raise FileFormatError(f"{name} is a JSON list too long for --memory: save it as lines")
        entries = json.loads(text)
        if entries and isinstance(entries[0], dict):
            return pa.Table.from_struct_array(pa.array(entries))
        return np.array(entries, None if entries else np.int64)


def is_frame(given: Any) -> bool:
    return hasattr(given, "__arrow_c_stream__") or hasattr(given, "iloc")


def open_frame(given: Any, name: str, budget: Budget, keep_index: bool | None = None) -> ArrowTable:
    """A DataFrame, an Arrow table, or whatever else exports one."""
    with _reporting(name):
        if hasattr(given, "iloc"):
            frame = given.to_frame() if given.ndim == 1 else given
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of names that are not strings
                held = pa.Table.from_pandas(frame, preserve_index=keep_index)
        else:
            held = pa.table({"0": given} if isinstance(given, pa.ChunkedArray) else given)
        return ArrowTable(name, held.schema, lambda *_: iter(held.to_batches()), budget, len(held))


class Blocks(Table):
    """An iterator over frames with the same columns, as one table."""

    def __init__(self, first: Any, rest: Iterator[Any], name: str, budget: Budget) -> None:
        self.name, self._budget = name, budget
        first = first if len(first) else next(filter(len, rest), first)
        table = self._opened(first, 0)
        super().__init__(name, table.names, table.width)
        self.index, self.head = table.index, table.head
        self._blocks = itertools.chain([first], rest)

    def _opened(self, block: Any, start: int) -> ArrowTable:
        if not is_frame(block):
            raise FileFormatError(f"{self.name} has both tables and arrays")
        index = getattr(block, "index", None)
        if [getattr(index, each, "") for each in ("name", "start", "step")] == [None, 0, 1]:
            block = block.set_axis(block.index + start)  # pandas counts each new frame from 0.
        return open_frame(block, self.name, self._budget, keep_index=True)

    def batches(self) -> Iterator[Batch]:
        start = 0
        for block in filter(len, self._blocks):
            if (table := self._opened(block, start)).names != self.names:
                self.fail(start, f"this block has {table.columns}, but the first {self.columns}")
            for batch in table.batches_of(sorted({*self.roles, *self.watched})):
                yield Batch(range(start, start := start + len(batch)), batch.cells)
