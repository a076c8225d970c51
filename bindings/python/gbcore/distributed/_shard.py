"""This rank's own rows, as the threads of an exchange read them."""

import math
import threading
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _capi as c
from .._call import view_of
from .._context import Handle, context
from .._features import FeatureStore, Table, open_features
from .._host_memory import host_bytes
from .._types import CPU, CUDA, DTYPE_SIZES

Ids: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.uint8]  # as bytes, since NumPy and gloo each lack some dtypes

_PIECE_BYTES = 4 << 20


class Shard:
    def __init__(self, rows: Table) -> None:
        if not isinstance(rows, FeatureStore):
            rows = open_features(view_of(rows, "my_rows").array)
        self._store = rows
        self.shape, self.dtype = rows.shape, rows._dtype
        self._cols = math.prod(self.shape[1:])
        self._row_bytes = self._cols * DTYPE_SIZES[self.dtype]
        # The most rows in one message, which bounds the memory that serving a rank takes.
        self.piece = max(_PIECE_BYTES // max(self._row_bytes, 8), 1)
        self._gpu: Handle | None = None
        self._gpu_lock = threading.Lock()
        if rows._source.device != CPU and len(rows):
            self._prepare_gpu(rows._source.device)

    def _prepare_gpu(self, device: int) -> None:
        """The GPU may be in a collective that waits for the very rank that wants rows. So reads
        have their own stream, and allocate and load their kernels now: both may wait for the GPU.
        """
        options = c.gb_context_options()
        options.device = device
        if torch.cuda.is_available():
            # Of high priority, so as not to be one of the pooled streams that models take.
            self._stream = torch.cuda.Stream(device - CUDA, priority=-1)
            options.stream = self._stream.cuda_stream
        self._gpu = Handle(c.gb_context_create, options, free=c.gb_context_free)
        for count in (self.piece, 1):
            self.read(np.zeros(count, np.int64), self.empty(count))

    def empty(self, count: int) -> Rows:
        return host_bytes(count * self._row_bytes).reshape(count, self._row_bytes)

    def typed(self, rows: Rows) -> tuple[Any, ...]:
        """The view that the C module takes."""
        return rows.ctypes.data, len(rows), self._cols, 0, self.dtype, CPU

    def read(self, ids: Ids, out: Rows) -> None:
        arguments = (self._store._handle.pointer, view_of(ids, "ids"), self.typed(out))
        if self._gpu is None:
            c.gb_store_read(context(CPU), *arguments)
            return
        with self._gpu_lock:
            c.gb_store_read(self._gpu.pointer, *arguments)
