"""Parquet files, read a batch at a time by pyarrow."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._errors import FileFormatError
from .budget import Budget
from .chunk import Chunk, Rows, Wanted, note_unread_columns, rows_from

_BYTES_PER_VALUE = 64


def _batches(
    path: str, choose: Callable[[list[str]], list[str]], budget: Budget
) -> Iterator[tuple[Chunk, list[Any]]]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            about = file.metadata
            names = choose(
                [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            )
            step = 1024
            if about.num_row_groups and (group := about.row_group(0)).num_rows:
                values = sum(group.column(i).num_values for i in range(group.num_columns))
                step = budget.piece(
                    (_BYTES_PER_VALUE * values + group.total_byte_size) // group.num_rows
                )
            first = 0
            with budget.bar(f"reading {os.path.basename(path)}", about.num_rows, " rows") as bar:
                for batch in file.iter_batches(step, columns=names, use_threads=False):
                    chunk, columns = (
                        rows_from(path, first, len(batch)),
                        [batch[name] for name in names],
                    )
                    for name, column in zip(names, columns, strict=True):
                        if column.null_count:
                            chunk.fail(column.is_null().index(True).as_py(), f"{name!r} is missing")
                    yield chunk, columns
                    first += len(batch)
                    bar.update(len(batch))
    except pa.ArrowException as error:
        raise FileFormatError(f"{path} is a truncated or damaged Parquet file: {error}") from None


def _as_numpy(column: Any) -> Any:
    return column.to_numpy(zero_copy_only=False)


def read_ids(path: str, wanted: Wanted, budget: Budget) -> Iterator[Chunk]:
    def choose(names: list[str]) -> list[str]:
        note_unread_columns(path, wanted, len(names))
        return [names[place] for place in wanted.places(path, names, len(names))]

    for chunk, columns in _batches(path, choose, budget):
        for column in columns[: wanted.count]:
            chunk.add_ids(_as_numpy(column), wanted.strings)
        if len(columns) > wanted.count:
            chunk.weights = _as_numpy(columns[-1])
        yield chunk


def read_rows(path: str, budget: Budget) -> Rows:
    """Columns of numbers, or of equally long lists of them, side by side."""
    widths: dict[int, int] = {}
    for chunk, columns in _batches(path, list, budget):
        parts = []
        for place, column in enumerate(columns):
            if hasattr(column, "value_lengths"):
                lengths = _as_numpy(column.value_lengths())
                width = widths.setdefault(place, int(lengths[0]))
                chunk.require(
                    lengths == width, lengths, f"is this list's length, but the first has {width}"
                )
                if column.flatten().null_count:
                    raise FileFormatError(
                        f"{path} has a list with a missing value in column {place + 1}"
                    )
                parts.append(_as_numpy(column.flatten()).reshape(len(chunk), width))
            else:
                parts.append(_as_numpy(column))
            if parts[-1].dtype.kind not in "biuf":
                raise FileFormatError(f"column {place + 1} of {path} is {column.type}, not numbers")
        yield parts[0] if len(parts) == 1 else np.column_stack(parts)
