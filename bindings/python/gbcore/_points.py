"""Radius search and farthest-point sampling."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _capi as c
from ._call import Call, ids_of, on_host
from ._clouds import Clouds, set_paired_segments, set_segments, vectors_of
from ._errors import ArgumentError, integer
from ._frameworks import View
from ._graph import Graph
from ._types import INT64, ArrayLike, DTypeLike, ResultArray, dtype_code


@dataclass(slots=True, eq=False)
class Neighbors:
    """Query i has the rows `indices[indptr[i]:indptr[i + 1]]`, at those squared distances."""

    indptr: ResultArray
    indices: ResultArray
    distances: ResultArray


def _search(
    call: Call, data: View, queries: View | None, r: Any, options: Any, distance_dtype: int | None
) -> list[Any]:
    if not isinstance(r, numbers.Real):
        raise ArgumentError(f"r must be a number, not {r!r}")
    views: list[View | None] = []

    def allocate(count: int) -> tuple[View | None, ...]:
        distances = None if distance_dtype is None else call.empty((count,), distance_dtype)
        indptr = call.empty(((queries or data).rows + 1,), INT64)
        views[:] = indptr, call.empty((count,), INT64), None, distances
        return tuple(views)

    c.gb_radius(call.ctx, call.ordered(data, "data"), queries, float(r), options, allocate)
    return [view.array for view in views if view is not None]


def _options(max_neighbors: int | None) -> Any:
    options = c.gb_radius_options()
    if max_neighbors is not None:
        options.max_neighbors = integer("max_neighbors", max_neighbors, 1)
    return options


def radius(
    data: ArrayLike,
    queries: ArrayLike,
    r: float,
    *,
    max_neighbors: int | None = None,
    batch: ArrayLike | None = None,
    query_batch: ArrayLike | None = None,
    distance_dtype: DTypeLike = "float32",
) -> Neighbors:
    """For each query, the rows of `data` whose squared distance is below r², nearest first.

    Ties go by id, and `max_neighbors` keeps the nearest. With `batch` and `query_batch`, sorted
    labels for each row and query, a query finds only rows of its own label. A result that is too
    large for memory is an `OutOfMemoryError`, before any of it is made.
    """
    rows, wanted = vectors_of(data, "data"), vectors_of(queries, "queries")
    options = _options(max_neighbors)
    _held = set_paired_segments(options, batch, rows.rows, query_batch, wanted.rows)
    dtype = dtype_code("distances", distance_dtype)
    return Neighbors(*_search(Call(wanted, rows), rows, wanted, r, options, dtype))


def radius_graph(
    points: ArrayLike, r: float, *, max_neighbors: int | None = None, batch: ArrayLike | None = None
) -> Graph:
    """The graph whose column i holds what `radius` finds around point i, and never i."""
    rows, options = vectors_of(points, "points"), _options(max_neighbors)
    _held = set_segments(options, batch, rows.rows)
    indptr, indices = _search(Call(rows), rows, None, r, options, None)
    return Graph(indptr, indices, validate=False)


def _per_cloud(given: Any, name: str, clouds: Clouds) -> "NDArray[np.int64]":
    if isinstance(given, numbers.Integral) or getattr(given, "ndim", 1) == 0:
        return np.full(len(clouds.labels), integer(name, given))
    if isinstance(given, numbers.Real):
        raise ArgumentError(f"{name} = {given!r}, but must be a whole number of points")
    values = on_host(ids_of(given, name))
    chosen: NDArray[np.int64] = clouds.picked_from(values, name).astype(np.int64)
    if name == "count" and len(stray := np.setdiff1d(np.flatnonzero(values), clouds.labels)):
        raise ArgumentError(f"count[{stray[0]}] = {values[stray[0]]}, but that cloud has no points")
    return chosen


def fps(
    points: ArrayLike,
    count: int | ArrayLike,
    *,
    batch: ArrayLike | None = None,
    start: int | ArrayLike = 0,
) -> ResultArray:
    """The ids of `count` points of each cloud, cloud by cloud, by farthest-point sampling.

    The first is the cloud's `start`, counted from its first row, or the next finite row. Each next
    is the farthest from those picked, ties by id, and none comes twice. `batch` is a sorted label
    for each point, and `count` and `start` may be arrays that are indexed by label.
    """
    rows = vectors_of(points, "points")
    clouds = clouds_of(rows, batch, "points")
    counts, starts = _per_cloud(count, "count", clouds), _per_cloud(start, "start", clouds)
    return farthest_in(rows, clouds, counts, starts)


def clouds_of(rows: View, batch: Any, owner: str) -> Clouds:
    if batch is None:
        return Clouds(np.zeros(1, np.int64), np.array([0, rows.rows]))
    return Clouds.of(batch, rows.rows, owner=owner)


def farthest_in(
    rows: View, clouds: Clouds, counts: "NDArray[np.int64]", starts: "NDArray[np.int64]"
) -> ResultArray:
    options, call = c.gb_farthest_options(), Call(rows)
    held = [ids_of(each, "batch") for each in (clouds.offsets, counts, starts)]
    options.segments, options.counts, options.starts = held
    out = call.empty((int(counts.clip(0, np.diff(clouds.offsets)).sum()),), INT64)
    c.gb_farthest_points(call.ctx, rows, 0, options, out)
    return out.array
