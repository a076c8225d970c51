"""The `raw` folder of an Open Graph Benchmark dataset, and the `split` folder beside it."""

from pathlib import Path
from typing import Any

from .._errors import FileFormatError
from .arrays import StoredArray, edge_index, members_of
from .attaching import Attacher
from .source import EdgeSet, Nodes, Part, Source
from .table import note
from .text import TextTable

_PYG_NAMES = {"node_feat": "x", "edge_feat": "edge_attr", "node_label": "y"}
_TYPED_EDGES = "edge_index_dict.npz"


def _table(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{name}.csv.gz", folder / f"{name}.csv")
    return next((path for path in paths if path.is_file()), None)


def find_raw(folder: Path) -> Path | None:
    for raw in (folder / "raw", folder):
        arrays = [(raw / name).is_file() for name in ("data.npz", _TYPED_EDGES)]
        if _table(raw, "edge") or _table(raw, "triplet-type-list") or any(arrays):
            return raw
    return None


class _Folder:
    def __init__(self, raw: Path, attacher: Attacher) -> None:
        self.raw, self._attacher = raw, attacher.for_format(",")
        self._opener = self._attacher.opener

    def _open(self, folder: Path, name: str) -> TextTable:
        path = _table(folder, name) or folder / f"{name}.csv.gz"
        return TextTable(str(path), None, self._opener.dialect, self._opener.work.budget)

    def _lines(self, folder: Path, name: str) -> list[list[str]]:
        table = self._open(folder, name)
        columns = range(table.width)
        return [
            list(row)
            for batch in table.batches()
            for row in zip(
                *(batch.column(c).fill_null("").to_pylist() for c in columns), strict=True
            )
        ]

    def _count(self, counts: list[Any]) -> int:
        if len(counts) != 1:
            raise FileFormatError(
                f"{self.raw} must hold one graph, but lists {'several' if counts else 'none'}"
            )
        if not (text := str(counts[0])).isascii() or not text.isdecimal() or len(text) > 18:
            raise FileFormatError(f"{self.raw} lists {counts[0]!r}, which is no count")
        return int(text)

    def _text_count(self, folder: Path, name: str) -> int:
        return self._count(
            [field for _, fields in self._open(folder, name).top for field in fields]
        )

    def _array_count(self, file: str, name: str) -> int:
        return self._count(StoredArray(str(self.raw / file), name).require_integers().small())

    def _add_tables(self, part: Part, folder: Path) -> None:
        prefix = "node_" if isinstance(part, Nodes) else "edge_"
        for stem in sorted({path.name.partition(".")[0] for path in folder.glob("*")}):
            name = stem.replace("-", "_")
            if name.startswith(prefix) and (path := _table(folder, stem)):
                self._attacher.add_feature(part, _PYG_NAMES.get(name, name), path)

    def _add_array(self, part: Part, name: str, path: Path, member: str) -> None:
        rows = self._opener.rows_of(StoredArray(str(path), member))
        self._attacher.add_feature(part, _PYG_NAMES.get(name, name), rows)

    def _text_edges(self, edges: EdgeSet, folder: Path) -> None:
        edges.count = self._text_count(folder, "num-edge-list")
        table = self._open(folder, "edge")
        table.width = 2
        edges.read_ends(self._opener.use(table), 0, 1, self._opener.work)
        self._add_tables(edges, folder)

    def _array_edges(self, edges: EdgeSet, file: str, member: str) -> None:
        table = edge_index(StoredArray(str(self.raw / file), member), self._opener.work.budget)
        edges.read_ends(self._opener.use(table), 0, 1, self._opener.work)

    def plain_text(self) -> Source:
        source = Source.plain(
            str(self.raw), Nodes(count=self._text_count(self.raw, "num-node-list"))
        )
        self._add_tables(source.nodes[0], self.raw)
        self._text_edges(source.edges[0], self.raw)
        return source

    def plain_arrays(self) -> Source:
        counts = [self._array_count("data.npz", f"num_{kind}_list") for kind in ("nodes", "edges")]
        source = Source.plain(str(self.raw), nodes := Nodes(count=counts[0]), counts[1])
        self._array_edges(source.edges[0], "data.npz", "edge_index")
        for name in members_of(str(path := self.raw / "data.npz")):
            if name.startswith(("node_", "edge_")) and name != "edge_index":
                self._add_array(
                    nodes if name.startswith("node_") else source.edges[0], name, path, name
                )
        if (labels := self.raw / "node-label.npz").exists():
            self._attacher.add_feature(nodes, "y", labels)
        return source

    def _relation(self, names: list[str]) -> list[str]:
        if len(names) != 3:
            raise FileFormatError(f"{self.raw} has the relation {names}, which is not three names")
        return names

    def typed_text(self) -> Source:
        raw = self.raw
        types, *counts = self._lines(raw, "num-node-dict") or [[]]
        nodes = [
            Nodes(type=name, count=self._count([row[at] for row in counts]))
            for at, name in enumerate(types)
        ]
        source = Source(str(raw), nodes, [])
        for each in nodes:
            for kind in ("node-feat", "node-label"):
                self._add_tables(each, raw / kind / str(each.type))
        for names in self._lines(raw, "triplet-type-list"):
            self._text_edges(
                source.add_relation(self._relation(names)), raw / "relations" / "___".join(names)
            )
        return source

    def typed_arrays(self) -> Source:
        raw, counts = self.raw, "num_nodes_dict.npz"
        nodes = {
            name: Nodes(type=name, count=self._array_count(counts, name))
            for name in members_of(str(raw / counts))
        }
        source = Source(str(raw), list(nodes.values()), [])
        parts: dict[str, Part] = dict(nodes)
        for name in members_of(str(raw / _TYPED_EDGES)):
            count = self._array_count("num_edges_dict.npz", name)
            parts[name] = edges = source.add_relation(self._relation(name.split("___")), count)
            self._array_edges(edges, _TYPED_EDGES, name)
        for path in sorted(raw.glob("*.npz")):
            name = path.stem.replace("-", "_")
            if name.startswith(("node_", "edge_")) and path.name != _TYPED_EDGES:
                for member in members_of(str(path)):
                    if member not in parts:
                        raise FileFormatError(
                            f"{path} has {member!r}, which is no type or relation"
                        )
                    self._add_array(parts[member], name, path, member)
        return source

    def add_splits(self, source: Source) -> None:
        folder = self.raw.resolve().parent / "split"
        schemes = sorted(path for path in folder.glob("*") if path.is_dir())
        for scheme in schemes:
            prefix = f"{scheme.name}/" if len(schemes) > 1 else ""
            for nodes in source.nodes:
                for name in ("train", "valid", "test"):
                    if path := _table(scheme / (nodes.type or ""), name):
                        self._attacher.add_feature(nodes, prefix + name, path, "splits")
            if any(scheme.glob("*.pt")):
                note(f"the .pt files in {scheme} are left out: pickles are never read")


def open_ogb(raw: Path, attacher: Attacher) -> Source:
    folder = _Folder(raw, attacher)
    if (raw / _TYPED_EDGES).exists():
        source = folder.typed_arrays()
    elif _table(raw, "triplet-type-list"):
        source = folder.typed_text()
    else:
        source = folder.plain_text() if _table(raw, "edge") else folder.plain_arrays()
    folder.add_splits(source)
    return source
