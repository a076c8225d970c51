#include "cuda/features/features.h"
#include "cuda/primitives/faults.cuh"
#include "cuda/primitives/move_rows.cuh"
#include "cuda/primitives/scan.cuh"
#include "runtime/random.h"

namespace gb::cuda {
namespace {

constexpr int32_t kNone = -1;

// A bucket names a slot, which may hold another row by now: only `row_in` decides.
__device__ int32_t find_slot(const CacheTable& table, int64_t row) {
  for (uint64_t bucket = mix_bits(row);; ++bucket) {
    const int32_t slot = table.buckets[bucket & (table.bucket_count - 1)];
    if (slot == kNone || table.row_in[slot] == row) return slot;
  }
}

__device__ void add_bucket(const CacheTable& table, int32_t slot) {
  uint64_t bucket = mix_bits(table.row_in[slot]);
  while (atomicCAS(table.buckets + (bucket & (table.bucket_count - 1)), kNone, slot) != kNone) {
    ++bucket;
  }
}

}  // namespace

void look_up(Gpu& gpu, const CacheTable& table, const Ids& ids, int64_t id_limit, int32_t* slots,
             io::Want* missed) {
  running_sums(
      gpu, {ids.count},
      [=, faults = DeviceFaults(gpu)] __device__(int64_t i) {
        if (!in_range(ids[i], id_limit)) faults.raise({FaultKind::kRowRange, i, ids[i], id_limit});
        slots[i] = find_slot(table, ids[i]);
        if (slots[i] != kNone) table.visited[slots[i]] = 1;
        return slots[i] == kNone;
      },
      [=] __device__(int64_t i, int64_t misses, bool is_miss) {
        if (is_miss) missed[misses] = {ids[i], i};
      },
      [total = &gpu.counts().cache_misses] __device__(int64_t, int64_t misses) {
        *total = misses;
      });
}

void gather_hits(Gpu& gpu, const CacheTable& table, const int32_t* slots, const Rows& out) {
  const Rows cached = table.rows;
  rows::move(
      gpu, out.count, cached, rows::address(out.data) | out.stride, [=] __device__(int64_t i) {
        return slots[i] == kNone ? rows::Move{} : rows::Move{cached.row(slots[i]), out.row(i)};
      });
}

void rebuild_buckets(Gpu& gpu, const CacheTable& table) {
  gpu.fill(table.buckets, 0xff, 4 * table.bucket_count);
  for_each(gpu, table.rows.count, [=] __device__(int64_t slot) {
    if (table.row_in[slot] != kNone) add_bucket(table, static_cast<int32_t>(slot));
  });
}

// All decide before any writes. Another reader may have admitted a row since it was missed.
void admit(Gpu& gpu, const CacheTable& table, const Admission& offer, const Rows& from) {
  running_sums(
      gpu, {offer.count},
      [=] __device__(int64_t i) {
        const auto slot = static_cast<int32_t>((offer.hand + i) % table.rows.count);
        const bool spared = table.visited[slot] != 0 && !offer.visited;
        const bool taken = !spared && find_slot(table, offer.wants[i].row) == kNone;
        table.visited[slot] = taken && offer.visited;
        offer.slots[i] = taken ? slot : kNone;
        return taken && table.row_in[slot] == kNone;
      },
      [] __device__(int64_t, int64_t, bool) {},
      [filled = &gpu.counts().cache_rows_added] __device__(int64_t, int64_t newly_used) {
        *filled = newly_used;
      });
  for_each(gpu, offer.count, [=] __device__(int64_t i) {
    if (offer.slots[i] == kNone) return;
    table.row_in[offer.slots[i]] = offer.wants[i].row;
    add_bucket(table, offer.slots[i]);
  });
  const Rows cached = table.rows;
  rows::move(gpu, offer.count, from, rows::address(cached.data) | cached.stride,
             [=] __device__(int64_t i) {
               if (offer.slots[i] == kNone) return rows::Move{};
               return rows::Move{from.row(offer.wants[i].position), cached.row(offer.slots[i])};
             });
}

}  // namespace gb::cuda
