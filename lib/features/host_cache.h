// A SIEVE cache of rows (Zhang et al., 2024): a hit only sets a flag, so readers share the lock.
// Rows enter once they have been read whole, so nobody ever waits for a row that is being filled.
#pragma once

#include <span>
#include <vector>

#include "features/tier_stats.h"
#include "io/read_plan.h"
#include "runtime/fair_mutex.h"

namespace gb::features {

class HostCache {
 public:
  HostCache(int64_t capacity, int64_t row_bytes);

  // Copies the hits into `out`, and returns the other wants, in the same memory.
  std::span<io::Want> serve(int threads, std::span<io::Want> wants, const Rows& out);
  // Takes copies of these rows of `from`. With `visited`, they outlast the hand's next pass.
  void admit(int threads, Arena& scratch, std::span<const io::Want> wants, const Rows& from,
             bool visited);

  const TierStats& stats() const { return stats_; }

 private:
  static constexpr int32_t kNone = -1;

  struct Entry {
    int64_t row;
    int32_t newer;
    int32_t older;
  };

  size_t home(int64_t row) const;
  size_t bucket_of(int64_t row) const;
  int32_t evict();
  void forget(size_t bucket);

  int32_t capacity_;
  Buffer storage_;
  Rows rows_;
  std::vector<int32_t> buckets_;  // slots, by linear probing
  std::vector<Entry> entries_;
  std::vector<uint8_t> visited_;
  int32_t used_ = 0;
  int32_t newest_ = kNone;
  int32_t oldest_ = kNone;
  int32_t hand_ = kNone;
  FairMutex mutex_;
  TierStats stats_;
};

}  // namespace gb::features
