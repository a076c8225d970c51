"""Brings graphs and tables within a GPU's reach."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from .. import _capi as c
from .._context import context
from .._edges import relations_of
from .._errors import DeviceError, OutOfMemoryError
from .._features import FeatureStore, open_features
from .._sorted_edges import tensor_version
from .._tables import pin, to_device
from .._types import CPU, DTYPE_SIZES, device_code, device_name
from ._budget import divide
from ._keys import AnyGraph

Key = TypeVar("Key")
T = TypeVar("T")

_SHARE_OF_FREE_MEMORY = 1 / 4  # the rest is left to the model
_CACHE_BYTES_PER_ROW = 33  # of bookkeeping, which the budget must cover too
_PINNED = "pinned"

# By original, so that the loaders for training, validation and test share them.
_copies: Any = WeakIdKeyDictionary()  # then by device, or by another kind of copy
# Then by device, grant and version. Only loaders keep these alive, as they may hold the original.
_caches: Any = WeakIdKeyDictionary()
_changing: Any = WeakIdKeyDictionary()  # tensors that were changed in mid-epoch


def checked_device(device: Any) -> Any:
    """A torch.device with its index."""
    code = device_code(device)
    context(code)  # An absent GPU is reported in gbcore's words.
    if code != CPU and not torch.cuda.is_available():
        raise DeviceError(f"device = {device!r}, but this PyTorch has no CUDA")
    return torch.device(device_name(code))


def version_of(value: Any) -> int:
    """Changes when a tensor is changed in place, or a store's file is."""
    if isinstance(value, FeatureStore):
        return value._version()
    return tensor_version(value) if torch.is_tensor(value) else 0


def _default_budget(device: Any) -> int:
    return int(_SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0])


def shared_copy(original: Any, place: Any, make: Callable[[Any], T]) -> T:
    known = _copies.setdefault(original, {})
    if place not in known or known[place][0] != version_of(original):
        known.pop(place, None)
        known[place] = (version_of(original), make(original))
    made: T = known[place][1]
    return made


def _is_pinned(table: Any) -> bool:
    if isinstance(table, np.ndarray):
        return bool(c.gb_memory_kind(table.ctypes.data) == c.GB_MEMORY_PINNED)
    return bool(torch.is_tensor(table) and table.is_pinned())


def graph_within_reach(graph: AnyGraph, device: Any) -> AnyGraph:
    """The graph on that GPU if it is small enough, and else pinned."""
    if device.type == "cpu" or graph._pinned or graph.device == str(device):
        return graph

    def make(graph: AnyGraph) -> AnyGraph:
        views = [view for own in relations_of(graph).values() for view in own._views.values()]
        views += getattr(graph, "_node_time", {}).values()
        fits = sum(view.rows * 8 for view in views) <= _default_budget(device)
        return graph.to(device) if fits else graph.pin(indptr_device=device)

    return shared_copy(graph, device, make)


def weights_within_reach(weights: Mapping[Key, Any], device: Any) -> dict[Key, Any]:
    """As the graph: the sampler reads them in place, so they can have no cache."""
    if device.type == "cpu":
        return {key: own.cpu() for key, own in weights.items()}
    far = {key: own for key, own in weights.items() if not own.is_pinned() and own.device != device}
    fit = sum(own.nbytes for own in far.values()) <= _default_budget(device)
    return {
        **weights,
        **{key: to_device(own, device) if fit else pin(own) for key, own in far.items()},
    }


def _row_bytes(table: Any) -> int:
    is_store = isinstance(table, FeatureStore)
    size: int = DTYPE_SIZES[table._dtype] if is_store else table.dtype.itemsize
    return size * int(math.prod(table.shape[1:]))


def _is_copied(table: Any) -> bool:
    """Otherwise it stays where it is, and gets at most a cache."""
    return not isinstance(table, FeatureStore) and not (
        torch.is_tensor(table) and _is_pinned(table)
    )


def _may_have_cache(table: Any) -> bool:
    """Edits to pinned memory are seen by reads in place, so a cache needs a way to notice them."""
    if torch.is_tensor(table):
        return table not in _changing and not (table.is_inference() and _is_pinned(table))
    return not _is_pinned(table)


def _need(table: Any) -> int:
    """The GPU memory that all its rows would take, or 0 if it should get none."""
    if isinstance(table, FeatureStore):
        if table._cache_device != CPU or table._source.device != CPU:
            return 0
    elif getattr(table, "is_cuda", False):
        return 0
    if _is_copied(table):
        return len(table) * _row_bytes(table)
    return len(table) * (_row_bytes(table) + _CACHE_BYTES_PER_ROW) * _may_have_cache(table)


def _granted(table: Any, device: Any) -> int:
    """What some loader has given it already."""
    if device in _copies.get(table, ()):
        return _need(table)
    return max((key[1] for key in list(_caches.get(table, ())) if key[0] == device), default=0)


def _placed(table: Any, device: Any, grant: int) -> Any:
    if getattr(table, "is_cuda", False):
        return table
    if _is_copied(table) and grant >= _need(table):
        return shared_copy(table, device, lambda table: to_device(table, device))
    row_bytes = _row_bytes(table)
    cache_bytes = grant // (row_bytes + _CACHE_BYTES_PER_ROW) * row_bytes * _may_have_cache(table)
    caches = _caches.setdefault(table, WeakValueDictionary())
    key = (device, grant, version_of(table))
    if (store := caches.get(key)) is not None:
        return store
    rows, needs_store = table, cache_bytes > 0
    if not isinstance(table, FeatureStore) and not _is_pinned(table):
        try:
            rows = shared_copy(table, _PINNED, pin)
        except (OutOfMemoryError, DeviceError):
            needs_store = True  # The host then relays the rows, and the stats say so.
    if not needs_store:
        return rows
    caches[key] = store = open_features(rows, gpu_cache_bytes=cache_bytes, gpu_cache_device=device)
    return store


class TablePlacer:
    """Gives one loader's tables their GPU memory, and keeps their caches warm between epochs."""

    def __init__(self, device: Any, budget: int | None) -> None:
        self._device = device
        self._budget = budget
        self._held: list[Any] = []

    def _grants(self, tables: list[Any]) -> list[int]:
        if self._budget is not None:
            return divide(self._budget, [_need(table) for table in tables])
        # Free memory shrinks with each loader, so planning again would never find the same caches.
        had = [min(_granted(table, self._device), _need(table)) for table in tables]
        needs = [0 if grant else _need(table) for table, grant in zip(tables, had, strict=True)]
        new = divide(_default_budget(self._device) if any(needs) else 0, needs)
        return [max(pair) for pair in zip(had, new, strict=True)]

    def place(self, tables: Mapping[Key, Any]) -> dict[Key, Any]:
        """What the native loader should read in place of each."""
        if self._device.type == "cpu" or not tables:
            return dict(tables)
        distinct = list({id(table): table for table in tables.values()}.values())
        planned = list(zip(distinct, self._grants(distinct), strict=True))
        self._held = [  # Outdated caches go before their successors are made.
            _caches.get(table, {}).get((self._device, grant, version_of(table)))
            for table, grant in planned
        ]
        placed = {id(table): _placed(table, self._device, grant) for table, grant in planned}
        self._held = list(placed.values())
        return {key: placed[id(table)] for key, table in tables.items()}


class EditWatch:
    """Notices edits to the pinned tensors that have caches, which would hide them."""

    def __init__(self, tables: list[Any]) -> None:
        self._versions = [
            (table, version_of(table))
            for table in tables
            if torch.is_tensor(table) and _caches.get(table) and _is_pinned(table)
            if table not in _changing
        ]

    def saw_edit(self) -> bool:
        """A tensor that is edited in mid-epoch is likely to be again, so it loses its cache."""
        edited = [table for table, version in self._versions if version_of(table) != version]
        for table in edited:
            _changing[table] = True
        return bool(edited)
