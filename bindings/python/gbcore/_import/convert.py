"""One import, from its arguments to its manifest."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, FileFormatError, choice, encoded_path, integer
from .._frameworks import unwrapped
from .._manifest import ID_FILES, Manifest, file_of
from .budget import Budget
from .chunk import Chunk, Rows, Wanted
from .csc import CscBuilder
from .graphbolt import open_graphbolt
from .node_map import NodeMap
from .ogb import find_raw, open_ogb
from .scipy_npz import is_matrix, open_matrix
from .source import Source
from .staging import Staging, staging
from .tables import Reader, is_path, kind_of, true_places
from .text import Dialect
from .writer import NpyWriter

_WEIGHTS = "edge_weight"
_MAX_NODES = 2**40
# Ids this sparse would make an indptr far larger than the edges.
_FREE_NODES, _NODES_PER_EDGE = 1 << 24, 16


@dataclass(frozen=True)
class Request:
    """The arguments of `import_dataset`."""

    source: Any
    folder: Any
    features: Mapping[str, Any] | None
    edge_features: Mapping[str, Any] | None
    splits: Mapping[str, Any] | None
    ids: str
    nodes: Any
    num_nodes: int | None
    add_reverse: bool
    columns: Sequence[str | int] | None
    delimiter: str | None
    header: bool | None
    comments: str | None
    encoding: str
    memory_bytes: int
    overwrite: bool
    progress: bool

    def __post_init__(self) -> None:
        mapped = choice("ids", self.ids, ID_FILES)
        if self.columns is not None and (
            isinstance(self.columns, str) or len(self.columns) not in (2, 3)
        ):
            raise ArgumentError(
                "columns must list the source, the destination and at most a weight"
            )
        if self.nodes is not None and not mapped:
            raise ArgumentError("--nodes needs --ids sparse or --ids string")
        if mapped and self.num_nodes is not None:
            raise ArgumentError(
                "--num-nodes does not apply to mapped ids: list the nodes with --nodes"
            )
        if mapped and self.features and self.nodes is None:
            raise ArgumentError(
                "with mapped ids, features need --nodes, which lists the id of each row"
            )


def _open_described(given: Any, reader: Reader) -> Source | None:
    """A source that says how many nodes it has. None for a plain list of edges."""
    if type(given).__module__.startswith("torch_geometric") or hasattr(given, "edge_stores"):
        from .pyg_data import open_data

        return open_data(given, reader)
    if not is_path(given):
        if not hasattr(given, "shape") or hasattr(given, "tocoo"):
            raise ArgumentError(
                f"source is a {type(given).__name__}, but must be a path, an array or a Data"
            )
        return None
    path = Path(os.fsdecode(encoded_path(given)))
    if path.is_dir():
        if (path / "metadata.yaml").exists():
            return open_graphbolt(path / "metadata.yaml", reader)
        if raw := find_raw(path):
            return open_ogb(raw, reader)
        raise FileFormatError(
            f"{path} has neither GraphBolt's metadata.yaml nor OGB's edge.csv.gz or data.npz"
        )
    if path.suffix.lower() in (".yaml", ".yml"):
        return open_graphbolt(path, reader)
    if kind_of(str(path)) == "zip" and is_matrix(str(path)):
        return open_matrix(str(path), reader.budget)
    return None


def _open_source(request: Request, reader: Reader) -> Source:
    given = unwrapped(request.source, "source")
    source = _open_described(given, reader)
    if source is None:
        edges = reader.edges(given, Wanted(2, request.ids == "string", request.columns))
        source = Source(
            os.fsdecode(given) if is_path(given) else "source", edges, request.num_nodes
        )
    elif (
        request.ids != "dense"
        or request.columns is not None
        or request.num_nodes not in (None, source.num_nodes)
    ):
        raise ArgumentError(
            f"{source.name} numbers its own nodes, so --ids, --columns and --num-nodes do not apply"
        )
    if source.num_nodes is not None:
        source.num_nodes = integer("the number of nodes", source.num_nodes, 0, _MAX_NODES)
    for kind in ("features", "edge_features"):
        for name, table in _named(request, kind, getattr(source, kind)):
            getattr(source, kind)[name] = reader.rows(table, f"{kind}[{name!r}]")
    return source


def _named(request: Request, kind: str, taken: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    named = getattr(request, kind)
    if not isinstance(named, Mapping | None):
        raise ArgumentError(f"{kind} must map names to paths or arrays")
    for name, given in (named or {}).items():
        if not isinstance(name, str) or not name or name in taken:
            raise ArgumentError(
                f"{kind} has the name {name!r}, which is empty, not text, or the source's own"
            )
        yield name, given


class _Conversion:
    def __init__(self, request: Request, reader: Reader, source: Source, stage: Staging) -> None:
        self._request, self._reader, self._source, self._stage = request, reader, source, stage
        self._strings = request.ids == "string"
        self._map = (
            None if request.ids == "dense" else NodeMap(request.ids, stage.built, reader.budget)
        )
        self._num_nodes = source.num_nodes
        self._files: dict[str, dict[str, NpyWriter]] = {
            "features": {},
            "edge_features": {},
            "splits": {},
        }

    def _create(self, kind: str, name: str) -> NpyWriter:
        if name in self._files[kind]:
            raise ArgumentError(f"{kind} has the name {name!r}, which is the source's own")
        self._files[kind][name] = NpyWriter(self._stage.built / file_of(kind, name))
        return self._files[kind][name]

    def _copy(self, kind: str, name: str, pieces: Rows) -> int:
        file = self._create(kind, name)
        for rows in pieces:
            file.append(rows, repr(name))
        return file.rows

    def _numbered(self, chunks: Iterator[Chunk], unknown: str | None) -> Iterator[Chunk]:
        if self._map is not None:
            yield from self._map.translate(chunks, unknown)
            return
        limit = _MAX_NODES if self._num_nodes is None else self._num_nodes
        outside = (
            "is too large"
            if self._num_nodes is None
            else f"is outside the {limit} nodes, numbered from 0"
        )
        for chunk in chunks:
            for ids in chunk.ids:
                chunk.require(ids >= 0, ids, "is negative; to map such ids, pass --ids sparse")
                chunk.require(ids < limit, ids, f"{outside}; to map such ids, pass --ids sparse")
            yield chunk

    def _read_nodes(self) -> None:
        """Before the edges, so that an id without a row is caught at its line."""
        if self._map is not None and self._request.nodes is not None:
            self._map.list_nodes(self._reader.nodes(self._request.nodes, "nodes", self._strings))
            self._num_nodes = len(self._map)
        for name, pieces in self._source.features.items():
            rows = self._copy("features", name, pieces)
            if self._num_nodes not in (None, rows):
                raise FileFormatError(
                    f"the feature {name!r} has {rows} rows, but there are {self._num_nodes} nodes"
                )
            self._num_nodes = rows

    def _read_edges(self, csc: CscBuilder) -> int:
        """Returns the number of nodes."""
        source, weights = self._source, None
        unknown = None if self._request.nodes is None else "is not listed in --nodes"
        for chunk in self._numbered(source.edges, unknown):
            csc.add(*chunk.ids)
            if chunk.weights is not None:
                weights = weights or self._create("edge_features", _WEIGHTS)
                weights.append(chunk.weights, "the weight")
        if source.num_edges not in (None, csc.num_edges):
            raise FileFormatError(
                f"{source.name} has {csc.num_edges} edges, but says that it has {source.num_edges}"
            )
        if self._num_nodes is not None:
            return self._num_nodes
        if csc.num_edges == 0:
            raise FileFormatError(
                f"{source.name} has no edges; for a graph without any, pass --num-nodes"
            )
        if csc.largest_id >= _FREE_NODES + _NODES_PER_EDGE * csc.num_edges:
            raise FileFormatError(
                f"{source.name} has the id {csc.largest_id}, but only {csc.num_edges} edges: "
                "pass --ids sparse, or --num-nodes if there really are so many"
            )
        return csc.largest_id + 1

    def _read_edge_features(self, edges: int) -> None:
        for name, pieces in self._source.edge_features.items():
            if (rows := self._copy("edge_features", name, pieces)) != edges:
                raise FileFormatError(
                    f"the edge feature {name!r} has {rows} rows, but there are {edges} edges"
                )
        for file in self._files["edge_features"].values() if self._request.add_reverse else ():
            step = self._reader.budget.piece(2 * file.row_bytes)
            for first in range(0, edges, step):
                file.append(file.read(first, min(first + step, edges)))

    def _open_split(self, name: str, given: Any) -> Rows:
        shown = f"splits[{name!r}]"
        if mask := self._reader.mask(given, shown):
            if self._map is not None and self._request.nodes is None:
                raise ArgumentError(f"with mapped ids, the mask {name!r} needs --nodes")
            return self._masked_nodes(name, mask)
        chunks = self._numbered(self._reader.nodes(given, shown, self._strings), "is not a node")
        return (chunk.ids[0] for chunk in chunks)

    def _masked_nodes(self, name: str, mask: Rows) -> Rows:
        if (entries := (yield from true_places(mask))) != self._num_nodes:
            raise FileFormatError(
                f"the mask {name!r} has {entries} entries, but there are {self._num_nodes} nodes"
            )

    def run(self) -> Manifest:
        source, request = self._source, self._request
        splits = source.splits | {
            name: self._open_split(name, given)
            for name, given in _named(request, "splits", source.splits)
        }
        csc = CscBuilder(self._stage.spare, self._reader.budget)
        self._read_nodes()
        self._num_nodes = nodes = self._read_edges(csc)
        self._read_edge_features(csc.num_edges)
        for name, pieces in splits.items():
            self._copy("splits", name, pieces)
        csc.write(self._stage.built, nodes, bool(request.add_reverse))
        if self._map is not None:
            self._map.finish()
        for named in self._files.values():
            for file in named.values():
                file.finish()
        names = {kind: list(named) for kind, named in self._files.items()}
        return Manifest(
            nodes, csc.num_edges * (1 + bool(request.add_reverse)), request.ids, **names
        )


def convert(request: Request) -> None:
    dialect = Dialect(request.delimiter, request.header, request.comments, request.encoding)
    reader = Reader(dialect, Budget(request.memory_bytes, request.progress))
    source = _open_source(request, reader)
    with staging(Path(os.fsdecode(encoded_path(request.folder))), request.overwrite) as stage:
        stage.commit(_Conversion(request, reader, source, stage).run())
