"""Picks the reader for a file or an array."""

import math
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._errors import FileFormatError
from .._features import open_features
from . import arrays, parquet, text
from .budget import Budget
from .chunk import Chunk, Rows, Wanted

_MAGICS = {b"\x93NUMPY": "npy", b"PAR1": "parquet", b"PK\x03\x04": "zip", b"PK\x05\x06": "zip"}
_STORE_ENDINGS = ("vecs", ".fbin", "8bin", ".ibin", ".safetensors")
_PICKLE_ENDINGS = (".pt", ".pth", ".pkl", ".pickle")


def is_path(given: Any) -> bool:
    return isinstance(given, str | bytes | os.PathLike)


def kind_of(path: str) -> str:
    if path.lower().endswith(_PICKLE_ENDINGS):
        raise FileFormatError(
            f"{path} is a pickle, which can run code and is never read: save it as .npy"
        )
    os.stat(path)
    if not os.path.isfile(path):  # A pipe can be read only once.
        return "text"
    with open(path, "rb") as file:
        lead = file.read(8)
    return next((kind for magic, kind in _MAGICS.items() if lead.startswith(magic)), "text")


def true_places(mask: Rows) -> Generator[Any, None, int]:
    """Returns the mask's length."""
    first = 0
    for part in mask:
        yield first + np.flatnonzero(part)
        first += len(part)
    return first


def _array_of(given: Any, name: str) -> arrays.Array | None:
    if not is_path(given):
        return arrays.HeldArray(given, name)
    path = os.fsdecode(given)
    if kind_of(path) != "zip":
        return arrays.StoredArray(path) if kind_of(path) == "npy" else None
    members = arrays.members_of(path)
    if len(members) != 1:
        raise FileFormatError(
            f"{path} holds {len(members)} files, {members[:8]}, but must hold one array"
        )
    return arrays.StoredArray(path, members[0])


@dataclass(frozen=True)
class Reader:
    """Its methods open a file at once, so that a wrong path fails before any long step."""

    dialect: text.Dialect
    budget: Budget

    def _ids(self, given: Any, wanted: Wanted, dialect: text.Dialect) -> Iterator[Chunk]:
        path = os.fsdecode(given)
        if kind_of(path) == "parquet":
            return parquet.read_ids(path, wanted, self.budget)
        return text.read_ids(path, wanted, dialect, self.budget)

    def edges(self, given: Any, wanted: Wanted) -> Iterator[Chunk]:
        if array := _array_of(given, "source"):
            return arrays.read_edges(array, wanted, self.budget)
        return self._ids(given, wanted, self.dialect)

    def nodes(self, given: Any, name: str, strings: bool) -> Iterator[Chunk]:
        if array := _array_of(given, name):
            return arrays.read_nodes(array, strings, self.budget)
        header = self.dialect.header if strings else None  # Numbers show whether they have one.
        return self._ids(given, Wanted(1, strings), replace(self.dialect, header=header))

    def mask(self, given: Any, name: str) -> Rows | None:
        """None unless it is an array of bools."""
        array = _array_of(given, name)
        return (
            self.rows_of(array) if array and array.dtype == bool and len(array.shape) == 1 else None
        )

    def rows(self, given: Any, name: str) -> Rows:
        if is_path(given) and (path := os.fsdecode(given)).lower().endswith(_STORE_ENDINGS):
            return self._stored_rows(open_features(path))
        if array := _array_of(given, name):
            return self.rows_of(array)
        if kind_of(path) == "parquet":
            return parquet.read_rows(path, self.budget)
        if not os.path.isfile(path):
            raise FileFormatError(f"{path} is not a regular file, which {name} must be")
        return text.read_rows(path, self.dialect, self.budget)

    def rows_of(self, array: arrays.Array) -> Rows:
        if isinstance(array, arrays.StoredArray) and array.fortran_order and len(array.shape) > 1:
            return self._stored_rows(array.as_store())
        return arrays.read_rows(array, self.budget)

    def _stored_rows(self, store: Any) -> Rows:
        if not isinstance(store.dtype, np.dtype):
            raise FileFormatError(f"{store!r} cannot be saved as .npy: cast it to float32")
        # A read's plan may have an entry for each element.
        step = self.budget.piece(32 * math.prod(store.shape[1:]))
        return (store[first : first + step] for first in range(0, max(len(store), 1), step))
