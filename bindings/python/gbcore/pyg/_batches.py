"""Steps from a native batch to one of PyG."""

from typing import Any

import torch

from .._loader import Batch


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


def copy_small_arrays(batch: Batch) -> None:
    """A native batch lives as long as any of its arrays, and loops keep labels and ids. So all but
    its largest array are copied."""
    batch.n_id = batch.n_id.to(torch.int64, copy=True)
    batch.e_id, batch.input_id, batch.batch, batch.pairs = (
        None if array is None else array.clone()
        for array in (batch.e_id, batch.input_id, batch.batch, batch.pairs)
    )
    tables = [*batch.features.values(), *batch.edge_features.values()]
    largest = max([batch.edge_index, *tables], key=lambda array: array.nbytes)
    if batch.edge_index is not largest:
        batch.edge_index = batch.edge_index.clone()
    for named in (batch.features, batch.edge_features):
        named.update({name: rows.clone() for name, rows in named.items() if rows is not largest})


def pinned(tensor: Any) -> Any:
    return tensor.pin_memory() if tensor.is_cpu else tensor
