"""Numbers keys from 0 in order of first appearance, out of core.

Arrow's hash table numbers as many different keys as fit the budget. More are dealt into parts by a
hash, each part is numbered in the same way, and the parts' numbers are merged. So time grows with
the keys, and memory does not.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .columns import Column, Keys, Rows, Workspace, buffers_of, cost_of, narrowest, row_by_row
from .sorting import MOST_PARTS, grouping

_PART_COST = 64 << 20  # Larger hash tables are slower for each key: they outgrow the caches.
_ODD = np.uint64(0x9E3779B97F4A7C15)

Stream = Callable[[], Iterator[Any]]  # gives the same Arrow arrays each time


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(2):
        words *= _ODD
        words ^= words >> np.uint64(32)
    return words


def _hashes(keys: Any, salt: int) -> NDArray[np.uint64]:
    if not pa.types.is_large_string(keys.type):
        return _mixed(_mixed(keys.to_numpy().astype(np.uint64)) + np.uint64(salt))
    offsets, utf8 = buffers_of(keys)
    padded = np.concatenate([utf8, np.zeros(8, np.uint8)])
    words_at = np.ndarray(len(utf8) + 1, "<u8", padded, strides=(1,))
    counts = np.diff(offsets) // 8 + 1
    firsts = counts.cumsum() - counts
    places = 8 * (np.arange(counts.sum()) - firsts.repeat(counts))  # of each word, in its string
    starts = offsets[:-1].repeat(counts) + places
    kept = np.minimum(offsets[1:].repeat(counts) - starts, 8).astype(np.uint8)
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
    salts = _mixed((places + (salt << 32)).astype(np.uint64) + kept)
    return np.add.reduceat(_mixed((words_at[starts] & masks[kept]) ^ salts), firsts)


def is_new(numbers: NDArray[Any], seen: int) -> NDArray[np.bool_]:
    """Which entries of such a numbering are first appearances, after `seen` different keys."""
    return numbers > np.maximum.accumulate(np.concatenate([[seen - 1], numbers[:-1]]))


def _in_memory(pieces: Iterator[Any], work: Workspace) -> Column | None:
    """None if the different keys are too many."""
    numbers = work.column(dtype=np.int32)
    known: list[Any] = []  # the different keys so far, in at most one array
    waiting: list[Any] = []
    piece = next(pieces, None)
    while piece is not None:
        waiting.append(piece)
        piece = next(pieces, None)
        # Hashing the known keys again costs no more than the new ones do.
        if piece is None or sum(map(cost_of, waiting)) >= sum(map(cost_of, known)):
            encoded = pa.concat_arrays(known + waiting).dictionary_encode()
            numbers.append(encoded.indices.to_numpy()[sum(map(len, known)) :])
            known, waiting = [encoded.dictionary], []
            room = min(work.budget.items(4), 2 * _PART_COST)
            if piece is not None and len(known[0]) > 1 and cost_of(known[0]) > room:
                numbers.discard()
                return None
    return numbers


def _gathered(labels: Column, parts: list[Column]) -> Iterator[tuple[Any, list[NDArray[Any]]]]:
    """For each piece of the stream: where the parts' entries belong in it, and those entries."""
    done = np.zeros(len(parts), np.int64)
    for piece in labels.pieces():
        order, edges = grouping(piece, len(parts))
        stops = done + np.diff(edges)
        yield order, list(map(Column.read, parts, done.tolist(), stops.tolist()))
        done = stops


def _in_stream_order(order: Any, groups: list[NDArray[Any]]) -> NDArray[Any]:
    grouped = np.concatenate(groups)
    entries = np.empty_like(grouped)
    entries[order] = grouped
    return entries


def _merged(labels: Column, parts: list[Column], work: Workspace) -> Rows:
    # What each part's numbers become: a key's is the count of first appearances before its own.
    renamed, count = [work.column() for _ in parts], 0
    for order, groups in _gathered(labels, parts):
        new = [is_new(group, to.rows) for group, to in zip(groups, renamed, strict=True)]
        numbers = (count - 1 + _in_stream_order(order, new).cumsum())[order]
        count += sum(int(flags.sum()) for flags in new)
        own = np.split(numbers.astype(narrowest(count)), np.cumsum([len(g) for g in groups[:-1]]))
        for to, group, flags in zip(renamed, own, new, strict=True):
            to.append(group[flags])
    for part, to in zip(parts, renamed, strict=True):
        part.become(to.at(part))
        to.discard()
    for order, groups in _gathered(labels, parts):
        yield _in_stream_order(order, groups)
    for column in (labels, *parts):
        column.discard()


def _numbered(stream: Stream, cost: int, work: Workspace, salt: int, bar: Any) -> Column:
    if (numbers := _in_memory(stream(), work)) is not None:
        bar.update(numbers.rows)
        return numbers
    count = min(cost // min(work.budget.items(4), _PART_COST) + 2, MOST_PARTS)
    strings = pa.types.is_large_string(next(stream()).type)
    labels, parts = work.column(), [work.keys(strings) for _ in range(count)]
    for keys in stream():
        labels.append(piece := (_hashes(keys, salt) % np.uint64(count)).astype(np.uint8))
        order, edges = grouping(piece, count)
        grouped = keys.take(order)
        for part, first, stop in zip(parts, edges, edges[1:], strict=False):
            part.append(grouped[first:stop])
    numbered = []
    for part in parts:
        numbered.append(_numbered(partial(row_by_row, part), part.cost, work, salt + 1, bar))
        part.discard()
    return work.column(_merged(labels, numbered, work))


def number_keys(tables: list[list[Keys]], work: Workspace) -> Column:
    """A number for each key: table by table, and within one row by row."""

    def stream() -> Iterator[Any]:
        return (piece for table in tables for piece in row_by_row(*table))

    columns = [keys for table in tables for keys in table]
    with work.budget.bar("numbering ids", sum(keys.rows for keys in columns), " ids") as bar:
        return _numbered(stream, sum(keys.cost for keys in columns), work, 0, bar)
