"""Graphs in CSC form."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from . import _capi as c
from ._call import Call, ids_of, looks_like_mask, moved, on_host, pinned, view_of
from ._context import Handle, hold_while_deferred
from ._errors import ArgumentError, IdError, integer, seed_of, warn_caller
from ._features import FeatureStore, Table
from ._frameworks import View
from ._outputs import CscOutputs, rows_of_pair
from ._pickling import picklable
from ._sampling import Block, Edges, Sample, Settings, draw
from ._types import CPU, INT64, ArrayLike, DeviceLike, ResultArray, device_code, device_name


@dataclass(slots=True, eq=False)
class Selection:
    """One column per requested node, with the graph's own source ids."""

    indptr: ResultArray
    indices: ResultArray
    edge_data: tuple[ResultArray, ...]
    edge_ids: ResultArray


@dataclass(slots=True, eq=False)
class Subgraph:
    """Column i is `nodes[i]`, and sources are positions in `nodes`."""

    indptr: ResultArray
    indices: ResultArray
    edge_ids: ResultArray


class Graph:
    """Column v lists the sources of the edges into v: `indices[indptr[v]:indptr[v + 1]]`.

    The arrays are borrowed, and must not change afterwards. Without `edge_ids`, an edge's id is its
    position. `num_src` defaults to the number of columns. `validate=False` skips the O(edges)
    check.
    """

    _is_part = False  # of a dataset's graph, whose edge ids it keeps

    def __init__(
        self,
        indptr: ArrayLike,
        indices: ArrayLike,
        *,
        edge_ids: ArrayLike | None = None,
        num_src: int | None = None,
        validate: bool = True,
    ) -> None:
        given = {"indptr": indptr, "indices": indices}
        if edge_ids is not None:
            given["edge_ids"] = edge_ids
        views = [ids_of(array, name) for name, array in given.items()]
        call = Call(*views)
        self._arrays = [call.ordered(view, name) for name, view in zip(given, views, strict=True)]
        self._num_src = views[0].rows - 1 if num_src is None else integer("num_src", num_src)
        self._handle = self._create(call, self._arrays, validate)
        # The array that decides where host ids are sent.
        self._home = next((view for view in views if view.device != CPU), views[0])
        self._pinned = False
        self._near: dict[int, Handle] = {}  # by GPU: the graph with a copy of indptr there
        self._ordered: WeakKeyDictionary[FeatureStore, ResultArray] = WeakKeyDictionary()

    def _create(self, call: Call, arrays: list[View], validate: bool) -> Handle:
        options = c.gb_graph_options()
        options.num_src = self._num_src or -1
        options.validate = c.GB_YES if validate else c.GB_NO
        if len(arrays) == 3:
            options.edge_ids = arrays[2]
        return Handle(
            c.gb_graph_create, call.ctx, *arrays[:2], options, free=c.gb_graph_free, borrowed=arrays
        )

    @classmethod
    def from_edges(cls, src: ArrayLike, dst: ArrayLike, *, num_nodes: int | None = None) -> "Graph":
        """The graph of the edges `src[e] -> dst[e]`, in their order within each column.

        Edge ids are the positions e. `num_nodes` defaults to the largest id plus one.
        """
        sources, destinations = ids_of(src, "src"), ids_of(dst, "dst")
        call = Call(sources, destinations)
        destinations = call.ordered(destinations, "dst")
        if num_nodes is None:
            num_nodes = max(_largest(sources), _largest(destinations), -1) + 1
        num_nodes = integer("num_nodes", num_nodes, 0, 2**56)
        outputs = CscOutputs(call, num_nodes, sources.dtype, edge_ids=True)
        edges = c.gb_coo_to_csc(call.ctx, sources, destinations, num_nodes, num_nodes, outputs)
        indptr, indices, edge_ids = outputs.arrays(edges)
        return cls(indptr, indices, edge_ids=edge_ids, validate=False)

    @property
    def indptr(self) -> ResultArray:
        return self._arrays[0].array

    @property
    def indices(self) -> ResultArray:
        return self._arrays[1].array

    @property
    def edge_ids(self) -> ResultArray:
        """None where edges are known by their positions."""
        return self._arrays[2].array if len(self._arrays) == 3 else None

    @property
    def num_nodes(self) -> int:
        """The number of columns, which are the destinations."""
        return self._arrays[0].rows - 1

    @property
    def num_src(self) -> int:
        return self._num_src

    @property
    def num_edges(self) -> int:
        return self._arrays[1].rows

    @property
    def device(self) -> str:
        return device_name(self._home.device)

    def __repr__(self) -> str:
        where = "pinned" if self._pinned else self.device
        return f"<gbcore.Graph: {self.num_nodes} nodes, {self.num_edges} edges, {where}>"

    def to(self, device: DeviceLike) -> "Graph":
        """The graph on "cpu" or "cuda:N". Arrays that are there already are shared."""
        code = device_code(device)
        return _rebuild([moved(view, code).array for view in self._arrays], self._num_src)

    def pin(self, *, indptr_device: DeviceLike | None = "cuda") -> "Graph":
        """The graph in pinned host memory, which both back ends read in place.

        A copy of `indptr` on `indptr_device` saves that GPU a PCIe read per node; None keeps none.
        """
        graph = _rebuild([pinned(view).array for view in self._arrays], self._num_src)
        graph._pinned = True
        device = CPU if indptr_device is None else device_code(indptr_device)
        if device != CPU:
            arrays = [moved(graph._arrays[0], device), *graph._arrays[1:]]
            graph._near[device] = graph._create(Call(*arrays), arrays, validate=False)
        return graph

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = [picklable(view) for view in self._arrays]
        if not self._pinned:
            return _rebuild, (arrays, self._num_src)
        return _rebuild_pinned, (arrays, self._num_src, next(map(device_name, self._near), None))

    def _pointer(self, call: Call) -> Any:
        return self._near.get(call.device, self._handle).pointer

    def in_degrees(self, nodes: ArrayLike | None = None) -> ResultArray:
        """The number of edges into each of `nodes`, or into every node."""
        ids = None if nodes is None else ids_of(nodes, "nodes")
        call = Call(ids or self._arrays[0], self._home)
        out = call.empty((self.num_nodes if ids is None else ids.rows,), INT64)
        c.gb_in_degrees(call.ctx, self._pointer(call), ids, out)
        return out.array

    def in_csc_order(self, values: Table) -> ResultArray:
        """Rows that are indexed by edge id, put in the order of `indices`.

        That is the order in which `weights=` and `edge_data=` take arrays. The result is where the
        graph is: on its device, or pinned.
        """
        return self._in_csc_order(values, "values")

    def _in_csc_order(self, values: Table, name: str) -> ResultArray:
        device = self._arrays[1].device
        is_store = isinstance(values, FeatureStore)
        table: Any = values if is_store else moved(view_of(values, name), device)
        rows = len(table) if is_store else table.rows
        if self.edge_ids is None and rows != self.num_edges:
            raise ArgumentError(f"{name} has {rows} rows, but the graph has {self.num_edges} edges")
        with self._explaining_edge_ids({name: rows}):
            if is_store:
                ids = range(rows) if self.edge_ids is None else self.edge_ids
                result = view_of(table.read(ids, device=device_name(device)), name)
            elif self.edge_ids is None:
                result = table
            else:
                call = Call(table, self._arrays[2])
                result = call.empty((self.num_edges, *table.shape[1:]), table.dtype)
                c.gb_gather(call.ctx, table, call.ordered(self._arrays[2], "edge_ids"), result)
        return (pinned(result) if self._pinned else result).array

    @cached_property
    def _largest_edge_id(self) -> int:
        return self.num_edges - 1 if self.edge_ids is None else _largest(self._arrays[2])

    def _require_rows_by_id(self, rows_by_name: Mapping[str, int]) -> None:
        for name, rows in rows_by_name.items():
            if rows <= self._largest_edge_id:
                raise IdError(
                    f"{name} has {rows} rows, but is indexed by edge id, and the graph's go up to "
                    f"{self._largest_edge_id}. Edges keep their old ids in an edge_subgraph, so "
                    "pass the rows of all edges, not only of those that were kept"
                ) from None

    @contextmanager
    def _explaining_edge_ids(self, rows_by_name: Mapping[str, int]) -> Iterator[None]:
        """Around reads by edge id. Checking first would scan all the ids of a graph on disk."""
        try:
            yield
        except IdError:
            self._require_rows_by_id(rows_by_name)
            raise

    def _require_csc_rows(self, values: Any, name: str) -> None:
        shape: Any = (len(values),) if isinstance(values, list) else getattr(values, "shape", ())
        if len(shape) and shape[0] != self.num_edges:
            raise ArgumentError(
                f"{name} has {shape[0]} rows, but needs {self.num_edges}: one per edge, in CSC "
                "order. graph.in_csc_order(values) gives that from values by edge id, also for an "
                "edge_subgraph, whose edges keep their old ids"
            )

    def _warn_of_mask(self, seeds: View) -> None:
        if looks_like_mask(seeds, self.num_nodes):
            warn_caller(
                UserWarning(
                    "the seeds are a 0 or 1 for each node, which are read as the nodes 0 and 1. "
                    "If they are a mask, pass the positions of its nonzero entries"
                )
            )

    def _weights(self, weights: Table | None) -> ArrayLike | None:
        """A store is read and put in order once, and kept for as long as it lives."""
        if not isinstance(weights, FeatureStore):
            self._require_csc_rows(weights, "weights")
            return weights
        if weights not in self._ordered:
            self._ordered[weights] = self._in_csc_order(weights, "weights")
        ordered: ArrayLike = self._ordered[weights]
        return ordered

    def index_select(
        self,
        nodes: ArrayLike,
        *,
        edge_data: Sequence[Table] = (),
        edge_ids: bool = False,
        output_size: int | None = None,
        max_pinned_threads: int | None = None,
    ) -> Selection:
        """The columns of `nodes`, in that order and with repeats.

        The rows of each entry of `edge_data` are selected alongside. An array has them in CSC
        order, and a store by edge id. `output_size`, the exact number of edges, lets
        `gbcore.deferred()` skip the wait. `max_pinned_threads` caps the GPU threads that read a
        pinned graph.
        """
        ids = ids_of(nodes, "nodes")
        if not isinstance(edge_data, (tuple, list)):
            raise ArgumentError("edge_data must be a tuple or list of arrays, such as (weights,)")
        if not edge_data and output_size is None and max_pinned_threads is None:
            # The usual call takes some 30 microseconds, so it skips all that follows.
            call = Call(ids, self._home)
            outputs = CscOutputs(call, ids.rows, self._arrays[1].dtype, edge_ids)
            edges = c.gb_index_select(call.ctx, self._pointer(call), ids, None, outputs)
            indptr, indices, e_id = outputs.arrays(edges)
            return Selection(indptr, indices, (), e_id)
        values, stores = [], {}
        call = Call(ids, self._home, may_defer=output_size is not None)
        for i, column in enumerate(edge_data):
            if isinstance(column, FeatureStore):
                stores[i] = column
            else:
                self._require_csc_rows(column, f"edge_data[{i}]")
                values.append(view_of(column, f"edge_data[{i}]", call))
        outputs = CscOutputs(
            call, ids.rows, self._arrays[1].dtype, edge_ids or bool(stores), values
        )
        options = None
        if values or output_size is not None or max_pinned_threads is not None:
            options = _select_options(
                outputs, len(values), output_size is not None, max_pinned_threads
            )
        out = outputs if output_size is None else outputs(integer("output_size", output_size))
        edges = c.gb_index_select(call.ctx, self._pointer(call), ids, options, out)
        if output_size is not None:
            hold_while_deferred(call.device, self)
            for view in values:
                call.hold(view)
        indptr, indices, e_id = outputs.arrays(edges)
        copies = outputs.copies(edges) if values else []
        for i, store in stores.items():
            with self._explaining_edge_ids({f"edge_data[{i}]": len(store)}):
                copies.insert(i, store.read(e_id))
        return Selection(indptr, indices, tuple(copies), e_id if edge_ids else None)

    def subgraph(self, nodes: ArrayLike, *, edge_ids: bool = False) -> Subgraph:
        """The edges with both ends in `nodes`, which must be distinct."""
        ids = ids_of(nodes, "nodes")
        call = Call(ids, self._home)
        outputs = CscOutputs(call, ids.rows, self._arrays[1].dtype, edge_ids)
        return Subgraph(*outputs.arrays(c.gb_subgraph(call.ctx, self._pointer(call), ids, outputs)))

    def sample(
        self,
        seeds: ArrayLike,
        fanouts: Sequence[int],
        *,
        seed: int | None = None,
        replace: bool = False,
        weights: Table | None = None,
        method: str = "uniform",
        disjoint: bool = False,
        exclude: Edges | None = None,
    ) -> Sample:
        """Samples `fanouts[h]` edges into each node that hop h - 1 found, in PyG's layout.

        A fanout of -1 takes every edge. A `seed` of None draws one. `weights` has one per edge: an
        array in CSC order, or a store by edge id. `method="labor"` shares draws among nodes, and so
        reaches fewer. `disjoint` grows a tree for each seed. `exclude` treats edges as absent,
        given as their ids or as pairs shaped (2, n).
        """
        sample: Sample = self._draw(
            seeds,
            fanouts,
            blocks=False,
            seed=seed,
            replace=replace,
            weights=self._weights(weights),
            method=method,
            disjoint=disjoint,
            exclude=exclude,
        )
        return sample

    def sample_blocks(
        self,
        seeds: ArrayLike,
        fanouts: Sequence[int],
        *,
        seed: int | None = None,
        replace: bool = False,
        weights: Table | None = None,
        method: str = "uniform",
        disjoint: bool = False,
        exclude: Edges | None = None,
    ) -> list[Block]:
        """As `sample`, in DGL's layout: each hop expands all nodes so far, and gives one block."""
        blocks: list[Block] = self._draw(
            seeds,
            fanouts,
            blocks=True,
            seed=seed,
            replace=replace,
            weights=self._weights(weights),
            method=method,
            disjoint=disjoint,
            exclude=exclude,
        )
        return blocks

    def _draw(self, seeds: ArrayLike, fanouts: Sequence[int], **options: Any) -> Any:
        ids = ids_of(seeds, "seeds")
        self._warn_of_mask(ids)
        call = Call(ids, self._home)
        settings = Settings(call, fanouts, **options)
        return draw(call, self._pointer(call), self._arrays[1].dtype, ids, settings)

    def negative_sample(
        self,
        count: int,
        *,
        seed: int | None = None,
        reject_edges: bool = True,
        sources: ArrayLike | None = None,
    ) -> ResultArray:
        """Uniform pairs of nodes, shaped (2, count): sources, then destinations.

        With `sources`, one for each pair, only destinations are drawn.
        """
        given = None if sources is None else ids_of(sources, "sources")
        call = Call(given or self._arrays[1], self._home)
        options = c.gb_negative_options()
        options.seed = seed_of(seed)
        options.sources = given
        options.reject_edges = c.GB_YES if reject_edges else c.GB_NO
        pairs = call.empty((2, integer("count", count)), self._arrays[1].dtype)
        c.gb_negative_sample(call.ctx, self._pointer(call), options, *rows_of_pair(pairs))
        return pairs.array


def _select_options(
    outputs: CscOutputs, columns: int, exact_size: bool, max_pinned_threads: int | None
) -> Any:
    options = c.gb_select_options()
    if columns:
        options.edge_data, options.num_edge_data = outputs.edge_data, columns
    options.exact_size = int(exact_size)
    if max_pinned_threads is not None:
        options.max_pinned_threads = integer("max_pinned_threads", max_pinned_threads, 1, 2**30 - 1)
    return options


def _rebuild(arrays: list[Any], num_src: int) -> Graph:
    edge_ids = arrays[2] if len(arrays) == 3 else None
    return Graph(arrays[0], arrays[1], edge_ids=edge_ids, num_src=num_src, validate=False)


def _rebuild_pinned(arrays: list[Any], num_src: int, indptr_device: str | None) -> Graph:
    return _rebuild(arrays, num_src).pin(indptr_device=indptr_device)


def _largest(ids: View) -> int:
    if ids.rows == 0:
        return -1
    if hasattr(ids.array, "max"):
        return int(ids.array.max())
    return int(on_host(ids).max())


def indptr_to_coo(indptr: ArrayLike, *, labels: ArrayLike | None = None) -> ResultArray:
    """For each edge, the column that holds it, or `labels[column]`."""
    offsets = ids_of(indptr, "indptr")
    if offsets.rows == 0:
        raise ArgumentError("indptr is empty, but needs at least its first 0")
    call = Call(offsets)
    names = None if labels is None else ids_of(labels, "labels", call)
    edges = max(int(on_host(offsets, offsets.rows - 1)[0]), 0)
    out = call.empty((edges,), INT64 if names is None else names.dtype)
    c.gb_indptr_to_coo(call.ctx, offsets, names, out)
    return out.array
