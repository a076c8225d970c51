"""The types of arguments, and the C API's codes for dtypes and devices."""

import os
import re
import sys
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _capi as c
from ._errors import ArgumentError


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...


class TorchDevice(Protocol):
    @property
    def type(self) -> str: ...


class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...


# An array of any framework, or a sequence of numbers.
ArrayLike: TypeAlias = npt.ArrayLike | SupportsDLPack
# An array in the framework of a call's ids or queries. Which that is depends on their values (a GPU
# or not), and a union would make every caller cast.
ResultArray: TypeAlias = Any
DeviceLike: TypeAlias = str | int | TorchDevice
DTypeLike: TypeAlias = npt.DTypeLike | TorchDType
PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

CPU: int = c.GB_DEVICE_CPU
CUDA: int = c.GB_DEVICE_CUDA
INT32: int = c.GB_INT32
INT64: int = c.GB_INT64

DTYPE_NAMES: dict[int, str] = {
    code: c.gb_dtype_name(code) for code in range(c.GB_BOOL, c.GB_COMPLEX256 + 1)
}
DTYPE_SIZES: dict[int, int] = {code: c.gb_dtype_size(code) for code in DTYPE_NAMES}
DTYPE_CODES = {name: code for code, name in DTYPE_NAMES.items()}
NUMPY_DTYPES = {code: np.dtype(name) for code, name in DTYPE_NAMES.items() if name != "bfloat16"}
NUMPY_CODES = {dtype: code for code, dtype in NUMPY_DTYPES.items()}

_DLPACK_KINDS = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
DLPACK_TYPES = {
    code: (_DLPACK_KINDS[name.rstrip("0123456789")], 8 * DTYPE_SIZES[code])
    for code, name in DTYPE_NAMES.items()
    if code not in (c.GB_FLOAT128, c.GB_COMPLEX256)
}
DLPACK_CODES = {dlpack: code for code, dlpack in DLPACK_TYPES.items()}


def dtype_code(name: str, dtype: Any) -> int:
    """The code for a dtype of NumPy, CuPy or PyTorch, or for its name."""
    if type(dtype) is str and dtype in DTYPE_CODES:
        return DTYPE_CODES[dtype]
    spelled = str(dtype).removeprefix("torch.")
    try:
        if spelled not in DTYPE_CODES:
            spelled = str(np.dtype(dtype))
        return DTYPE_CODES[spelled]
    except (KeyError, TypeError):
        raise ArgumentError(
            f"{name} has dtype {dtype}, which is not a little-endian number or bool"
        ) from None


def numpy_dtype(code: int) -> "np.dtype[Any]":
    if code in NUMPY_DTYPES:
        return NUMPY_DTYPES[code]
    try:
        return np.dtype(DTYPE_NAMES[code])
    except TypeError:
        raise ArgumentError(
            "NumPy has no bfloat16: pass the ids as a PyTorch tensor, or import ml_dtypes first"
        ) from None


def device_code(device: DeviceLike) -> int:
    """The code for "cpu", "cuda", "cuda:1", a GPU's number or a torch.device."""
    spelled = str(device)
    if spelled == "cpu":
        return CPU
    match = re.fullmatch(r"cuda|(?:cuda:)?(\d{1,4})", spelled)
    if match is None:
        raise ArgumentError(f"device = {device!r}, but must be 'cpu', 'cuda' or 'cuda:N'")
    if match[1] is not None:
        return CUDA + int(match[1])
    # As in PyTorch, whose users set the current device once in each process.
    torch = sys.modules.get("torch")
    current: int = torch.cuda.current_device() if torch and torch.cuda.is_initialized() else 0
    return CUDA + current


def device_name(device: int) -> str:
    return "cpu" if device == CPU else f"cuda:{device - CUDA}"
