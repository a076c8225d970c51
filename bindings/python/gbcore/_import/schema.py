"""A schema: tables of nodes and of edges, with their keys, foreign keys and chosen columns."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, FileFormatError, choice, integer, needing_extra
from .._manifest import ID_FILES
from .attaching import Attacher, Chosen
from .dialect import Dialect
from .edge_list import EdgeColumns, read_edge_list
from .node_table import list_nodes
from .nodes import MAX_NODES
from .opening import ByFile, is_path, path_of
from .source import EdgeSet, Nodes, Part, Source
from .splits import add_split

_MAX_BYTES = 1 << 20
_TEXT = {field.name for field in fields(Dialect)}
_OF_A_TABLE = {"table", "header", "feature_columns", "time_column", "features", "dtypes", *_TEXT}
_OF_NODES = {"key", "ids", "num_nodes", "split_column", "splits", "foreign_keys", "optional_keys"}
_OF_EDGES = {"relation", "columns", "relation_column", "layout"}
_KINDS: dict[str, Any] = {
    **dict.fromkeys(
        ["nodes", "feature_columns", "features", "dtypes", "splits", "foreign_keys"], Mapping
    ),
    **dict.fromkeys(["edges", "relation", "columns", "optional_keys", "missing"], list | tuple),
    **dict.fromkeys(["delimiter", "comments", "encoding", "time_format"], str),
    "header": bool,
}


def load_yaml(path: Path) -> Any:
    with needing_extra("import", "Importing"):
        import yaml
    if path.stat().st_size > _MAX_BYTES:
        raise FileFormatError(f"{path} is larger than the limit of 1 MiB")

    class Loader(yaml.SafeLoader):  # type: ignore[misc]
        """YAML would keep only the last of two entries with one name."""

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            names = [str(key.value) for key, _ in node.value]
            if len(set(names)) < len(names):
                raise ValueError(
                    f"line {node.start_mark.line + 1} starts entries that repeat a name"
                )
            return super().construct_mapping(node, deep)

    try:
        with open(path, "rb") as file:
            return yaml.load(file, Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise FileFormatError(f"{path} is not plain YAML: {error}") from None


def is_schema(content: Any) -> bool:
    return isinstance(content, Mapping) and bool({"nodes", "edges"} & set(content))


class _Schema:
    def __init__(self, name: str, folder: Path, attacher: Attacher) -> None:
        self._folder, self._attacher = folder, attacher
        self.source = Source(name, [], [])

    def entry(self, given: Any, where: str, allowed: set[str]) -> dict[str, Any]:
        where = f"{self.source.name}: {where}"
        if not isinstance(given, Mapping | None):
            raise ArgumentError(f"{where} must map options to their values")
        entry = {name: value for name, value in (given or {}).items() if value is not None}
        for name, value in entry.items():
            if name not in allowed:
                raise ArgumentError(f"{where} has {name!r}, but takes only {sorted(allowed)}")
            if not isinstance(value, _KINDS.get(name, object)):
                raise ArgumentError(
                    f"{where} has a {type(value).__name__} for {name!r}, which is of the wrong kind"
                )
        return entry

    def _located(self, given: Any) -> Any:
        return self._folder / os.path.expanduser(path_of(given)) if is_path(given) else given

    def attacher(self, entry: dict[str, Any]) -> Attacher:
        """Its header and key are those of the entry's own table."""
        opener = self._attacher.opener
        dialect = replace(opener.dialect, **{name: entry[name] for name in _TEXT & set(entry)})
        opener = replace(opener, dialect=dialect)
        if "header" in entry and is_path(table := self._located(entry.get("table"))):
            opener = replace(opener, header=ByFile("header", {table: entry["header"]}))
        return replace(
            self._attacher,
            opener=opener,
            dtypes={**self._attacher.dtypes, **entry.get("dtypes", {})},
        )

    def use_defaults(self, top: dict[str, Any]) -> None:
        self._attacher = self.attacher(top)

    def _attach(self, attacher: Attacher, part: Part, entry: dict[str, Any]) -> None:
        for name, given in entry.get("features", {}).items():
            attacher.add_feature(part, name, self._located(given))
        if isinstance(part, Nodes):
            for name, given in entry.get("splits", {}).items():
                add_split(attacher, part, name, self._located(given))

    def _require_dtypes(self, part: Part, entry: dict[str, Any]) -> None:
        if unused := set(entry.get("dtypes", ())) - set(part.features):
            raise ArgumentError(
                f"the {part} have a dtype for {unused.pop()!r}, but no such feature"
            )

    def add_nodes(self, name: Any, entry: dict[str, Any]) -> None:
        if not isinstance(name, str) or not name:
            raise ArgumentError(
                f"{self.source.name} has the node type {name!r}, which must be text: quote it"
            )
        nodes = Nodes(type=name, ids=entry.get("ids", None if "table" in entry else "dense"))
        choice("ids", nodes.ids or "dense", ID_FILES)
        if "num_nodes" in entry:
            nodes.ids, nodes.count = (
                nodes.ids or "dense",
                integer("num_nodes", entry["num_nodes"], 0, MAX_NODES),
            )
            if nodes.ids != "dense":
                raise ArgumentError(f"num_nodes does not apply to the mapped ids of the {nodes}")
        self.source.nodes.append(nodes)
        attacher = self.attacher(entry)
        chosen = Chosen(*map(entry.get, ("feature_columns", "time_column", "split_column")))
        if "table" in entry:
            links = list(entry.get("foreign_keys", ()))
            list_nodes(
                attacher, nodes, self._located(entry["table"]), chosen, entry.get("key"), links
            )
        elif chosen.choices() or {"key", "foreign_keys"} & set(entry):
            raise ArgumentError(f"{self.source.name} names columns of the {nodes}, but no table")
        self._attach(attacher, nodes, entry)
        self._require_dtypes(nodes, entry)

    def add_foreign_keys(self, nodes: Nodes, entry: dict[str, Any]) -> None:
        links, optional = entry.get("foreign_keys", {}), entry.get("optional_keys", [])
        if others := [column for column in optional if column not in list(links)]:
            raise ArgumentError(f"the optional key {others[0]!r} of the {nodes} is no foreign key")
        for column, type_ in links.items():
            assert nodes.table is not None
            table, target = nodes.table.table, self.source.nodes_of(type_)
            edges = EdgeSet(source=nodes, target=target, name=str(column))
            work = self._attacher.opener.work
            edges.dst = target.ids_in(
                table, table.place(column), f"key of {type_}", work, column in optional
            )
            target.ends.append([edges.dst])
            self.source.edges.append(edges)

    def add_edges(self, entry: dict[str, Any]) -> None:
        relation, several = entry.get("relation", ()), "relation_column" in entry
        if (
            "table" not in entry
            or len(relation) != 3 - several
            or not all(isinstance(name, str) and name for name in relation)
        ):
            raise ArgumentError(
                f"{self.source.name}: each entry of edges needs a table and a relation, which is "
                "[source type, name, destination type], or only the types beside a relation_column"
            )
        edges = self.source.add_relation(
            [relation[0], "" if several else relation[1], relation[-1]]
        )
        attacher = self.attacher(entry)
        chosen = Chosen(*map(entry.get, ("feature_columns", "time_column")))
        columns, relations, layout = map(entry.get, ("columns", "relation_column", "layout"))
        wanted = EdgeColumns(columns, relations, layout, chosen)
        strings = edges.source.strings or edges.target.strings
        edges.lister = table = attacher.opener.table(
            self._located(entry["table"]),
            f"the table of the {edges}",
            strings=strings,
            several=True,
        )
        read_edge_list(attacher, edges, table, wanted)
        self._attach(attacher, edges, entry)
        self._require_dtypes(edges, entry)


def open_schema(content: Any, path: Path | None, attacher: Attacher) -> Source:
    """Paths in a file are relative to it."""
    schema = _Schema(str(path or "the schema"), path.parent if path else Path(), attacher)
    top = schema.entry(content, "the top level", {"nodes", "edges", *_TEXT})
    schema.use_defaults(top)
    if not top.get("nodes"):
        raise ArgumentError(f"{schema.source.name} must name each node type under 'nodes'")
    entries = {
        name: schema.entry(given, f"the node type {name!r}", _OF_A_TABLE | _OF_NODES)
        for name, given in top["nodes"].items()
    }
    for name, entry in entries.items():
        schema.add_nodes(name, entry)
    for nodes, entry in zip(schema.source.nodes, entries.values(), strict=True):
        schema.add_foreign_keys(nodes, entry)
    for number, given in enumerate(top.get("edges", ()), 1):
        schema.add_edges(schema.entry(given, f"entry {number} of edges", _OF_A_TABLE | _OF_EDGES))
    return schema.source
