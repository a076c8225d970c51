"""From the arguments of `import_dataset` to a source whose tables are ready to be read."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, FileFormatError, choice, integer
from .._frameworks import unwrapped
from .._manifest import ID_FILES
from .arrow import is_frame, parquet_parts
from .attaching import Attacher, Chosen
from .columns import Workspace
from .dialect import Dialect
from .edge_list import EdgeColumns, read_edge_list, read_matrix
from .graphbolt import open_graphbolt
from .node_table import list_nodes
from .nodes import MAX_NODES
from .ogb import find_raw, open_ogb
from .opening import ByFile, Opener, is_path, kind_of, path_of
from .schema import is_schema, load_yaml, open_schema
from .scipy_npz import SparseMatrix, is_matrix
from .source import EdgeSet, Nodes, Source
from .splits import add_split
from .text import TextTable

Arguments = Mapping[str, Any]
_OF_NODES = (
    "nodes",
    "features",
    "splits",
    "feature_columns",
    "time_column",
    "split_column",
    "num_nodes",
)
_OF_AN_EDGE_LIST = (
    "nodes",
    "columns",
    "layout",
    "node_types",
    "relation_column",
    "edge_feature_columns",
    "edge_time_column",
)


def _named(given: Arguments, kind: str) -> Mapping[str, Any]:
    if not isinstance(named := given.get(kind), Mapping | None):
        raise ArgumentError(f"{kind} must be a mapping by name")
    return named or {}


def _refuse(given: Arguments, names: tuple[str, ...], why: str) -> None:
    for name in names:
        if given[name] is not None and not (isinstance(given[name], Mapping) and not given[name]):
            raise ArgumentError(f"{why}, so --{name.replace('_', '-')} does not apply")


def attacher_for(given: Arguments, work: Workspace) -> Attacher:
    dialect = Dialect(
        **{each.name: given[each.name] for each in fields(Dialect) if each.name in given}
    )
    opener = Opener(work, dialect, ByFile("header", given["header"]), ByFile("key", given["key"]))
    return Attacher(opener, _named(given, "dtypes"))


def attach(
    given: Arguments, attacher: Attacher, nodes: Nodes | None, edges: EdgeSet | None
) -> None:
    if nodes is not None:
        for name, table in _named(given, "features").items():
            attacher.add_feature(nodes, name, table)
        for name, table in _named(given, "splits").items():
            add_split(attacher, nodes, name, table)
    if edges is not None:
        for name, table in _named(given, "edge_features").items():
            attacher.add_feature(edges, name, table)


def _open_described(source: Any, attacher: Attacher) -> Source | None:
    """A source that says what nodes it has. None for a list or matrix of edges."""
    if type(source).__module__.startswith("torch_geometric") or hasattr(source, "edge_stores"):
        from .pyg_data import open_data

        return open_data(source, attacher)
    if isinstance(source, Mapping):
        return open_schema(source, None, attacher)
    if not is_path(source):
        if not (hasattr(source, "shape") or is_frame(source)) or hasattr(source, "tocoo"):
            raise ArgumentError(
                f"source is a {type(source).__name__}, but must be a path, an array, a table, "
                "a schema or a Data"
            )
        return None
    path = Path(path_of(source))
    if path.is_dir() and not (path / "metadata.yaml").exists():
        if raw := find_raw(path):
            return open_ogb(raw, attacher)
        if parquet_parts(path):
            return None
        raise FileFormatError(
            f"{path} has neither GraphBolt's metadata.yaml, nor OGB's edge.csv.gz or data.npz, nor "
            "Parquet files: for a folder of tables, write a schema"
        )
    path = path / "metadata.yaml" if path.is_dir() else path
    if path.suffix.lower() not in (".yaml", ".yml"):
        return None
    content = load_yaml(path)
    return (
        open_schema(content, path, attacher)
        if is_schema(content)
        else open_graphbolt(path, content, attacher)
    )


def _node_types(given: Arguments) -> list[str | None]:
    if (types := given["node_types"]) is None:
        return [None if given["relation_column"] is None else "node"]
    types = [types] if isinstance(types, str) else types
    if (
        not isinstance(types, list | tuple)
        or len(types) not in (1, 2)
        or not all(isinstance(name, str) and name for name in types)
    ):
        raise ArgumentError(
            "node_types must name the type of the sources, and that of the destinations"
        )
    return list(dict.fromkeys(types))


def _open_edge_list(given: Arguments, source: Any, attacher: Attacher) -> Source:
    opener, listed = attacher.opener, given["nodes"] is not None
    count = given["num_nodes"]
    if count is not None:
        count = integer("the number of nodes", count, 0, MAX_NODES)
    ids = given["ids"] or (None if listed and count is None else "dense")
    if choice("ids", ids or "dense", ID_FILES) and count is not None:
        raise ArgumentError("--num-nodes does not apply to mapped ids: list the nodes with --nodes")
    of_edges = Chosen(given["edge_feature_columns"], given["edge_time_column"])
    wanted = EdgeColumns(given["columns"], given["relation_column"], given["layout"], of_edges)
    types = _node_types(given)
    nodes = Nodes(type=types[0], ids=ids, count=count)
    of_nodes = Chosen(given["feature_columns"], given["time_column"], given["split_column"])
    if listed:
        list_nodes(attacher, nodes, given["nodes"], of_nodes)
    elif of_nodes.choices():
        raise ArgumentError(
            "feature, label, split and time columns are those of the table --nodes; for the edge "
            "list's, pass --edge-feature-columns or --edge-time-column"
        )
    matrix = None
    if is_path(source) and kind_of(path := path_of(source)) == "zip" and is_matrix(path):
        _refuse(
            given, tuple(set(_OF_AN_EDGE_LIST) - {"nodes", "node_types"}), f"{path} is a matrix"
        )
        matrix = SparseMatrix(path, opener.work.budget)
    table = matrix or opener.table(source, "source", strings=nodes.strings, several=True)
    if (
        isinstance(table, TextTable)
        and table.banner.startswith("bip")
        and given["node_types"] is None
    ):
        nodes.type, types = "left", ["left", "right"]
    target = nodes
    if len(types) == 2:
        _refuse(
            given, _OF_NODES, f"{table.name} has two node types, whose tables a schema must list"
        )
        target = Nodes(type=types[1], ids=ids)
    edges = EdgeSet(source=nodes, target=target, lister=table)
    # First, so that it is known which other files --header may be meant for.
    attach(given, attacher, nodes, edges)
    if matrix:
        read_matrix(attacher, edges, matrix, matrix.shape)
    else:
        read_edge_list(attacher, edges, table, wanted)
    return Source(table.name, list(dict.fromkeys([nodes, target])), [edges])


def open_source(given: Arguments, attacher: Attacher) -> Source:
    held = unwrapped(given["source"], "source")
    source = _open_described(held, attacher)
    if source is None:
        return _open_edge_list(given, held, attacher)
    why = f"{source.name} numbers its own nodes"
    if given["ids"] not in (None, "dense") or given["num_nodes"] not in (
        None,
        source.nodes[0].count if source.nodes else None,
    ):
        raise ArgumentError(f"{why}, so --ids, --columns and --num-nodes do not apply")
    _refuse(given, (*_OF_AN_EDGE_LIST, "feature_columns", "time_column", "split_column"), why)
    if not source.nodes:
        raise FileFormatError(f"{source.name} has no node types")
    for nodes in source.nodes:
        if nodes.count is not None:
            nodes.count = integer("the number of nodes", nodes.count, 0, MAX_NODES)
    if source.nodes[0].type is None:
        attach(given, attacher, source.nodes[0], source.edges[0])
    else:
        _refuse(
            given,
            ("features", "edge_features", "splits"),
            f"{source.name} has types, to which `gbcore add` adds",
        )
    return source
