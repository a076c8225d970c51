#pragma once

#include <cstdint>

#include "runtime/arena.h"
#include "runtime/thread_pool.h"

namespace gb {

// Sets offsets[0..count] to the running sums of size(i), calling it once for each i, and returns
// the total.
template <class Size>
int64_t scan_sizes(int threads, Arena& scratch, int64_t count, int64_t* offsets, Size&& size) {
  constexpr int64_t kGrain = 8192;
  const Arena::Scope scope(scratch);
  const int64_t pieces = ceil_div(count, kGrain);
  auto* bases = scratch.take<int64_t>(pieces);
  parallel_for(threads, count, kGrain, [&](int64_t begin, int64_t end) {
    int64_t sum = 0;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t next = sum + size(i);
      offsets[i] = sum;
      sum = next;
    }
    bases[begin / kGrain] = sum;
  });
  int64_t total = 0;
  for (int64_t piece = 0; piece < pieces; ++piece) total += std::exchange(bases[piece], total);
  parallel_for(threads, count, 16 * kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) offsets[i] += bases[i / kGrain];
  });
  offsets[count] = total;
  return total;
}

}  // namespace gb
