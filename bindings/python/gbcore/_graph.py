"""Graphs in CSC form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _capi as c
from ._call import Call, ids_of, moved, on_host, pinned, view_of
from ._context import Handle, hold_while_deferred
from ._errors import ArgumentError, CapacityError, integer, seed_of
from ._frameworks import View
from ._pickling import picklable
from ._sampling import Block, Options, Sample, Sampler, rows_of_pair
from ._types import CPU, INT64, device_code, device_name

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(slots=True, eq=False)
class Selection:
    """One column per requested node, with the graph's own source ids."""

    indptr: Any
    indices: Any
    edge_data: tuple[Any, ...]
    edge_ids: Any


@dataclass(slots=True, eq=False)
class Subgraph:
    """Column i is `nodes[i]`, and sources are positions in `nodes`."""

    indptr: Any
    indices: Any
    edge_ids: Any


class _SizeGuess:
    """Sizes outputs from the last similar request, so that most calls need no counting pass."""

    def __init__(self, edges_per_node: float) -> None:
        self._usual = edges_per_node
        self._last = (0, 0)

    def capacity(self, nodes: int) -> int:
        last_nodes, last_edges = self._last
        rate = last_edges / last_nodes if nodes / 2 < last_nodes <= 2 * nodes else self._usual
        return int(rate * (1.01 * nodes + 8 * math.sqrt(nodes)))

    def remember(self, nodes: int, edges: int) -> None:
        self._last = (nodes, edges)


class Graph:
    """Column v lists the sources of the edges into v: `indices[indptr[v]:indptr[v + 1]]`.

    The arrays are borrowed, and must not change afterwards. Without `edge_ids`, an edge's id is its
    position. `num_src` defaults to the number of columns. `validate=False` skips the O(edges)
    check.
    """

    def __init__(
        self,
        indptr: Any,
        indices: Any,
        *,
        edge_ids: Any = None,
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
        self._sampler = Sampler()
        self._select_size = _SizeGuess(self.num_edges / max(self.num_nodes, 1))
        self._subgraph_size = _SizeGuess(self.num_edges / max(self.num_nodes, 1))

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
    def from_edges(cls, src: Any, dst: Any, *, num_nodes: int | None = None) -> "Graph":
        """The graph of the edges `src[e] -> dst[e]`, in their order within each column.

        Edge ids are the positions e. `num_nodes` defaults to the largest id plus one.
        """
        sources, destinations = ids_of(src, "src"), ids_of(dst, "dst")
        call = Call(sources, destinations)
        destinations = call.ordered(destinations, "dst")
        if num_nodes is None:
            num_nodes = max(_largest(sources), _largest(destinations), -1) + 1
        num_nodes = integer("num_nodes", num_nodes, 0, 2**56)
        indptr = call.empty((num_nodes + 1,), INT64)
        indices, edge_ids = (call.empty((sources.rows,), dtype) for dtype in (sources.dtype, INT64))
        c.gb_coo_to_csc(
            call.ctx, sources, destinations, num_nodes, num_nodes, (indptr, indices, edge_ids)
        )
        return cls(indptr.array, indices.array, edge_ids=edge_ids.array, validate=False)

    @property
    def indptr(self) -> Any:
        return self._arrays[0].array

    @property
    def indices(self) -> Any:
        return self._arrays[1].array

    @property
    def edge_ids(self) -> Any:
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

    def to(self, device: Any) -> "Graph":
        """The graph on "cpu" or "cuda:N". Arrays that are there already are shared."""
        code = device_code(device)
        return _rebuild([moved(view, code).array for view in self._arrays], self._num_src)

    def pin(self, *, indptr_device: Any = "cuda") -> "Graph":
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

    def in_degrees(self, nodes: Any = None) -> Any:
        """The number of edges into each of `nodes`, or into every node."""
        ids = None if nodes is None else ids_of(nodes, "nodes")
        call = Call(ids or self._arrays[0], self._home)
        out = call.empty((self.num_nodes if ids is None else ids.rows,), INT64)
        c.gb_in_degrees(call.ctx, self._pointer(call), ids, out)
        return out.array

    def index_select(
        self,
        nodes: Any,
        *,
        edge_data: Sequence[Any] = (),
        edge_ids: bool = False,
        output_size: int | None = None,
        max_pinned_threads: int | None = None,
    ) -> Selection:
        """The columns of `nodes`, in that order and with repeats.

        Each array of `edge_data` has a row per edge in CSC order, and is selected alongside.
        `output_size`, the exact number of edges, lets `gbcore.deferred()` skip the wait.
        `max_pinned_threads` caps the GPU threads that read a pinned graph.
        """
        ids = ids_of(nodes, "nodes")
        call = Call(ids, self._home, may_defer=output_size is not None)
        if not isinstance(edge_data, (tuple, list)):
            raise ArgumentError("edge_data must be a tuple or list of arrays, such as (weights,)")
        values: Sequence[View] = ()
        options = None
        if edge_data or output_size is not None or max_pinned_threads is not None:
            values = [view_of(array, f"edge_data[{i}]", call) for i, array in enumerate(edge_data)]
            options = _select_options(len(values), output_size is not None, max_pinned_threads)
        room = (
            self._select_size.capacity(ids.rows)
            if output_size is None
            else integer("output_size", output_size)
        )
        indptr = call.empty((ids.rows + 1,), INT64)
        while True:
            out = self._csc_output(call, indptr, room, edge_ids)
            copies = values and [call.empty((room, *view.shape[1:]), view.dtype) for view in values]
            if options is not None and values:
                pairs = c.pack_views([v for pair in zip(values, copies, strict=True) for v in pair])
                options.edge_data = pairs
            edges = c.gb_index_select(call.ctx, self._pointer(call), ids, options, out)
            if edges <= room:
                break
            if output_size is not None:
                raise CapacityError(f"the result has {edges} edges, but output_size = {room}")
            room = edges
            del out, copies  # before the next ones are made
        if output_size is None:
            self._select_size.remember(ids.rows, edges)
        else:
            hold_while_deferred(call.device, self)
            for view in values:
                call.hold(view)
        return Selection(
            indptr.array,
            call.first_rows(out[1], edges),
            tuple([call.first_rows(view, edges) for view in copies]) if copies else (),
            out[2] and call.first_rows(out[2], edges),
        )

    def subgraph(self, nodes: Any, *, edge_ids: bool = False) -> Subgraph:
        """The edges with both ends in `nodes`, which must be distinct."""
        ids = ids_of(nodes, "nodes")
        call = Call(ids, self._home)
        indptr, room = call.empty((ids.rows + 1,), INT64), self._subgraph_size.capacity(ids.rows)
        while True:
            out = self._csc_output(call, indptr, room, edge_ids)
            edges = c.gb_subgraph(call.ctx, self._pointer(call), ids, out)
            if edges <= room:
                break
            room = edges
            del out  # before the next one is made
        self._subgraph_size.remember(ids.rows, edges)
        return Subgraph(
            indptr.array, call.first_rows(out[1], edges), out[2] and call.first_rows(out[2], edges)
        )

    def sample(self, seeds: Any, fanouts: Sequence[int], **options: "Unpack[Options]") -> Sample:
        """Samples `fanouts[h]` edges into each node that hop h - 1 found, in PyG's layout.

        A fanout of -1 takes every edge. The options are `seed` (None draws one), `replace`,
        `weights` (one per edge in CSC order), `method` ("uniform" or "labor"), `disjoint` (a tree
        for each seed) and `exclude` (edge ids, or pairs shaped (2, n)).
        """
        return self._sampler.sample(self, seeds, fanouts, options)

    def sample_blocks(
        self, seeds: Any, fanouts: Sequence[int], **options: "Unpack[Options]"
    ) -> list[Block]:
        """As `sample`, in DGL's layout: each hop expands all nodes so far, and gives one block."""
        return self._sampler.sample_blocks(self, seeds, fanouts, options)

    def negative_sample(
        self, count: int, *, seed: int | None = None, reject_edges: bool = True, sources: Any = None
    ) -> Any:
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

    def _csc_output(
        self, call: Call, indptr: View, room: int, edge_ids: bool
    ) -> tuple[View, View, View | None]:
        return (
            indptr,
            call.empty((room,), self._arrays[1].dtype),
            call.empty((room,), INT64) if edge_ids else None,
        )


def _select_options(columns: int, exact_size: bool, max_pinned_threads: int | None) -> Any:
    options = c.gb_select_options()
    options.num_edge_data = columns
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


def indptr_to_coo(indptr: Any, *, labels: Any = None) -> Any:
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
