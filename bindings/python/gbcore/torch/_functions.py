"""The operators with their gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _capi as c
from .._aggregate import (
    REDUCTIONS,
    Reduction,
    check_per_edge,
    check_shapes,
    columns_of,
    weights_in_csc_order,
)
from .._array import Memory
from .._errors import ArgumentError, choice
from .._features import FeatureStore
from .._graph import Graph
from .._sampling import Block
from . import _operators as ops

_MAX = c.GB_REDUCE_MAX


def _refuse_second_order() -> None:
    if not torch.compiler.is_compiling() and torch.is_grad_enabled():
        raise ArgumentError(
            "gbcore's operators have no second derivatives: for create_graph=True, use PyG's own "
            "layers, which load the same state dicts"
        )


class Aggregate(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, indptr: Tensor, indices: Tensor, x: Tensor, weights: Tensor | None, reduce: int
    ) -> Tensor:
        needs_x = reduce == _MAX or ctx.needs_input_grad[3]
        ctx.save_for_backward(indptr, indices, x if needs_x else None, weights)
        ctx.reduce, ctx.sources = reduce, x.shape[0]
        return ops.aggregate(indptr, indices, x, weights, reduce)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_order()
        wants_x, wants_weights = ctx.needs_input_grad[2:4]
        x_grad, weights_grad = ops.aggregate_backward(
            *ctx.saved_tensors, ctx.reduce, out_grad, ctx.sources, wants_x, wants_weights
        )
        return (
            None,
            None,
            x_grad if wants_x else None,
            weights_grad if wants_weights else None,
            None,
        )


class EdgeSoftmax(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, indptr: Tensor, scores: Tensor) -> Tensor:
        out = ops.edge_softmax(indptr, scores)
        ctx.save_for_backward(indptr, out)
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[None, Tensor]:
        _refuse_second_order()
        return None, ops.edge_softmax_backward(*ctx.saved_tensors, out_grad)


class AggregateEdges(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any,
        edges: Tensor,
        x: Tensor,
        num_dst: int,
        columns: int,
        reduce: int,
        relu: bool,
        joined: bool,
    ) -> Tensor:
        out, csc = ops.aggregate_edges(edges, x, num_dst, columns, reduce, relu, joined)
        ctx.save_for_backward(csc, x if relu or reduce == _MAX else None)
        ctx.how = (*x.shape, reduce, relu, joined)
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_order()
        x_grad = ops.aggregate_edges_backward(out_grad, *ctx.saved_tensors, *ctx.how)
        return None, x_grad, None, None, None, None, None


class Attend(torch.autograd.Function):  # type: ignore[misc]
    """`heads` has the fields of `Heads`. `own` are the own scores, if they are not in the table."""

    @staticmethod
    def forward(
        ctx: Any,
        edges: Tensor,
        table: Tensor,
        own: Tensor | None,
        factors: Tensor | None,
        num_dst: int,
        columns: int,
        heads: tuple[Any, ...],
    ) -> Tensor:
        out, *kept = ops.attend(edges, table, own, factors, num_dst, columns, *heads)
        ctx.save_for_backward(table, own, factors, *kept)
        ctx.heads = heads
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_order()
        table_grad, own_grad = ops.attend_backward(out_grad, *ctx.saved_tensors, *ctx.heads)
        wants_own = ctx.needs_input_grad[2]
        return None, table_grad, own_grad if wants_own else None, None, None, None, None


def borrowed(array: Any) -> Tensor:
    if isinstance(array, Tensor):
        return array
    if not isinstance(array, np.ndarray):
        return torch.from_dlpack(array) if hasattr(array, "__dlpack__") else torch.tensor(array)
    if not torch.compiler.is_compiling() and not array.flags.writeable:
        # PyTorch warns of a mapped graph, which the operators only read.
        packed = np.ascontiguousarray(array)
        raw = np.asarray(Memory(packed, packed.ctypes.data, packed.nbytes))
        array = raw.view(packed.dtype).reshape(packed.shape)
    return torch.from_numpy(array)


def _beside(first: Tensor, first_name: str, array: Any, name: str) -> Tensor:
    if not isinstance(first, Tensor):
        raise ArgumentError(f"{first_name} is a {type(first).__name__}, but must be a tensor")
    tensor = borrowed(array)
    if tensor.device != first.device:
        raise ArgumentError(f"{name} is on {tensor.device}, but {first_name} is on {first.device}")
    return tensor


def aggregate(
    graph: Graph | Block,
    x: Tensor,
    *,
    reduce: Reduction = "sum",
    weights: Tensor | FeatureStore | None = None,
) -> Tensor:
    """`gbcore.aggregate`, with gradients for `x` and `weights` that also repeat to the bit.

    Edges that tie for a maximum share its gradient. On a GPU the call does not wait, so a bad id
    gives NaN, and raises from a later call or from `gbcore.synchronize()`.
    """
    columns = columns_of(graph)
    indptr = _beside(x, "x", columns.indptr, "the graph")
    indices = _beside(x, "x", columns.indices, "the graph")
    if isinstance(weights, FeatureStore):
        weights = borrowed(weights_in_csc_order(graph, weights)).to(x.device)
    per_edge = None if weights is None else _beside(x, "x", weights, "weights").float()
    check_shapes(columns, x.shape, None if per_edge is None else per_edge.shape)
    return Aggregate.apply(indptr, indices, x, per_edge, choice("reduce", reduce, REDUCTIONS))


def edge_softmax(graph: Graph | Block, scores: Tensor) -> Tensor:
    """`gbcore.edge_softmax`, with a gradient."""
    columns = columns_of(graph)
    indptr = _beside(scores, "scores", columns.indptr, "the graph")
    check_per_edge(columns, scores.shape, "scores")
    return EdgeSoftmax.apply(indptr, scores.float())
