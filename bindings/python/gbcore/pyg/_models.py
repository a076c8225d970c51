"""PyG's GraphSAGE and GAT, on gbcore's layers."""

from itertools import accumulate
from typing import Any, Optional

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.nn.models.basic_gnn import BasicGNN
from torch_geometric.typing import OptTensor

from .._errors import ArgumentError, warn_caller
from .._sorted_edges import is_marked_padded, is_marked_sorted
from ._convs import GATConv, SAGEConv, has_no_hooks, require_tensors

# `to_hetero` traces `forward`, and fails if its annotations have two different unions with `|`.
Counts = list[int] | None
_OURS = {nn.SAGEConv: SAGEConv, nn.GATConv: GATConv}


def _adopted(conv: Any) -> Any:
    """Making it anew would draw other initial weights than PyG does from the same seed."""
    conv.__class__ = _OURS.get(type(conv), type(conv))
    return conv


def treats_rows_alone(norm: Any) -> bool:
    if isinstance(norm, nn.LayerNorm):
        return bool(norm.mode == "node")
    inner = norm.module if isinstance(norm, nn.BatchNorm) else norm
    if isinstance(inner, torch.nn.BatchNorm1d):
        return bool(not inner.training and inner.track_running_stats)
    return isinstance(norm, (torch.nn.Identity, torch.nn.LayerNorm))


def _is_watched(module: Any) -> bool:
    return bool(not has_no_hooks(module) or module._backward_hooks or module._backward_pre_hooks)


def _needs_a_look(edge_index: Tensor) -> bool:
    """A loader's own edges do not, and those of a traced or captured step cannot have one."""
    if torch.compiler.is_compiling() or is_marked_sorted(edge_index):
        return False
    if edge_index.is_cuda:
        return not torch.cuda.is_current_stream_capturing()
    return bool(edge_index.is_cpu)


def between_layers(model: Any, layer: int, x: Tensor) -> Tensor:
    if model.act is not None and model.act_first:
        x = model.act(x)
    x = model.norms[layer](x)
    if model.act is not None and not model.act_first:
        x = model.act(x)
    return model.dropout(x)


class _Model(BasicGNN):  # type: ignore[misc]
    def _may_skip_rows(self, x: Any, edge_index: Any, nodes: Any, edges: Any) -> bool:
        # Under `to_hetero` the arguments are neither tensors nor lists.
        return (
            isinstance(x, Tensor)
            and isinstance(edge_index, Tensor)
            and x.dim() == 2
            and isinstance(nodes, list)
            and isinstance(edges, list)
            and self.jk_mode is None
            and all(isinstance(conv, (SAGEConv, GATConv)) for conv in self.convs)
            and all(treats_rows_alone(norm) for norm in self.norms)
        )

    def _may_leave_relu_to(self, conv: Any) -> bool:
        """It commutes with dropout, so only a hook could tell."""
        return (
            type(conv) is SAGEConv
            and not self.act_first
            and type(act := self.act) is torch.nn.ReLU
            and type(dropout := self.dropout) is torch.nn.Dropout
            and not any(map(_is_watched, (conv, act, dropout)))
        )

    def _mismatch(self, edge_index: Tensor, nodes: list[int], edges: list[int]) -> str | None:
        """Trimming drops the last edges, so none of a hop's may end at a node of an earlier hop."""
        if (count := edge_index.shape[-1]) != sum(edges):
            return f"has {count} edges, but the counts per hop add up to {sum(edges)}"
        if len(edges) > 1 and _needs_a_look(edge_index):
            ends = edge_index[int(self.convs[0].flow == "source_to_target")]
            for hop, first in zip(ends.split(edges)[1:], accumulate(nodes), strict=False):
                if (hop < first).any():
                    return "is not in the order of the counts per hop"
        return None

    def _check_hops(self, edge_index: Any, nodes: Any, edges: Any) -> None:
        """With one hop too few, PyG trims all edges from the last layer. With fewer, it fails."""
        if not (isinstance(nodes, list) and isinstance(edges, list)):
            return
        if isinstance(edge_index, Tensor) and (cause := self._mismatch(edge_index, nodes, edges)):
            raise ArgumentError(
                f"edge_index {cause}: they hold only for a batch's own edges, so leave them out "
                "after dropping, adding or reordering any"
            )
        layers, hops = len(self.convs), min(len(nodes), len(edges))
        if layers <= max(hops, 1):
            return
        cause = f"the model has {layers} layers, but the counts per hop cover {hops}"
        cure = (
            "give num_neighbors an entry for each layer, or leave out num_sampled_nodes_per_hop "
            "and num_sampled_edges_per_hop"
        )
        if layers > hops + 1:
            raise ArgumentError(f"{cause}: {cure}")
        if not torch.compiler.is_compiling():
            warn_caller(UserWarning(f"{cause}, so its last layer gets no edges: {cure}"))

    def _warn_of_padding(self, edge_index: Any) -> None:
        if torch.compiler.is_compiling() or not isinstance(edge_index, Tensor):
            return
        if is_marked_padded(edge_index) and not all(map(treats_rows_alone, self.norms)):
            warn_caller(
                UserWarning(
                    "this model's norm mixes rows, so padding changes its outputs: drop pad=True, "
                    "or use norm='layer_norm' with norm_kwargs={'mode': 'node'}"
                )
            )

    def forward(
        self,
        x: Tensor,
        edge_index: Any,
        edge_weight: OptTensor = None,
        edge_attr: OptTensor = None,
        batch: OptTensor = None,
        batch_size: Optional[int] = None,  # noqa: UP045
        num_sampled_nodes_per_hop: Counts = None,
        num_sampled_edges_per_hop: Counts = None,
    ) -> Tensor:
        """PyG trims a layer's input. This also leaves out the rows that the next would trim."""
        nodes: Any = num_sampled_nodes_per_hop
        edges: Any = num_sampled_edges_per_hop
        require_tensors(x, edge_index)
        if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
            nodes = edges = None  # PyG cannot trim such a matrix.
        self._check_hops(edge_index, nodes, edges)
        if not self._may_skip_rows(x, edge_index, nodes, edges) or edge_attr is not None:
            self._warn_of_padding(edge_index)
            return BasicGNN.forward(
                self, x, edge_index, edge_weight, edge_attr, batch, batch_size, nodes, edges
            )
        convs = list(self.convs)
        options: dict[str, bool] = {}
        for layer, conv in enumerate(convs[:-1]):
            x = conv(x, edge_index, rows=x.shape[0] - nodes[-1 - layer], **options)
            options = {"relu_input": True} if self._may_leave_relu_to(convs[layer + 1]) else {}
            x = self.dropout(self.norms[layer](x)) if options else between_layers(self, layer, x)
            edge_index = edge_index[:, : edge_index.shape[1] - edges[-1 - layer]]
        return convs[-1](x, edge_index, **options)


class GraphSAGE(_Model, nn.GraphSAGE):  # type: ignore[misc]
    """As PyG's. Given a batch's counts per hop, it computes only what later layers need."""

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> Any:
        return _adopted(super().init_conv(in_channels, out_channels, **kwargs))


class GAT(_Model, nn.GAT):  # type: ignore[misc]
    """As PyG's. Given a batch's counts per hop, it computes only what later layers need."""

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> Any:
        return _adopted(super().init_conv(in_channels, out_channels, **kwargs))
