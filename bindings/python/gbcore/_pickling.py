"""Borrowed arrays in pickles: mapped files go by path."""

import mmap
from typing import Any

import numpy as np

from ._frameworks import DLPACK, View
from ._types import CPU


class _MappedFile:
    def __init__(self, array: "np.memmap[Any, Any]") -> None:
        self._arguments = (array.filename, array.dtype, "r", array.offset, array.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.memmap, self._arguments


def picklable(view: View) -> Any:
    """What to put in a pickle, so that it unpickles as the array."""
    array = view.array
    whole_file = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    if whole_file and array.filename and array.mode != "c":
        return _MappedFile(array)
    if view.framework is DLPACK and view.device == CPU:
        return np.from_dlpack(array)
    return array
