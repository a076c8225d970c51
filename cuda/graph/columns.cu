// Work on indptr alone: validation, degrees, and locating requested columns.
#include "cuda/graph/columns.cuh"

#include "cuda/graph/graph.h"

namespace gb::cuda {
namespace {

using graph::Csc;

// Neighbouring lanes read a column's two offsets, which makes them one request over PCIe.
__global__ void read_offset_pairs(Csc graph, Ids nodes, VisitOrder order, DeviceFaults faults,
                                  graph::Span* columns) {
  wait_for_prior_grid();
  const int64_t halves = round_up(2 * nodes.count, kWarp);
  for (int64_t half = thread_index(); half < halves; half += thread_count()) {
    const bool wanted = half / 2 < nodes.count;
    const int64_t i = wanted ? order[half / 2] : 0;
    const int64_t node = nodes.or_position(i);
    const bool valid = wanted && graph.check_node(i, node, faults);
    const int64_t begin = valid ? graph.indptr[node + half % 2] : 0;
    const int64_t end = __shfl_down_sync(kAllLanes, begin, 1);
    if (wanted && half % 2 == 0) columns[i] = graph.checked_span(node, begin, end, faults);
  }
}

}  // namespace

const graph::Span* read_pinned_columns(Gpu& gpu, const Csc& graph, const Ids& nodes,
                                       VisitOrder order) {
  if (!graph.indptr.pinned()) return nullptr;
  auto* columns = gpu.scratch().take<graph::Span>(nodes.count);
  launch(gpu, read_offset_pairs, {blocks_for(gpu, 2 * nodes.count, kBlock, 1)}, graph, nodes, order,
         DeviceFaults(gpu), columns);
  return columns;
}

void validate(Gpu& gpu, const Csc& graph) {
  const DeviceFaults faults(gpu);
  for_each(gpu, std::max(graph.num_dst + 1, graph.indices.count), [=] __device__(int64_t i) {
    if (i <= graph.num_dst) graph.check_indptr_entry(i, faults);
    if (i < graph.indices.count) graph.check_neighbour(i, graph.indices[i], faults);
  });
}

void in_degrees(Gpu& gpu, const Csc& graph, const Ids& nodes, const Ids& out) {
  const DeviceFaults faults(gpu);
  const VisitOrder order =
      graph.indptr.pinned() ? address_order(gpu, nodes, graph.num_dst) : VisitOrder{};
  for_each(gpu, nodes.count, [=] __device__(int64_t rank) {
    const int64_t i = order[rank];
    out.set_checked(i, graph.column(i, nodes.or_position(i), faults).size, faults);
  });
}

}  // namespace gb::cuda
