"""PyG's neighbour loaders and `knn_graph`, with neither pyg-lib nor torch-sparse."""

from .._errors import needing_extra

with needing_extra("pyg", "gbcore.pyg"):
    from ._knn import knn_graph
    from ._links import LinkNeighborLoader
    from ._nodes import NeighborLoader

__all__ = ["LinkNeighborLoader", "NeighborLoader", "knn_graph"]
