#include "cuda/features/features.h"
#include "cuda/primitives/for_each.cuh"
#include "cuda/primitives/move_rows.cuh"
#include "cuda/primitives/sort.cuh"

namespace gb::cuda {
namespace {

using rows::address;
using rows::Move;

struct LocateGathered {
  Rows table;
  Ids ids;
  Rows out;
  VisitOrder order;
  DeviceFaults faults;
  const uint32_t* twins;  // optional, by rank: the position whose row this one repeats

  __device__ Move operator()(int64_t rank) const {
    const int64_t i = order[rank];
    const int64_t id = ids[i];
    if (twins != nullptr && twins[rank] != i) return {};
    if (in_range(id, table.count)) return {table.row(id), out.row(i)};
    faults.raise({FaultKind::kRowRange, i, id, table.count});
    return {};
  }
};

// In address order, repeats of an id are neighbours. Only the first of a run crosses the link.
const uint32_t* find_twins(Gpu& gpu, const Ids& ids, VisitOrder order) {
  constexpr int kLongestRun = 64;
  auto* twins = gpu.scratch().take<uint32_t>(ids.count);
  for_each(gpu, ids.count, [=] __device__(int64_t rank) {
    int64_t first = rank;
    while (first % kLongestRun != 0 && ids[order[first - 1]] == ids[order[rank]]) --first;
    twins[rank] = order.positions[first];
  });
  return twins;
}

}  // namespace

void gather(Gpu& gpu, const Rows& table, const Ids& ids, const Rows& out) {
  const VisitOrder order = table.pinned() ? address_order(gpu, ids, table.count) : VisitOrder{};
  const bool merges = order.positions != nullptr && out.on_device() && !ids.pinned();
  const uint32_t* twins = merges ? find_twins(gpu, ids, order) : nullptr;
  const LocateGathered locate{table, ids, out, order, DeviceFaults(gpu), twins};
  if (table.row_bytes == 0) {  // Nothing moves, but bad ids are still faults.
    return for_each(gpu, ids.count, [=] __device__(int64_t rank) { locate(rank); });
  }
  rows::move(gpu, ids.count, table, address(out.data) | out.stride, locate);
  if (!merges) return;
  rows::move(gpu, ids.count, out, address(out.data) | out.stride, [=] __device__(int64_t rank) {
    return twins[rank] == order[rank] ? Move{} : Move{out.row(twins[rank]), out.row(order[rank])};
  });
}

void gather_lean(Gpu& gpu, const Rows& table, const Ids& ids, const Rows& out) {
  constexpr int kOrderBits = 16;  // two passes of the sort, which takes the whole GPU
  const VisitOrder order = address_order(gpu, ids, table.count, kOrderBits);
  rows::move<rows::Footprint::kLean>(
      gpu, ids.count, table, address(out.data) | out.stride, [=] __device__(int64_t rank) {
        return Move{table.row(ids[order[rank]]), out.row(order[rank])};
      });
}

void scatter(Stream stream, const Rows& pieces, const int64_t* offsets, int64_t offset_step,
             char* out) {
  rows::move(stream, pieces.count, pieces, address(out) | offset_step, [=] __device__(int64_t i) {
    return Move{pieces.row(i), out + offsets[i]};
  });
}

}  // namespace gb::cuda
