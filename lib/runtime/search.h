// Binary search, for both back ends.
#pragma once

#include <cstdint>

#include "runtime/portable.h"

namespace gb {

// The first i in [0, count] for which before(i) is false. It must hold for all below that.
template <class Index, class Before>
GB_HD Index partition_point(Index count, Before before) {
  Index low = 0;
  while (low < count) {
    const Index middle = (low + count) >> 1;
    if (before(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

// The segment that holds item i, given where each of `count` segments starts.
template <class Offset, class Index>
GB_HD Index segment_of(const Offset* starts, Index count, int64_t i) {
  return partition_point<Index>(count - 1, [=](Index s) { return starts[s + 1] <= i; });
}

}  // namespace gb
