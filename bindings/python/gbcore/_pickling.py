"""Files in pickles: they go by path, with a stamp that tells whether they are still the same."""

import errno
import mmap
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ._errors import FileError, file_error, reporting_files
from ._frameworks import DLPACK, View
from ._types import CPU

_SUMMED_BYTES = 1 << 20  # few enough to read for every pickle

Stamp = tuple[int, int, int]


def stamp_of(path: str) -> Stamp:
    """The size, a checksum of the start, and the time of the last change unless that covers it all.

    It has no inode, so that a faithful copy at the same path on another machine passes.
    """
    with reporting_files(), open(path, "rb") as file:
        status, start = os.fstat(file.fileno()), file.read(_SUMMED_BYTES)
    changed = status.st_mtime_ns if status.st_size > _SUMMED_BYTES else 0
    return status.st_size, zlib.crc32(start), changed


def replaced(path: str, since: str) -> FileError:
    message = f"{path} has been replaced or changed since it was {since}: open it again"
    return file_error(errno.ESTALE, message)


@contextmanager
def unchanged(path: str, stamp: Stamp | None) -> Iterator[None]:
    """Around opening a pickled path, which may be replaced meanwhile. Old pickles have no stamp."""

    def check() -> None:
        if stamp is not None and stamp_of(path) != stamp:
            raise replaced(path, "pickled")

    check()
    yield
    check()


def _is_still_at(path: str, address: int) -> bool:
    """Whether the file mapped at that address has this path. NumPy keeps no descriptor to ask."""
    with suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for line in maps:
            span, *_, mapped = line.rstrip(b"\n").split(maxsplit=5)
            first, stop = (int(end, 16) for end in span.split(b"-"))
            if first <= address < stop:
                return os.fsdecode(mapped) == os.path.realpath(path)
    return True


def _map_again(path: str, stamp: Stamp, *layout: Any) -> Any:
    dtype, offset, shape, order = layout
    with unchanged(path, stamp):
        return np.memmap(path, dtype, "r", offset, shape, order)


class _MappedFile:
    def __init__(self, array: "np.memmap[Any, Any]", path: str) -> None:
        order = "C" if array.flags.c_contiguous else "F"
        self._arguments = (path, stamp_of(path), array.dtype, array.offset, array.shape, order)

    def __reduce__(self) -> tuple[Any, ...]:
        return _map_again, self._arguments


def by_path(array: Any) -> Any:
    """What to put in a pickle for a mapped array. Any other goes as it is, and so does one whose
    path now leads to another file."""
    whole_file = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    if whole_file and array.filename and array.mode != "c":
        path = os.fspath(array.filename)
        with suppress(FileError):
            stamped = _MappedFile(array, path)  # first, so that the stamp is not a successor's
            if _is_still_at(path, array.ctypes.data):
                return stamped
    return array


def picklable(view: View) -> Any:
    """What to put in a pickle, so that it unpickles as the array."""
    if view.framework is DLPACK and view.device == CPU:
        return np.from_dlpack(view.array)
    return by_path(view.array)
