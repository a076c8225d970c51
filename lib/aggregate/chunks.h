// Shares a CSC's edges evenly without a scan, a wait or an atomic.
//
// Each column is cut into chunks of kChunk edges, counted from its own start, so the order of a sum
// does not depend on the other columns. First chunks are found by column. The later ones are found
// by tile, which is a run of kChunk positions among all edges: a later chunk that starts in a tile
// belongs to a column that began before the tile, and only one column can. So a tile has at most
// one, a search finds it, and its partial result has a place of its own.
#pragma once

#include "graph/csc.h"
#include "runtime/search.h"

namespace gb::aggregate {

using graph::Csc;
using graph::Span;

// A GPU thread walks a chunk, so this bounds the tail of a launch. Halving it doubles the scratch.
constexpr int64_t kChunk = 128;

struct Chunk {
  int64_t column = 0;
  Span whole;  // the column's edges
  int64_t begin = 0;
  int64_t end = 0;
};

GB_HD int64_t tiles_of(const Csc& graph) { return ceil_div(graph.num_edges, kChunk); }

template <class Faults>
GB_HD Chunk first_chunk(const Csc& graph, int64_t column, const Faults& faults) {
  const Span whole =
      graph.checked_span(column, graph.indptr[column], graph.indptr[column + 1], faults);
  return {column, whole, whole.start, whole.start + smaller(whole.size, +kChunk)};
}

// It has no edges if none starts in that tile.
template <class Faults>
GB_HD Chunk later_chunk(const Csc& graph, int64_t tile, const Faults& faults) {
  if (graph.num_dst == 0) return {};
  const int64_t edge = tile * kChunk;
  const int64_t column =
      partition_point(graph.num_dst - 1, [&](int64_t v) { return graph.indptr[v + 1] <= edge; });
  const Span whole = first_chunk(graph, column, faults).whole;
  if (whole.start >= edge) return {};
  const int64_t begin = whole.start + round_up(edge - whole.start, kChunk);
  const int64_t end = smaller(begin + kChunk, whole.start + whole.size);
  return begin < end ? Chunk{column, whole, begin, end} : Chunk{};
}

// Calls edge.inside(column, e, lane) or edge.outside(e, lane) once for each edge and lane. It has
// `lanes` items for each column and for each tile.
template <class Edge>
struct VisitEdges {
  Csc graph;
  int64_t lanes;
  Edge edge;

  int64_t items() const { return (graph.num_dst + tiles_of(graph)) * lanes; }

  template <class Faults>
  GB_HD void operator()(int64_t item, const Faults& faults) const {
    const int64_t unit = item / lanes;
    const int64_t lane = item - unit * lanes;
    const int64_t tile = unit - graph.num_dst;
    const Chunk chunk =
        tile < 0 ? first_chunk(graph, unit, faults) : later_chunk(graph, tile, faults);
    for (int64_t e = chunk.begin; e < chunk.end; ++e) edge.inside(chunk.column, e, lane, faults);
    if (tile < 0) return;
    const int64_t begin = tile * kChunk;
    const int64_t end = smaller(begin + kChunk, graph.num_edges);
    const int64_t first_inside = graph.indptr[0];
    const int64_t first_behind = graph.indptr[graph.num_dst];
    if (first_inside <= begin && end <= first_behind) return;
    for (int64_t e = begin; e < end; ++e) {
      if (e < first_inside || e >= first_behind) edge.outside(e, lane);
    }
  }
};

}  // namespace gb::aggregate
