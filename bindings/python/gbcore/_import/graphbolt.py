"""The `metadata.yaml` of a GraphBolt on-disk dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from .._errors import FileFormatError, needing_extra
from .arrays import StoredArray, read_edges
from .chunk import Rows, Wanted, note
from .source import Source
from .tables import Reader
from .text import Dialect

_MAX_BYTES = 1 << 20
_SETS = {"train_set": "train", "validation_set": "valid", "test_set": "test"}


class _Metadata:
    def __init__(self, path: Path, reader: Reader) -> None:
        self.path = path
        self._reader = reader

    def load(self) -> Any:
        with needing_extra("import", "Importing"):
            import yaml
        if self.path.stat().st_size > _MAX_BYTES:
            raise FileFormatError(f"{self.path} is larger than the limit of 1 MiB")
        try:
            with open(self.path, "rb") as file:
                return yaml.safe_load(file)
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise FileFormatError(f"{self.path} is not plain YAML: {error}") from None

    def field(self, entry: Any, name: str, kind: type, default: Any = None) -> Any:
        value = entry.get(name) if isinstance(entry, dict) else None
        value = default if value is None else value
        if type(value) is not kind:
            raise FileFormatError(
                f"{self.path} needs a {kind.__name__} named {name!r} where it has none"
            )
        return value

    def only(self, entries: list[Any], name: str) -> Any:
        if len(entries) != 1:
            raise FileFormatError(
                f"{self.path} has {len(entries)} types of {name}: "
                "only homogeneous graphs are supported"
            )
        return entries[0]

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

    def add_rows(self, to: dict[str, Rows], name: str, entry: Any) -> None:
        if name in to:
            raise FileFormatError(f"{self.path} has two arrays for {name!r}")
        to[name] = self._reader.rows(self.file(entry, "numpy"), name)


def _add_tasks(metadata: _Metadata, tasks: list[Any], source: Source) -> None:
    for number, task in enumerate(tasks):
        prefix = metadata.field(task, "name", str, str(number)) + "/" if len(tasks) > 1 else ""
        for key, split in _SETS.items():
            if sets := metadata.field(task, key, list, []):
                for entry in metadata.field(metadata.only(sets, key), "data", list):
                    name = metadata.field(entry, "name", str, "seeds")
                    suffix = "" if name in ("seeds", "seed_nodes", "node_pairs") else f"_{name}"
                    metadata.add_rows(source.splits, prefix + split + suffix, entry)


def open_graphbolt(path: Path, reader: Reader) -> Source:
    reader = replace(reader, dialect=Dialect(reader.dialect.delimiter))
    metadata = _Metadata(path, reader)
    top = metadata.load()
    if isinstance(top, dict) and "graph" not in top and "graph_topology" in top:
        raise FileFormatError(
            f"{path} is preprocessed, and its graph is a pickle: pass the original metadata.yaml"
        )
    graph = metadata.field(top, "graph", dict)
    nodes, edges = (
        metadata.only(metadata.field(graph, name, list), name) for name in ("nodes", "edges")
    )
    edge_file = metadata.file(edges, "csv", "numpy")
    if edges["format"] == "csv":
        chunks = reader.edges(edge_file, Wanted(2))
    else:
        chunks = read_edges(StoredArray(str(edge_file)), Wanted(2), reader.budget, 1)
    source = Source(str(path), chunks, metadata.field(nodes, "num", int))
    domains = {"node": source.features, "edge": source.edge_features}
    for entry in metadata.field(graph, "feature_data", list, []) + metadata.field(
        top, "feature_data", list, []
    ):
        name, domain = metadata.field(entry, "name", str), metadata.field(entry, "domain", str)
        if domain in domains:
            metadata.add_rows(domains[domain], name, entry)
        else:
            note(f"the feature {name!r} is left out: it belongs to neither nodes nor edges")
    _add_tasks(metadata, metadata.field(top, "tasks", list, []), source)
    return source
