"""Steps from a native batch to one of PyG."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

_COUNTS = ("num_sampled_nodes", "num_sampled_edges")


def make_bidirectional(out: Any) -> None:
    """Adds each edge's reverse, sorts by destination and merges repeats.

    PyG keeps any of the merged ids. This keeps the last, as PyG does on a CPU, so that a GPU run
    can be repeated.
    """
    nodes = len(out.node)
    keys = torch.cat([out.col * nodes + out.row, out.row * nodes + out.col])
    keys, order = keys.sort(stable=True)
    last = keys != torch.cat([keys[1:], keys.new_full((min(len(keys), 1),), -1)])
    out.row, out.col = keys[last] % nodes, keys[last] // nodes
    out.edge = out.edge.repeat(2)[order[last]]


def fill(data: Data, fields: dict[str, Any]) -> None:
    """Sets each field, or removes it if it is None."""
    if type(data) is not Data:  # A subclass may have setters of its own.
        for name, value in fields.items():
            if getattr(getattr(type(data), name, None), "fset", None):
                setattr(data, name, value)
            else:
                data[name] = value
        return
    # PyG's assignments raise and catch an exception each, which outweighs a batch on a GPU.
    mapping = data._store._mapping
    for name, value in fields.items():
        if value is None:
            mapping.pop(name, None)
        else:
            mapping[name] = value


def _leftovers(data: Data, is_done: Callable[[Tensor], bool]) -> list[str]:
    """The fields that may hold a tensor that is not done."""
    return [
        name
        for name, value in data._store._mapping.items()
        if not (
            is_done(value)
            if isinstance(value, Tensor)
            else name in _COUNTS or isinstance(value, int | float | str)
        )
    ]


def on_device(data: Data, device: torch.device) -> Data:
    if type(data) is not Data:
        return data.to(device)
    names = _leftovers(data, lambda tensor: tensor.device == device)
    return data.to(device, *names) if names else data


def _pinned(tensor: Tensor) -> Tensor:
    return tensor.pin_memory() if tensor.is_cpu else tensor


def pinned(data: Any) -> Any:
    """Copies only what the native loader did not make. A transform may have returned anything."""
    if type(data) is not Data:
        return data.apply(_pinned) if hasattr(data, "apply") else data
    names = _leftovers(data, Tensor.is_pinned)
    return data.apply(_pinned, *names) if names else data
