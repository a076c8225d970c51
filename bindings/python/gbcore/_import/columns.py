"""Arrays that grow on disk. Each is an aligned .npy file once it has its header."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .budget import Budget

_DATA_OFFSET = 4096
_BYTES_PER_KEY = 200  # beside its text: mostly Arrow's hash table, as it doubles
_COPIES_OF_TEXT = 8

# Consecutive rows of one array.
Rows = Iterator[NDArray[Any]]


@contextmanager
def writing(path: Path, mode: str) -> Iterator[IO[bytes]]:
    """The system's error for a failed write does not name the file."""
    try:
        with open(path, mode) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def narrowest(count: int) -> Any:
    return np.int32 if count < 2**31 else np.int64


class Workspace:
    """Where an import keeps its columns, and how much of them it may hold."""

    def __init__(self, folder: Path, budget: Budget) -> None:
        self.folder, self.budget = folder, budget
        self._numbers = itertools.count()

    def new_path(self) -> Path:
        return self.folder / f"column-{next(self._numbers)}"

    def column(self, pieces: Iterable[NDArray[Any]] = (), dtype: Any = None) -> "Column":
        column = Column(self, self.new_path(), None if dtype is None else np.empty(0, dtype))
        for rows in pieces:
            column.append(rows)
        return column

    def keys(self, strings: bool) -> "Keys":
        if not strings:
            return Keys(self.column(dtype=np.int32))
        return Keys(self.column([np.zeros(1, np.int64)]), self.column(dtype=np.uint8))


class Column:
    """Rows of one shape. The dtype widens to hold whatever is appended."""

    def __init__(self, work: Workspace, path: Path, like: NDArray[Any] | None, rows: int = 0):
        self.work, self.path, self._like, self.rows = work, path, like, rows
        self._bounds: tuple[int, int] | None = None

    @property
    def like(self) -> NDArray[Any]:
        """No rows, of this shape and dtype."""
        return np.empty(0, np.int64) if self._like is None else self._like

    @property
    def row_bytes(self) -> int:
        return math.prod(self.like.shape[1:]) * self.like.itemsize

    def append(self, rows: NDArray[Any]) -> None:
        if self._like is None:
            self._like = np.empty((0, *rows.shape[1:]), rows.dtype.newbyteorder("="))
        elif rows.dtype != self._like.dtype:
            self.cast(np.result_type(rows.dtype, self._like.dtype))
        with writing(self.path, "r+b" if self.rows else "wb") as file:
            file.seek(_DATA_OFFSET + self.rows * self.row_bytes)
            file.write(np.ascontiguousarray(rows, self._like.dtype).reshape(-1).view(np.uint8).data)
        self.rows, self._bounds = self.rows + len(rows), None

    def cast(self, dtype: Any) -> None:
        if self.like.dtype != dtype:
            self.become(self.work.column(rows.astype(dtype) for rows in self.pieces()))

    def become(self, other: "Column") -> None:
        self.discard()
        self.path, self._like, self.rows = other.path, other._like, other.rows
        self._bounds = None

    def read(self, first: int, stop: int) -> NDArray[Any]:
        shape = (max(min(stop, self.rows) - first, 0), *self.like.shape[1:])
        if 0 in shape:
            return np.empty(shape, self.like.dtype)
        offset = _DATA_OFFSET + first * self.row_bytes
        rows = np.fromfile(self.path, self.like.dtype, math.prod(shape), offset=offset)
        return rows.reshape(shape)

    def pieces(self, first: int = 0, stop: int | None = None) -> Rows:
        """At least one, so that a copy of no rows keeps the dtype."""
        return (rows for _, rows in aligned(self, first=first, stop=stop))

    def bounds(self) -> tuple[int, int]:
        """The least and the largest of its integers, or (0, -1)."""
        if self._bounds is None:
            ends = [
                int(end) for rows in self.pieces() if rows.size for end in (rows.min(), rows.max())
            ]
            self._bounds = min(ends, default=0), max(ends, default=-1)
        return self._bounds

    def at(self, places: "Column") -> "Column":
        """This vector's entries at `places`, which are read once for each budget's worth of it."""
        found, step = None, self.work.budget.items(4 * self.row_bytes)
        for start in range(0, max(self.rows, 1), step):
            window, earlier, found = self.read(start, start + step), found, self.work.column()
            for first, ids in aligned(places):
                rows = window.take(ids.astype(np.int64) - start, mode="clip")
                if earlier is not None:
                    rows = np.where(ids < start, earlier.read(first, first + len(ids)), rows)
                found.append(rows)
            if earlier is not None:
                earlier.discard()
        assert found is not None
        return found

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def save_as(self, path: Path) -> None:
        """Saving it again gives the same file a second name."""
        if self.path.parent == path.parent:
            try:
                return os.link(self.path, path)
            except OSError:  # FAT and some network file systems have no links.
                return self.work.column(self.pieces()).save_as(path)
        shape = (self.rows, *self.like.shape[1:])
        header = {"descr": self.like.dtype.str, "fortran_order": False, "shape": shape}
        lead = np.lib.format.magic(1, 0) + (_DATA_OFFSET - 10).to_bytes(2, "little")
        self.path = self.path.rename(path) if self.rows else path
        with writing(path, "r+b" if self.rows else "wb") as file:
            file.write((lead + repr(header).encode()).ljust(_DATA_OFFSET - 1) + b"\n")
            file.flush()
            os.fsync(file.fileno())


def aligned(*columns: Column, first: int = 0, stop: int | None = None) -> Iterator[tuple[Any, ...]]:
    """A row's number, and the rows of each column from there on."""
    stop = columns[0].rows if stop is None else stop
    step = columns[0].work.budget.piece(64 + 4 * sum(column.row_bytes for column in columns))
    for start in range(first, max(stop, first + 1), step):
        yield start, *(column.read(start, min(start + step, stop)) for column in columns)


class Keys:
    """Ids as a source gives them: integers, or the offsets and the bytes of strings."""

    def __init__(self, *columns: Column) -> None:
        self.columns = columns
        self.strings = len(columns) == 2

    @property
    def rows(self) -> int:
        return self.columns[0].rows - self.strings

    @property
    def cost(self) -> int:
        """The memory that hashing them all would take."""
        return _BYTES_PER_KEY * self.rows + _COPIES_OF_TEXT * self.columns[-1].rows * self.strings

    def append(self, keys: Any) -> None:
        if len(keys) == 0:
            return
        if not self.strings:
            ids = np.asarray(keys)
            size = max(int(ids.max()), -int(ids.min()))
            return self.columns[0].append(ids.astype(narrowest(size), copy=False))
        offsets, utf8 = buffers_of(keys)
        self.columns[0].append(offsets[1:] + (self.columns[1].rows - offsets[0]))
        self.columns[1].append(utf8[offsets[0] : offsets[-1]])

    def read(self, first: int, stop: int) -> Any:
        if not self.strings:
            return pa.array(self.columns[0].read(first, stop).astype(np.int64))
        offsets = self.columns[0].read(first, stop + 1)
        utf8 = pa.py_buffer(self.columns[1].read(offsets[0], offsets[-1]))
        starts = pa.py_buffer(offsets - offsets[0])
        return pa.LargeStringArray.from_buffers(len(offsets) - 1, starts, utf8)

    def fitting(self, first: int) -> int:
        """Where a piece that starts at `first` ends. Strings differ in length."""
        step = self.columns[0].work.budget.piece(_BYTES_PER_KEY // 2)
        if self.strings:
            offsets = self.columns[0].read(first, first + step + 1)
            step = max(int(np.searchsorted(offsets, offsets[0] + 16 * step, "right")) - 1, 1)
        return min(first + step, self.rows)

    def discard(self) -> None:
        for column in self.columns:
            column.discard()


def cost_of(keys: Any) -> int:
    return _BYTES_PER_KEY * len(keys) + _COPIES_OF_TEXT * int(keys.nbytes - 8 * len(keys))


def buffers_of(strings: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the bytes of an Arrow array."""
    strings = pc.cast(strings, pa.large_string())
    _, offsets, utf8 = strings.buffers()
    return (
        np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset),
        np.frombuffer(utf8 or b"", np.uint8),
    )


def row_by_row(*keys: Keys) -> Iterator[Any]:
    """Pieces of columns that are equally long, with each row's keys side by side."""
    first = 0
    while first < keys[0].rows:
        stop = min(column.fitting(first) for column in keys)
        piece = pa.concat_arrays([column.read(first, stop) for column in keys])
        if len(keys) > 1:
            piece = piece.take(np.arange(len(piece)).reshape(len(keys), -1).T.reshape(-1))
        yield piece
        first = stop
