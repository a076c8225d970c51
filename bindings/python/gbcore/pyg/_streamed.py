"""SAGEConv and GATConv in a form that takes a node's edges in any number of pieces.

`prepare` turns input rows into tables by node. `start` makes the state of nodes without edges from
their own tables, `add` folds edges into it, and `finish` gives the output.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn

from .. import _capi as c
from .._errors import ArgumentError
from ..torch import _operators as ops
from ._convs import (
    GATConv,
    SAGEConv,
    gat_messages,
    gat_output,
    gat_own_scores,
    has_no_hooks,
    is_plain_matrix,
    reduction_of,
    sage_messages,
    sage_output,
)

Tables = list[Tensor]  # each with a row per node; one tensor may stand twice


class Edges(NamedTuple):
    """A CSC whose columns all have edges."""

    indptr: Tensor
    indices: Tensor  # rows of the sources' tables
    columns: Tensor  # each column's row of the state
    shift: int  # from that row to the same node's among the sources' tables

    def reduce(self, rows: Tensor, reduce: int, weights: Tensor | None = None) -> Tensor:
        return ops.aggregate(self.indptr, self.indices, rows, weights, reduce)


class Sage:
    def __init__(self, conv: Any, reduce: int) -> None:
        self._conv, self._reduce = conv, reduce
        self.edge_bytes = 0
        self.starts_from_tables, self.finishes_from_tables = False, bool(conv.root_weight)
        # A sum commutes with the projection, so narrow rows can be held and added in place of wide.
        self._projects_first = (
            reduce != c.GB_REDUCE_MAX
            and is_plain_matrix(conv.lin_l)
            and 2 * conv.out_channels <= conv.lin_l.in_channels
        )

    def prepare(self, x: Tensor) -> Tables:
        conv, messages = self._conv, sage_messages(self._conv, x)
        if self._projects_first:
            messages = functional.linear(messages, conv.lin_l.weight)
        own = [conv.lin_r(x) if self._projects_first else x] if conv.root_weight else []
        return [messages.float(), *own]

    def start(self, count: int, tables: Tables) -> Tables:
        least = -torch.inf if self._reduce == c.GB_REDUCE_MAX else 0
        like = tables[0]
        return [
            like.new_full((count, like.shape[1]), least),
            like.new_zeros((count, 1), dtype=torch.int64),
        ]

    def add(self, state: Tables, edges: Edges, sources: Tables) -> None:
        (reduced, degrees), at = state, edges.columns
        if self._reduce == c.GB_REDUCE_MAX:
            reduced[at] = reduced[at].maximum(edges.reduce(sources[0], c.GB_REDUCE_MAX))
        else:
            reduced.index_add_(0, at, edges.reduce(sources[0], c.GB_REDUCE_SUM))
        degrees[at] += edges.indptr.diff().unsqueeze(1)

    def finish(self, state: Tables, tables: Tables) -> Tensor:
        conv, (reduced, degrees) = self._conv, state
        if self._reduce == c.GB_REDUCE_MAX:
            reduced = reduced.masked_fill(degrees == 0, 0)
        elif self._reduce == c.GB_REDUCE_MEAN:
            reduced = reduced / degrees.clamp(min=1)
        reduced = reduced.to(next(conv.parameters()).dtype)
        own = tables[1] if conv.root_weight else None
        if not self._projects_first:
            return sage_output(conv, reduced, own)
        out = sum((term for term in (conv.lin_l.bias, own) if term is not None), reduced)
        return functional.normalize(out, dim=-1) if conv.normalize else out


class Gat:
    """Its softmax is the online kind: a greater score scales down the sums so far."""

    def __init__(self, conv: Any) -> None:
        self._conv = conv
        self.edge_bytes = 24 + 20 * conv.heads
        self.starts_from_tables = True
        self.finishes_from_tables = getattr(conv, "res", None) is not None

    def prepare(self, x: Tensor) -> Tables:
        conv = self._conv
        messages, source_scores = gat_messages(conv, x)
        residual = [x] if self.finishes_from_tables else []
        return [messages.float(), source_scores, gat_own_scores(conv, x), *residual]

    def _activated(self, scores: Tensor) -> Tensor:
        return functional.leaky_relu_(scores, self._conv.negative_slope)

    def start(self, count: int, tables: Tables) -> Tables:
        """The weighted sum, the sum of the weights, the greatest score, and the node's own part."""
        messages, source_scores, own_scores = tables[:3]
        by_head = messages.view(count, self._conv.heads, self._conv.out_channels)
        if self._conv.add_self_loops:
            loop_scores = self._activated(source_scores + own_scores)
            return [by_head.clone(), torch.ones_like(own_scores), loop_scores, own_scores]
        least = torch.full_like(own_scores, torch.finfo(torch.float32).min)
        return [torch.zeros_like(by_head), torch.zeros_like(own_scores), least, own_scores]

    def add(self, state: Tables, edges: Edges, sources: Tables) -> None:
        (weighted, totals, greatest, own_scores), at = state, edges.columns
        column = torch.repeat_interleave(edges.indptr.diff(), output_size=len(edges.indices))
        scores = self._activated(sources[1][edges.indices] + own_scores[at][column])
        if self._conv.add_self_loops:  # Those of `start` take the place of the graph's own.
            scores[edges.indices == at[column] + edges.shift] = -torch.inf
        by_edge = edges._replace(indices=torch.arange(len(scores), device=scores.device))
        before = greatest[at]
        greatest[at] = top = before.maximum(by_edge.reduce(scores, c.GB_REDUCE_MAX))
        weights, scale = scores.sub_(top[column]).exp_(), (before - top).exp()
        totals[at] = totals[at] * scale + by_edge.reduce(weights, c.GB_REDUCE_SUM)
        added = edges.reduce(sources[0], c.GB_REDUCE_SUM, weights).view(
            len(at), *weighted.shape[1:]
        )
        weighted[at] = added.addcmul_(weighted[at], scale.unsqueeze(2))

    def finish(self, state: Tables, tables: Tables) -> Tensor:
        weighted, totals = state[:2]
        reduced = (weighted / totals.clamp(min=1).unsqueeze(2)).flatten(1)  # Only 0 is below 1.
        own = tables[3] if self.finishes_from_tables else None
        return gat_output(self._conv, reduced.to(self._conv.att_src.dtype), own)


Streamed = Sage | Gat


def streamed(conv: Any) -> Streamed:
    """A subclass, or a hook, might do anything that this would leave out."""
    if type(conv) not in (SAGEConv, GATConv, nn.SAGEConv, nn.GATConv):
        cause = "it takes only SAGEConv and GATConv, and no subclass of them"
    elif (reduce := reduction_of(conv)) is None or not has_no_hooks(conv):
        cause = "it has hooks, an explainer, another flow, or an aggr other than sum, mean or max"
    elif isinstance(conv, nn.SAGEConv):
        return Sage(conv, reduce)
    elif reduce == c.GB_REDUCE_SUM and conv.lin_edge is None:
        return Gat(conv)
    else:
        cause = "it takes a GATConv only with a sum, and without edge_dim"
    raise ArgumentError(f"infer cannot run {conv!r}: {cause}")
