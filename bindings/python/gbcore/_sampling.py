"""Neighbour sampling and relabelling."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeAlias

from . import _capi as c
from ._array import Array, byte_size
from ._call import Call, ids_of, view_of
from ._errors import ArgumentError, choice, integer, seed_of
from ._frameworks import View
from ._outputs import SampleOutputs, rows_of_pair
from ._types import INT64, ArrayLike, ResultArray

Edges: TypeAlias = ArrayLike | tuple[ArrayLike, ArrayLike]  # their ids, or their two ends

_METHODS = {"uniform": c.GB_SAMPLE_UNIFORM, "labor": c.GB_SAMPLE_LABOR}


@dataclass(slots=True, eq=False)
class Sample:
    """`edge_index` holds places in `n_id`: row 0 the neighbour's, row 1 the expanded node's."""

    n_id: ResultArray
    edge_index: ResultArray
    e_id: ResultArray
    num_sampled_nodes: list[int]
    num_sampled_edges: list[int]
    batch: ResultArray  # each node's seed, in a disjoint sample


@dataclass(slots=True, eq=False)
class Block:
    """One hop as CSC. Its destinations are the first `num_dst` of `src_nodes`."""

    indptr: ResultArray
    indices: ResultArray
    edge_ids: ResultArray
    src_nodes: ResultArray
    num_dst: int
    batch: ResultArray  # each source's seed, in a disjoint sample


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

    def __init__(
        self,
        call: Call,
        fanouts: Iterable[int],
        *,
        blocks: bool,
        seed: int | None,
        replace: bool,
        weights: ArrayLike | None,
        method: str,
        disjoint: bool,
        exclude: Edges | None,
    ) -> None:
        if not isinstance(fanouts, Iterable):
            raise ArgumentError(f"fanouts must be a list, such as [10, 10], not {fanouts!r}")
        hop = c.gb_hop_options()
        hop.method = choice("method", method, _METHODS)
        hop.replace = int(bool(replace))
        if weights is not None:
            hop.weights = self._weights = view_of(weights, "weights", call)
        hops = []
        for fanout in fanouts:
            hop.fanout = integer("a fanout", fanout, -1)
            hops.append(hop.packed())
        self.blocks, self.disjoint = blocks, bool(disjoint)
        self.options = options = c.gb_sample_options()
        options.hops = self._hops = b"".join(hops)
        options.num_hops = len(hops)
        options.layout = c.GB_LAYOUT_BLOCKS if blocks else c.GB_LAYOUT_FRONTIER
        options.seed = seed_of(seed)
        options.disjoint = int(self.disjoint)
        if exclude is not None:
            self._excluded = pairs_or_ids(exclude, "exclude", call)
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


def draw(call: Call, graph: Any, node_dtype: int, seeds: View, settings: Settings) -> Any:
    """A Sample of the gb_graph, or its Blocks if the settings ask for those."""
    given = c.gb_sample_input()
    given.seeds = seeds
    outputs = SampleOutputs(call, node_dtype, settings.blocks, settings.disjoint)
    per_hop = c.gb_sample(call.ctx, graph, given, settings.options, outputs)
    num_nodes, num_edges = map(sum, per_hop)
    views: tuple[Any, ...] = outputs.views
    nodes, trees, sources, _, edge_ids, indptr = views
    nodes, trees = call.first_rows(nodes, num_nodes), trees and call.first_rows(trees, num_nodes)
    edge_ids = call.first_rows(edge_ids, num_edges)
    if settings.blocks:
        csc = (indptr.array, call.first_rows(sources, num_edges), edge_ids)
        return split_blocks(nodes, trees, csc, per_hop)
    edge_index = call.empty((2, num_edges), INT64)  # packed, as frameworks expect
    c.gb_copy(
        call.ctx, sources._replace(rows=2, cols=num_edges, row_stride=8 * sources.rows), edge_index
    )
    return Sample(nodes, edge_index.array, edge_ids, per_hop[0], per_hop[1], trees)


def relabel(seeds: ArrayLike, ids: ArrayLike) -> tuple[ResultArray, ResultArray]:
    """`(nodes, local)`: the seeds as given, then the other distinct ids in order of first
    appearance; and each id's first place in `nodes`."""
    others, first = ids_of(ids, "ids"), ids_of(seeds, "seeds")
    call = Call(others, first)
    dtype = others.dtype if first.dtype == others.dtype or first.rows == 0 else INT64
    nodes = call.empty((first.rows + others.rows,), dtype)
    local = call.empty((others.rows,), others.dtype)
    count = c.gb_relabel(call.ctx, call.ordered(first, "seeds"), others, nodes, local)
    return call.first_rows(nodes, count), local.array
