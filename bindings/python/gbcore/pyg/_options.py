"""The arguments of PyG that gbcore refuses, or does not need."""

from collections.abc import Mapping
from typing import Any

from .._errors import ArgumentError

_TEMPORAL = "temporal sampling is not supported"
_NO_WORKERS = "batches are made by native threads, not by worker processes"

# PyG's and DataLoader's arguments that are accepted only at their defaults.
_REFUSED: dict[str, tuple[Any, str]] = {
    "time_attr": (None, _TEMPORAL),
    "input_time": (None, _TEMPORAL),
    "edge_label_time": (None, _TEMPORAL),
    "temporal_strategy": ("uniform", _TEMPORAL),
    "custom_cls": (None, "remote stores are not supported"),
    "neighbor_sampler": (None, "gbcore does the sampling"),
    "batch_sampler": (None, "pass sampler and batch_size"),
    "collate_fn": (None, "pass transform"),
    "worker_init_fn": (None, _NO_WORKERS),
    "timeout": (0, _NO_WORKERS),
}
# Hints on how to make the same batches faster, which the native loader does not need.
_HINTS = {
    "is_sorted",
    "filter_per_worker",
    "persistent_workers",
    "multiprocessing_context",
    "in_order",
}


def check_other_arguments(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name in _REFUSED:
            default, reason = _REFUSED[name]
            if not isinstance(value, str | float | int | None) or value != default:
                raise ArgumentError(f"{name} is refused: {reason}")
        elif name not in _HINTS:
            raise TypeError(f"unexpected keyword argument {name!r}")


def refuse_types(name: str, value: Any) -> None:
    """Refuses PyG's ways to name a node or edge type."""
    first = value
    while isinstance(first, tuple | list) and first:
        first = first[0]
    if isinstance(first, str | Mapping):
        raise ArgumentError(f"{name} names types, but heterogeneous sampling is not supported")
