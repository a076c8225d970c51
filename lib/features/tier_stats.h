#pragma once

#include <atomic>
#include <cstdint>

namespace gb::features {

struct TierStats {
  std::atomic<int64_t> hits = 0;
  std::atomic<int64_t> misses = 0;
  std::atomic<int64_t> rows_held = 0;
};

}  // namespace gb::features
