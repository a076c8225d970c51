"""Arrays in memory as tables of rows."""

import numpy as np

from . import _capi as c
from ._call import Call, ids_of, moved, pinned, view_of
from ._context import context
from ._errors import encoded_path
from ._types import CPU, ArrayLike, DeviceLike, PathLike, ResultArray, device_code


def gather(table: ArrayLike, ids: ArrayLike) -> ResultArray:
    """`table[ids]`, from host, pinned or device memory. Negative ids do not wrap."""
    wanted = ids_of(ids, "ids")
    source = view_of(table, "table")
    call = Call(wanted, source, may_defer=True)
    source = call.ordered(source, "table")
    out = call.empty((wanted.rows, *source.shape[1:]), source.dtype)
    c.gb_gather(call.ctx, source, wanted, out)
    call.hold(source)
    return out.array


def pin(array: ArrayLike) -> ResultArray:
    """The array in pinned host memory, which GPUs read in place. Copies unless it is there."""
    return pinned(view_of(array, "array")).array


def to_device(array: ArrayLike, device: DeviceLike) -> ResultArray:
    """The array on "cpu" or "cuda:N". Copies unless it is there."""
    return moved(view_of(array, "array"), device_code(device)).array


def save_aligned(path: PathLike, array: ArrayLike) -> None:
    """Writes an .npy whose data starts at a multiple of 4,096 bytes, replacing `path` atomically.

    Unlike `numpy.save`, it adds no extension.
    """
    view = moved(view_of(array, "array"), CPU)
    options = c.gb_save_options()
    options.shape = shape = np.array(view.shape, np.int64).tobytes()
    options.ndim = len(shape) // 8
    c.gb_save_aligned(context(CPU), encoded_path(path), view, options)
