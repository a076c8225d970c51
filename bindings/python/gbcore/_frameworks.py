"""How to look into, and how to make, the arrays of each framework. None is imported here."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _capi as c
from ._array import DLPACK_CPU, DLPACK_CUDA, Array, byte_size
from ._errors import ArgumentError, OutOfMemoryError
from ._host_memory import host_bytes
from ._types import (
    CPU,
    CUDA,
    DLPACK_CODES,
    DTYPE_NAMES,
    DTYPE_SIZES,
    NUMPY_CODES,
    dtype_code,
    numpy_dtype,
)

_DLPACK_PINNED = 3
_DLPACK_MANAGED = 13


class View(NamedTuple):
    """An array as rows. The C module reads the first six fields as a gb_array."""

    address: int
    rows: int
    cols: int
    row_stride: int
    dtype: int
    device: int
    shape: tuple[int, ...]
    array: Any
    framework: "Framework"
    capsule: Any = None  # keeps DLPack memory alive

    # These two cost a tenth of a view of the framework's own slice. `array` stays the whole one.

    def row(self, number: int) -> "View":
        """That row, as a vector."""
        address, _, cols, stride, dtype, device = self[:6]
        address += number * (stride or cols * DTYPE_SIZES[dtype])
        return _as_view(View, (address, cols, 1, 0, dtype, device, (cols,), *self[7:]))

    def part(self, first: int, rows: int, first_column: int = 0, cols: int = 1) -> "View":
        """Some rows and columns of a matrix, or some entries of a vector."""
        address, _, all_cols, stride, dtype, device = self[:6]
        size = DTYPE_SIZES[dtype]
        stride = stride or all_cols * size
        address += first * stride + first_column * size
        return _as_view(View, (address, rows, cols, stride, dtype, device, (rows, cols), *self[7:]))


_as_view = tuple.__new__  # at a third of the cost of View()


def _row_stride(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> int | None:
    """The bytes from row to row, or None unless each row is packed and they follow in order."""
    if 0 in shape:
        return 0
    row_bytes = itemsize
    for length, stride in zip(shape[:0:-1], strides[:0:-1], strict=True):
        if length > 1 and stride != row_bytes:
            return None
        row_bytes *= length
    if shape[0] == 1 or strides[0] == row_bytes:
        return 0
    return strides[0] if strides[0] > row_bytes else None


def _packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """In elements, as PyTorch gives them."""
    strides: tuple[int, ...] = (1,)
    for length in shape[:0:-1]:
        strides = (strides[0] * (length or 1), *strides)
    return strides


class Framework:
    """Views give None where the C API cannot describe the array in place."""

    # Whether its GPU arrays are ordered on a stream, and so may be handed back unfinished.
    has_streams = False

    def view(self, array: Any, name: str, stream: int | None = None) -> View | None:
        """`stream`, if given, is not this framework's own, and must wait for the array."""
        raise NotImplementedError

    def packed(self, array: Any, name: str) -> Any:
        raise NotImplementedError

    def unwrapped(self, array: Any, name: str) -> Any:
        """The array that a wrapper stands for, which may be a copy. Any other is itself."""
        return array

    def empty(self, shape: tuple[int, ...], dtype: int, device: int) -> View:
        raise NotImplementedError

    def on(self, device: int) -> "Framework":
        """The framework for results on that device."""
        return NUMPY if device == CPU else DLPACK

    def stream(self, device: int) -> int:
        return 0

    def stream_object(self, device: int) -> Any:
        """Whatever keeps the current stream alive."""
        return None

    def adopt(self, array: Array) -> Any:
        """gbcore's own GPU array as one of this framework, without a copy."""
        return array

    def is_writable(self, view: View) -> bool:
        return True

    def first_rows(self, view: View, count: int) -> Any:
        return view.array[:count]

    def from_bytes(self, raw: "NDArray[np.uint8]", shape: tuple[int, ...], dtype: int) -> View:
        """A host array over this memory."""
        return self._view(
            raw.view(numpy_dtype(dtype)).reshape(shape), raw.ctypes.data, shape, dtype
        )

    def _view(
        self,
        array: Any,
        address: int,
        shape: tuple[int, ...],
        dtype: int,
        device: int = CPU,
        row_stride: int = 0,
    ) -> View:
        if len(shape) == 2:
            rows, cols = shape
        elif len(shape) == 1:
            rows, cols = shape[0], 1
        else:
            rows, cols = shape[0] if shape else 1, math.prod(shape[1:])
        return _as_view(
            View, (address, rows, cols, row_stride, dtype, device, shape, array, self, None)
        )


class NumPy(Framework):
    def view(self, array: Any, name: str, stream: int | None = None) -> View | None:
        if not array.dtype.isnative or not array.flags.aligned:
            return None
        dtype = NUMPY_CODES.get(array.dtype) or dtype_code(name, array.dtype)
        packed = array.flags.c_contiguous
        stride = 0 if packed else _row_stride(array.shape, array.strides, array.itemsize)
        if stride is None:
            return None
        return self._view(array, array.ctypes.data, array.shape, dtype, CPU, stride)

    def packed(self, array: Any, name: str) -> Any:
        return np.array(array, array.dtype.newbyteorder("="), order="C")

    def empty(self, shape: tuple[int, ...], dtype: int, device: int) -> View:
        return self.from_bytes(host_bytes(byte_size(shape, dtype)), shape, dtype)

    def is_writable(self, view: View) -> bool:
        return bool(view.array.flags.writeable)


class Torch(Framework):
    """Reads tensors' attributes directly, which takes a fifth of the time of DLPack."""

    has_streams = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._tensor = torch.Tensor
        self._strided = torch.strided
        self._dtypes = {
            code: getattr(torch, name) for code, name in DTYPE_NAMES.items() if hasattr(torch, name)
        }
        self._codes = {dtype: code for code, dtype in self._dtypes.items()}
        # What compiled models allocate with. It skips the dispatcher, which is most of the cost of
        # torch.empty, but knows only the current GPU.
        guards = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
        self._empty_on_current = getattr(guards, "_empty_strided_cuda", None)
        self._current_device = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)
        self._current_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda index: torch.cuda.current_stream(index).cuda_stream,
        )

    def _is_wrapper(self, array: Any) -> bool:
        """Such a subclass answers every operation itself, and has no memory of its own."""
        return type(array).__torch_dispatch__ is not self._tensor.__torch_dispatch__

    def _inner(self, wrapper: Any) -> Any:
        """The tensor inside, if it is offered as by PyG's Index and EdgeIndex."""
        inner = wrapper.as_tensor() if hasattr(wrapper, "as_tensor") else wrapper
        return None if self._is_wrapper(inner) else inner

    def unwrapped(self, array: Any, name: str) -> Any:
        if not self._is_wrapper(array):
            return array
        if (inner := self._inner(array)) is not None:
            return inner
        try:
            plain = self._torch.empty(array.shape, dtype=array.dtype, device=array.device)
            plain.copy_(array)
        except (RuntimeError, TypeError) as error:
            raise ArgumentError(
                f"{name} is a {type(array).__name__}, which cannot be copied to a plain tensor: "
                f"{error}"
            ) from None
        return plain

    def view(self, array: Any, name: str, stream: int | None = None) -> View | None:
        if type(array) is not self._tensor and self._is_wrapper(array):
            array = self._inner(array)
            if array is None:
                return None
        if not (array.is_cuda or array.is_cpu) or array.layout is not self._strided:
            raise ArgumentError(f"{name} must be a dense tensor on the CPU or a CUDA device")
        if array.is_neg() or array.is_conj():
            return None
        device = array.get_device() + CUDA
        dtype = self._codes.get(array.dtype) or dtype_code(name, array.dtype)
        shape = tuple(array.shape)
        stride: int | None = 0
        if not array.is_contiguous():
            size = DTYPE_SIZES[dtype]
            stride = _row_stride(shape, [step * size for step in array.stride()], size)
        if stride is None:
            return None
        if stream is not None and device != CPU:
            with self._torch.cuda.device(array.device):  # It exports only from the current one.
                _export(array.detach(), stream)
        return self._view(array, array.data_ptr(), shape, dtype, device, stride)

    def packed(self, array: Any, name: str) -> Any:
        return self.unwrapped(array, name).detach().resolve_conj().resolve_neg().contiguous()

    def _dtype(self, code: int) -> Any:
        if code not in self._dtypes:
            raise ArgumentError(f"PyTorch has no {DTYPE_NAMES[code]}: pass NumPy ids")
        return self._dtypes[code]

    def empty(self, shape: tuple[int, ...], dtype: int, device: int) -> View:
        if device == CPU:  # NumPy asks for huge pages, which spares most page faults.
            return self.from_bytes(host_bytes(byte_size(shape, dtype)), shape, dtype)
        kind, index = self._dtypes.get(dtype) or self._dtype(dtype), device - CUDA
        strides: tuple[int, ...]
        if len(shape) == 1:
            cols, strides = 1, (1,)
        elif len(shape) == 2:
            cols, strides = shape[1], (shape[1] or 1, 1)
        else:
            cols, strides = math.prod(shape[1:]), _packed_strides(shape)
        try:
            if self._empty_on_current and self._current_device() == index:
                array = self._empty_on_current(shape, strides, kind)
            else:
                array = self._torch.empty(shape, dtype=kind, device=f"cuda:{index}")
        except self._torch.cuda.OutOfMemoryError as error:
            raise OutOfMemoryError(str(error)) from None
        return _as_view(
            View, (array.data_ptr(), shape[0], cols, 0, dtype, device, shape, array, self, None)
        )

    def from_bytes(self, raw: "NDArray[np.uint8]", shape: tuple[int, ...], dtype: int) -> View:
        if raw.size == 0:
            array = self._torch.empty(shape, dtype=self._dtype(dtype), device="cpu")
        else:
            array = self._torch.from_numpy(raw).view(self._dtype(dtype)).view(shape)
        return self._view(array, array.data_ptr(), shape, dtype)

    def first_rows(self, view: View, count: int) -> Any:
        if view.device == CPU or len(view.shape) > 1:
            return view.array[:count]
        return view.array.resize_(count)  # at a third of the cost of a slice

    def on(self, device: int) -> Framework:
        return self if device == CPU or self._torch.cuda.is_available() else DLPACK

    def adopt(self, array: Array) -> Any:
        return self._torch.from_dlpack(array.__dlpack__())  # It is finished, so needs no stream.

    def stream(self, device: int) -> int:
        stream: int = self._current_stream(device - CUDA)
        return stream


class CuPy(Framework):
    has_streams = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def view(self, array: Any, name: str, stream: int | None = None) -> View | None:
        dtype = NUMPY_CODES.get(array.dtype) or dtype_code(name, array.dtype)
        packed = array.flags.c_contiguous
        stride = 0 if packed else _row_stride(array.shape, array.strides, array.itemsize)
        if stride is None:
            return None
        if stream is not None:
            with array.device:
                _export(array, stream)
        return self._view(array, array.data.ptr, array.shape, dtype, CUDA + array.device.id, stride)

    def packed(self, array: Any, name: str) -> Any:
        with array.device:
            return self._cupy.ascontiguousarray(array)

    def empty(self, shape: tuple[int, ...], dtype: int, device: int) -> View:
        try:
            with self._cupy.cuda.Device(device - CUDA):
                array = self._cupy.empty(shape, numpy_dtype(dtype))
        except MemoryError as error:
            raise OutOfMemoryError(str(error)) from None
        return self._view(array, array.data.ptr, shape, dtype, device)

    def on(self, device: int) -> Framework:
        return NUMPY if device == CPU else self

    def stream_object(self, device: int) -> Any:
        return self._cupy.cuda.get_current_stream(device - CUDA)

    def adopt(self, array: Array) -> Any:
        with self._cupy.cuda.Device(array._device - CUDA):
            return self._cupy.from_dlpack(array)

    def stream(self, device: int) -> int:
        stream: int = self._cupy.cuda.get_current_stream(device - CUDA).ptr
        return stream


def _export(array: Any, stream: int) -> Any:
    """A DLPack capsule. For CUDA data, the producer makes `stream` wait for the array."""
    on_gpu = array.__dlpack_device__()[0] in (DLPACK_CUDA, _DLPACK_MANAGED)
    order = {"stream": stream or 1} if on_gpu else {}  # DLPack calls the default stream 1
    try:
        return array.__dlpack__(max_version=(1, 0), **order)
    except TypeError:
        return array.__dlpack__(**order)


class DLPack(Framework):
    """Any other producer, and gbcore's own GPU arrays."""

    def view(self, array: Any, name: str, stream: int | None = None) -> View | None:
        if isinstance(array, Array):
            return self._view(array, array._address, array.shape, array._dtype, array._device)
        try:
            capsule = _export(array, stream or 0)
            address, kind, index, code, bits, shape, steps, _ = c.read_dlpack(capsule)
        except BufferError as error:
            raise ArgumentError(f"{name} cannot be shared through DLPack: {error}") from None
        if kind not in (DLPACK_CPU, DLPACK_CUDA, _DLPACK_PINNED, _DLPACK_MANAGED):
            raise ArgumentError(f"{name} is on DLPack device type {kind}, not the CPU or CUDA")
        if (code, bits) not in DLPACK_CODES:
            raise ArgumentError(f"{name} has DLPack type {code} of {bits} bits, which gbcore lacks")
        size = bits // 8
        stride = _row_stride(shape, [step * size for step in steps], size) if steps else 0
        if stride is None:
            return None
        device = CPU if kind in (DLPACK_CPU, _DLPACK_PINNED) else CUDA + index
        view = self._view(array, address, shape, DLPACK_CODES[code, bits], device, stride)
        return view._replace(capsule=capsule)

    def packed(self, array: Any, name: str) -> Any:
        if array.__dlpack_device__()[0] != DLPACK_CPU:
            raise ArgumentError(f"{name} is a strided GPU array: make it contiguous first")
        return np.ascontiguousarray(np.from_dlpack(array))

    def empty(self, shape: tuple[int, ...], dtype: int, device: int) -> View:
        array = Array._empty(shape, dtype, device)
        return self._view(array, array._address, shape, dtype, device)

    def is_writable(self, view: View) -> bool:
        return view.capsule is None or not c.read_dlpack(view.capsule)[-1]

    def first_rows(self, view: View, count: int) -> Any:
        return Array(view.array, view.address, (count, *view.shape[1:]), view.dtype, view.device)


NUMPY = NumPy()
DLPACK = DLPack()
_by_type: dict[type, Framework] = {np.ndarray: NUMPY, Array: DLPACK}
_by_module: dict[str, Framework] = {}


def unwrapped(given: Any, name: str) -> Any:
    """For code that uses an array's own methods, of which a wrapper tensor lacks some."""
    framework = framework_of(given)
    return given if framework is None else framework.unwrapped(given, name)


def framework_of(array: Any) -> Framework | None:
    """None for anything but an array of NumPy, PyTorch, CuPy or gbcore."""
    known = _by_type.get(type(array))
    if known is not None:
        return known
    if isinstance(array, np.ndarray):
        return NUMPY
    for name, base, adapter in (("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy)):
        module = sys.modules.get(name)
        if isinstance(array, getattr(module, base, ())):
            known = _by_type[type(array)] = _by_module.setdefault(name, adapter(module))
    return known
