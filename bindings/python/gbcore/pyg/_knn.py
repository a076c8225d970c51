"""kNN graphs as an `edge_index`."""

import torch
from torch import Tensor

from .. import _knn
from .._errors import choice, integer
from .._frameworks import unwrapped
from .._graph import indptr_to_coo


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """As `torch_geometric.nn.knn_graph`, exact, and on the device of `x`.

    Each node's neighbours come nearest first, ties by id; with `loop`, itself comes before them.
    `num_workers` and `batch_size` are hints that PyG needs and this does not.
    """
    inward = choice("flow", flow, {"source_to_target": True, "target_to_source": False})
    others = integer("k", k, 1) - bool(loop)
    x = unwrapped(x, "x")
    points = x.unsqueeze(1) if x.dim() == 1 else x
    if points.dtype == torch.bfloat16:
        points = points.float()
    sources = centres = torch.empty(0, dtype=torch.int64, device=x.device)
    if others:
        graph = _knn.knn_graph(points, others, metric="cosine" if cosine else "l2", batch=batch)
        sources, centres = graph.indices, indptr_to_coo(graph.indptr)
    if loop:
        nodes = torch.arange(len(x), device=x.device)
        centres, order = torch.cat([nodes, centres]).sort(stable=True)
        sources = torch.cat([nodes, sources])[order]
    return torch.stack([sources, centres] if inward else [centres, sources])
