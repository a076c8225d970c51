"""Finds a named array in an .npz or safetensors file."""

import errno
import json
import math
import os
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from ._errors import ArgumentError, Error, FileFormatError, file_error, listed, reporting_files
from ._types import DTYPE_CODES, DTYPE_SIZES

_MAX_RANK = 64
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_LOCAL_HEADER = struct.Struct("<4s22xHH")
_MAX_SAFETENSORS_HEADER = 100_000_000  # the format's own limit
_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass
class Member:
    """An .npy at this place, or raw rows if it has a dtype."""

    path: str
    offset: int = 0
    length: int = 0
    dtype: int | None = None
    shape: tuple[int, ...] = ()
    inflated: bool = False


@contextmanager
def find_member(path: str, name: str | None) -> Iterator[Member]:
    """The member's file may be a temporary one, which must be opened within the block."""
    kind = _archive_kind(path)
    if kind == "zip":
        with _find_in_zip(path, name) as member:
            yield member
    elif kind == "safetensors":
        with open(path, "rb") as file:
            member = _find_in_safetensors(file, path, name)
        yield member
    elif name is not None and os.path.isfile(path):
        raise ArgumentError(f"name = {name!r}, but {path} is not an .npz or safetensors file")
    else:
        yield Member(path)


def _archive_kind(path: str) -> str | None:
    # Formats without a magic may start with any bytes, and C reports what is not a file.
    if path.lower().endswith("vecs") or not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            lead = file.read(9)
    except OSError as error:
        raise file_error(error.errno, f"cannot open {path}: {error.strerror}") from None
    if lead.startswith(b"\x93NUMPY") or path.lower().endswith(("fbin", "8bin", "ibin")):
        return None
    if lead.startswith(_ZIP_MAGICS):
        return "zip"
    if path.lower().endswith(".safetensors") or lead[4:] == b"\0\0\0\0{":
        return "safetensors"
    return None


def _choose(path: str, name: str | None, names: Collection[str]) -> str:
    if name is None and len(names) == 1:
        return next(iter(names))
    if isinstance(name, str) and name in names:
        return name
    problem = "pass name=" if name is None else f"none is named {name!r}"
    raise ArgumentError(f"{path} holds {len(names)} arrays ({listed(names)[1:-1]}): {problem}")


@contextmanager
def open_zip(path: str) -> Iterator[zipfile.ZipFile]:
    """Damage is reported as such, also where reading a member finds it."""
    with reporting_files():
        try:
            with zipfile.ZipFile(path) as archive:
                yield archive
        except Exception as error:  # Each decompressor has its own.
            # A wrong offset is EINVAL, and wrong bzip2 data has no errno.
            of_the_system = getattr(error, "errno", None) not in (None, errno.EINVAL)
            if of_the_system or isinstance(error, Error | MemoryError):
                raise
            raise FileFormatError(
                f"{path} is a truncated or damaged zip archive: {error}"
            ) from None


@contextmanager
def _find_in_zip(path: str, name: str | None) -> Iterator[Member]:
    with open_zip(path) as archive:
        entries = {
            entry.filename.removesuffix(".npy"): entry
            for entry in archive.infolist()
            if entry.filename.endswith(".npy")
        }
        if isinstance(name, str) and name not in entries:
            name = name.removesuffix(".npy")
        entry = entries[_choose(path, name, entries)]
        if entry.flag_bits & 1 or entry.file_size == 0:
            raise FileFormatError(f"{entry.filename} in {path} is encrypted or empty")
        if entry.compress_type == zipfile.ZIP_STORED:
            yield Member(path, _stored_offset(path, entry), min(entry.file_size, 2**63 - 1))
            return
        with tempfile.NamedTemporaryFile(suffix=".npy") as copy, archive.open(entry) as packed:
            shutil.copyfileobj(packed, copy, 1 << 20)
            copy.flush()
            yield Member(copy.name, inflated=True)


def _stored_offset(path: str, entry: zipfile.ZipInfo) -> int:
    with open(path, "rb") as file:
        file.seek(max(entry.header_offset, 0))
        magic, name_bytes, extra_bytes = _ZIP_LOCAL_HEADER.unpack(file.read(_ZIP_LOCAL_HEADER.size))
        if magic != _ZIP_MAGICS[0]:
            raise zipfile.BadZipFile(f"{entry.filename} is not where its directory says")
        return int(file.tell() + name_bytes + extra_bytes)


def _find_in_safetensors(file: BinaryIO, path: str, name: str | None) -> Member:
    header_bytes = int.from_bytes(file.read(8), "little")
    size = os.fstat(file.fileno()).st_size
    if 8 + header_bytes > size:
        raise FileFormatError(
            f"{path} is {size} bytes, but its header promises {8 + header_bytes}: "
            "the file is truncated, or is not safetensors"
        )
    if header_bytes > _MAX_SAFETENSORS_HEADER:
        raise FileFormatError(f"{path} has a header longer than the limit of 100 MB")
    damaged = FileFormatError(f"{path} has a damaged safetensors header")
    try:
        header: dict[str, Any] = json.loads(file.read(header_bytes))
        header.pop("__metadata__", None)
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise damaged from None
    name = _choose(path, name, header)
    try:
        entry = header[name]
        spelled, shape, (begin, end) = str(entry["dtype"]), entry["shape"], entry["data_offsets"]
        valid = all(type(number) is int and 0 <= number < 2**62 for number in (*shape, begin, end))
    except (KeyError, TypeError, ValueError):
        raise damaged from None
    if spelled not in _SAFETENSORS_DTYPES:
        raise FileFormatError(f"{name!r} in {path} has dtype {spelled}, which gbcore lacks")
    dtype = DTYPE_CODES[_SAFETENSORS_DTYPES[spelled]]
    if valid and len(shape) > _MAX_RANK:
        raise FileFormatError(f"{name!r} in {path} has more than the limit of {_MAX_RANK} axes")
    if not valid or end - begin != math.prod(shape) * DTYPE_SIZES[dtype]:
        raise damaged
    if not shape:
        raise FileFormatError(f"{name!r} in {path} is a 0-d array, which has no rows")
    return Member(path, 8 + header_bytes + begin, end - begin, dtype, tuple(shape))
