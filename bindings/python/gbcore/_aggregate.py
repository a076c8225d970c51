"""Reductions and softmaxes over the columns of a graph or a block."""

import sys
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _capi as c
from ._call import Call, ids_of, view_of
from ._errors import ArgumentError, choice
from ._features import FeatureStore, Table
from ._frameworks import View
from ._graph import Graph
from ._sampling import Block
from ._types import ArrayLike, ResultArray

Reduction = Literal["sum", "mean", "max"]
REDUCTIONS = {"sum": c.GB_REDUCE_SUM, "mean": c.GB_REDUCE_MEAN, "max": c.GB_REDUCE_MAX}


class Columns(NamedTuple):
    indptr: Any
    indices: Any
    num_src: int


def columns_of(graph: Graph | Block) -> Columns:
    if isinstance(graph, Graph):
        return Columns(graph.indptr, graph.indices, graph.num_src)
    if isinstance(graph, Block):
        return Columns(graph.indptr, graph.indices, graph.src_nodes.shape[0])
    raise ArgumentError(
        f"graph is a {type(graph).__name__}, but must be a Graph or a Block: a typed graph has one "
        'for each relation, and sample_blocks or layout="blocks" gives one for each hop'
    )


def check_shapes(columns: Columns, x: tuple[int, ...], weights: tuple[int, ...] | None) -> None:
    """More rows than sources would be read without a fault, but as the rows of other nodes."""
    if len(x) == 0 or x[0] != columns.num_src:
        raise ArgumentError(
            f"x has shape {tuple(x)}, but needs a row for each of the {columns.num_src} sources"
        )
    if weights is None:
        return
    check_per_edge(columns, weights, "weights")
    if len(x) > 2 and len(weights) == 2 and weights[1] not in (1, x[1]):
        raise ArgumentError(f"weights has {weights[1]} heads, but x has shape {tuple(x)}")


def check_per_edge(columns: Columns, shape: tuple[int, ...], name: str) -> None:
    edges = columns.indices.shape[0]
    if len(shape) not in (1, 2) or shape[0] != edges:
        raise ArgumentError(
            f"{name} has shape {tuple(shape)}, but must be ({edges},) or ({edges}, heads), "
            "in CSC order"
        )


def weights_in_csc_order(graph: Graph | Block, weights: Table) -> Any:
    if not isinstance(weights, FeatureStore):
        return weights
    if isinstance(graph, Graph):
        return graph._csc_weights(0, weights)
    return weights.read(graph.edge_ids)


def options_of(reduce: int, weights: View | None) -> Any:
    options = c.gb_aggregate_options()
    options.reduce = reduce
    if weights is not None:
        options.weights = weights
    return options


def _refuse_gradients(operator: str, *arrays: Any) -> None:
    wanted = any(getattr(array, "requires_grad", False) for array in arrays)
    if wanted and sys.modules["torch"].is_grad_enabled():
        raise ArgumentError(
            f"gbcore.{operator} would drop the gradient: use gbcore.torch.{operator}, or detach()"
        )


def _float32(given: Any, name: str, call: Call) -> View:
    view = view_of(given, name, call)
    array = view.array
    if view.dtype == c.GB_FLOAT32 or view.dtype >= c.GB_COMPLEX64:
        return view
    if hasattr(array, "astype"):
        return view_of(array.astype(np.float32), name, call)
    return view_of(array.float(), name, call) if hasattr(array, "float") else view


def aggregate(
    graph: Graph | Block, x: ArrayLike, *, reduce: Reduction = "sum", weights: Table | None = None
) -> ResultArray:
    """Row v reduces the rows of `x` that column v names, each times its edge's weight.

    `x` is float32, float16 or bfloat16, with a row for each source. `reduce` is "sum", "mean" or
    "max", and an empty column gives zeros. `weights` are in CSC order, or a store by edge id, with
    one for each edge or for each edge and head. The heads cut a row of `x` into equal parts.
    Sums are float32, in an order that depends only on the column, so results repeat to the bit.
    """
    _refuse_gradients("aggregate", x, weights)
    columns, rows = columns_of(graph), view_of(x, "x")
    indptr, indices = ids_of(columns.indptr, "indptr"), ids_of(columns.indices, "indices")
    call = Call(rows, indptr, indices)
    per_edge = None
    if weights is not None:
        per_edge = _float32(weights_in_csc_order(graph, weights), "weights", call)
    check_shapes(columns, rows.shape, per_edge and per_edge.shape)
    options = options_of(choice("reduce", reduce, REDUCTIONS), per_edge)
    out = call.empty((max(indptr.rows - 1, 0), *rows.shape[1:]), rows.dtype)
    csc = call.ordered(indptr, "indptr"), call.ordered(indices, "indices")
    c.gb_aggregate(call.ctx, *csc, rows, options, out)
    return out.array


def edge_softmax(graph: Graph | Block, scores: ArrayLike) -> ResultArray:
    """The softmax of `scores` over the edges into each node, as float32.

    They are in CSC order, with one for each edge or for each edge and head.
    """
    _refuse_gradients("edge_softmax", scores)
    columns = columns_of(graph)
    indptr = ids_of(columns.indptr, "indptr")
    call = Call(view_of(scores, "scores"), indptr)
    rows = _float32(scores, "scores", call)
    check_per_edge(columns, rows.shape, "scores")
    out = call.empty(rows.shape, rows.dtype)
    c.gb_edge_softmax(call.ctx, call.ordered(indptr, "indptr"), rows, out)
    return out.array
