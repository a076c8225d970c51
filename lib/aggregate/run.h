// Runs the reductions and steps of this folder on either back end. cuda/aggregate/steps.cu lists
// them all.
#pragma once

#include "aggregate/reduce.h"
#include "runtime/vectorised.h"

namespace gb::aggregate {

inline int64_t usual_chunk(const Csc& graph) {
  return smaller(graph.num_edges / larger<int64_t>(graph.num_dst, 1) + 2, +kChunk);
}

template <class Edge>
void visit_edges(const Backend& backend, const Csc& graph, int64_t lanes, const Edge& edge) {
  const VisitEdges<Edge> step{graph, lanes, edge};
  for_each_vectorised(backend, step.items(), step, usual_chunk(graph));
}

// A CPU thread takes whole rows, and prefetches those of the edges ahead.
template <class Reduction>
GB_HD void reduce_rows(const Pass<Reduction>& pass, int64_t begin, int64_t end) {
  constexpr int64_t kEdgesAhead = 16;
  const auto [heads, per_head, _] = pass.shape;
  int64_t prefetched = 0;
  for (int64_t unit = begin; unit < end; ++unit) {
    const Chunk chunk = pass.chunk(unit, ThrowFaults{});
    if (pass.later && chunk.begin == chunk.end) continue;
    const int64_t ahead = smaller(chunk.end + kEdgesAhead, pass.graph.num_edges);
    for (prefetched = larger(prefetched, chunk.begin); prefetched < ahead; ++prefetched)
      pass.reduction.prefetch(prefetched, heads * per_head);
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t done = 0; done < per_head; done += kLong) {
        const auto size = static_cast<int>(smaller<int64_t>(per_head - done, kLong));
        pass.template run<kLong>(chunk, {head * per_head + done, head, size}, ThrowFaults{});
      }
    }
  }
}

// In columns of a few edges, as in a batch's transpose, a thread would wait longer for the column
// than for its slice of the rows. Where rows are wide, it therefore takes two.
template <class Reduction>
int64_t lanes_for(const Pass<Reduction>& pass, int slice_size) {
  const int64_t slices = pass.shape.width() / slice_size;
  const bool are_short = !pass.later && pass.graph.num_edges < 4 * pass.graph.num_dst;
  return are_short && slices > 32 ? ceil_div(slices, 2) : slices;
}

// kWidest is 1 for a reduction that takes one value at a time.
template <int kWidest = 4, class Reduction>
void reduce(const Backend& backend, const Csc& graph, const Shape& shape,
            const Reduction& reduction) {
  if (shape.width() == 0 || graph.num_dst == 0) return;
  const Table<float> partials(
      backend.take_rows(tiles_of(graph), checked_bytes(shape.width(), 4 * Reduction::kValues)));
  for (const bool later : {true, false}) {
    if (later && graph.num_edges <= kChunk) continue;
    const Pass<Reduction> pass{graph, shape, reduction, partials, later};
    const auto by_slice = [&](const auto& step) {
      for_each_vectorised(backend, step.items(), step, usual_chunk(graph));
    };
    if constexpr (kWidest > 1) {
      if (!backend.on_gpu() && has_vectors() && shape.per_head >= 8) {
        const int64_t grain = ceil_div(1 << 18, usual_chunk(graph) * shape.width());
        parallel_for(backend.context().threads(), pass.units(), grain,
                     [&](int64_t begin, int64_t end) {
                       run_vectorised([=]() GB_INLINED { reduce_rows(pass, begin, end); });
                     });
        continue;
      }
      if (shape.by_fours) {
        by_slice(BySlice<Reduction, 4>{pass, lanes_for(pass, 4)});
        continue;
      }
    }
    by_slice(BySlice<Reduction, 1>{pass, lanes_for(pass, 1)});
  }
}

}  // namespace gb::aggregate
