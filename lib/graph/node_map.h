// Maps node ids to their places in a request, at a cost that follows the request and not the graph:
// an open-addressing table, behind a small Bloom filter that turns most other ids away.
#pragma once

#include <cstdint>

#include "runtime/array.h"
#include "runtime/atomics.h"

namespace gb::graph {

class NodeMap {
 public:
  static constexpr int64_t kMaxNodes = int64_t{1} << 30;
  static constexpr int32_t kAbsent = -1;

  NodeMap(const Ids& nodes, int64_t id_limit, int slots_per_node, int64_t max_filter_bytes)
      : nodes_(nodes),
        ids_exceed_tags_(id_limit > int64_t{UINT32_MAX}),
        slot_bits_(larger(smaller(bits_for(nodes.count * slots_per_node), 32), 2)),
        // Four bytes a node let through under 1% of other ids.
        filter_words_(static_cast<uint32_t>(
            round_up(smaller(4 * nodes.count + 1, max_filter_bytes), 16) / 4)) {}

  int64_t storage_bytes() const { return (int64_t{8} << slot_bits_) + filter_bytes(); }
  GB_HD int64_t filter_bytes() const { return int64_t{4} * filter_words_; }
  GB_HD const uint32_t* filter() const { return filter_; }

  // An empty map has every byte of its storage set to 0xff.
  void attach(char* storage) {
    slots_ = reinterpret_cast<uint64_t*>(storage);
    filter_ = reinterpret_cast<uint32_t*>(storage + (int64_t{8} << slot_bits_));
  }

  static GB_HD uint32_t hash(int64_t id) {
    auto mixed = static_cast<uint32_t>(id) + static_cast<uint32_t>(id >> 32) * 0x7feb352dU;
    mixed *= 0x9e3779b1U;
    return (mixed ^ (mixed >> 15)) * 0x85ebca6bU;
  }

  // Safe from many threads. Of equal nodes, all but the first are faults.
  template <class Faults>
  GB_HD void insert(int64_t place, const Faults& faults) const {
    const int64_t id = nodes_[place];
    const uint32_t code = hash(id);
    const uint64_t mine = static_cast<uint64_t>(id) << 32 | static_cast<uint64_t>(place);
    atomic_and(filter_ + filter_word(code), ~filter_mask(code));
    for (uint32_t slot = first_slot(code);; slot = next_slot(slot)) {
      uint64_t held = atomic_compare_exchange(slots_ + slot, kEmpty, mine);
      if (held == kEmpty) return;
      if (!matches(held, id)) continue;
      held = atomic_min(slots_ + slot, mine);
      faults.raise({FaultKind::kRepeatedNode, place_in(larger(held, mine)), id, 0});
      return;
    }
  }

  // An id may be held if these bits of this word are clear.
  GB_HD uint32_t filter_word(uint32_t code) const { return uint64_t{code} * filter_words_ >> 32; }
  static GB_HD uint32_t filter_mask(uint32_t code) {
    return 1U << (code & 31) | 1U << (code >> 5 & 31);
  }

  // `words` is filter() or a copy of it.
  GB_HD bool may_hold(const uint32_t* words, uint32_t code) const {
    return (words[filter_word(code)] & filter_mask(code)) == 0;
  }

  // A lookup comes in two halves, so that callers can have many first probes in flight.
  GB_HD const uint64_t* first_probe(uint32_t code) const { return slots_ + first_slot(code); }

  GB_HD int32_t resolve(int64_t id, uint64_t probed) const {
    if (matches(probed, id)) return place_in(probed);
    for (uint32_t slot = first_slot(hash(id)); probed != kEmpty;) {
      slot = next_slot(slot);
      probed = slots_[slot];
      if (matches(probed, id)) return place_in(probed);
    }
    return kAbsent;
  }

 private:
  // A slot is the id's low 32 bits above its place.
  static constexpr uint64_t kEmpty = ~uint64_t{0};

  static GB_HD int32_t place_in(uint64_t slot) { return static_cast<int32_t>(slot); }

  GB_HD bool matches(uint64_t slot, int64_t id) const {
    if (static_cast<uint32_t>(slot >> 32) != static_cast<uint32_t>(id)) return false;
    return !ids_exceed_tags_ || (slot != kEmpty && nodes_[place_in(slot)] == id);
  }

  GB_HD uint32_t first_slot(uint32_t code) const { return code >> (32 - slot_bits_); }
  GB_HD uint32_t next_slot(uint32_t slot) const { return (slot + 1) & (~0U >> (32 - slot_bits_)); }

  Ids nodes_;
  bool ids_exceed_tags_;
  int slot_bits_;
  uint32_t filter_words_;
  uint64_t* slots_ = nullptr;
  uint32_t* filter_ = nullptr;  // a cleared bit means present
};

}  // namespace gb::graph
