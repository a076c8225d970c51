"""Datasets: a folder of aligned .npy files and a manifest."""

import copy
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, overload
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from . import _capi as c
from ._call import ids_of, looks_like_mask, on_host, view_of
from ._edges import edge_ids_of, keeps_edge_ids, with_edges
from ._errors import (
    ArgumentError,
    FileFormatError,
    IdError,
    encoded_path,
    reporting_files,
)
from ._features import TUNING_OPTIONS, FeatureStore, open_features
from ._fixed import FixedOptions, passed_to
from ._frameworks import unwrapped
from ._graph import Graph
from ._manifest import GRAPH_FILES, ID_FILES, Manifest, file_of
from ._pickling import by_path
from ._types import ArrayLike, DeviceLike, PathLike

# For the stores of datasets: whether they are indexed by edge id, rather than by node.
IS_PER_EDGE: WeakKeyDictionary[FeatureStore, bool] = WeakKeyDictionary()


def _require_rows(path: Path, array: Any, rows: int | None) -> Any:
    if rows is not None and len(array) != rows:
        raise FileFormatError(f"{path} has {len(array)} rows, but the manifest implies {rows}")
    return array


def _mapped(path: Path, rows: int | None = None) -> "NDArray[Any]":
    header = _require_rows(path, open_features(path), rows)  # It names a truncated or foreign file.
    if 0 in header.shape:
        return np.empty(header.shape, header.dtype)
    with reporting_files():
        return np.load(path, mmap_mode="r")  # type: ignore[no-any-return]


def _edge_mask(edges: ArrayLike, lengths: set[int], kept: int) -> "NDArray[np.bool_]":
    count = max(lengths)
    view = view_of(edges, "edges", packed=True)
    if view.dtype == c.GB_BOOL:
        if len(view.shape) != 1 or view.rows not in lengths:
            why = (
                ": it is indexed by edge id, and edges keep their old ids in an edge_subgraph"
                if kept < count
                else ""
            )
            raise ArgumentError(f"edges has shape {view.shape}, but a mask needs ({count},){why}")
        return on_host(view)
    view = ids_of(edges, "edges")
    if looks_like_mask(view, *lengths, kept):
        raise ArgumentError(
            "edges has a 0 or 1 for each edge, which as ids would keep only the edges 0 and 1: "
            "pass a mask as bools, such as edges != 0"
        )
    ids, mask = on_host(view), np.zeros(count, bool)
    if len(outside := np.flatnonzero((ids < 0) | (ids >= count))):
        at = outside[0]
        raise IdError(f"edges[{at}] = {ids[at]} is outside the dataset, which has {count} edges")
    mask[ids] = True
    return mask


class Names(Sequence[str]):
    """Each node's original string id, decoded when it is asked for."""

    def __init__(self, offsets: "NDArray[np.int64]", utf8: "NDArray[np.uint8]") -> None:
        self._offsets = offsets
        self._utf8 = utf8

    def __reduce__(self) -> tuple[Any, ...]:
        return Names, (by_path(self._offsets), by_path(self._utf8))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, nodes: "int | np.integer[Any]") -> str: ...
    @overload
    def __getitem__(self, nodes: slice | ArrayLike) -> list[str]: ...
    def __getitem__(self, nodes: Any) -> Any:
        """The name of a node, or a list for a slice or a vector of nodes."""
        if isinstance(nodes, slice):
            nodes = range(len(self))[nodes]
        elif hasattr(nodes, "tolist"):
            nodes = unwrapped(nodes, "nodes").tolist()
        if isinstance(nodes, Iterable):
            return [self[node] for node in nodes]
        if not 0 <= operator.index(nodes) < len(self):
            raise IdError(f"node {nodes} is outside the graph, which has {len(self)} nodes")
        return self._utf8[self._offsets[nodes] : self._offsets[nodes + 1]].tobytes().decode()


class Dataset(FixedOptions):
    """A graph with its features and splits, none of it loaded. `open_dataset` makes one.

    `features` and `edge_features` map names to stores; an entry may be replaced by an array or by
    another store. Edge features are indexed by `graph.edge_ids`, the edges' places in the source.
    """

    _FIXED = passed_to("open_dataset", TUNING_OPTIONS) | passed_to("the loader", "transform")

    def __init__(self, folder: Path, store_options: Mapping[str, Any]) -> None:
        self._manifest = manifest = Manifest.read(folder)
        self.folder = folder = folder.absolute()
        self._map_arrays()
        self._graph = self._stored_graph

        def stores(kind: str, rows: int) -> dict[str, Any]:
            paths = {name: folder / file_of(kind, name) for name in getattr(manifest, kind)}
            return {
                name: _require_rows(path, open_features(path, **store_options), rows)
                for name, path in paths.items()
            }

        self.features = stores("features", manifest.num_nodes)
        self.edge_features = stores("edge_features", manifest.num_edges)
        self._mark_stores()

    def _mark_stores(self) -> None:
        for per_edge, named in ((False, self.features), (True, self.edge_features)):
            for store in named.values():
                if isinstance(store, FeatureStore):
                    IS_PER_EDGE[store] = per_edge

    def _map_arrays(self) -> None:
        manifest, folder = self._manifest, self.folder
        sizes = (manifest.num_nodes + 1, manifest.num_edges, manifest.num_edges)
        indptr, indices, edge_ids = map(_mapped, (folder / name for name in GRAPH_FILES), sizes)
        self._stored_graph = Graph(indptr, indices, edge_ids=edge_ids, validate=False)
        self.splits = {name: _mapped(folder / file_of("splits", name)) for name in manifest.splits}
        paths = [folder / name for name in ID_FILES[manifest.ids]]
        # Each node's id in the source, or None if nodes kept their numbers.
        self.node_ids: NDArray[np.int64] | Names | None = None
        if manifest.ids == "sparse":
            self.node_ids = _mapped(paths[0], manifest.num_nodes)
        elif manifest.ids == "string":
            offsets = _mapped(paths[0], manifest.num_nodes + 1)
            self.node_ids = Names(offsets, _mapped(paths[1], int(offsets[-1])))

    def __getstate__(self) -> dict[str, Any]:
        # Stores go first: a replaced one raises before a replaced graph is copied by value.
        state: dict[str, Any] = dict.fromkeys(("features", "edge_features")) | self.__dict__
        state.pop("_nodes_by_id", None)
        state["splits"] = {name: by_path(split) for name, split in self.splits.items()}
        state["node_ids"] = by_path(self.node_ids)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._mark_stores()
        if "graph" in state:  # The first release pickled the graph so, and no other arrays.
            self._graph = self.__dict__.pop("graph")
            self._map_arrays()

    def __copy__(self) -> "Dataset":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, splits=dict(self.splits))
        return twin

    @property
    def graph(self) -> Graph:
        """It may be replaced, as by `graph.pin()`, unless that gives edges others' features."""
        return self._graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise ArgumentError(f"graph must be a Graph, not {type(graph).__name__}")
        stored = self._stored_graph
        by_id = [name for name, rows in self.edge_features.items() if len(rows) == stored.num_edges]
        if by_id and not keeps_edge_ids(graph, stored):
            raise ArgumentError(
                f"the new graph numbers its edges differently, so the edge features {by_id} would "
                "be those of other edges: use dataset.edge_subgraph(edges) to keep some of the "
                "edges, or first remove those entries from dataset.edge_features"
            )
        self._graph = graph

    def edge_subgraph(self, edges: ArrayLike) -> "Dataset":
        """The dataset with all its nodes but only `edges`: edge ids, or a bool for each edge id.

        Edges keep their ids, and so their features. The new graph is in host memory; the stores
        are shared.
        """
        largest = int(edge_ids_of(self._graph).max(initial=-1))
        # The ids are the source's, unless the graph has been replaced by an unrelated one.
        lengths = {max(self._manifest.num_edges, largest + 1), largest + 1}
        wanted = _edge_mask(edges, lengths, self.num_edges)
        part = copy.copy(self)
        part._graph = with_edges(self._graph, wanted)
        part.features, part.edge_features = dict(self.features), dict(self.edge_features)
        return part

    @property
    def num_nodes(self) -> int:
        return self.graph.num_nodes

    @property
    def num_edges(self) -> int:
        return self.graph.num_edges

    def __repr__(self) -> str:
        size = f"{self.num_nodes} nodes, {self.num_edges} edges"
        return f"<gbcore.Dataset: {str(self.folder)!r}, {size}>"

    @cached_property
    def _nodes_by_id(self) -> dict[Any, int]:
        if self.node_ids is None:
            raise ArgumentError("the dataset has no map of ids: its nodes kept their numbers")
        ids = self.node_ids if isinstance(self.node_ids, Names) else self.node_ids.tolist()
        return {id_: node for node, id_ in enumerate(ids)}

    def find_nodes(self, ids: Iterable[str] | Iterable[int]) -> "NDArray[np.int64]":
        """The nodes that had these ids in the source. The first call loads the whole map."""
        if isinstance(ids, str):
            raise ArgumentError(f"ids must be a list, such as [{ids!r}]")
        try:
            wanted = unwrapped(ids, "ids").tolist() if hasattr(ids, "tolist") else ids
            return np.array([self._nodes_by_id[id_] for id_ in wanted], np.int64)
        except KeyError as error:
            raise IdError(f"no node has the id {error.args[0]!r}") from None


def open_dataset(
    folder: PathLike,
    *,
    direct: bool | None = None,
    engine: str | None = None,
    threads: int | None = None,
    cache_bytes: int = 0,
    shared_cache: bool | None = None,
    gpu_cache_bytes: int = 0,
    gpu_cache_device: DeviceLike = "cuda",
    queue_depth: int | None = None,
    merge_gap: int | None = None,
) -> Dataset:
    """Maps a dataset without loading or validating it again.

    The options are those of `open_features`, and apply to each of its stores.
    """
    store_options = {name: value for name, value in locals().items() if name != "folder"}
    return Dataset(Path(os.fsdecode(encoded_path(folder))), store_options)
