"""Datasets: a folder of aligned .npy files and a manifest."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import (
    ArgumentError,
    FileFormatError,
    IdError,
    encoded_path,
    reporting_files,
)
from ._features import open_features
from ._graph import Graph
from ._manifest import GRAPH_FILES, ID_FILES, Manifest, file_of
from ._types import PathLike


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


class Names(Sequence[str]):
    """Each node's original string id, decoded when it is asked for."""

    def __init__(self, offsets: "NDArray[np.int64]", utf8: "NDArray[np.uint8]") -> None:
        self._offsets = offsets
        self._utf8 = utf8

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, nodes: Any) -> Any:
        """The name of a node, or a list for a slice or a vector of nodes."""
        if isinstance(nodes, slice):
            nodes = range(len(self))[nodes]
        elif hasattr(nodes, "tolist"):
            nodes = nodes.tolist()
        if isinstance(nodes, Iterable):
            return [self[node] for node in nodes]
        if not 0 <= operator.index(nodes) < len(self):
            raise IdError(f"node {nodes} is outside the graph, which has {len(self)} nodes")
        return self._utf8[self._offsets[nodes] : self._offsets[nodes + 1]].tobytes().decode()


class Dataset:
    """A graph with its features and splits, none of it loaded. `open_dataset` makes one.

    `features` and `edge_features` map names to stores; an entry may be replaced by an array or by
    another store. Edge features are indexed by `graph.edge_ids`, the edges' places in the source.
    """

    def __init__(self, folder: Path, store_options: Mapping[str, Any]) -> None:
        self._manifest = manifest = Manifest.read(folder)
        self.folder = folder = folder.absolute()
        sizes = (manifest.num_nodes + 1, manifest.num_edges, manifest.num_edges)
        indptr, indices, edge_ids = map(_mapped, (folder / name for name in GRAPH_FILES), sizes)
        self.graph = Graph(indptr, indices, edge_ids=edge_ids, validate=False)

        def stores(kind: str, rows: int) -> dict[str, Any]:
            paths = {name: folder / file_of(kind, name) for name in getattr(manifest, kind)}
            return {
                name: _require_rows(path, open_features(path, **store_options), rows)
                for name, path in paths.items()
            }

        self.features = stores("features", manifest.num_nodes)
        self.edge_features = stores("edge_features", manifest.num_edges)
        self._map_the_rest()

    def _map_the_rest(self) -> None:
        manifest, folder = self._manifest, self.folder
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
        by_path = ("splits", "node_ids", "_nodes_by_id")
        return {name: value for name, value in self.__dict__.items() if name not in by_path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._map_the_rest()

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

    def find_nodes(self, ids: Any) -> "NDArray[np.int64]":
        """The nodes that had these ids in the source. The first call loads the whole map."""
        if isinstance(ids, str):
            raise ArgumentError(f"ids must be a list, such as [{ids!r}]")
        try:
            wanted = ids.tolist() if hasattr(ids, "tolist") else ids
            return np.array([self._nodes_by_id[id_] for id_ in wanted], np.int64)
        except KeyError as error:
            raise IdError(f"no node has the id {error.args[0]!r}") from None


def open_dataset(folder: PathLike, **store_options: Any) -> Dataset:
    """Maps a dataset without loading or validating it again.

    The options of `open_features`, such as `cache_bytes`, apply to each of its stores.
    """
    return Dataset(Path(os.fsdecode(encoded_path(folder))), store_options)
