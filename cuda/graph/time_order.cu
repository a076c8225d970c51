// Three stable sorts of the edges' positions: by id, by time, and by column.
#include "cuda/graph/graph.h"
#include "cuda/primitives/for_each.cuh"
#include "cuda/primitives/sort.cuh"

namespace gb::cuda {
namespace {

template <class KeyOf>
void reorder(Gpu& gpu, Pairs<uint64_t> pairs, int64_t count, int bits, KeyOf key_of) {
  const Arena::Scope scope(gpu.scratch());
  for_each(gpu, count, [=] __device__(int64_t i) { pairs.keys[i] = key_of(pairs.values[i]); });
  const uint64_t* sorted = sort_pairs(gpu, pairs, count, bits).values;
  if (sorted != pairs.values)
    for_each(gpu, count, [=] __device__(int64_t i) { pairs.values[i] = sorted[i]; });
}

}  // namespace

void sort_by_time(Gpu& gpu, const graph::Csc& graph, const Ids& times,
                  const graph::TimeOrder& out) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const int64_t edges = graph.num_edges;
  auto* order = gpu.scratch().take<uint64_t>(edges);
  const Pairs<uint64_t> pairs{gpu.scratch().take<uint64_t>(edges), order};
  for_each(gpu, edges, [=] __device__(int64_t i) { order[i] = i; });
  if (graph.edge_ids.present()) {
    reorder(gpu, pairs, edges, 64, [=] __device__(int64_t e) { return graph.edge_ids[e] ^ kSign; });
  }
  reorder(gpu, pairs, edges, 64, [=] __device__(int64_t e) { return times[e] ^ kSign; });
  reorder(gpu, pairs, edges, bits_for(graph.num_dst),
          [=] __device__(int64_t e) { return graph::column_of(graph, e); });
  for_each(gpu, edges, [=, faults = DeviceFaults(gpu)] __device__(int64_t i) {
    const auto from = static_cast<int64_t>(order[i]);
    out.put(i, graph.indices[from], graph.edge_ids.or_position(from), times[from], faults);
  });
}

}  // namespace gb::cuda
