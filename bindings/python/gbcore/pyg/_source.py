"""A PyG `Data` or a gbcore dataset, as a graph and the attributes of its nodes and edges."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .._dataset import Dataset
from .._edges import pairs_by_id
from .._errors import ArgumentError
from .._features import FeatureStore
from .._frameworks import unwrapped
from .._graph import Graph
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


def edges_of(data: Data | Dataset) -> Tensor:
    """`edge_index`, in the order of the edges' ids."""
    if isinstance(data, Dataset):
        return torch.from_numpy(pairs_by_id(data.graph))
    if data.edge_index is None:
        return torch.empty((2, 0), dtype=torch.int64)
    edges = as_tensor(data.edge_index, "edge_index")
    if edges.dim() != 2 or len(edges) != 2:
        raise ArgumentError(f"edge_index has shape {tuple(edges.shape)}, but must be (2, n)")
    return edges


def _is_foreign_array(value: Any) -> bool:
    """Whether it is an array of CuPy, JAX, gbcore or the like."""
    known = torch.is_tensor(value) or isinstance(value, np.ndarray)
    return not known and hasattr(value, "__dlpack__") and hasattr(value, "shape")


def _measurable(data: Data) -> Data:
    """PyG counts nodes and tells attributes apart only by tensors and NumPy arrays. So here each
    other table is an array of its shape, without memory."""
    shapes = {
        name: (len(value),) if isinstance(value, FeatureStore) else tuple(value.shape)
        for name, value in data.items()
        if isinstance(value, FeatureStore) or _is_foreign_array(value)
    }
    if shapes:
        data = copy.copy(data)
        for name, shape in shapes.items():
            data[name] = np.broadcast_to(0, shape)
    return data


def num_nodes_of(data: Data) -> int:
    return _measurable(data).num_nodes or 0


def graph_of(data: Data | Dataset) -> Graph:
    if isinstance(data, Dataset):
        return data.graph
    return Graph.from_edges(*edges_of(data), num_nodes=num_nodes_of(data))


def _readable(value: Any, name: str) -> Any:
    return torch.from_dlpack(value) if _is_foreign_array(value) else unwrapped(value, name)


def attributes_of(data: Data | Dataset) -> list[Attribute]:
    if isinstance(data, Dataset):
        kinds = ((False, data.features), (True, data.edge_features))
        return [
            Attribute(name, _readable(value, name), per_edge)
            for per_edge, named in kinds
            for name, value in named.items()
        ]
    found, sized = [], _measurable(data)
    for name, like in sized.items():
        if name != "edge_index" and (sized.is_node_attr(name) or sized.is_edge_attr(name)):
            axis = sized.__cat_dim__(name, like) % getattr(like, "ndim", 1)
            value = _readable(data[name], name)
            found.append(Attribute(name, value, sized.is_edge_attr(name), axis))
    return found


def weights_of(data: Data | Dataset, graph: Graph, name: str) -> Tensor:
    """The edge attribute as floats in CSC order."""
    given = data.edge_features.get(name) if isinstance(data, Dataset) else getattr(data, name, None)
    if given is None:
        raise ArgumentError(f"weight_attr = {name!r}, but the data has no such edge attribute")
    weights = as_tensor(given, name).detach()
    # Some of a dataset's edges still have their ids among all of them.
    of_all = isinstance(data, Dataset) and len(weights) == data._manifest.num_edges
    count = len(weights) if of_all else graph.num_edges
    if len(weights) != count or weights.numel() != count:
        raise ArgumentError(
            f"weight_attr = {name!r} has shape {tuple(weights.shape)}, "
            f"but needs one weight for each of the {count} edges"
        )
    ordered = weights.reshape(-1)
    if graph.edge_ids is not None:
        graph._require_rows_by_id({f"weight_attr = {name!r}": count})
        ordered = ordered[as_tensor(graph.edge_ids, "edge_ids").to(weights.device)]
    return ordered if ordered.dtype == torch.float64 else ordered.float()


def blank_batch(data: Any) -> Any:
    """A batch that has only what belongs to the whole graph yet."""
    return Data() if isinstance(data, Dataset) else copy.copy(data)


def as_tensor(values: Any, name: str) -> Tensor:
    """Copies what is not a tensor: PyTorch cannot borrow a read-only array."""
    if torch.is_tensor(values):
        return unwrapped(values, name)
    if isinstance(values, FeatureStore):
        return values.read(torch.arange(len(values), device="cpu"))
    if _is_foreign_array(values):
        return torch.from_dlpack(values)
    return (
        torch.from_numpy(np.array(values))
        if len(values)
        else torch.empty(np.shape(values), dtype=torch.int64)
    )
