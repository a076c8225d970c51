// A cache of rows on a GPU. Lookup and gather stay there, and only the misses come to the host.
// A hand goes round the slots, one for each missed row: a slot that was hit since the hand last
// came is spared, and that row is then not admitted.
#pragma once

#include <span>

#include "cuda/features/features.h"
#include "features/tier_stats.h"
#include "io/read_plan.h"
#include "runtime/context.h"
#include "runtime/fair_mutex.h"

namespace gb::features {

class DeviceCache {
 public:
  DeviceCache(gb_device device, int64_t capacity, int64_t row_bytes);

  gb_device device() const { return device_; }

  // Checks the ids, copies the hits into `out`, and returns the other wants, in scratch memory.
  std::span<io::Want> serve(Context& ctx, const Ids& ids, int64_t id_limit, const Rows& out);
  // As HostCache::admit, from device memory. With `visited`, no slot is spared.
  void admit(Context& ctx, std::span<io::Want> wants, int64_t id_limit, const Rows& from,
             bool visited);

  const TierStats& stats() const { return stats_; }

 private:
  gb_device device_;
  Buffer storage_;
  Buffer bookkeeping_;
  cuda::CacheTable table_;
  int64_t hand_ = 0;
  int64_t offered_since_rebuild_ = 0;
  // Held until the GPU has finished, since each context has its own stream.
  FairMutex mutex_;
  TierStats stats_;
};

}  // namespace gb::features
