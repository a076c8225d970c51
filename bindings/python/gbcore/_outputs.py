"""Outputs of unknown size. The C call asks for them, with a guess and again if that fell short."""

from collections.abc import Sequence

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

    __slots__ = ("_call", "_dtypes", "_indptr", "_per_edge", "_values", "edge_data")

    def __init__(
        self, call: Call, columns: int, dtype: int, edge_ids: bool, values: Sequence[View] = ()
    ) -> None:
        self._call = call
        self._indptr = call.empty((columns + 1,), INT64)
        self._dtypes = (dtype, INT64) if edge_ids else (dtype,)
        self._values = values
        self.edge_data = bytearray(c.pack_views([None, None] * len(values))) if values else None

    def __call__(self, edges: int) -> tuple[View, View, View | None]:
        empty = self._call.empty
        self._per_edge: list[View] = []  # which frees those of a guess
        for dtype in self._dtypes:
            self._per_edge.append(empty((edges,), dtype))
        if self.edge_data is not None:
            pairs: list[View] = []
            for view in self._values:
                self._per_edge.append(empty((edges, *view.shape[1:]), view.dtype))
                pairs += view, self._per_edge[-1]
            self.edge_data[:] = c.pack_views(pairs)
        return self._indptr, self._per_edge[0], self._per_edge[1] if self._dtypes[1:] else None

    def arrays(self, edges: int) -> list[ResultArray]:
        """indptr, indices, edge ids or None, and then the edge data."""
        arrays = [self._indptr.array]
        for view in self._per_edge:
            arrays.append(self._call.first_rows(view, edges))
        if len(self._dtypes) == 1:
            arrays.insert(2, None)
        return arrays


class SampleOutputs:
    """`views` are in the order of gb_sample_output. Sources and destinations share one array."""

    __slots__ = ("_blocks", "_call", "_disjoint", "_dtype", "views")

    def __init__(self, call: Call, node_dtype: int, blocks: bool, disjoint: bool) -> None:
        self._call = call
        self._dtype = node_dtype
        self._blocks = blocks
        self._disjoint = disjoint

    def __call__(self, nodes: int, edges: int, offsets: int) -> tuple[View | None, ...]:
        empty = self._call.empty
        self.views: tuple[View | None, ...] = ()  # which frees those of a guess
        trees = empty((nodes,), INT64) if self._disjoint else None
        ends: tuple[View, View | None]
        if self._blocks:
            ends, indptr = (empty((edges,), self._dtype), None), empty((offsets,), INT64)
        else:
            ends, indptr = rows_of_pair(empty((2, edges), INT64)), None
        self.views = (empty((nodes,), self._dtype), trees, *ends, empty((edges,), INT64), indptr)
        return self.views
