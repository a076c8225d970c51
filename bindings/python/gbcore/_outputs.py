"""Outputs of unknown size. The C call asks for them, with a guess and again if that fell short."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from . import _capi as c
from ._array import byte_size
from ._call import Call
from ._frameworks import View
from ._types import INT64, ResultArray


def rows_of_pair(pairs: View) -> tuple[View, View]:
    """The two rows of an array shaped (2, n), as vectors."""
    first = pairs._replace(rows=pairs.cols, cols=1, row_stride=0)
    step = pairs.row_stride or byte_size((pairs.cols,), pairs.dtype)
    return first, first._replace(address=first.address + step)


class CscOutputs:
    """`edge_data` is the C array of gb_edge_data that selects the rows of `values`."""

    __slots__ = ("_call", "_copies", "_dtype", "_edge_ids", "_values", "_views", "edge_data")

    def __init__(
        self, call: Call, columns: int, dtype: int, edge_ids: bool, values: Sequence[View] = ()
    ) -> None:
        self._call = call
        self._dtype = dtype
        self._edge_ids = edge_ids
        self._values = values
        self._views: Any = (call.empty((columns + 1,), INT64),)
        self._copies: Sequence[View] = ()
        self.edge_data = bytearray(c.pack_views([None, None] * len(values))) if values else None

    def __call__(self, edges: int) -> Any:
        """The views of a gb_csc_output."""
        empty, indptr = self._call.empty, self._views[0]
        self._views, self._copies = (indptr,), ()  # which frees those of a guess
        edge_ids = empty((edges,), INT64) if self._edge_ids else None
        self._views = views = (indptr, empty((edges,), self._dtype), edge_ids)
        if self.edge_data:
            self._copies = [empty((edges, *view.shape[1:]), view.dtype) for view in self._values]
            self.edge_data[:] = c.pack_views(
                [*chain(*zip(self._values, self._copies, strict=True))]
            )
        return views

    def arrays(self, edges: int) -> tuple[ResultArray, ResultArray, ResultArray]:
        """indptr, indices, and the edge ids or None."""
        indptr, indices, edge_ids = self._views
        first_rows = self._call.first_rows
        return indptr.array, first_rows(indices, edges), edge_ids and first_rows(edge_ids, edges)

    def copies(self, edges: int) -> list[ResultArray]:
        return [self._call.first_rows(view, edges) for view in self._copies]


class SampleOutputs:
    """`views` are the nodes, trees, sources, edges, edge_ids and indptr of gb_sample_output."""

    __slots__ = ("_blocks", "_call", "_disjoint", "_dtype", "views")

    def __init__(self, call: Call, node_dtype: int, blocks: bool, disjoint: bool) -> None:
        self._call = call
        self._dtype = node_dtype
        self._blocks = blocks
        self._disjoint = disjoint

    def __call__(self, nodes: int, edges: int, offsets: int) -> tuple[View | None, ...]:
        empty = self._call.empty
        self.views: tuple[Any, ...] = ()  # which frees those of a guess
        trees = empty((nodes,), INT64) if self._disjoint else None
        ends: tuple[View | None, View | None]
        if self._blocks:
            ends, indptr = (empty((edges,), self._dtype), None), empty((offsets,), INT64)
        else:
            ends, indptr = (None, empty((2 * edges,), INT64)), None
        self.views = (empty((nodes,), self._dtype), trees, *ends, empty((edges,), INT64), indptr)
        return self.views
