// A stable radix sort of (destination, position), after which each column's start is a search.
#include "cuda/graph/graph.h"
#include "cuda/primitives/for_each.cuh"
#include "cuda/primitives/sort.cuh"

namespace gb::cuda {
namespace {

template <class Word>
void sort_edges(Gpu& gpu, Ids src, Ids dst, int64_t num_src, int64_t num_dst,
                graph::CscOutput out) {
  const DeviceFaults faults(gpu);
  const int64_t edges = src.count;
  const Pairs<Word> given{gpu.scratch().take<Word>(edges), gpu.scratch().take<Word>(edges)};
  for_each(gpu, edges, [=] __device__(int64_t e) {
    if (!in_range(src[e], num_src)) faults.raise({FaultKind::kSourceRange, e, src[e], num_src});
    if (!in_range(dst[e], num_dst)) {
      faults.raise({FaultKind::kDestinationRange, e, dst[e], num_dst});
    }
    given.keys[e] = static_cast<Word>(dst[e]);
    given.values[e] = static_cast<Word>(e);
  });
  const Pairs<Word> sorted = sort_pairs(gpu, given, edges, bits_for(num_dst));
  for_each(gpu, num_dst + 1, [=] __device__(int64_t column) {
    out.indptr.set(column, sorted.count_below(column, edges));
  });
  for_each(gpu, edges, [=] __device__(int64_t slot) {
    const auto e = static_cast<int64_t>(sorted.values[slot]);
    if (out.indices.present()) out.indices.set_checked(slot, src[e], faults);
    if (out.edge_ids.present()) out.edge_ids.set_checked(slot, e, faults);
  });
}

}  // namespace

void coo_to_csc(Gpu& gpu, const Ids& src, const Ids& dst, int64_t num_src, int64_t num_dst,
                const graph::CscOutput& out) {
  if (std::max(src.count, num_dst) <= INT32_MAX) {
    sort_edges<uint32_t>(gpu, src, dst, num_src, num_dst, out);
  } else {
    sort_edges<uint64_t>(gpu, src, dst, num_src, num_dst, out);
  }
}

}  // namespace gb::cuda
