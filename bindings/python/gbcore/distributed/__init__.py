"""Rows that are sharded across the ranks of torch.distributed."""

from .._errors import needing_extra

with needing_extra("pyg", "gbcore.distributed"):
    from ._features import open_features
    from ._knn import knn

__all__ = ["knn", "open_features"]
