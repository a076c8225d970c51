"""The files of a dataset, and the manifest that lists them."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ._errors import ArgumentError, FileFormatError, reporting_files
from ._schema import Relation

MANIFEST = "manifest.json"
_FORMAT = "gbcore-dataset"
_MAX_MANIFEST_BYTES = 1 << 20
GRAPH_FILES = ("indptr.npy", "indices.npy", "edge_ids.npy", "csc_time.npy")
ID_FILES = {
    "dense": (),
    "sparse": ("node_ids.npy",),
    "string": ("name_offsets.npy", "name_bytes.npy"),
}
TIME = "time"  # the feature that holds the times of nodes or edges
TIME_UNITS = (None, "D", "s", "ms", "us", "ns")


@dataclass
class NodeEntry:
    type: str | None  # None in a plain graph
    count: int
    ids: str = "dense"
    timed: bool = False
    features: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)

    @property
    def key(self) -> Any:
        return self.type


@dataclass
class EdgeEntry:
    relation: Relation | None
    count: int
    timed: bool = False  # by times of their own
    features: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)

    @property
    def key(self) -> Any:
        return self.relation


Entry = NodeEntry | EdgeEntry


def _is_list_of_text(names: Any) -> bool:
    return type(names) in (list, tuple) and all(type(name) is str for name in names)


@dataclass
class Manifest:
    nodes: list[NodeEntry]
    edges: list[EdgeEntry]
    time_unit: str | None = None

    def __post_init__(self) -> None:
        self._nodes = {entry.type: entry for entry in self.nodes}
        self._prefixes = {entry.key: f"nodes{number}." for number, entry in enumerate(self.nodes)}
        self._prefixes |= {entry.key: f"edges{number}." for number, entry in enumerate(self.edges)}
        self._prefixes[None] = ""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release pickled the fields of version 1.
        self.__dict__.update(state if "nodes" in state else vars(_of_version_1(**state)))

    @property
    def typed(self) -> bool:
        return None not in self._nodes

    @property
    def timed(self) -> bool:
        return any(entry.timed for entry in self.entries())

    @property
    def num_edges(self) -> int:
        return sum(entry.count for entry in self.edges)

    def entries(self) -> list[Entry]:
        return [*self.nodes, *self.edges]

    def ends(self, edges: EdgeEntry) -> tuple[NodeEntry, NodeEntry]:
        source, _, target = edges.relation or (None, None, None)
        return self._nodes[source], self._nodes[target]

    def file_of(self, entry: Entry, kind: str, name: str) -> str:
        """`kind` is features, splits or classes. Quoting keeps any name inside the folder."""
        edge = "edge_" * isinstance(entry, EdgeEntry)
        quoted = quote(name, safe="", errors="surrogatepass")
        ending = "json" if kind == "classes" else "npy"
        return f"{self._prefixes[entry.key]}{edge}{kind}.{quoted}.{ending}"

    def own_files(self, entry: Entry) -> list[str]:
        """The map of ids, or the arrays of the graph."""
        if isinstance(entry, NodeEntry):
            names: tuple[str, ...] = ID_FILES[entry.ids]
        else:
            names = GRAPH_FILES[: 3 + (entry.timed or self.ends(entry)[0].timed)]
        return [self._prefixes[entry.key] + name for name in names]

    def order_file(self, entry: NodeEntry) -> str:
        """The node of each row of the table that listed them, unless that is the row's number."""
        return f"{self._prefixes[entry.key]}table_order.npy"

    def files(self) -> Iterator[str]:
        """Those of classes and of orders exist only where there are some."""
        yield MANIFEST
        yield from map(self.order_file, self.nodes)
        for entry in self.entries():
            yield from self.own_files(entry)
            for kind in ("features", "classes", "splits"):
                names = entry.splits if kind == "splits" else entry.features
                yield from (self.file_of(entry, kind, name) for name in names)

    def encoded(self) -> bytes:
        """As version 1 if that can hold it, so that older releases open it."""
        content: dict[str, Any] = {"format": _FORMAT, "version": 2, **asdict(self)}
        if not (self.typed or self.timed or self.edges[0].splits):
            (nodes,), (edges,) = self.nodes, self.edges
            content = {"format": _FORMAT, "version": 1, "num_nodes": nodes.count}
            content |= {"num_edges": edges.count, "ids": nodes.ids, "features": nodes.features}
            content |= {"edge_features": edges.features, "splits": nodes.splits}
        text = json.dumps(content, indent=2).encode() + b"\n"
        if len(text) > _MAX_MANIFEST_BYTES:
            raise ArgumentError(
                "there are more relations, features and splits than a manifest of 1 MiB can name"
            )
        return text

    def _is_sound(self) -> bool:
        keys = [entry.key for entry in self.entries()]
        if self.typed:
            named = all(_is_list_of_text(key) and len(key) == 3 for key in keys[len(self.nodes) :])
            named &= _is_list_of_text(keys[: len(self.nodes)]) and len(set(keys)) == len(keys)
        else:
            named = keys == [None, None] and len(self.nodes) == 1
        return (
            named
            and self.time_unit in TIME_UNITS
            and all(
                type(entry.count) is int
                and type(entry.timed) is bool
                and _is_list_of_text(entry.features)
                and _is_list_of_text(entry.splits)
                and (TIME in entry.features or not entry.timed)
                for entry in self.entries()
            )
            and all(map(self.ends, self.edges))
            and all(self.files())
        )

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if folder.exists() and not path.exists():
            raise FileFormatError(
                f"{folder} is not a dataset, which is a folder with a {MANIFEST}: "
                "make one with `gbcore import`"
            )
        with reporting_files(), open(path, "rb") as file:
            text = file.read(_MAX_MANIFEST_BYTES)
        try:
            content = json.loads(text)
            kind, version = content.pop("format"), content.pop("version")
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            kind = version = None
        if kind != _FORMAT:
            raise FileFormatError(f"{path} is damaged, or is not the manifest of a gbcore dataset")
        if version not in (1, 2):
            raise FileFormatError(
                f"{path} has format version {version!r}, "
                "but this gbcore reads only 1 and 2: upgrade it"
            )
        try:
            manifest = (_of_version_1 if version == 1 else _of_version_2)(**content)
            if manifest._is_sound():
                return manifest
        except (TypeError, KeyError, ValueError):
            pass
        raise FileFormatError(
            f"{path} is damaged: a field is missing, unknown or of the wrong type"
        )


def _of_version_1(
    num_nodes: int, num_edges: int, ids: str = "dense", edge_features: Any = (), **lists: Any
) -> Manifest:
    nodes = NodeEntry(None, num_nodes, ids, False, **lists)
    return Manifest([nodes], [EdgeEntry(None, num_edges, False, edge_features or [])])


def _of_version_2(nodes: Any, edges: Any, time_unit: Any) -> Manifest:
    relations = [EdgeEntry(**entry) for entry in edges]
    for entry in relations:
        entry.relation = entry.relation and tuple(entry.relation)  # type: ignore[assignment]
    return Manifest([NodeEntry(**entry) for entry in nodes], relations, time_unit)
