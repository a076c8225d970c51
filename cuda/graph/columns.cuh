#pragma once

#include "cuda/graph/merge_path.cuh"
#include "cuda/primitives/for_each.cuh"
#include "cuda/primitives/scan.cuh"
#include "cuda/primitives/sort.cuh"
#include "graph/select_job.h"

namespace gb::cuda {

// Null unless indptr is pinned.
const graph::Span* read_pinned_columns(Gpu& gpu, const graph::Csc& graph, const Ids& nodes,
                                       VisitOrder order);

struct VisitNothing {
  __device__ void operator()(int64_t) const {}
};

// Lays the requested columns end to end, and calls visit(i) for each. Writes
// `out.indptr` if it is present, and counts the edges.
template <class Visit = VisitNothing>
Segments find_columns(Gpu& gpu, const graph::Csc& graph, const Ids& nodes, VisitOrder order,
                      const graph::CscOutput& out, TileStarts tile_starts, Visit visit = {}) {
  const DeviceFaults faults(gpu);
  const graph::Span* known = read_pinned_columns(gpu, graph, nodes, order);
  const bool in_output = out.indptr.wide() && out.indptr.memory == GB_MEMORY_DEVICE;
  const Ids copy = in_output ? Ids{} : out.indptr;
  int64_t* offsets = in_output ? static_cast<int64_t*>(out.indptr.data)
                               : gpu.scratch().take<int64_t>(nodes.count + 1);
  int64_t* shifts = gpu.scratch().take<int64_t>(nodes.count);
  const auto measure = [=] __device__(int64_t i) {
    return known != nullptr ? known[i] : graph.column(i, nodes.or_position(i), faults);
  };
  const auto emit = [=] __device__(int64_t i, int64_t offset, graph::Span column) {
    offsets[i] = offset;
    shifts[i] = column.start - offset;
    if (copy.present()) copy.set(i, offset);
    tile_starts.mark(i, offset, column.size);
    visit(i);
  };
  const auto finish = [=, total = &gpu.counts().edges] __device__(int64_t count, int64_t edges) {
    *total = offsets[count] = edges;
    if (copy.present()) copy.set(count, edges);
    if (out.exact) out.check_size(edges, faults);
  };
  if (nodes.count > kManyItems) {
    running_sums<2>(gpu, {nodes.count}, measure, emit, finish);
  } else {
    running_sums(gpu, {nodes.count}, measure, emit, finish);
  }
  return {offsets, shifts, nodes.count, tile_starts};
}

// Fills the columns, unless there are more than `capacity` edges. Any tile starts are kCopyTurn
// apart.
constexpr int kCopyTurn = 512;
void copy_edges(Gpu& gpu, const Segments& segments, std::span<const graph::EdgeColumn> columns,
                int64_t capacity, VisitOrder order, int max_pinned_threads);

}  // namespace gb::cuda
