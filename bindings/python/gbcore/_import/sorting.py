"""Sorts columns by integer keys, out of core and stably.

Rows that do not fit the budget are dealt into files by ranges of the first key, and each range is
treated the same way. Rows that agree in it go on to the next key, and after the last are copied.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._graph import Graph
from .columns import Column, Rows, Workspace, aligned, narrowest

MOST_PARTS = 128  # into which rows are dealt at once
_BYTES_PER_ROW = 112  # while a range is sorted, beside four copies of the row
ROW = "row"  # the field that has a row's number before the sort

Bounds = list[tuple[str, int, int]]  # a key's name, and its least and largest value


def grouping(labels: NDArray[np.uint8], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The order that groups the labels, and where each group starts and the last ends."""
    sizes = np.bincount(labels, minlength=count)
    return labels.argsort(kind="stable"), np.concatenate([[0], sizes.cumsum()])


def _offsets(keys: NDArray[Any], low: int) -> NDArray[np.uint64]:
    return keys.astype(np.uint64) - np.uint64(low % 2**64)


def _in_memory(records: NDArray[Any], keys: Bounds) -> NDArray[Any]:
    for name, low, high in reversed(keys):
        if high - low <= min(4 * len(records), 2**31 - 2):  # The library's counting sort.
            column = _offsets(records[name], low).astype(np.int32)
            order = Graph.from_edges(column, column, num_nodes=high - low + 1).edge_ids
        else:
            order = records[name].argsort(kind="stable")
        records = records.take(order)
    return records


def _sorted(pieces: Rows, count: int, keys: Bounds, capacity: int, work: Workspace) -> Rows:
    keys = [key for key in keys if key[1] < key[2]]
    if not keys or count == 0:
        yield from pieces
    elif count <= capacity:
        held = list(pieces)
        records = np.concatenate([piece.view(np.uint8) for piece in held]).view(held[0].dtype)
        del held
        yield _in_memory(records, keys)
    else:
        name, low, high = keys[0]
        width = (high - low) // min(8 * count // capacity, MOST_PARTS) + 1
        starts = range(low, high + 1, width)
        parts = [work.column() for _ in starts]
        for records in pieces:
            labels = (_offsets(records[name], low) // np.uint64(width)).astype(np.uint8)
            order, edges = grouping(labels, len(parts))
            for part, group in zip(parts, np.split(records.take(order), edges[1:-1]), strict=True):
                if len(group):
                    part.append(group)
        for part, start in zip(parts, starts, strict=True):
            if part.rows:
                within = [(name, start, min(start + width - 1, high)), *keys[1:]]
                yield from _sorted(_consumed(part), part.rows, within, capacity, work)


def _consumed(column: Column) -> Rows:
    yield from column.pieces()
    column.discard()


def sorted_by(keys: list[str], columns: Mapping[str, Column]) -> Iterator[NDArray[Any]]:
    """Pieces of records, with a field for each column and `ROW`."""
    some = columns[keys[0]]
    fields = [(name, each.like.dtype, each.like.shape[1:]) for name, each in columns.items()]
    dtype = np.dtype([*fields, (ROW, narrowest(some.rows))])

    def pieces() -> Rows:
        for first, *arrays in aligned(*columns.values()):
            records = np.empty(len(arrays[0]), dtype)
            for name, array in zip(columns, arrays, strict=True):
                records[name] = array
            records[ROW] = np.arange(first, first + len(records))
            yield records
            bar.update(len(records))

    capacity = min(some.work.budget.items(_BYTES_PER_ROW + 4 * dtype.itemsize), 2**31 - 1)
    bounds = [(name, *columns[name].bounds()) for name in keys]
    with some.work.budget.bar("sorting", 2 * some.rows, " steps") as bar:
        for records in _sorted(pieces(), some.rows, bounds, capacity, some.work):
            yield records
            bar.update(len(records))


def in_order_of(key: Column, rows: Column) -> Column:
    records = sorted_by(["key"], {"key": key, "value": rows})
    return rows.work.column(piece["value"] for piece in records)


def repeated_rows(keys: Mapping[str, Column]) -> Rows:
    """The numbers of the rows that agree in every key with an earlier row, in no useful order."""
    last = None
    for records in sorted_by(list(keys), keys):
        joined = records if last is None else np.concatenate([last, records])
        same = np.logical_and.reduce([joined[name][1:] == joined[name][:-1] for name in keys])
        yield joined[ROW][1:][same]
        last = joined[-1:]
