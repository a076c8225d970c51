#include "features/device_cache.h"

#include <algorithm>

namespace gb::features {

DeviceCache::DeviceCache(gb_device device, int64_t capacity, int64_t row_bytes)
    : device_(device), storage_(GB_MEMORY_DEVICE, device, checked_bytes(capacity, row_bytes)) {
  // A bucket outlives its row until the next rebuild, so up to twice the capacity are in use.
  const int64_t buckets = int64_t{1} << bits_for(3 * capacity + 1);
  bookkeeping_ = Buffer(GB_MEMORY_DEVICE, device, 9 * capacity + 4 * buckets);
  char* next = bookkeeping_.data();
  table_ = {{storage_.data(), capacity, row_bytes, row_bytes, GB_MEMORY_DEVICE},
            reinterpret_cast<int64_t*>(next),
            reinterpret_cast<int32_t*>(next + 8 * capacity),
            buckets,
            reinterpret_cast<uint8_t*>(next + 8 * capacity + 4 * buckets)};
  const cuda::DeviceScope scope(device);
  const cuda::OwnedStream stream;
  cuda::fill_async(stream.get(), next, 0xff, bookkeeping_.bytes() - capacity);
  cuda::fill_async(stream.get(), table_.visited, 0, capacity);
  cuda::wait_for_stream(stream.get());
}

std::span<io::Want> DeviceCache::serve(Context& ctx, const Ids& ids, int64_t id_limit,
                                       const Rows& out) {
  Gpu& gpu = ctx.gpu();
  auto* slots = gpu.scratch().take<int32_t>(ids.count);
  auto* missed = gpu.scratch().take<io::Want>(ids.count);
  auto* wants = ctx.scratch().take<io::Want>(ids.count);
  const std::shared_lock lock(mutex_);
  cuda::look_up(gpu, table_, ids, id_limit, slots, missed);
  gpu.wait();  // A bad id leaves `out` untouched.
  const int64_t misses = gpu.counts().cache_misses;
  cuda::copy_async(gpu.stream(), missed, wants, misses * int64_t{sizeof(io::Want)});
  cuda::gather_hits(gpu, table_, slots, out);
  gpu.wait();
  stats_.hits += ids.count - misses;
  stats_.misses += misses;
  return {wants, static_cast<size_t>(misses)};
}

void DeviceCache::admit(Context& ctx, std::span<io::Want> wants, int64_t id_limit, const Rows& from,
                        bool visited) {
  Gpu& gpu = ctx.gpu();
  const int64_t capacity = table_.rows.count;
  wants = io::sort_by_row(ctx.scratch(), wants, id_limit);
  const auto same_row = [](const io::Want& a, const io::Want& b) { return a.row == b.row; };
  const int64_t distinct = std::unique(wants.begin(), wants.end(), same_row) - wants.begin();
  const int64_t count = std::min(distinct, capacity);
  if (count == 0) return;
  for (int64_t i = 0; i < count; ++i) wants[i] = wants[i * distinct / count];  // not just low ids
  auto* offered = gpu.scratch().take<io::Want>(count);
  auto* slots = gpu.scratch().take<int32_t>(count);
  cuda::copy_async(gpu.stream(), wants.data(), offered, count * int64_t{sizeof(io::Want)});

  const std::lock_guard lock(mutex_);
  if (offered_since_rebuild_ + count > capacity) {
    cuda::rebuild_buckets(gpu, table_);
    offered_since_rebuild_ = 0;
  }
  cuda::admit(gpu, table_, {offered, count, hand_, visited, slots}, from);
  offered_since_rebuild_ += count;
  hand_ = (hand_ + count) % capacity;
  gpu.wait();
  stats_.rows_held += gpu.counts().cache_rows_added;
}

}  // namespace gb::features
