"""A loader's seeds or pairs and its features, as gb_loader_options takes them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _capi as c
from ._call import Call, moved, on_host, view_of
from ._dataset import IS_PER_EDGE
from ._errors import ArgumentError, naming, warn_caller
from ._features import FeatureStore
from ._frameworks import View
from ._graph import Graph
from ._lent import Column
from ._sampler import pairs_or_ids, refuse_dict, times_by_group, warn_of_mask
from ._schema import require_mapping
from ._times import times_of
from ._typed_graph import TypedGraph
from ._types import CPU

_WEIGHTS = ("negative_src_weights", "negative_dst_weights")


class Inputs:
    """Fills `options`, and keeps what that points to. `like` is what batches should be like."""

    like: View

    def __init__(
        self,
        graph: Graph | TypedGraph,
        options: Any,
        seeds: Any,
        time: Any,
        weights: tuple[Any, Any],
        reverse_relations: Any,
    ) -> None:
        self._graph = graph
        self._held: list[Any] = []
        self.seeds: View | None = None
        self.groups: list[Any] = []
        if isinstance(graph, Graph):
            given = (seeds, time, *weights, reverse_relations)
            names = ("seeds", "time", *_WEIGHTS, "reverse_relations")
            for value, name in zip(given, names, strict=True):
                refuse_dict(value, name)
            self.seeds, *rest = self._read(options, seeds, time, graph.num_nodes)
            options.pair_dst = rest[0] if rest else None
            self._weigh(options, weights)
            return
        if not require_mapping(seeds, "seeds", "type, or for pairs by relation"):
            raise ArgumentError("seeds is an empty dict, but needs a type or a relation")
        if any(isinstance(key, tuple) for key in seeds) or (
            not seeds.keys() & graph.types and seeds.keys() <= {name for _, name, _ in graph}
        ):
            packed = list(self._pairs(graph, seeds, time, weights, options, reverse_relations))
            options.typed_pairs = self._hold(b"".join(packed))
        else:
            if any(own is not None for own in weights):
                raise ArgumentError("weights for negatives need seeds that are pairs")
            options.typed_seeds = self._hold(b"".join(self._nodes(graph, seeds, time)))
        options.num_groups = len(self.groups)

    def _hold(self, value: Any) -> Any:
        self._held.append(value)
        return value

    def _read(self, group: Any, seeds: Any, time: Any, nodes: int) -> list[View]:
        """Sets the group's times, and returns its one or two vectors on the host."""
        like, ends = _read_seeds(seeds, nodes)
        if not hasattr(self, "like") or self.like.rows == 0:
            self.like = like
        if time is not None:
            times = times_of(time, "time", self._graph.time_unit, count=ends[0].rows)
            group.times = self._hold(moved(times, CPU))
        return list(map(self._hold, ends))

    def _weigh(self, group: Any, weights: Any) -> None:
        for name, given in zip(_WEIGHTS, weights, strict=True):
            if given is not None:
                values = on_host(view_of(given, name, packed=True)).astype(np.float64)
                setattr(group, name, self._hold(view_of(values, name)))

    def _nodes(self, graph: TypedGraph, seeds: Any, time: Any) -> Iterator[bytes]:
        schema = graph._schema
        groups = schema.by_type(seeds, "seeds")
        times = times_by_group(time, groups, schema.by_type)
        for t, nodes in groups.items():
            self.groups.append(schema.types[t])
            group = c.gb_typed_seeds()
            with naming(f"type {schema.types[t]!r}"):
                ends = self._read(group, nodes, times.get(t), graph._node_counts[t])
                if len(ends) == 2:
                    raise ArgumentError("seeds has pairs, which go under their relation")
            group.type, group.nodes = t, ends[0]
            yield group.packed()

    def _pairs(
        self, graph: TypedGraph, seeds: Any, time: Any, weights: Any, options: Any, reverses: Any
    ) -> Iterator[bytes]:
        schema = graph._schema
        groups = schema.by_relation(seeds, "seeds")
        times = times_by_group(time, groups, schema.by_relation)
        reverses = schema.by_relation(reverses, "reverse_relations")
        by_type = list(map(schema.by_type, weights, _WEIGHTS))
        for side, name in enumerate(_WEIGHTS):
            for t in by_type[side].keys() - {schema.sides[r][side] for r in groups}:
                raise ArgumentError(
                    f"{name} has {schema.types[t]!r}, which is not that end of a pair"
                )
        for r, pairs in groups.items():
            self.groups.append(schema.relations[r])
            group = c.gb_typed_pairs()
            with naming(f"relation {schema.relations[r]}"):
                ends = self._read(group, pairs, times.get(r), 0)
                if len(ends) == 1:
                    raise ArgumentError("seeds must be pairs, shaped (2, n)")
                self._weigh(group, map(dict.get, by_type, schema.sides[r]))
            group.relation, (group.src, group.dst) = r, ends
            if options.exclude == c.GB_EXCLUDE_PAIRS_AND_REVERSE:
                group.reverse_relation = (
                    schema.relation_number(reverses[r], "reverse_relations")
                    if r in reverses
                    else schema.reverse_of(r)
                )
            yield group.packed()

    def warn_of_dead_ends(self, graph: TypedGraph) -> None:
        reached = {dst for (_, _, dst), own in graph.items() if own.num_edges}
        seeded = [key[::2] if isinstance(key, tuple) else (key,) for key in self.groups]
        for name in dict.fromkeys(
            name for names in seeded for name in names if name not in reached
        ):
            warn_caller(
                UserWarning(
                    f"no edge leads into the type {name!r}, so its seeds get no neighbours: a "
                    "sample follows edges backwards, so add the reverse of a relation from it"
                )
            )


def _read_seeds(seeds: Any, nodes: int) -> tuple[View, list[View]]:
    """The view that results should be like, and the seeds' one or two vectors on the host."""
    if not isinstance(seeds, tuple | list | range):
        mask = view_of(seeds, "seeds", packed=True)
        if mask.dtype == c.GB_BOOL:
            if mask.shape != (nodes,):
                raise ArgumentError(f"a mask of seeds must have shape ({nodes},)")
            return mask, [view_of(np.flatnonzero(on_host(mask)), "seeds")]
    ends = pairs_or_ids(seeds, "seeds")
    if len(ends) == 1:
        warn_of_mask(ends[0], nodes)
    return ends[0], [view_of(on_host(end._replace(shape=(end.rows,))), "seeds") for end in ends]


class Features:
    """Fills `options`, and keeps what that points to."""

    def __init__(
        self, graph: Graph | TypedGraph, options: Any, of_nodes: Any, of_edges: Any
    ) -> None:
        self.columns: list[Column] = []
        self._sources: list[Any] = []
        self._edge_rows: dict[Graph, dict[str, int]] = {}
        packed = []
        for per_edge, given in ((False, of_nodes), (True, of_edges)):
            for owner, label, named in _tables_by_owner(graph, per_edge, given or {}):
                packed += [
                    self._add(graph, per_edge, owner, f"{label}[{name!r}]", name, source)
                    for name, source in named.items()
                ]
        options.features = self._packed = b"".join(packed)
        options.num_features = len(packed)
        for own, rows in self._edge_rows.items():
            if own._is_part:  # Until a read failed, batches would get other edges' rows.
                own._require_rows_by_id(rows)

    def _add(
        self,
        graph: Graph | TypedGraph,
        per_edge: bool,
        owner: int,
        label: str,
        name: str,
        source: Any,
    ) -> bytes:
        feature = c.gb_feature()
        feature.per_edge = int(per_edge)
        setattr(feature, "relation" if per_edge else "type", owner)
        if isinstance(source, FeatureStore):
            feature.store = source._handle.pointer
        else:
            feature.table = source = view_of(source, f"the feature {name!r}")
            if source.device != CPU:  # The loader's streams must find it complete.
                c.gb_context_synchronize(Call(source).ctx)
        rows = source.shape[0]
        if isinstance(graph, Graph):
            _warn_of_other_kind(name, source, per_edge, graph)
        elif not per_edge:
            _check_rows_of_type(label, rows, graph._node_counts[owner])
        if per_edge:
            own = graph if isinstance(graph, Graph) else graph._graphs[owner]
            self._edge_rows.setdefault(own, {})[label] = rows
        self.columns.append(Column(per_edge, owner, name, source.shape[1:]))
        self._sources.append(source)
        packed: bytes = feature.packed()
        return packed

    def explain_edge_ids(self) -> None:
        """After an id was out of range: raises if that is because a table is too short."""
        for graph, rows in self._edge_rows.items():
            graph._require_rows_by_id(rows)


def _tables_by_owner(
    graph: Graph | TypedGraph, per_edge: bool, given: Any
) -> Iterator[tuple[int, str, Mapping[str, Any]]]:
    argument = "edge_features" if per_edge else "features"
    if isinstance(graph, Graph):
        if not isinstance(given, Mapping):
            raise ArgumentError("features must map names to stores or arrays, as {'x': x}")
        yield 0, argument, given
        return
    schema = graph._schema
    keys = schema.relations if per_edge else schema.types
    for owner, named in (schema.by_relation if per_edge else schema.by_type)(
        given, argument
    ).items():
        label = f"{argument}[{keys[owner]!r}]"
        if not isinstance(named, Mapping):
            raise ArgumentError(f"{label} must map names to stores or arrays, as {{'x': x}}")
        yield owner, label, named


def _check_rows_of_type(label: str, rows: int, nodes: int) -> None:
    """A longer table is most likely another type's."""
    if rows < nodes:
        raise ArgumentError(f"{label} has {rows} rows, but the type has {nodes} nodes")
    if rows > nodes:
        warn_caller(
            UserWarning(
                f"{label} has {rows} rows, but the type has only {nodes} nodes: if the table is "
                "the right one, give the graph its num_nodes"
            )
        )


def _warn_of_other_kind(name: str, rows: FeatureStore | View, per_edge: bool, graph: Graph) -> None:
    """A table that is long enough gives rows for the wrong ids without any error."""
    known = IS_PER_EDGE.get(rows) if isinstance(rows, FeatureStore) else None
    count = rows.shape[0]
    if known is None and count == graph.num_edges > max(graph.num_nodes, graph.num_src):
        known = True
    if known is not None and known != per_edge:
        arguments, kinds = ("features", "edge_features"), ("node", "edge")
        warn_caller(
            UserWarning(
                f"{arguments[per_edge]}[{name!r}] is read by {kinds[per_edge]} id, but has a row "
                f"for each {kinds[known]}: pass it in {arguments[known]}="
            )
        )
