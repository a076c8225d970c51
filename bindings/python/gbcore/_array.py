"""Memory that gbcore allocates itself."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _capi as c
from ._context import Handle, context
from ._errors import ArgumentError, OutOfMemoryError
from ._types import CPU, CUDA, DLPACK_TYPES, DTYPE_SIZES, device_name, numpy_dtype

DLPACK_CPU = 1
DLPACK_CUDA = 2


class Memory:
    """Bytes that `owner` keeps alive. NumPy can wrap those that are on the host."""

    def __init__(self, owner: Any, address: int, size: int) -> None:
        self._owner = owner
        self.address = address
        self._size = size

    @classmethod
    def allocate(cls, kind: int, device: int, size: int) -> "Memory":
        if size >= 2**63:
            raise OutOfMemoryError(f"out of memory: {size} bytes are needed")
        # At least one byte: some consumers refuse a NULL address even for an empty array.
        handle = Handle(c.gb_buffer_create, kind, device, max(size, 1), free=c.gb_buffer_free)
        return cls(handle, c.gb_buffer_data(handle.pointer), size)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        data = (self.address, False)
        return {"version": 3, "shape": (self._size,), "typestr": "|u1", "data": data}


def byte_size(shape: tuple[int, ...], dtype: int) -> int:
    return math.prod(shape) * DTYPE_SIZES[dtype]


class Array:
    """A finished, packed array on a GPU, for callers who use neither PyTorch nor CuPy.

    It exports DLPack, and gbcore takes it wherever it takes an array.
    """

    def __init__(
        self, owner: Any, address: int, shape: tuple[int, ...], dtype: int, device: int
    ) -> None:
        self._owner = owner
        self._address = address
        self._shape = shape
        self._dtype = dtype
        self._device = device

    @classmethod
    def _empty(cls, shape: tuple[int, ...], dtype: int, device: int) -> "Array":
        memory = Memory.allocate(c.GB_MEMORY_DEVICE, device, byte_size(shape, dtype))
        return cls(memory, memory.address, shape, dtype, device)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> "np.dtype[Any]":
        return numpy_dtype(self._dtype)

    @property
    def device(self) -> str:
        return device_name(self._device)

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        name = c.gb_dtype_name(self._dtype)
        return f"gbcore.Array(shape={self.shape}, dtype={name}, device='{self.device}')"

    def _copy_bytes(self, host: "NDArray[np.uint8]", to_host: bool) -> None:
        here = (self._address, 1, host.size, 0, c.GB_UINT8, self._device)
        there = (host.ctypes.data, 1, host.size, 0, c.GB_UINT8, CPU)
        c.gb_copy(context(self._device), *((here, there) if to_host else (there, here)))

    def _bytes(self) -> "NDArray[np.uint8]":
        host = np.empty(byte_size(self._shape, self._dtype), np.uint8)
        self._copy_bytes(host, to_host=True)
        return host

    def numpy(self) -> "NDArray[Any]":
        """A copy on the host."""
        return self._bytes().view(self.dtype).reshape(self._shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> "NDArray[Any]":
        if copy is False:
            raise ArgumentError(f"an array on {self.device} cannot reach NumPy without a copy")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _upload, (self._bytes(), self._shape, self._dtype, self._device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._device - CUDA

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("gbcore.Array exports itself only in place: use numpy() for a copy")
        if self._dtype not in DLPACK_TYPES:
            raise BufferError(f"DLPack has no {self.dtype}")
        versioned = int(max_version is not None and max_version[0] >= 1)
        where, what = self.__dlpack_device__(), DLPACK_TYPES[self._dtype]
        return c.make_dlpack(self, self._address, *where, *what, self._shape, versioned)


def _upload(host: "NDArray[np.uint8]", shape: tuple[int, ...], dtype: int, device: int) -> Array:
    array = Array._empty(shape, dtype, device)
    array._copy_bytes(host, to_host=False)
    return array
