// Numbers keys in order of first appearance, with counts that only the device knows. Each key of a
// round offers its position to the table; the least offer wins, and a scan over the winners gives
// them their places. Keys numbered earlier hold places, which are below every offer.
#pragma once

#include "cuda/primitives/scan.cuh"
#include "graph/key_table.h"

namespace gb::cuda {

// One round's keys, at most `most` of them.
struct Offers {
  static constexpr uint32_t kOffer = 1U << 31;

  graph::KeyTable table;
  int64_t* keys;
  uint32_t* slots;
  int64_t most;

  __device__ void make(int64_t i, int64_t key) const {
    keys[i] = key;
    atomicMin(&table.value(slots[i] = table.claim<true>(key)), kOffer | static_cast<uint32_t>(i));
  }
};

class Numbering {
 public:
  // Places below `first_findable` are not in the table.
  Numbering(Gpu& gpu, uint64_t key_limit, int64_t first_findable)
      : gpu_(gpu), key_limit_(key_limit), first_findable_(first_findable) {}

  int64_t* keys() const { return keys_; }

  // Makes room for `most` nodes in all, of which *known are numbered, and at most `most_known`.
  void reserve(int64_t most, const int64_t* known, int64_t most_known) {
    if (most <= capacity_) return;
    const int64_t* old = std::exchange(keys_, gpu_.scratch().take<int64_t>(most));
    capacity_ = most;
    const bool same_table = most <= table_.capacity();
    if (!same_table) {
      table_ = graph::KeyTable(gpu_.scratch(), most, key_limit_);
      gpu_.fill(table_.storage(), 0xff, table_.bytes());
    }
    if (old != nullptr) set_keys(most_known, known, [=] __device__(int64_t i) { return old[i]; });
  }

  // Gives place i to key_of(i), for i below *count, or below `most` without it.
  template <class KeyOf>
  void set_keys(int64_t most, const int64_t* count, KeyOf key_of) const {
    for_each(gpu_, most,
             [=, table = table_, keys = keys_, first = first_findable_] __device__(int64_t i) {
               if (count != nullptr && i >= *count) return;
               keys[i] = key_of(i);
               if (i >= first)
                 atomicMin(&table.value(table.claim<true>(keys[i])), static_cast<uint32_t>(i));
             });
  }

  Offers open_round(int64_t most) const {
    return {table_, gpu_.scratch().take<int64_t>(most), gpu_.scratch().take<uint32_t>(most), most};
  }

  // Of *count offers: numbers the new keys from *before on, sets *after, and calls use(i, place).
  template <class Use>
  void close_round(Offers offers, const int64_t* count, const int64_t* before, int64_t* after,
                   Use use) const {
    auto* wins = gpu_.scratch().take<bool>(offers.most);
    scan_sizes(
        gpu_, offers.most, gpu_.scratch().take<int64_t>(offers.most + 1),
        [=] __device__(int64_t i) -> int64_t {
          return wins[i] =
                     i < *count && offers.table.value(offers.slots[i]) == (Offers::kOffer | i);
        },
        [=, keys = keys_] __device__(int64_t i, int64_t winners) {
          if (i == offers.most) {
            *after = *before + winners;
          } else if (wins[i]) {
            offers.table.value(offers.slots[i]) = static_cast<uint32_t>(*before + winners);
            keys[*before + winners] = offers.keys[i];
          }
        });
    for_each(gpu_, offers.most, [=] __device__(int64_t i) {
      if (i < *count) use(i, offers.table.value(offers.slots[i]));
    });
  }

 private:
  Gpu& gpu_;
  uint64_t key_limit_;
  int64_t first_findable_;
  graph::KeyTable table_;
  int64_t* keys_ = nullptr;
  int64_t capacity_ = -1;
};

}  // namespace gb::cuda
