"""PyG's ways to name node types and relations. A plain graph has one of each, called None."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from torch_geometric.sampler import NumNeighbors

from .._errors import ArgumentError
from .._graph import Graph
from .._schema import Relation
from .._typed_graph import TypedGraph

Key: TypeAlias = str | Relation | None
AnyGraph: TypeAlias = Graph | TypedGraph


def prefix_of(key: Key) -> str:
    """How a script reaches that store."""
    return "data" if key is None else f"data[{key!r}]"


def ends_of(relation: Key) -> tuple[Key, Key]:
    return (None, None) if relation is None else (relation[0], relation[2])


def as_argument(by_key: Mapping[Key, Any], graph: AnyGraph) -> Any:
    """The native loader takes a dict for a typed graph, and its one value for a plain one."""
    return by_key if isinstance(graph, TypedGraph) else by_key.get(None)


def _refuse_types(name: str, value: Any) -> None:
    first = value
    while isinstance(first, tuple | list) and first:
        first = first[0]
    if isinstance(first, str | Mapping):
        or_ids = ", or look up nodes' own ids with a dataset's find_nodes"
        raise ArgumentError(
            f"{name} names types, but the data has none: pass a HeteroData"
            + (or_ids if isinstance(first, str) else "")
        )


def _is_name(given: Any) -> bool:
    parts = given if isinstance(given, tuple | list) else [given]
    return bool(parts) and all(isinstance(part, str) for part in parts)


def _spelled_out(graph: TypedGraph, given: Any) -> Any:
    """PyG also writes a relation as "a__to__b", or as its two ends."""
    if isinstance(given, str):
        parts = getattr(given, "edge_type", None) or tuple(given.split("__"))
        return parts if len(parts) == 3 else given
    if not _is_name(given):
        return given
    if len(given) != 2:
        return tuple(given)
    between = [relation for relation in graph.relations if relation[::2] == tuple(given)]
    default = (given[0], "to", given[1])
    return between[0] if len(between) == 1 else default if default in between else tuple(given)


def _known_relation(graph: TypedGraph, given: Any, name: str) -> Relation:
    return graph.relations[graph._schema.relation_number(_spelled_out(graph, given), name)]


def _name_and_values(given: Any, name: str, kind: str, values: str) -> tuple[Any, Any]:
    if _is_name(given):
        return given, None
    if isinstance(given, tuple | list) and len(given) == 2 and _is_name(given[0]):
        return given[0], given[1]
    raise ArgumentError(f"the data has types, so {name} must be a {kind} or ({kind}, {values})")


def split_input_nodes(graph: AnyGraph, given: Any) -> tuple[Key, Any]:
    """The type, and the ids, the mask or the name of a split if there is any."""
    if isinstance(graph, Graph):
        if not isinstance(given, str):
            _refuse_types("input_nodes", given)
        return None, given
    if isinstance(given, tuple | list) and len(given) == 2 and _is_name(given):
        name, nodes = given
    else:
        name, nodes = _name_and_values(given, "input_nodes", "type", "ids or a mask")
    name = tuple(name) if isinstance(name, list) else name
    return graph.types[graph._schema.type_number(name, "input_nodes")], nodes


def split_edge_label_index(graph: AnyGraph, given: Any) -> tuple[Key, Any]:
    """The relation, and the pairs or the name of a split if there is any. Given pairs need no
    edges of their relation."""
    if isinstance(graph, Graph):
        if isinstance(given, tuple | list) and len(given) == 2 and given[0] is None:
            return None, given[1]  # PyG wants the pairs for its stores so.
        if not isinstance(given, str):
            _refuse_types("edge_label_index", given)
        return None, given
    name, pairs = _name_and_values(given, "edge_label_index", "relation", "pairs")
    name = _spelled_out(graph, name)
    if pairs is None or isinstance(name, str) or len(name) != 3:
        return _known_relation(graph, name, "edge_label_index"), pairs
    for end in name[::2]:
        graph._schema.type_number(end, "edge_label_index")
    return name, pairs


def fanouts_of(graph: AnyGraph, given: Any) -> Any:
    """One list, or a list for every relation."""
    values, default = (
        (given.values, given.default) if isinstance(given, NumNeighbors) else (given, None)
    )
    if isinstance(graph, Graph):
        _refuse_types("num_neighbors", values)
    if isinstance(graph, Graph) or not isinstance(values, Mapping):
        return values
    named = {_known_relation(graph, key, "num_neighbors"): own for key, own in values.items()}
    if len(named) < len(values):
        raise ArgumentError(f"num_neighbors names a relation twice among {list(values)}")
    for relation in graph.relations:
        if default is None and relation not in named:
            raise ArgumentError(
                f"num_neighbors lacks {relation}: give it zeros to leave it out, or pass "
                "NumNeighbors(values, default)"
            )
    return {relation: named.get(relation, default) for relation in graph.relations}
