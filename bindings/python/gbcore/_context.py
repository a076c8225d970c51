"""One C context per thread and device, made on first use."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _capi as c
from ._errors import DeviceError, integer
from ._types import CPU, CUDA

MAX_THREADS = 1024
WAIT_SLICE_MS = 100  # Python handles Ctrl-C between slices of a wait or of a long call


class Handle:
    """The C handle that `make(*arguments)` returns. Once nothing refers to it, it is freed, and
    only then lets go of what it borrows.

    It has no `__del__`: Python would drop a KeyboardInterrupt that arrived while one ran.
    """

    __slots__ = ("_finaliser", "pointer")

    def __init__(
        self,
        make: Callable[..., Any],
        *arguments: Any,
        free: Callable[..., None],
        free_arguments: tuple[Any, ...] = (),
        borrowed: Any = None,
    ) -> None:
        # The builtins run no Python code, at which a signal could be handled.
        make, free = getattr(c._gbcore, make.__name__), getattr(c._gbcore, free.__name__)
        self.pointer, self._finaliser = c.make_owned(
            make, arguments, free, free_arguments, borrowed
        )


def _capturing_torch() -> Any:
    """PyTorch, if it is capturing this thread's current stream into a CUDA graph."""
    torch = sys.modules.get("torch")
    active = torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    return torch if active else None


class _Lender:
    """Gives a captured call its scratch memory, from the pool of PyTorch's graph."""

    def __init__(self, device: int) -> None:
        self._device = device
        self.loans: list[Any] = []  # of the latest call; the pool's order is the stream's

    def __call__(self, size: int) -> int:
        if (torch := _capturing_torch()) is None:
            raise DeviceError("this call needs scratch memory, so only PyTorch can capture it")
        self.loans.append(torch.empty(size, dtype=torch.uint8, device=self._device - CUDA))
        return int(self.loans[-1].data_ptr())


class _Context:
    """Calls take this for the pointer, and so keep it alive. Python drops a thread's state at exit
    and after a fork, even if that thread is in a call.
    """

    __slots__ = ("deferring", "handle", "in_use", "lender", "stream", "this", "threads")

    def __init__(self, device: int) -> None:
        options = c.gb_context_options()
        options.device = device
        self.handle = Handle(c.gb_context_create, options, free=c.gb_context_free)
        self.this = self.handle.pointer  # where SWIG looks
        if threading.current_thread() is threading.main_thread():
            c.answer_signals(self, WAIT_SLICE_MS)
        self.lender = _Lender(device)
        c.lend_when_captured(self, self.lender)
        self.threads = 0
        self.stream = 0
        self.deferring = False
        self.in_use: dict[int, Any] = {}  # arrays that deferred work may still read


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.contexts: dict[int, _Context] = {}
        self.deferring = False


_state = _ThreadState()
c.set_thread_state(_state)
_threads = 0
_captured: set[_Context] = set()  # CUDA graphs report to these, and may outlive their threads


def context(
    device: int, stream: int = 0, may_defer: bool = False, *, always_defer: bool = False
) -> _Context:
    """This thread's gb_context for the device, ordered on the stream."""
    state = _state
    ctx = state.contexts.get(device)
    if ctx is None:
        ctx = state.contexts[device] = _Context(device)
    if ctx.threads != _threads:
        ctx.threads = _threads
        c.gb_context_set_threads(ctx, ctx.threads)
    # After deferred work, an equal handle may be a new stream in place of a destroyed one.
    if ctx.stream != stream or ctx.deferring:
        c.gb_context_set_stream(ctx, stream)
        ctx.stream = stream
    defer = always_defer or (may_defer and state.deferring)
    if defer or ctx.deferring:
        ctx.lender.loans.clear()
        if _capturing_torch():
            _captured.add(ctx)
    if ctx.deferring != defer:
        c.gb_context_set_deferred(ctx, int(defer))
        ctx.deferring = defer
    return ctx


def hold_while_deferred(device: int, array: Any) -> None:
    if _state.deferring and device != CPU:
        _state.contexts[device].in_use[id(array)] = array


def synchronize() -> None:
    """Waits for this thread's deferred work, and raises its first fault."""
    for device, ctx in _state.contexts.items():
        if device != CPU:
            try:
                c.gb_context_synchronize(context(device))
            finally:
                ctx.in_use.clear()


def poll_deferred() -> None:
    """Raises a fault that this thread's deferred work has met by now, without a wait."""
    for ctx in _state.contexts.values():
        c.gb_context_poll(ctx)


@contextmanager
def deferred() -> Iterator[None]:
    """Within it, `gather` and an `index_select` with `output_size` do not wait for the GPU.

    Their bad ids are raised by `synchronize()`, which leaving the block calls. This applies to the
    current thread, and to PyTorch and CuPy ids on a GPU. Such calls can be captured into PyTorch's
    CUDA graphs. A block that ends within a capture does not wait.
    """
    outer, _state.deferring = _state.deferring, True
    try:
        yield
    finally:
        _state.deferring = outer
        if not _capturing_torch():
            synchronize()


def trim_contexts() -> None:
    for ctx in _state.contexts.values():
        c.gb_context_trim(ctx)


def cuda_available() -> bool:
    """Whether this build has CUDA and the machine has a GPU for it."""
    try:
        return bool(c.gb_cuda_device_count() > 0)
    except DeviceError:
        return False


def set_num_threads(n: int) -> None:
    """Sets the threads of each CPU call. 0 restores the default.

    That is the number of CPUs that this process may run on, or its CPU quota if that is less.
    """
    global _threads
    _threads = integer("n", n, 0, MAX_THREADS)


def get_num_threads() -> int:
    """The threads of each CPU call: what `set_num_threads` set, or else the default."""
    if _threads:
        return _threads
    stats = c.gb_context_stats()
    c.gb_context_get_stats(_Context(CPU), stats)  # A new one sees today's affinity mask.
    return int(stats.threads)
