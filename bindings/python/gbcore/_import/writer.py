"""Aligned .npy files, written a piece at a time."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import FileFormatError
from .._types import NUMPY_CODES

_DATA_OFFSET = 4096


class NpyWriter:
    """Takes its dtype and row shape from the first rows, unless `dtype` makes it a vector."""

    def __init__(self, path: Path, dtype: Any = None) -> None:
        self._path = path
        self._like = None if dtype is None else np.empty(0, dtype)
        self.rows = 0
        with open(path, "xb") as file:
            file.write(bytes(_DATA_OFFSET))

    def append(self, rows: "NDArray[Any]", name: str = "an array") -> None:
        if self._like is None:
            self._like = np.empty((0, *rows.shape[1:]), rows.dtype.newbyteorder("="))
            if self._like.dtype not in NUMPY_CODES:
                raise FileFormatError(f"{name} holds {rows.dtype}, but must hold numbers or bools")
        with open(self._path, "ab") as file:
            file.write(np.ascontiguousarray(rows, self._like.dtype).reshape(-1).view(np.uint8).data)
        self.rows += len(rows)

    @property
    def row_bytes(self) -> int:
        return 0 if self._like is None else math.prod(self._like.shape[1:]) * self._like.itemsize

    def read(self, first: int, stop: int) -> "NDArray[Any]":
        like = np.empty(0, np.int64) if self._like is None else self._like
        shape = (min(stop, self.rows) - first, *like.shape[1:])
        offset = _DATA_OFFSET + first * self.row_bytes
        return np.fromfile(self._path, like.dtype, math.prod(shape), offset=offset).reshape(shape)

    def finish(self) -> None:
        like = self.read(0, 0)
        header = {
            "descr": like.dtype.str,
            "fortran_order": False,
            "shape": (self.rows, *like.shape[1:]),
        }
        lead = np.lib.format.magic(1, 0) + (_DATA_OFFSET - 10).to_bytes(2, "little")
        with open(self._path, "r+b") as file:
            file.write((lead + repr(header).encode()).ljust(_DATA_OFFSET - 1) + b"\n")
            file.flush()
            os.fsync(file.fileno())
