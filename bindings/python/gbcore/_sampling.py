"""Neighbour sampling and relabelling."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypedDict

from . import _capi as c
from ._array import Array, byte_size
from ._call import Call, ids_of, view_of
from ._errors import ArgumentError, CapacityError, choice, integer, seed_of
from ._frameworks import View
from ._types import INT64

if TYPE_CHECKING:
    from ._graph import Graph

_METHODS = {"uniform": c.GB_SAMPLE_UNIFORM, "labor": c.GB_SAMPLE_LABOR}
_FIRST_ROOM = 1 << 16


class Options(TypedDict, total=False):
    seed: int | None
    replace: bool
    weights: Any
    method: str
    disjoint: bool
    exclude: Any


@dataclass(slots=True, eq=False)
class Sample:
    """`edge_index` holds places in `n_id`: row 0 the neighbour's, row 1 the expanded node's."""

    n_id: Any
    edge_index: Any
    e_id: Any
    num_sampled_nodes: list[int]
    num_sampled_edges: list[int]
    batch: Any  # each node's seed, in a disjoint sample


@dataclass(slots=True, eq=False)
class Block:
    """One hop as CSC. Its destinations are the first `num_dst` of `src_nodes`."""

    indptr: Any
    indices: Any
    edge_ids: Any
    src_nodes: Any
    num_dst: int
    batch: Any  # each source's seed, in a disjoint sample


def rows_of_pair(pairs: View) -> tuple[View, View]:
    """The two rows of an array shaped (2, n), as vectors."""
    first = pairs._replace(rows=pairs.cols, cols=1, row_stride=0)
    step = pairs.row_stride or byte_size((pairs.cols,), pairs.dtype)
    return first, first._replace(address=first.address + step)


def pairs_or_ids(given: Any, name: str, call: Call | None = None) -> tuple[View, ...]:
    """One vector of ids, or the two of an array or tuple shaped (2, n)."""
    if isinstance(given, tuple | list) and len(given) == 2 and getattr(given[0], "ndim", 0) == 1:
        return ids_of(given[0], name, call), ids_of(given[1], name, call)
    if isinstance(given, range) or (isinstance(given, tuple | list) and not given):
        return (ids_of(given, name, call),)
    view = view_of(given, name, call)
    if len(view.shape) == 1:
        return (ids_of(view.array, name, call),)
    if len(view.shape) != 2 or view.rows != 2:
        raise ArgumentError(f"{name} has shape {view.shape}, but must be (n,) or (2, n)")
    return rows_of_pair(view)


class Settings:
    """A gb_sample_options, with all that it points to."""

    def __init__(self, call: Call, fanouts: Iterable[int], blocks: bool, given: Options) -> None:
        if unknown := given.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        if not isinstance(fanouts, Iterable):
            raise ArgumentError(f"fanouts must be a list, such as [10, 10], not {fanouts!r}")
        self.fanouts = tuple(integer("a fanout", fanout, -1) for fanout in fanouts)
        hop = c.gb_hop_options()
        hop.method = choice("method", given.get("method", "uniform"), _METHODS)
        hop.replace = int(bool(given.get("replace")))
        if given.get("weights") is not None:
            hop.weights = self._weights = view_of(given["weights"], "weights", call)
        self._hops = b""
        for hop.fanout in self.fanouts:
            self._hops += hop.packed()
        self.options = options = c.gb_sample_options()
        options.hops = self._hops
        options.num_hops = len(self.fanouts)
        options.layout = c.GB_LAYOUT_BLOCKS if blocks else c.GB_LAYOUT_FRONTIER
        options.seed = seed_of(given.get("seed"))
        options.disjoint = self.disjoint = int(bool(given.get("disjoint")))
        if given.get("exclude") is not None:
            self._excluded = pairs_or_ids(given["exclude"], "exclude", call)
            if len(self._excluded) == 1:
                options.exclude_edge_ids = self._excluded[0]
            else:
                options.exclude_src, options.exclude_dst = self._excluded


def part(array: Any, start: int, stop: int) -> Any:
    """`array[start:stop]` of a vector, also of gbcore's own."""
    if not isinstance(array, Array):
        return None if array is None else array[start:stop]
    address = array._address + byte_size((start,), array._dtype)
    return Array(array, address, (stop - start,), array._dtype, array._device)


def split_blocks(
    nodes: Any, trees: Any, csc: tuple[Any, Any, Any], per_hop: tuple[list[int], list[int]]
) -> list[Block]:
    """`csc` is the indptr, sources and edge ids of all hops, end to end."""
    totals, edge_ends = list(accumulate(per_hop[0])), list(accumulate(per_hop[1], initial=0))
    blocks, offset = [], 0
    for hop, num_dst in enumerate(totals[:-1]):
        indices, edge_ids = (part(array, *edge_ends[hop : hop + 2]) for array in csc[1:])
        sources, batch = (part(array, 0, totals[hop + 1]) for array in (nodes, trees))
        indptr = part(csc[0], offset, offset := offset + num_dst + 1)
        blocks.append(Block(indptr, indices, edge_ids, sources, num_dst, batch))
    return blocks


class _Run:
    """One sample in buffers of the given room: for nodes, edges and, for blocks, offsets."""

    def __init__(
        self, call: Call, node_dtype: int, settings: Settings, room: Sequence[int]
    ) -> None:
        self.out = out = c.gb_sample_output()
        hops = len(settings.fanouts)
        out.nodes_per_hop = self._nodes_per_hop = bytearray(8 * (hops + 1))
        out.edges_per_hop = self._edges_per_hop = bytearray(8 * hops)
        out.nodes = self.nodes = call.empty((room[0],), node_dtype)
        self.trees = None
        if settings.disjoint:
            out.trees = self.trees = call.empty((room[0],), INT64)
        out.edge_ids = self.edge_ids = call.empty((room[1],), INT64)
        if len(room) == 3:
            out.sources = self.edges = call.empty((room[1],), node_dtype)
            out.indptr = self.indptr = call.empty((room[2],), INT64)
        else:
            self.edges = call.empty((2, room[1]), INT64)
            out.sources, out.destinations = rows_of_pair(self.edges)

    def sizes(self) -> tuple[int, int, int]:
        return self.out.num_nodes, self.out.num_edges, self.out.num_offsets

    def per_hop(self) -> tuple[list[int], list[int]]:
        nodes, edges = (memoryview(b).cast("q") for b in (self._nodes_per_hop, self._edges_per_hop))
        return nodes.tolist(), edges.tolist()

    def node_arrays(self, call: Call) -> tuple[Any, Any]:
        count = self.out.num_nodes
        return call.first_rows(self.nodes, count), self.trees and call.first_rows(self.trees, count)


class Sampler:
    """Sizes a graph's samples by its last one of the same kind, so that most are drawn once."""

    def __init__(self) -> None:
        self._last: tuple[Any, Sequence[int]] = (None, ())

    def _run(
        self, graph: "Graph", seeds: Any, fanouts: Sequence[int], blocks: bool, options: Options
    ) -> tuple[Call, _Run]:
        ids = ids_of(seeds, "seeds")
        call = Call(ids, graph._home)
        settings = Settings(call, fanouts, blocks, options)
        given = c.gb_sample_input()
        given.seeds = ids
        kind = (ids.rows, settings.fanouts, blocks)
        last_kind, sizes = self._last
        if kind != last_kind:
            sizes = [min(64 * ids.rows, _FIRST_ROOM)] * 3
        room = [size + size // 8 + 256 for size in sizes]
        while True:
            run = _Run(call, graph._arrays[1].dtype, settings, room[: 2 + blocks])
            try:
                c.gb_sample(call.ctx, graph._pointer(call), given, settings.options, run.out)
            except CapacityError:
                room = list(run.sizes())
                continue
            self._last = (kind, run.sizes())
            return call, run

    def sample(
        self, graph: "Graph", seeds: Any, fanouts: Sequence[int], options: Options
    ) -> Sample:
        call, run = self._run(graph, seeds, fanouts, False, options)
        edges = run.out.num_edges
        edge_index = call.empty((2, edges), INT64)  # packed, as frameworks expect
        c.gb_copy(
            call.ctx, run.edges._replace(cols=edges, row_stride=8 * run.edges.cols), edge_index
        )
        nodes, trees = run.node_arrays(call)
        edge_ids = call.first_rows(run.edge_ids, edges)
        return Sample(nodes, edge_index.array, edge_ids, *run.per_hop(), trees)

    def sample_blocks(
        self, graph: "Graph", seeds: Any, fanouts: Sequence[int], options: Options
    ) -> list[Block]:
        _, run = self._run(graph, seeds, fanouts, True, options)
        csc = (run.indptr.array, run.edges.array, run.edge_ids.array)
        return split_blocks(run.nodes.array, run.trees and run.trees.array, csc, run.per_hop())


def relabel(seeds: Any, ids: Any) -> tuple[Any, Any]:
    """`(nodes, local)`: the seeds as given, then the other distinct ids in order of first
    appearance; and each id's first place in `nodes`."""
    others, first = ids_of(ids, "ids"), ids_of(seeds, "seeds")
    call = Call(others, first)
    dtype = others.dtype if first.dtype == others.dtype or first.rows == 0 else INT64
    nodes = call.empty((first.rows + others.rows,), dtype)
    local = call.empty((others.rows,), others.dtype)
    count = c.gb_relabel(call.ctx, call.ordered(first, "seeds"), others, nodes, local)
    return call.first_rows(nodes, count), local.array
