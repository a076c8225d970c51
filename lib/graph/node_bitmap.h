// Maps node ids to their places in a request that holds a good share of the graph: one bit for each
// id, whose rank among the held ids leads to its place. It has no collisions or false hits.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "runtime/array.h"
#include "runtime/fault.h"
#include "runtime/interrupt.h"

namespace gb::graph {

class NodeBitmap {
 public:
  static int64_t storage_bytes(int64_t nodes, int64_t id_limit) {
    return 4 * (2 * words_for(id_limit) + nodes);
  }

  // The nodes must be below `id_limit`. Throws at the first repeat.
  NodeBitmap(const Ids& nodes, int64_t id_limit, char* storage)
      : absent_(reinterpret_cast<uint32_t*>(storage)),
        held_before_(absent_ + words_for(id_limit)),
        places_(reinterpret_cast<int32_t*>(held_before_ + words_for(id_limit))) {
    std::memset(absent_, 0xff, 4 * words_for(id_limit));
    for (int64_t i = 0; i < nodes.count; ++i) {
      check_interrupt_at(i);
      const int64_t id = nodes[i];
      uint32_t& word = absent_[filter_word(id)];
      if ((word & filter_mask(id)) == 0) ThrowFaults{}.raise({FaultKind::kRepeatedNode, i, id, 0});
      word &= ~filter_mask(id);
    }
    uint32_t held = 0;
    for (int64_t word = 0; word < words_for(id_limit); ++word) {
      held_before_[word] = held;
      held += std::popcount(~absent_[word]);
    }
    for (int64_t i = 0; i < nodes.count; ++i) {
      check_interrupt_at(i);
      places_[rank(nodes[i])] = static_cast<int32_t>(i);
    }
  }

  // As in NodeMap.
  template <class Id>
  static Id hash(Id id) {
    return id;
  }
  const uint32_t* filter() const { return absent_; }
  static uint32_t filter_word(uint64_t id) { return static_cast<uint32_t>(id / 32); }
  static uint32_t filter_mask(uint64_t id) { return 1U << id % 32; }

  // The id must be held.
  int32_t place_of(int64_t id) const { return places_[rank(id)]; }

 private:
  static int64_t words_for(int64_t id_limit) { return ceil_div(id_limit, 32); }

  uint32_t rank(int64_t id) const {
    const uint32_t word = filter_word(id);
    return held_before_[word] + std::popcount(~absent_[word] & (filter_mask(id) - 1));
  }

  uint32_t* absent_;
  uint32_t* held_before_;  // by word
  int32_t* places_;        // by rank
};

}  // namespace gb::graph
