"""PyG's neighbour loaders, layers and `knn_graph`, with neither pyg-lib nor torch-sparse."""

from .._errors import needing_extra

with needing_extra("pyg", "gbcore.pyg"):
    from ._convs import GATConv, SAGEConv
    from ._infer import infer
    from ._knn import knn_graph
    from ._links import LinkNeighborLoader
    from ._models import GAT, GraphSAGE
    from ._nodes import NeighborLoader

__all__ = [
    "GAT",
    "GATConv",
    "GraphSAGE",
    "LinkNeighborLoader",
    "NeighborLoader",
    "SAGEConv",
    "infer",
    "knn_graph",
]
