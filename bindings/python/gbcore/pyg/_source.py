"""A PyG `Data` or a gbcore dataset, as a graph and the attributes of its nodes and edges."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from .._dataset import Dataset
from .._errors import ArgumentError
from .._features import FeatureStore
from .._graph import Graph, indptr_to_coo
from .._types import DTYPE_CODES, NUMPY_CODES


@dataclass(frozen=True, eq=False)
class Attribute:
    name: str
    value: Any
    per_edge: bool
    axis: int = 0  # along which it has an entry for each node or edge

    def is_table(self, device: Any) -> bool:
        """Whether the native loader can fetch its rows for that device."""
        value = self.value
        if isinstance(value, FeatureStore):
            return True
        if isinstance(value, np.ndarray):
            return self.axis == 0 and value.dtype in NUMPY_CODES
        return (
            torch.is_tensor(value)
            and self.axis == 0
            and value.layout == torch.strided
            and str(value.dtype).removeprefix("torch.") in DTYPE_CODES
            and not value.requires_grad
            and (value.is_cpu or value.device == device)
        )

    def take(self, ids: Any) -> Any:
        """The entries of these ids, on the caller's thread."""
        value = self.value
        if isinstance(value, FeatureStore):
            return value.read(ids)
        if torch.is_tensor(value):
            return value.index_select(self.axis, ids.to(value.device))
        if isinstance(value, np.ndarray):
            rows = value.take(ids.cpu().numpy(), self.axis)
            return torch.from_numpy(rows) if rows.dtype in NUMPY_CODES else rows
        if isinstance(value, list | tuple):
            return [value[id_] for id_ in ids.tolist()]
        return value[ids.to(value.device)]  # a TensorFrame


def require_homogeneous(data: Any) -> None:
    if not isinstance(data, Data | Dataset):
        raise ArgumentError(
            f"data is a {type(data).__name__}, but must be a Data or a gbcore dataset: "
            "heterogeneous and temporal graphs and remote stores are not supported"
        )
    for name in ("adj", "adj_t"):
        if isinstance(data, Data) and name in data:
            raise ArgumentError(f"data.{name} is not supported: give the edges as data.edge_index")


def edges_of(data: Any) -> Any:
    """`edge_index`, whose column e is the edge with id e."""
    if isinstance(data, Data):
        edges = data.edge_index
        if edges is None:
            return torch.empty((2, 0), dtype=torch.int64)
        if edges.dim() != 2 or len(edges) != 2:
            raise ArgumentError(f"edge_index has shape {tuple(edges.shape)}, but must be (2, n)")
        return edges.as_tensor() if hasattr(edges, "as_tensor") else edges
    graph = data.graph
    pairs = np.empty((2, graph.num_edges), np.int64)
    pairs[0, graph.edge_ids] = graph.indices
    pairs[1, graph.edge_ids] = indptr_to_coo(graph.indptr)
    return torch.from_numpy(pairs)


def graph_of(data: Any) -> Graph:
    if isinstance(data, Dataset):
        return data.graph
    return Graph.from_edges(*edges_of(data), num_nodes=data.num_nodes or 0)


def attributes_of(data: Any) -> list[Attribute]:
    if isinstance(data, Dataset):
        kinds = ((False, data.features), (True, data.edge_features))
        return [
            Attribute(name, value, per_edge)
            for per_edge, named in kinds
            for name, value in named.items()
        ]
    found = []
    for name, value in data.items():
        if name != "edge_index" and (data.is_node_attr(name) or data.is_edge_attr(name)):
            axis = data.__cat_dim__(name, value) % getattr(value, "ndim", 1)
            found.append(Attribute(name, value, data.is_edge_attr(name), axis))
    return found


def weights_of(data: Any, graph: Graph, name: str) -> Any:
    """The edge attribute as floats in CSC order."""
    weights = (
        data.edge_features.get(name) if isinstance(data, Dataset) else getattr(data, name, None)
    )
    if weights is None:
        raise ArgumentError(f"weight_attr = {name!r}, but the data has no such edge attribute")
    weights = torch.as_tensor(weights[:]).detach()
    if len(weights) != graph.num_edges or weights.numel() != graph.num_edges:
        raise ArgumentError(
            f"weight_attr = {name!r} has shape {tuple(weights.shape)}, "
            f"but needs one weight for each of the {graph.num_edges} edges"
        )
    ordered = weights.reshape(-1)[as_tensor(graph.edge_ids).to(weights.device)]
    return ordered if ordered.dtype == torch.float64 else ordered.float()


def blank_batch(data: Any) -> Any:
    """A batch that has only what belongs to the whole graph yet."""
    return Data() if isinstance(data, Dataset) else copy.copy(data)


def as_tensor(values: Any) -> Any:
    """Copies what is not a tensor: PyTorch cannot borrow a read-only array."""
    if torch.is_tensor(values):
        return values
    return (
        torch.from_numpy(np.array(values))
        if len(values)
        else torch.empty(np.shape(values), dtype=torch.int64)
    )
