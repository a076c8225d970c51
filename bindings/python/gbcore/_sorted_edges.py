"""Remembers which edge_index tensors are in order of destination, and which are padded.

The first spares a GPU the wait for a look at them. The kernel still checks, so a mark that a write
through `.data` has outdated gives an error.
"""

import weakref
from functools import partial
from typing import Any

_marks: dict[
    int, tuple[int, bool, "weakref.ref[Any]"]
] = {}  # by id: its version, and if it is padded


def tensor_version(tensor: Any) -> int:
    """Changes when a tensor is changed in place."""
    return 0 if tensor.is_inference() else int(tensor._version)


def _owner(tensor: Any) -> Any:
    return tensor if tensor._base is None else tensor._base


def mark_sorted(edges: Any, padded: bool = False) -> None:
    """The mark also holds for its views, such as the edges that a later layer needs."""
    owner = _owner(edges)
    forget = partial(_marks.pop, id(owner))  # A builtin runs no code that Ctrl-C could be lost in.
    _marks[id(owner)] = (tensor_version(owner), padded, weakref.ref(owner, forget))


def is_marked_sorted(edges: Any) -> bool:
    mark = _marks.get(id(owner := _owner(edges)))
    return mark is not None and mark[0] == tensor_version(owner)


def is_marked_padded(edges: Any) -> bool:
    mark = _marks.get(id(_owner(edges)))
    return mark is not None and mark[1]
