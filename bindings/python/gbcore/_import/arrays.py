"""Arrays in .npy and .npz files or in memory, read a piece at a time.

A mapping would count towards the process's memory, and `numpy.load` reads a whole member.
"""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from .._archives import open_zip
from .._errors import ArgumentError, FileFormatError, SlowFileWarning
from .._features import FeatureStore, open_features
from .._frameworks import unwrapped
from .budget import Budget
from .chunk import Chunk, Rows, Wanted, note_unread_columns, rows_from

_BYTES_PER_EDGE = 64  # in a reader's copies
_MAX_HEADER_BYTES = 1 << 14  # NumPy stops at 10,000
_MAX_RANK = 32  # NumPy 1's limit


def members_of(path: str) -> list[str]:
    with open_zip(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


class StoredArray:
    """An .npy file, or the member of an .npz."""

    def __init__(self, path: str, member: str | None = None) -> None:
        self._path, self._member = path, member
        self.name = path if member is None else f"{member} in {path}"
        with self._open() as (file, size):
            lead = io.BytesIO(file.read(_MAX_HEADER_BYTES))
        try:
            major, _ = npy.read_magic(lead)
            read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            self.shape, self.fortran_order, self.dtype = read_header(lead)
        except Exception as error:  # NumPy lets its parser's errors through.
            raise FileFormatError(f"{self.name} is not a whole .npy file: {error}") from None
        self._start = lead.tell()
        if self.dtype.hasobject or self.dtype.kind == "V" or self.dtype.itemsize == 0:
            raise FileFormatError(
                f"{self.name} holds records or pickled objects, which are not read"
            )
        # Empty axes count as 1, or they would hide any length in the others.
        extent = math.prod(length or 1 for length in self.shape) * self.dtype.itemsize
        if (
            len(self.shape) > _MAX_RANK
            or not all(type(n) is int and n >= 0 for n in self.shape)
            or extent >= 2**62
        ):
            raise FileFormatError(f"{self.name} has a shape that no array can have")
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        if self._start + self.nbytes > size:
            raise self._truncated()

    def _truncated(self) -> FileFormatError:
        return FileFormatError(f"{self.name} is shorter than its header promises: it is truncated")

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], int]]:
        """The content and its size."""
        if self._member is None:
            with open(self._path, "rb") as file:
                yield file, os.fstat(file.fileno()).st_size
            return
        with open_zip(self._path) as archive:
            if (name := f"{self._member}.npy") not in archive.namelist():
                raise FileFormatError(f"{self._path} has no array named {self._member}")
            with archive.open(name) as member:
                yield member, archive.getinfo(name).file_size

    def elements(self, step: int, first: int = 0, count: int | None = None) -> Rows:
        """In stored order and the host's byte order, `step` at a time."""
        count = math.prod(self.shape) - first if count is None else count
        with self._open() as (file, _):
            file.seek(self._start + first * self.dtype.itemsize)
            for done in range(0, max(count, 1), step):
                size = min(step, count - done) * self.dtype.itemsize
                if len(raw := file.read(size)) < size:
                    raise self._truncated()
                yield np.frombuffer(raw, self.dtype).astype(
                    self.dtype.newbyteorder("="), copy=False
                )

    def as_store(self) -> FeatureStore:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SlowFileWarning)  # Importing it is the cure.
            return open_features(self._path, name=self._member)

    def small(self) -> list[Any]:
        """The elements of an array that describes others."""
        return list(next(self.elements(64)).tolist())

    def require_integers(self) -> "StoredArray":
        if self.dtype.kind not in "iu":
            raise FileFormatError(f"{self.name} holds {self.dtype}, but must hold integers")
        return self

    def rows(self, step: int) -> Rows:
        """Not for Fortran order."""
        width = math.prod(self.shape[1:])
        if width == 0:
            yield np.empty(self.shape, self.dtype)
            return
        for elements in self.elements(step * width):
            yield elements.reshape(-1, *self.shape[1:])

    def columns(self, places: list[int], axis: int, step: int) -> Iterator[list[Any]]:
        """Of a matrix whose entries run along `axis`."""
        entries, width = self.shape[axis], self.shape[1 - axis]
        if (axis == 0) != self.fortran_order:
            for elements in self.elements(max(2 * step // width, 1) * width):
                yield [elements[place::width] for place in places]
        else:
            streams = [self.elements(step, place * entries, entries) for place in places]
            yield from map(list, zip(*streams, strict=True))


class HeldArray:
    """The same, for an array or tensor in memory."""

    fortran_order = False

    def __init__(self, array: Any, name: str) -> None:
        self._array = (
            unwrapped(array, name)
            if hasattr(array, "shape")
            else np.asarray(array, None if len(array) else np.int64)
        )
        self.name = name
        self.shape = tuple(self._array.shape)
        if not self.shape:
            raise ArgumentError(f"{name} is a single value, but must be an array with rows")
        self.dtype = self._as_numpy(self._array[:0]).dtype

    def _as_numpy(self, part: Any) -> Any:
        try:
            return part.numpy(force=True) if hasattr(part, "detach") else np.asarray(part)
        except TypeError as error:
            raise ArgumentError(f"{self.name} cannot be saved as .npy: {error}") from None

    def rows(self, step: int) -> Rows:
        for first in range(0, max(self.shape[0], 1), step):
            yield self._as_numpy(self._array[first : first + step])

    def columns(self, places: list[int], axis: int, step: int) -> Iterator[list[Any]]:
        matrix = self._array if axis == 0 else self._array.T
        for first in range(0, len(matrix), step):
            part = self._as_numpy(matrix[first : first + step])
            yield [part[:, place] for place in places]


Array = StoredArray | HeldArray


def read_rows(array: Array, budget: Budget) -> Rows:
    if not array.shape:
        raise FileFormatError(f"{array.name} is a single value, but must be an array with rows")
    step = budget.piece(4 * math.prod(array.shape[1:]) * array.dtype.itemsize)
    with budget.bar("copying rows", array.shape[0], " rows") as bar:
        for rows in array.rows(step):
            yield rows
            bar.update(len(rows))


def _edge_axis(array: Array, wanted: Wanted) -> int:
    shape = array.shape
    if len(shape) != 2 or not (
        shape[0] == 2 or 2 <= shape[1] <= (shape[1] if wanted.chosen else 4)
    ):
        raise FileFormatError(f"{array.name} has shape {shape}, but edges need (n, 2) or (2, n)")
    if shape == (2, 2) and wanted.chosen is None:
        raise FileFormatError(
            f"{array.name} has shape (2, 2), so its edges may be its rows or its columns: "
            "for rows, pass --columns 1,2"
        )
    return int(shape[0] == 2 and wanted.chosen is None)


def read_edges(
    array: Array, wanted: Wanted, budget: Budget, axis: int | None = None
) -> Iterator[Chunk]:
    """Edges run along `axis`, which by default follows from the shape."""
    if axis is None:
        axis = _edge_axis(array, wanted)
    elif len(array.shape) != 2 or array.shape[0] != 2:
        raise FileFormatError(f"{array.name} has shape {array.shape}, but must be (2, n)")
    places = wanted.places(array.name, None, array.shape[1 - axis])
    note_unread_columns(array.name, wanted, array.shape[1 - axis])
    step = budget.piece(_BYTES_PER_EDGE + 4 * array.dtype.itemsize)
    with budget.bar("reading edges", array.shape[axis], " edges") as bar:
        first = 0
        for columns in array.columns(places, axis, step):
            chunk = rows_from(array.name, first, len(columns[0]))
            for values in columns[:2]:
                chunk.add_ids(values, wanted.strings)
            chunk.weights = columns[2] if len(columns) == 3 else None
            yield chunk
            first += len(chunk)
            bar.update(len(chunk))


def read_nodes(array: Array, strings: bool, budget: Budget) -> Iterator[Chunk]:
    if len(array.shape) == 0 or math.prod(array.shape[1:]) != 1:
        raise FileFormatError(f"{array.name} has shape {array.shape}, but must be a vector of ids")
    first = 0
    for rows in array.rows(budget.piece(_BYTES_PER_EDGE + array.dtype.itemsize)):
        chunk = rows_from(array.name, first, len(rows))
        chunk.add_ids(rows.reshape(-1), strings)
        yield chunk
        first += len(chunk)
