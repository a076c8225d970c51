"""A PyG `Data` or `HeteroData` in memory."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from .._errors import ArgumentError
from .._features import FeatureStore
from .._manifest import TIME
from ..pyg._source import attributes_of, num_nodes_of
from .alignment import Feature
from .arrays import ArrayTable, HeldArray, edge_index
from .attaching import Attacher
from .source import EdgeSet, Nodes, Part, Source
from .splits import add_split
from .table import note
from .values import Times


def _add_attribute(attacher: Attacher, part: Part, name: str, value: Any) -> bool:
    if (
        name == TIME
        and isinstance(value, np.ndarray)
        and value.dtype.kind == "M"
        and value.ndim == 1
    ):
        opener = attacher.opener
        table = opener.use(
            ArrayTable(HeldArray(value, f"the time of the {part}"), opener.work.budget)
        )
        part.add("features", TIME, Feature(Times(table, 0, opener.dialect, opener.work)))
        part.timed = True
        return True
    if not (
        hasattr(value, "detach")
        or isinstance(value, FeatureStore)
        or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")
    ):
        return False
    attacher.add_feature(part, name, value)
    array = HeldArray(value, name)
    if (
        name.endswith("_mask")
        and isinstance(part, Nodes)
        and array.dtype == bool
        and len(array.shape) == 1
    ):
        add_split(attacher, part, name.removesuffix("_mask"), value)
    if name == TIME and array.dtype.kind == "i" and len(array.shape) == 1:
        part.timed = True
    elif name == TIME:
        note(
            f"the time of the {part} is only a feature: to sample by it, make it a vector of int64"
        )
    return True


def _read_edges(attacher: Attacher, edges: EdgeSet, store: Any) -> None:
    for name in ("adj", "adj_t"):
        if name in store:
            raise ArgumentError(f"data.{name} is not supported: give the edges as data.edge_index")
    pairs = store.edge_index if "edge_index" in store else torch.empty((2, 0), dtype=torch.int64)
    opener = attacher.opener
    table = edge_index(HeldArray(pairs, f"the edge_index of the {edges}"), opener.work.budget)
    edges.read_ends(opener.use(table), 0, 1, opener.work)


def _plain(data: Any, attacher: Attacher) -> tuple[Source, list[Any]]:
    source = Source.plain("the data", Nodes(count=num_nodes_of(data)))
    _read_edges(attacher, source.edges[0], data)
    kept = {"edge_index", "num_nodes"}
    for attribute in attributes_of(data):
        part = source.edges[0] if attribute.per_edge else source.nodes[0]
        if attribute.axis == 0 and _add_attribute(attacher, part, attribute.name, attribute.value):
            kept.add(attribute.name)
    return source, sorted(set(data.keys()) - kept)


def _add_store(attacher: Attacher, part: Part, count: int | None, store: Any) -> list[str]:
    """Returns the names of the attributes that are left out."""
    left_out = []
    for name, value in store.items():
        if name in ("edge_index", "num_nodes"):
            continue
        # Labelled pairs are not edges, however many they are.
        per_row = tuple(getattr(value, "shape", ()))[:1] == (count,) and name != "edge_label_index"
        if not (per_row and _add_attribute(attacher, part, name, value)):
            left_out.append(name)
    return left_out


def _typed(data: Any, attacher: Attacher) -> tuple[Source, list[Any]]:
    source, left_out = Source("the data", [], []), sorted(data._global_store.keys())
    ends = [name for relation in data.edge_types for name in relation[::2]]
    for name in dict.fromkeys([*data.node_types, *ends]):
        store = data[name].to_dict() if name in data.node_types else {}
        source.nodes.append(nodes := Nodes(type=name))
        if store:
            nodes.count = num_nodes_of(Data(**store)) or store.get("num_nodes")
        left_out += [(name, each) for each in _add_store(attacher, nodes, nodes.count, store)]
    for relation in data.edge_types:
        _read_edges(attacher, edges := source.add_relation(relation), store := data[relation])
        count = store.edge_index.shape[1] if "edge_index" in store else 0
        left_out += [(relation, each) for each in _add_store(attacher, edges, count, store)]
    return source, left_out


def open_data(data: Any, attacher: Attacher) -> Source:
    if not isinstance(data, Data | HeteroData):
        raise ArgumentError(
            f"source is a {type(data).__name__}, but must be a Data or a HeteroData"
        )
    source, left_out = (_typed if isinstance(data, HeteroData) else _plain)(data, attacher)
    if left_out:
        note(f"{left_out} are left out: they are not a row of numbers for each node or edge")
    return source
