"""Arrays in .npy and .npz files or in memory, read a piece at a time.

A mapping would count towards the process's memory, and `numpy.load` reads a whole member.
"""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from .._archives import open_zip
from .._errors import ArgumentError, FileFormatError, SlowFileWarning
from .._features import FeatureStore, open_features
from .._frameworks import unwrapped
from .budget import Budget
from .columns import Rows
from .table import HEAD_ROWS, Batch, Table, batch_of

_BYTES_PER_CELL = 32  # in a reader's copies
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

    def columns(self, axis: int, width: int, step: int) -> Iterator[Any]:
        """Of a matrix whose entries run along `axis`, or of a vector."""
        if (axis == 0) != self.fortran_order:
            return (elements.reshape(-1, width).T for elements in self.elements(step * width))
        entries = self.shape[axis]
        return zip(
            *(self.elements(step, at * entries, entries) for at in range(width)), strict=True
        )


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

    def columns(self, axis: int, width: int, step: int) -> Iterator[Any]:
        matrix = self._array if axis == 0 else self._array.T
        for first in range(0, len(matrix), step):
            yield self._as_numpy(matrix[first : first + step]).reshape(-1, width).T


Array = StoredArray | HeldArray


def read_rows(array: Array, budget: Budget) -> Rows:
    if not array.shape:
        raise FileFormatError(f"{array.name} is a single value, but must be an array with rows")
    step = budget.piece(4 * math.prod(array.shape[1:]) * array.dtype.itemsize)
    with budget.bar("copying rows", array.shape[0], " rows") as bar:
        for rows in array.rows(step):
            yield rows
            bar.update(len(rows))


class ArrayTable(Table):
    """A vector, or a matrix whose entries run along `axis`."""

    def __init__(self, array: Array, budget: Budget, axis: int = 0) -> None:
        shape = array.shape
        if not shape or math.prod(shape[2:]) != 1 or (axis and len(shape) != 2):
            raise FileFormatError(f"{array.name} has shape {shape}, but must be a vector or matrix")
        super().__init__(array.name, None, shape[1 - axis] if len(shape) > 1 else 1)
        self.array, self._axis, self._budget = array, axis, budget

    def _batches(self, step: int) -> Iterator[Batch]:
        first = 0
        for columns in self.array.columns(self._axis, self.width, step) if self.width else ():
            if self.array.dtype.kind in "US":
                columns = [pa.array(column).cast(pa.string()) for column in columns]
            if len(columns[0]):
                yield batch_of(columns, range(first, first := first + len(columns[0])))

    @cached_property
    def head(self) -> Batch:
        return next(self._batches(HEAD_ROWS), None) or self.no_rows()

    def batches(self) -> Iterator[Batch]:
        step = self._budget.piece(self.width * (_BYTES_PER_CELL + 2 * self.array.dtype.itemsize))
        with self._budget.bar("reading rows", self.array.shape[self._axis], " rows") as bar:
            for batch in self._batches(step):
                yield batch
                bar.update(len(batch))


def edge_index(array: Array, budget: Budget) -> Table:
    if len(array.shape) != 2 or array.shape[0] != 2:
        raise FileFormatError(f"{array.name} has shape {array.shape}, but must be (2, n)")
    return ArrayTable(array, budget, 1)
