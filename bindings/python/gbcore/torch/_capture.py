"""Runs a training step as a CUDA graph, which takes one launch in place of hundreds."""

import copy
import dataclasses
import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

import torch
from torch import Tensor

from .._batch import Batch, TypedBatch
from .._context import poll_deferred
from .._errors import warn_caller
from .._sorted_edges import is_marked_sorted, mark_sorted

P = ParamSpec("P")
R = TypeVar("R")

# Optimisers, libraries and gbcore's contexts set themselves up in these calls, as a capture needs.
_PLAIN_CALLS = 3
_CALLS_BEFORE_WARNING = 30
_UNKNOWN = object()


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested containers and batches, with change(leaf) for each leaf."""

    def inner(each: Any) -> Any:
        return _mapped(each, change)

    if isinstance(value, Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(map(inner, value))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(inner, value))
    if type(value) is dict:
        return {change(key): inner(each) for key, each in value.items()}
    if hasattr(value, "stores"):  # PyG's Data and HeteroData
        twin = copy.copy(value)
        for store in twin.stores:
            store._mapping.update(inner(store._mapping))
        return twin
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Batch | TypedBatch):  # A graph would keep the first batch's.
            fields.update(epoch=None, number=None)
        return dataclasses.replace(value, **inner(fields))
    return change(value)


def _taken_apart(arguments: Any) -> tuple[list[Tensor], list[Any] | None]:
    """The tensors, and all else that a captured step depends on: None if it cannot be captured."""
    tensors: list[Tensor] = []
    form: list[Any] = []

    def note(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
            form.append((leaf.shape, leaf.dtype, leaf.device, is_marked_sorted(leaf)))
        else:
            form.append(leaf if _is_constant(leaf) else _UNKNOWN)
        return leaf

    _mapped(arguments, note)
    replayable = all(tensor.is_cuda and not tensor.requires_grad for tensor in tensors)
    return tensors, form if replayable and not any(each is _UNKNOWN for each in form) else None


def _is_constant(leaf: Any) -> bool:
    """Whether a step would do the same with an equal one. An array may have changed."""
    return not hasattr(leaf, "__array__") and not isinstance(leaf, Mapping | list | set)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Giving a batch back records an event on every stream, which would end the capture."""
    gc.collect()
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclasses.dataclass
class _Recording:
    form: list[Any]
    graph: Any
    inputs: list[Tensor]
    result: Any


class CapturedStep(Generic[P, R]):
    """Calls `step`, and replays it as a CUDA graph once its arguments keep their shapes.

    Arguments may be tensors, batches of gbcore or PyG, containers of those, and constants. After
    three calls in a row with the same shapes and constants, the step is captured. Any other call,
    such as one with a short last batch or on the CPU, runs `step` as it is. Every call does the
    step's work exactly once, and returns tensors that later calls leave alone.

    A replay runs only the step's GPU work. So `step` must not wait for the GPU, as `.item()` does,
    and Python state that it reads or writes stays as it was at the capture. It must be the
    whole step, from `zero_grad()` to the optimiser's `step()`. The optimiser needs
    `capturable=True`, and a tensor for any learning rate that changes.
    """

    def __init__(self, step: Callable[P, R]) -> None:
        self._step = step
        self._recording: _Recording | None = None
        self._stream: Any = None
        self._last_form: list[Any] | None = None
        self._repeats = 0
        self._plain_calls = 0
        self.replays = 0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        tensors, form = _taken_apart((args, kwargs))
        device = next((tensor.device for tensor in tensors if tensor.is_cuda), None)
        if device is None:
            return self._step(*args, **kwargs)
        if form is not None:
            form += [torch.is_grad_enabled(), torch.is_autocast_enabled()]
        self._repeats = self._repeats + 1 if form is not None and form == self._last_form else 0
        self._last_form = form
        with torch.cuda.device(device):
            if form is None or self._recording is None or form != self._recording.form:
                if form is None or self._repeats < _PLAIN_CALLS:
                    return self._run_plainly(args, kwargs)
                self._recording = None  # Its memory goes before the next one's is taken.
                self._recording = self._record(form, (args, kwargs))
            return self._replay(self._recording, tensors)

    def _side_stream(self) -> Any:
        """Autograd ties parameters to the stream that uses them, and a capture needs its own."""
        if self._stream is None:
            self._stream = torch.cuda.Stream()
        return self._stream

    def _run_plainly(self, args: Any, kwargs: Any) -> R:
        self._plain_calls += 1
        if self._plain_calls == _CALLS_BEFORE_WARNING and self.replays == 0:
            warn_caller(
                UserWarning(
                    "the step has not been captured: its arguments must keep their shapes and "
                    "values, and their arrays must be GPU tensors without gradients. Pass pad=True "
                    "and device= to the loader"
                )
            )
        current, side = torch.cuda.current_stream(), self._side_stream()
        side.wait_stream(current)
        try:
            with torch.cuda.stream(side):
                return self._step(*args, **kwargs)
        finally:
            current.wait_stream(side)

    def _record(self, form: list[Any], arguments: Any) -> _Recording:
        inputs: list[Tensor] = []

        def own_copy(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor):
                return leaf
            inputs.append(twin := leaf.clone(memory_format=torch.contiguous_format))
            if is_marked_sorted(leaf):
                mark_sorted(twin)
            return twin

        args, kwargs = _mapped(arguments, own_copy)
        graph = torch.cuda.CUDAGraph()
        capture = torch.cuda.graph(
            graph, stream=self._side_stream(), capture_error_mode="thread_local"
        )
        with _without_collections(), capture:
            result = _mapped(self._step(*args, **kwargs), _detached)
        return _Recording(form, graph, inputs, result)

    def _replay(self, recording: _Recording, tensors: list[Tensor]) -> R:
        poll_deferred()
        with torch.no_grad():
            for own, given in zip(recording.inputs, tensors, strict=True):
                own.copy_(given)
        recording.graph.replay()
        self.replays += 1
        result: R = _mapped(recording.result, _cloned)
        return result


def _detached(leaf: Any) -> Any:
    return leaf.detach() if isinstance(leaf, Tensor) else leaf


def _cloned(leaf: Any) -> Any:
    return leaf.clone() if isinstance(leaf, Tensor) else leaf
