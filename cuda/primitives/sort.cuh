// The only instantiations of CUB's radix sort, which is slow to compile.
#pragma once

#include "runtime/gpu.h"
#include "runtime/search.h"

namespace gb::cuda {

template <class Word>
struct Pairs {
  Word* keys;
  Word* values;

  // Among the first `count`, once they are sorted.
  __device__ int64_t count_below(uint64_t key, int64_t count) const {
    return partition_point(count, [&](int64_t i) { return keys[i] < key; });
  }
};

// A stable sort by the keys' low `bits`. The result is in `pairs` or in `spare`, which by default
// is taken from scratch memory. For uint32_t and uint64_t.
template <class Word>
Pairs<Word> sort_pairs(Gpu& gpu, Pairs<Word> pairs, int64_t count, int bits,
                       Pairs<Word> spare = {});

// An order in which to visit ids that index pinned memory. Random reads over PCIe stop at about
// 60 M a second, and reads in address order go seven times faster.
struct VisitOrder {
  const uint32_t* positions = nullptr;  // null for the request's own order

  __device__ int64_t operator[](int64_t rank) const {
    return positions != nullptr ? positions[rank] : rank;
  }
};

// By the top `key_bits` of the ids. The default takes three passes, and a finer order gains
// nothing.
VisitOrder address_order(Gpu& gpu, const Ids& ids, int64_t id_limit, int key_bits = 24);

}  // namespace gb::cuda
