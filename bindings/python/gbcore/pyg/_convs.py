"""PyG's SAGEConv and GATConv, on CSC. They add no state, so state dicts go either way."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import EdgeIndex, nn

from .. import _capi as c
from .._errors import ArgumentError, integer
from .._features import FeatureStore
from .._graph import Graph
from ..torch._functions import AggregateEdges, Attend

Sides = tuple[Tensor, Tensor | None]
Size = tuple[int, int] | None

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_REDUCTIONS = {
    nn.SumAggregation: c.GB_REDUCE_SUM,
    nn.MeanAggregation: c.GB_REDUCE_MEAN,
    nn.MaxAggregation: c.GB_REDUCE_MAX,
}
_STEPS = ("propagate", "message", "aggregate", "update", "edge_update", "edge_updater")
_HOOKS = tuple(
    f"_{step}_forward{when}_hooks"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for when in ("_pre", "")
)


def reduction_of(conv: Any) -> int | None:
    """None unless the layer passes its messages plainly, with nothing listening in."""
    if conv.explain or conv.flow != "source_to_target" or conv.node_dim not in (0, -2):
        return None
    is_changed = isinstance(conv, _Conv) and conv._overrides_a_step
    if is_changed or any(len(getattr(conv, hooks)) for hooks in _HOOKS):
        return None
    return _REDUCTIONS.get(type(conv.aggr_module))


class _Input(NamedTuple):
    x_src: Tensor
    x_dst: Tensor | None
    edges: Tensor
    num_dst: int
    rows: int


def _is_table(x: Any) -> bool:
    return isinstance(x, Tensor) and x.layout == torch.strided and x.dim() == 2


def _plain_input(x: Any, edges: Any, size: Size, rows: int | None) -> _Input | None:
    """None for what PyG must handle, or report."""
    if torch._C._are_functorch_transforms_active():
        return None
    x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
    if isinstance(edges, EdgeIndex) and x_dst is not None:
        edges = edges.as_tensor()
    if isinstance(edges, EdgeIndex) or not (_is_table(edges) and _is_table(x_src)):
        return None
    if x_src.dtype not in _DTYPES or not (x_src.is_cuda or x_src.is_cpu):
        return None
    if edges.dtype not in (torch.int64, torch.int32) or edges.device != x_src.device:
        return None
    if edges.shape[0] != 2 or (x_dst is not None and not _is_table(x_dst)):
        return None
    num_dst = x_src.shape[0] if x_dst is None else x_dst.shape[0]
    if size is not None:
        if size[0] != x_src.shape[0] or size[1] is None:
            return None
        if x_dst is not None and size[1] != num_dst:
            return None
        num_dst = size[1]
    return _Input(x_src, x_dst, edges, num_dst, num_dst if rows is None else min(rows, num_dst))


def _first(rows: Tensor, count: int | None) -> Tensor:
    return rows if count is None or count == rows.shape[0] else rows[:count]


def require_tensors(x: Any, edge_index: Any) -> None:
    """A loader's data may hold a store or a graph, but a layer needs a batch."""
    sides = x if isinstance(x, tuple) else (x,)
    for name, given in [*(("x", side) for side in sides), ("edge_index", edge_index)]:
        if isinstance(given, (FeatureStore, Graph)):
            raise ArgumentError(
                f"{name} is a {type(given).__name__}, but a model takes tensors: call it on the "
                "batches of a NeighborLoader, or use gbcore.pyg.infer(model, data) for all nodes"
            )
        if isinstance(given, np.ndarray):
            raise ArgumentError(
                f"{name} is a NumPy array, but a model takes tensors: gb.Loader gives those if its "
                "seeds are a tensor"
            )


def _check_arguments(x: Any, edge_index: Any, rows: int | None) -> None:
    require_tensors(x, edge_index)
    if rows is not None and not torch.compiler.is_compiling():
        integer("rows", rows)


class _Conv:
    _overrides_a_step = False
    # PyG generates these from a class's source. It finds that by the class's name, and so would
    # read ours for its own. The general ones do the same, given `_collect` below.
    propagate = _orig_propagate = _jinja_propagate = nn.MessagePassing.propagate
    edge_updater = nn.MessagePassing.edge_updater

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        pass

    def _collect(self: Any, args: Any, edge_index: Any, size: Any, kwargs: Any) -> Any:
        """PyG's generated code takes messages from the first of a pair, whatever the flow. Its
        general code would take them from the second."""
        if self.flow == "target_to_source":
            size = size[::-1]
            kwargs = {k: v[::-1] if isinstance(v, tuple | list) else v for k, v in kwargs.items()}
        return nn.MessagePassing._collect(self, args, edge_index, size, kwargs)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._overrides_a_step = cls._overrides_a_step or any(s in vars(cls) for s in _STEPS)


class SAGEConv(_Conv, nn.SAGEConv):  # type: ignore[misc]
    """As PyG's. With `rows=`, a call computes only that many first rows. `relu_input=True` takes
    `x` through a ReLU, without a pass over it."""

    def forward(
        self,
        x: Tensor | Sides,
        edge_index: Any,
        size: Size = None,
        *,
        rows: int | None = None,
        relu_input: bool = False,
    ) -> Tensor:
        _check_arguments(x, edge_index, rows)
        reduce = reduction_of(self)
        given = None if reduce is None else _plain_input(x, edge_index, size, rows)
        if given is not None:
            x_src, x_dst, edges, num_dst, rows = given
            if x_dst is x_src and (parts := self._parts_of_one_matrix(x_src)):
                joined = AggregateEdges.apply(edges, x_src, num_dst, rows, reduce, relu_input, True)
                return _normalized(self, _one_product(joined, *parts))
        if relu_input:
            return SAGEConv.forward(self, _rectified(x), edge_index, size, rows=rows)
        if given is None:
            return nn.SAGEConv.forward(self, x, edge_index, size)[..., :rows, :]
        messages = sage_messages(self, x_src)
        reduced = AggregateEdges.apply(edges, messages, num_dst, rows, reduce, False, False)
        return sage_output(self, reduced, None if x_dst is None else _first(x_dst, rows))

    def _parts_of_one_matrix(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor | None] | None:
        if not self.root_weight or self.project or x.shape[1] == 0:
            return None
        left, right = self.lin_l, self.lin_r
        if not (is_plain_matrix(left) and is_plain_matrix(right)):
            return None
        weight = left.weight
        return (weight, right.weight, left.bias) if weight.shape[1] == x.shape[1] else None


def _rectified(x: Tensor | Sides) -> Any:
    if isinstance(x, Tensor):
        return x.relu()
    return x[0].relu(), None if x[1] is None else x[1].relu()


def _one_product(joined: Tensor, left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    """It does the work of two products, a sum and a bias. That meets a one, and then zeros."""
    last = left.new_zeros((left.shape[0], 1)) if bias is None else bias.unsqueeze(1)
    spare = joined.shape[1] - 2 * left.shape[1]
    return functional.linear(joined, torch.cat([left, right, last.expand(-1, spare)], 1))


def _normalized(conv: Any, out: Tensor) -> Tensor:
    return functional.normalize(out, dim=-1) if conv.normalize else out


def sage_messages(conv: Any, x: Tensor) -> Tensor:
    return conv.lin(x).relu() if conv.project else x


def sage_output(conv: Any, reduced: Tensor, own: Tensor | None) -> Tensor:
    out = conv.lin_l(reduced)
    if conv.root_weight and own is not None:
        out = out + conv.lin_r(own)
    return _normalized(conv, out)


class GATConv(_Conv, nn.GATConv):  # type: ignore[misc]
    """As PyG's. With `rows=`, a call computes only that many first rows."""

    def forward(
        self,
        x: Tensor | Sides,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
        *,
        rows: int | None = None,
    ) -> Any:
        _check_arguments(x, edge_index, rows)
        is_plain = reduction_of(self) == c.GB_REDUCE_SUM and return_attention_weights is None
        is_plain = is_plain and (edge_attr is None or self.lin_edge is None)
        given = _plain_input(x, edge_index, size, rows) if is_plain else None
        if given is None or given.rows == 0:
            out = nn.GATConv.forward(self, x, edge_index, edge_attr, size, return_attention_weights)
            return (out[0][:rows], out[1]) if isinstance(out, tuple) else _first(out, rows)
        x_src, x_dst, edges, num_dst, rows = given
        own = None if x_dst is None else _first(x_dst, rows)
        table, own_scores = self._table(x_src, x_dst, own)
        factors = None
        if self.training and self.dropout > 0:
            slots = edges.shape[1] + (min(rows, x_src.shape[0]) if self.add_self_loops else 0)
            ones = table.new_ones((slots, self.heads), dtype=torch.float32)
            factors = functional.dropout(ones, self.dropout)
        heads = (
            self.heads * self.out_channels,
            self.heads,
            own is not None and own_scores is None,
            bool(self.add_self_loops),
            float(self.negative_slope),
        )
        reduced = Attend.apply(edges, table, own_scores, factors, num_dst, rows, heads)
        return gat_output(self, reduced, own)

    def _table(
        self, x_src: Tensor, x_dst: Tensor | None, own: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """What `Attend` takes: from one product, where the weights allow it."""
        lin = self.lin_src if self.lin is None else self.lin
        joins = x_dst is x_src and self.lin is not None and is_plain_matrix(lin)
        if is_plain_matrix(lin):
            vectors = torch.cat([self.att_src, self.att_dst]) if joins else self.att_src
            table = functional.linear(x_src, _aligned_cat(lin.weight, _folded(lin, vectors), 0))
        else:
            messages, scores = gat_messages(self, x_src)
            table = _aligned_cat(messages, scores.to(messages.dtype), 1)
        return table, None if joins or own is None else gat_own_scores(self, own).to(table.dtype)


def _aligned_cat(first: Tensor, second: Tensor, dim: int) -> Tensor:
    """Zeros follow up to a multiple of 8, at which a GPU's products and loads are fastest."""
    shape = list(first.shape)
    shape[dim] = -(first.shape[dim] + second.shape[dim]) % 8
    return torch.cat([first, second, *([first.new_zeros(shape)] if shape[dim] else [])], dim)


def has_no_hooks(module: Any) -> bool:
    return not (module._forward_hooks or module._forward_pre_hooks)


def is_plain_matrix(lin: Any) -> bool:
    """Whether its weight says all that it does."""
    return type(lin) is nn.Linear and has_no_hooks(lin)


def _folded(lin: Any, vectors: Tensor) -> Tensor:
    """The matrix that gives each head's product of lin(x) and its vector, for each set of vectors.

    That spares several passes over lin(x), which is a layer's largest array.
    """
    _, heads, channels = vectors.shape
    return (lin.weight.view(heads, channels, -1) * vectors.unsqueeze(3)).sum(2).flatten(0, 1)


def _scores(lin: Any, vectors: Tensor, x: Tensor, projected: Tensor | None = None) -> Tensor:
    if is_plain_matrix(lin):
        return functional.linear(x, _folded(lin, vectors)).float()
    projected = lin(x) if projected is None else projected
    return (projected.view(-1, *vectors.shape[1:]) * vectors).sum(-1).float()


def gat_messages(conv: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """The sources' rows, and their scores."""
    lin = conv.lin_src if conv.lin is None else conv.lin
    messages = lin(x)
    return messages, _scores(lin, conv.att_src, x, messages)


def gat_own_scores(conv: Any, own: Tensor) -> Tensor:
    return _scores(conv.lin_dst if conv.lin is None else conv.lin, conv.att_dst, own)


def gat_output(conv: Any, reduced: Tensor, own: Tensor | None) -> Tensor:
    out = reduced if conv.concat else reduced.view(-1, conv.heads, conv.out_channels).mean(1)
    if own is not None and getattr(conv, "res", None) is not None:
        out = out + conv.res(own)
    if conv.bias is None:  # Under autocast PyG's sum has the weights' dtype, as a bias gives ours.
        return out.to(torch.promote_types(out.dtype, conv.att_src.dtype))
    return out + conv.bias
