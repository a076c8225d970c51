"""Brings graphs and tables within a GPU's reach."""

from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .._context import context
from .._errors import DeviceError
from .._graph import Graph
from .._tables import pin, to_device
from .._types import CPU, device_code, device_name

_SHARE_OF_FREE_MEMORY = 1 / 4  # the rest is left to the model

# By original and device. The loaders for training, validation and test then share one copy.
_copies: Any = WeakIdKeyDictionary()


def checked_device(device: Any) -> Any:
    """A torch.device with its index."""
    code = device_code(device)
    context(code)  # An absent GPU is reported in gbcore's words.
    if code != CPU and not torch.cuda.is_available():
        raise DeviceError(f"device = {device!r}, but this PyTorch has no CUDA")
    return torch.device(device_name(code))


def version_of(value: Any) -> int:
    """Rises when a tensor is changed in place."""
    return int(value._version) if torch.is_tensor(value) and not value.is_inference() else 0


def _fits(size: int, device: Any) -> bool:
    return bool(size <= _SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0])


def _copy(original: Any, device: Any) -> Any:
    if not isinstance(original, Graph):
        return to_device(original, device) if _fits(original.nbytes, device) else pin(original)
    size = sum(view.rows * 8 for view in original._arrays)
    return original.to(device) if _fits(size, device) else original.pin(indptr_device=device)


def _is_reachable(original: Any, device: Any) -> bool:
    if isinstance(original, Graph):
        return original._pinned or original.device == str(device)
    return bool(torch.is_tensor(original) and (original.is_pinned() or original.device == device))


def within_reach(original: Any, device: Any) -> Any:
    """A graph or array on that GPU if it is small enough, and else pinned."""
    if device.type == "cpu" or _is_reachable(original, device):
        return original
    known = _copies.setdefault(original, {})
    if device not in known or known[device][0] != version_of(original):
        known.pop(device, None)
        known[device] = (version_of(original), _copy(original, device))
    return known[device][1]
