#include "cuda/features/features.h"
#include "cuda/primitives/faults.cuh"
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

  __device__ Move operator()(int64_t rank) const {
    const int64_t i = order[rank];
    const int64_t id = ids[i];
    if (in_range(id, table.count)) return {table.row(id), out.row(i)};
    faults.raise({FaultKind::kRowRange, i, id, table.count});
    return {};
  }
};

}  // namespace

void gather(Gpu& gpu, const Rows& table, const Ids& ids, const Rows& out) {
  const VisitOrder order = table.pinned() ? address_order(gpu, ids, table.count) : VisitOrder{};
  const LocateGathered locate{table, ids, out, order, DeviceFaults(gpu)};
  if (table.row_bytes == 0) {  // Nothing moves, but bad ids are still faults.
    for_each(gpu, ids.count, [=] __device__(int64_t rank) { locate(rank); });
  } else {
    rows::move(gpu, ids.count, table, address(out.data) | out.stride, locate);
  }
}

void scatter(Stream stream, const Rows& pieces, const int64_t* offsets, int64_t offset_step,
             char* out) {
  rows::move(stream, pieces.count, pieces, address(out) | offset_step, [=] __device__(int64_t i) {
    return Move{pieces.row(i), out + offsets[i]};
  });
}

}  // namespace gb::cuda
