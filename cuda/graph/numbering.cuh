// Numbers keys in order of first appearance, with counts that only the device knows. Random access
// bounds it, so a key touches the table once: it offers its position, and the least offer wins.
// Whichever loses a meeting is linked to the other. One scan then gives the unlinked ones their
// places, and the others follow their links. Keys numbered earlier hold places, which beat offers.
#pragma once

#include <cuda/atomic>

#include "cuda/primitives/scan.cuh"
#include "runtime/random.h"

namespace gb::cuda {

// An entry is a place, or kOffer + a position in this round.
constexpr uint32_t kOffer = 1U << 31;
constexpr uint32_t kNoEntry = ~0U;

// Holds only entries, and finds their keys through them: at four bytes a slot, far more of it stays
// in the L2 cache. Where keys are dense enough, a key is its own slot.
struct EntryTable {
  uint32_t* slots = nullptr;
  uint32_t hashed_slots = 0;
  const int64_t* placed_keys = nullptr;

  // Leaves the lesser of `mine` and the key's entry in `slot`, and returns the entry that was
  // there. The key of `mine` must be stored already: the fence publishes it to a thread that
  // acquires the entry.
  __device__ uint32_t meet(int64_t key, uint32_t mine, const int64_t* offered_keys,
                           uint32_t& slot) const {
    __threadfence();
    if (hashed_slots == 0) return atomicMin(slots + (slot = static_cast<uint32_t>(key)), mine);
    for (slot = __umulhi(mix_bits(key) >> 32, hashed_slots);;
         slot = slot + 1 < hashed_slots ? slot + 1 : 0) {
      uint32_t held = kNoEntry;
      const ::cuda::atomic_ref<uint32_t, ::cuda::thread_scope_device> entry(slots[slot]);
      if (entry.compare_exchange_strong(held, mine, ::cuda::memory_order_acquire)) return held;
      if (__ldcg(held < kOffer ? placed_keys + held : offered_keys + (held - kOffer)) != key)
        continue;
      return held < mine ? held : atomicMin(slots + slot, mine);
    }
  }
};

// One round's keys, at most `most` of them.
struct Offers {
  EntryTable table;
  int64_t* keys;
  uint32_t* links;
  uint32_t* slots;  // null in the last round, after which nobody reads the table
  int64_t most;

  __device__ void make(int64_t i, int64_t key) const {
    const uint32_t mine = kOffer + static_cast<uint32_t>(i);
    keys[i] = key;
    links[i] = kNoEntry;
    uint32_t slot = 0;
    const uint32_t held = table.meet(key, mine, keys, slot);
    if (held != kNoEntry) links[max(held, mine) - kOffer] = min(held, mine);
    if (slots != nullptr) slots[i] = slot;
  }

  // A link leads to an earlier position, whose tile has started and will not wait for this one.
  __device__ uint32_t follow(uint32_t entry) const {
    while (entry >= kOffer) {
      const uint32_t next = static_cast<volatile uint32_t*>(links)[entry - kOffer];
      if (next != kNoEntry) entry = next;
    }
    return entry;
  }
};

struct Link {
  bool size;  // whether it won
  uint32_t entry;
};

class Numbering {
 public:
  // Places below `first_findable` are not in the table.
  Numbering(Gpu& gpu, uint64_t key_limit, int64_t first_findable, bool keeps_last_keys = false)
      : gpu_(gpu),
        key_limit_(key_limit),
        first_findable_(first_findable),
        keeps_last_keys_(keeps_last_keys) {}

  // By place. Those of the last round are there only on request.
  int64_t* keys() const { return keys_; }

  // Makes room for `most` nodes in all, of which `known` are numbered.
  void reserve(int64_t most, Count known) {
    if (most <= capacity_) return;
    const int64_t* old = std::exchange(keys_, gpu_.scratch().take<int64_t>(most));
    capacity_ = most;
    const auto hashed = static_cast<uint64_t>(std::min<int64_t>(most + most / 2 + 1, UINT32_MAX));
    const bool direct = key_limit_ <= std::min<uint64_t>(2 * hashed, UINT32_MAX);
    const int64_t slots = round_up(static_cast<int64_t>(direct ? key_limit_ : hashed), 4);
    table_ = {gpu_.scratch().take<uint32_t>(slots), direct ? 0 : static_cast<uint32_t>(hashed),
              keys_};
    fill_words(gpu_, table_.slots, kNoEntry, 4 * slots);
    if (old != nullptr) set_keys(known, [=] __device__(int64_t i) { return old[i]; });
  }

  // Gives place i to key_of(i).
  template <class KeyOf>
  void set_keys(Count count, KeyOf key_of) const {
    for_each(gpu_, count.most,
             [=, table = table_, keys = keys_, first = first_findable_] __device__(int64_t i) {
               if (count.actual != nullptr && i >= *count.actual) return;
               const int64_t key = keys[i] = key_of(i);
               uint32_t slot = 0;
               if (i >= first) table.meet(key, static_cast<uint32_t>(i), nullptr, slot);
             });
  }

  Offers open_round(int64_t most, bool last) const {
    Arena& scratch = gpu_.scratch();
    return {table_, scratch.take<int64_t>(most), scratch.take<uint32_t>(most),
            last ? nullptr : scratch.take<uint32_t>(most), most};
  }

  // Of *count offers: numbers the new keys from *before on, and calls added(place, key) for each.
  // Calls use(i, place) for every offer, and finish(places) once.
  template <class Added, class Use, class Finish>
  void close_round(Offers offers, const int64_t* count, const int64_t* before, Added added, Use use,
                   Finish finish) const {
    const auto measure = [=] __device__(int64_t i) {
      return Link{offers.links[i] == kNoEntry, offers.links[i]};
    };
    int64_t* keys = offers.slots != nullptr || keeps_last_keys_ ? keys_ : nullptr;
    const auto emit = [=] __device__(int64_t i, int64_t winners, Link link) {
      if (link.size) {
        link.entry = static_cast<uint32_t>(*before + winners);
        static_cast<volatile uint32_t*>(offers.links)[i] = link.entry;
        const int64_t key = offers.keys[i];
        if (offers.slots != nullptr) offers.table.slots[offers.slots[i]] = link.entry;
        if (keys != nullptr) keys[link.entry] = key;
        added(link.entry, key);
      }
      use(i, offers.follow(link.entry));
    };
    const auto end = [=] __device__(int64_t, int64_t winners) { finish(*before + winners); };
    if (offers.most > kManyItems) {
      running_sums<4>(gpu_, {offers.most, count}, measure, emit, end);
    } else {
      running_sums(gpu_, {offers.most, count}, measure, emit, end);
    }
  }

 private:
  Gpu& gpu_;
  uint64_t key_limit_;
  int64_t first_findable_;
  bool keeps_last_keys_;
  EntryTable table_;
  int64_t* keys_ = nullptr;
  int64_t capacity_ = -1;
};

}  // namespace gb::cuda
