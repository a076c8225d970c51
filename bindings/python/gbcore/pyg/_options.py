"""The arguments of PyG that gbcore refuses, or does not need."""

from collections.abc import Mapping
from typing import Any

from .._errors import ArgumentError
from .._fixed import passed_to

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
# Names that a loader's stats give advice about.
_ELSEWHERE = {
    "prefetch": "here it is called prefetch_factor",
    "threads": "here it is called num_workers",
    "cache_bytes": "pass it to open_features or open_dataset",
}
# Hints on how to make the same batches faster, which the native loader does not need.
_HINTS = {
    "is_sorted",
    "persistent_workers",
    "multiprocessing_context",
    "in_order",
    "pin_memory_device",
    "dataset",  # PyG drops it too: Lightning passes it when it makes a DataLoader again.
}


# What cannot be assigned once a loader is made.
FIXED = passed_to(
    "a new loader",
    "num_neighbors input_nodes input_id edge_label_index edge_label neg_sampling "
    "neg_sampling_ratio replace subgraph_type directed disjoint weight_attr batch_size shuffle "
    "drop_last num_workers prefetch_factor pin_memory gpu_cache_bytes seed rank world_size",
) | {
    "epoch": "call set_epoch",
    # PyG's own context managers assign worker_init_fn.
    **{name: reason for name, (_, reason) in _REFUSED.items() if name != "worker_init_fn"},
}


def check_other_arguments(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name in _REFUSED:
            default, reason = _REFUSED[name]
            if not isinstance(value, str | float | int | None) or value != default:
                raise ArgumentError(f"{name} is refused: {reason}")
        elif name not in _HINTS:
            cure = f": {_ELSEWHERE[name]}" if name in _ELSEWHERE else ""
            raise TypeError(f"unexpected keyword argument {name!r}{cure}")


def refuse_types(name: str, value: Any) -> None:
    """Refuses PyG's ways to name a node or edge type."""
    first = value
    while isinstance(first, tuple | list) and first:
        first = first[0]
    if isinstance(first, str | Mapping):
        raise ArgumentError(f"{name} names types, but heterogeneous sampling is not supported")
