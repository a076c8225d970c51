"""Differentiable operators for PyTorch, and training steps that replay as CUDA graphs."""

from .._errors import needing_extra

with needing_extra("pyg", "gbcore.torch"):
    from ._capture import CapturedStep
    from ._functions import aggregate, edge_softmax

__all__ = ["CapturedStep", "aggregate", "edge_softmax"]
