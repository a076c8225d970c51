"""The `metadata.yaml` of a GraphBolt on-disk dataset."""

from pathlib import Path
from typing import Any

from .._errors import FileFormatError
from .arrays import StoredArray, edge_index
from .attaching import Attacher
from .edge_list import EdgeColumns, read_edge_list
from .source import EdgeSet, Nodes, Part, Source
from .table import note

_SETS = {"train_set": "train", "validation_set": "valid", "test_set": "test"}


class _Metadata:
    def __init__(self, path: Path, attacher: Attacher) -> None:
        self.path = path
        self._attacher = attacher.for_format(attacher.opener.dialect.delimiter, header=None)
        self._parts: dict[tuple[str, str], Part] = {}  # by domain and type

    def field(self, entry: Any, name: str, kind: type, default: Any = None) -> Any:
        value = entry.get(name) if isinstance(entry, dict) else None
        value = default if value is None else value
        if type(value) is not kind:
            raise FileFormatError(
                f"{self.path} needs a {kind.__name__} named {name!r} where it has none"
            )
        return value

    def file(self, entry: Any, *formats: str) -> Path:
        path: Path = self.path.parent / self.field(entry, "path", str)
        if (given := self.field(entry, "format", str)) not in formats:
            reason = (
                "a pickle, which is never read" if given == "torch" else f"in the format {given!r}"
            )
            raise FileFormatError(
                f"{self.path} says that {path} is {reason}: save it as {' or '.join(formats)}"
            )
        return path

    def _read_edges(self, edges: EdgeSet, entry: Any) -> None:
        opener, path = self._attacher.opener, self.file(entry, "csv", "numpy")
        if entry["format"] == "csv":
            table = opener.table(path, "edges", several=True)
            read_edge_list(self._attacher, edges, table, EdgeColumns(layout="rows"))
        else:
            table = edge_index(StoredArray(str(path)), opener.work.budget)
            edges.read_ends(opener.use(table), 0, 1, opener.work)

    def graph(self, graph: Any) -> Source:
        nodes, edges = (self.field(graph, name, list) for name in ("nodes", "edges"))
        if len(nodes) == len(edges) == 1:
            source = Source.plain(str(self.path), Nodes(count=self.field(nodes[0], "num", int)))
            self._parts = {("node", ""): source.nodes[0], ("edge", ""): source.edges[0]}
            self._read_edges(source.edges[0], edges[0])
            return source
        source = Source(str(self.path), [], [])
        for entry in nodes:
            name = self.field(entry, "type", str)
            source.nodes.append(Nodes(type=name, count=self.field(entry, "num", int)))
            self._parts["node", name] = source.nodes[-1]
        for entry in edges:
            if len(names := (name := self.field(entry, "type", str)).split(":")) != 3:
                raise FileFormatError(
                    f"{self.path} has the edge type {name!r}, which is not three names"
                )
            self._parts["edge", name] = relation = source.add_relation(names)
            self._read_edges(relation, entry)
        return source

    def _part(self, entry: Any, *domains: str) -> Part:
        name = "" if ("node", "") in self._parts else self.field(entry, "type", str)
        for domain in domains:
            if (domain, name) in self._parts:
                return self._parts[domain, name]
        raise FileFormatError(f"{self.path} has data of the type {name!r}, which its graph lacks")

    def _add(self, part: Part, kind: str, name: str, entry: Any) -> None:
        if name in getattr(part, kind):
            raise FileFormatError(f"{self.path} has two arrays for {name!r}")
        self._attacher.add_feature(part, name, self.file(entry, "numpy"), kind)

    def add_features(self, entries: list[Any]) -> None:
        for entry in entries:
            name, domain = self.field(entry, "name", str), self.field(entry, "domain", str)
            if domain in ("node", "edge"):
                self._add(self._part(entry, domain), "features", name, entry)
            else:
                note(f"the feature {name!r} is left out: it belongs to neither nodes nor edges")

    def add_tasks(self, tasks: list[Any]) -> None:
        for number, task in enumerate(tasks):
            prefix = self.field(task, "name", str, str(number)) + "/" if len(tasks) > 1 else ""
            for key, split in _SETS.items():
                for one in self.field(task, key, list, []):
                    for entry in self.field(one, "data", list):
                        name = self.field(entry, "name", str, "seeds")
                        suffix = "" if name in ("seeds", "seed_nodes", "node_pairs") else f"_{name}"
                        self._add(
                            self._part(one, "node", "edge"),
                            "splits",
                            prefix + split + suffix,
                            entry,
                        )


def open_graphbolt(path: Path, top: Any, attacher: Attacher) -> Source:
    metadata = _Metadata(path, attacher)
    if isinstance(top, dict) and "graph" not in top and "graph_topology" in top:
        raise FileFormatError(
            f"{path} is preprocessed, and its graph is a pickle: pass the original metadata.yaml"
        )
    source = metadata.graph(graph := metadata.field(top, "graph", dict))
    for entry in (graph, top):
        metadata.add_features(metadata.field(entry, "feature_data", list, []))
    metadata.add_tasks(metadata.field(top, "tasks", list, []))
    return source
