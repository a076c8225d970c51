"""A graph's edges by their ids, on the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import on_host, view_of
from ._graph import Graph, indptr_to_coo
from ._typed_graph import TypedGraph

_PIECE = 1 << 22  # entries compared at a time, so that a large graph is not copied whole


def _host(array: Any, first: int = 0, stop: int | None = None) -> "NDArray[Any]":
    if isinstance(array, np.ndarray):  # A slice of a mapped array no longer pickles by its path.
        return array[first:stop] if first or stop is not None else array
    view = view_of(array, "the graph")
    return on_host(view._replace(rows=view.rows if stop is None else stop), first)


def _pieces(length: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + _PIECE, length)) for first in range(0, length, _PIECE))


def edge_ids_of(graph: Graph) -> "NDArray[np.int64]":
    """In CSC order."""
    return np.arange(graph.num_edges) if graph.edge_ids is None else _host(graph.edge_ids)


def pairs_by_id(graph: Graph) -> "NDArray[np.int64]":
    """Shaped (2, n): the sources and destinations, in the order of the edges' ids."""
    ids, pairs = edge_ids_of(graph), np.full((2, graph.num_edges), -1)
    ends = (_host(graph.indices), indptr_to_coo(_host(graph.indptr)))
    if ids.max(initial=-1) < len(ids):  # Ids that number the edges need no sort.
        pairs[0, ids], pairs[1, ids] = ends
    if (pairs[0] < 0).any():
        order = ids.argsort(kind="stable")
        pairs[0], pairs[1] = (end[order] for end in ends)
    return pairs


def relations_of(graph: Graph | TypedGraph) -> dict[Any, Graph]:
    """A plain graph's one relation is None."""
    return {None: graph} if isinstance(graph, Graph) else dict(graph.items())


def with_relations(graph: TypedGraph, graphs: dict[Any, Graph]) -> TypedGraph:
    """The graph's nodes and their times with these edges, all in host memory."""
    on_cpu = {key: each.to("cpu") for key, each in graphs.items()}
    times = {type_: _host(each) for type_, each in graph.node_time.items()}
    return TypedGraph(on_cpu, num_nodes=graph.num_nodes, node_time=times, time_unit=graph.time_unit)


def lost_times(graph: Any, whole: Any) -> str | None:
    """The first nodes or edges of `graph` that lack the times that they have in `whole`."""
    if isinstance(whole, Graph):
        lost = ["the nodes"] * (whole.node_time is not None and graph.node_time is None)
    else:
        lost = [f"the {type_!r} nodes" for type_ in whole.node_time if type_ not in graph.node_time]
    wholes = relations_of(whole)
    for key, part in relations_of(graph).items():
        if key in wholes and wholes[key].timed and not part.timed:
            lost.append(f"the {key} edges" if key else "the edges")
    return next(iter(lost), None)


def with_edges(graph: Graph, wanted: "NDArray[np.bool_]") -> Graph:
    """The graph of the edges whose ids are true in `wanted`. They keep ids, order and times."""
    ids = edge_ids_of(graph)
    kept = np.flatnonzero(wanted[ids])
    indptr = np.searchsorted(kept, _host(graph.indptr))
    part = Graph(
        indptr,
        _host(graph.indices)[kept],
        edge_ids=ids[kept],
        num_src=graph.num_src,
        bipartite=graph.bipartite,
        csc_time=None if graph.csc_time is None else _host(graph.csc_time)[kept],
        node_time=None if graph.node_time is None else _host(graph.node_time),
        time_unit=graph.time_unit,
        validate=False,
    )
    part._is_part = True
    return part


def _equal(one: Any, other: Any) -> bool:
    if one is None or len(one) != len(other):
        return False
    return one is other or all(
        np.array_equal(_host(one, *piece), _host(other, *piece)) for piece in _pieces(len(one))
    )


def keeps_edge_ids(graph: Graph, whole: Graph) -> bool:
    """Whether each edge joins the same two nodes, either way round, as that of its id in `whole`,
    whose ids number its edges."""
    arrays = ("indptr", "indices", "edge_ids")
    if all(_equal(getattr(graph, name), getattr(whole, name)) for name in arrays):
        return True
    ids = edge_ids_of(graph)
    if len(ids) and not 0 <= ids.min() <= ids.max() < whole.num_edges:
        return False
    pairs, columns = pairs_by_id(whole), indptr_to_coo(_host(graph.indptr))
    for first, stop in _pieces(len(ids)):
        found = np.stack([_host(graph.indices, first, stop), columns[first:stop]])
        wanted = pairs[:, ids[first:stop]]
        turned = (found[::-1] == wanted).all(0) & (not whole.bipartite)
        if not ((found == wanted).all(0) | turned).all():
            return False
    return True
