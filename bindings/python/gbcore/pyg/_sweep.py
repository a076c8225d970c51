"""Runs one layer over all nodes within a budget of memory.

If the tables of all nodes fit, the input is read once and held. Otherwise the budget goes to the
state of as many destinations as it holds, and the input streams past them in order, once for each
such block. Reads are never random.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .._errors import ArgumentError, IdError
from ._streamed import Edges, Streamed, Tables

_LEAST_STEP_BYTES = 2 << 20  # Smaller steps would spend their time in Python.
_MOST_READS = 32  # of the input. The time grows with their square.
_EDGE_BYTES = 32  # an id, its place among those of a chunk, and their copies
_COPIES_OF_A_ROW = 4  # that a step may hold, in its reads, its products and the layers after it


def _runs(whole: range, size: int) -> Iterator[range]:
    return (whole[first : first + size] for first in range(0, len(whole), size))


def _row_bytes(tables: Tables) -> int:
    return sum(table.nbytes for table in {id(table): table for table in tables}.values())


def _rows(tables: Tables, nodes: range, first: int) -> Tables:
    return [table[nodes.start - first : nodes.stop - first] for table in tables]


def _stacked(nodes: range, step: int, make: Callable[[range], Tables]) -> Tables:
    """The tables of these nodes, made a step at a time."""
    if len(nodes) <= step:
        return make(nodes)
    whole: Tables = []
    for run in _runs(nodes, step):
        parts = make(run)
        if not whole:
            made = {id(part): part for part in parts}
            made = {
                key: part.new_empty((len(nodes), *part.shape[1:])) for key, part in made.items()
            }
            whole = [made[id(part)] for part in parts]
        for table, part in zip(_rows(whole, run, nodes.start), parts, strict=True):
            table.copy_(part)
    return whole


def _from_chunk(chunk: range, ids: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """The edges whose sources are in the chunk, which they count from."""
    places = ((ids >= chunk.start) & (ids <= chunk[-1])).nonzero().view(-1)
    return ids[places] - chunk.start, torch.searchsorted(places, ends)


@dataclass
class Sweep:
    layer: Streamed
    read: Callable[[range], Tensor]  # the input's rows, on the device
    indptr: Tensor
    indices: Tensor
    device: torch.device
    budget: int

    def __post_init__(self) -> None:
        # A quarter of the budget is for a step's rows and edges, and five eighths for what is held.
        self._nodes = range(len(self.indptr) - 1)
        row = self.read(self._nodes[:1])
        self._like = self.layer.prepare(row)
        state = self.layer.start(len(row), self._like)
        self._table_bytes, self._state_bytes = (max(_row_bytes(t), 1) for t in (self._like, state))
        widest = row.nbytes + self._table_bytes + self._state_bytes
        self._step = self._per_step(_COPIES_OF_A_ROW * widest)
        self._edges_per_step = self._per_step(_EDGE_BYTES + self.layer.edge_bytes)

    def _per_step(self, item_bytes: int) -> int:
        return max(max(self.budget // 8, _LEAST_STEP_BYTES) // item_bytes, 1)

    def _held(self, item_bytes: int) -> int:
        return self.budget // 8 * 5 // item_bytes

    def _streamed_blocks(self) -> Iterator[range]:
        least = -(-len(self._nodes) // _MOST_READS)
        if self._held(self._state_bytes) < least:
            raise ArgumentError(
                f"with memory_bytes = {self.budget}, a layer would read its input over "
                f"{_MOST_READS} times: it needs at least {(least * self._state_bytes // 5 + 1) * 8}"
            )
        return _runs(self._nodes, self._held(self._state_bytes))

    def _prepared(self, nodes: range) -> Tables:
        return _stacked(nodes, self._step, lambda run: self.layer.prepare(self.read(run)))

    def outputs(self) -> Iterator[Tensor]:
        """The rows of all nodes, in order."""
        layer, nodes = self.layer, self._nodes
        fits = len(nodes) <= self._held(self._table_bytes)
        held = self._prepared(nodes) if fits else []

        def own(run: range, is_needed: bool) -> Tables:
            if fits:
                return _rows(held, run, 0)
            return self._prepared(run) if is_needed else self._like

        def start(run: range) -> Tables:
            return layer.start(len(run), own(run, layer.starts_from_tables))

        chunks = [nodes] if fits else [*_runs(nodes, self._per_step(self._table_bytes))]
        for block in _runs(nodes, self._step) if fits else self._streamed_blocks():
            state = _stacked(block, self._step, start)
            for chunk in chunks:
                self._add(block, state, chunk, held or self._prepared(chunk))
            for run in _runs(block, self._step):
                yield layer.finish(
                    _rows(state, run, block.start), own(run, layer.finishes_from_tables)
                )
            del state  # before the next is made

    def _add(self, block: range, state: Tables, chunk: range, sources: Tables) -> None:
        for run in _runs(block, self._step):
            offsets = self.indptr[run.start : run.stop + 1].to(self.device, torch.int64)
            # By edge, so that a hub is cut up too.
            for part in _runs(range(int(offsets[0]), int(offsets[-1])), self._edges_per_step):
                ids = self.indices[part.start : part.stop].to(self.device)
                ends = (offsets - part.start).clamp_(0, len(part))
                if chunk.start == 0:
                    self._check(ids)
                if chunk != self._nodes:
                    ids, ends = _from_chunk(chunk, ids, ends)
                columns = ends.diff().nonzero().view(-1)
                if len(columns):
                    indptr = torch.cat([ends[columns], ends[-1:]])
                    edges = Edges(indptr, ids, columns, run.start - chunk.start)
                    self.layer.add(_rows(state, run, block.start), edges, sources)

    def _check(self, ids: Tensor) -> None:
        """A bad source would be in no chunk, and so be left out without a word."""
        for source in map(int, ids.aminmax()):
            if source not in self._nodes:
                raise IdError(
                    f"the source {source} is outside the graph's {len(self._nodes)} nodes"
                )
