#pragma once

#include "cuda/primitives/sort.cuh"
#include "graph/segments.h"
#include "graph/select_job.h"

namespace gb::cuda {

// Lays the requested columns end to end in scratch memory. Writes `out.indptr` if it is present,
// and the number of edges to gpu.counts()[0].
graph::Segments find_columns(Gpu& gpu, const graph::Csc& graph, const Ids& nodes, VisitOrder order,
                             const graph::CscOutput& out);

// Fills the columns, unless there are more than `capacity` edges.
void copy_edges(Gpu& gpu, const graph::Segments& segments,
                std::span<const graph::EdgeColumn> columns, int64_t capacity, VisitOrder order,
                int max_pinned_threads);

}  // namespace gb::cuda
