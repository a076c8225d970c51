// The element-wise steps of lookups and admissions, which both back ends run.
#pragma once

#include "features/slot_map.h"
#include "runtime/array.h"
#include "runtime/key_table.h"

namespace gb::features::steps {

constexpr int64_t kLookupCost = 16;  // a random access costs as much as this many in order

// A byte for each row, or for each hash of one. Threads that race on a byte lose a count at worst.
struct RowBytes {
  uint8_t* bytes = nullptr;
  RowTableSize size;

  GB_HD uint8_t* of(int64_t row) const { return bytes + size.entry(row); }
  GB_HD int get(int64_t row) const { return bytes != nullptr ? atomic_load(of(row)) : 0; }
};

// What it is worth to keep a row, in one byte, so that one pass of a radix sort ranks them.
enum Priority : int {
  kEmpty = 0,
  kMostHeat = 200,
  kHottest = 230,     // up to here it is one more than the row's heat, with any bonus
  kComingNext = 247,  // and one less for each later batch
  kPreloading = 250,
  kPriorities = 256
};

// How often each row has been asked for lately. A row's count moves with it into its slot and out
// again. So a cold row that shares a hashed counter does not borrow the heat of a cached one.
struct Heat {
  uint8_t* of_slots = nullptr;
  RowBytes of_others;
  uint8_t* preloads = nullptr;  // per slot: the tag of the preload that placed its row, or 0
};

struct CheckRows {
  Ids ids;
  int64_t rows;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (!in_range(ids[i], rows)) faults.raise({FaultKind::kRowRange, i, ids[i], rows});
  }
};

// Also counts a use, if there is any `heat`.
struct FindSlots {
  SlotMap map;
  Heat heat;
  Ids rows;
  int32_t* slots;

  GB_HD void operator()(int64_t i) const {
    const int32_t slot = slots[i] = map.find(rows[i]);
    if (heat.of_slots == nullptr) return;
    uint8_t* count = slot != kNoSlot ? heat.of_slots + slot : heat.of_others.of(rows[i]);
    const uint8_t uses = atomic_load(count);
    if (uses < kMostHeat) atomic_store(count, uses + 1);
  }
};

struct LabelBySlot {
  Ids rows;
  const int32_t* slots;
  int slot_shift;
  int row_shift;
  uint32_t first_miss;
  uint32_t* labels;

  GB_HD void operator()(int64_t i) const {
    labels[i] = slots[i] >= 0 ? slots[i] >> slot_shift : first_miss + (rows[i] >> row_shift);
  }
};

struct Arrange {
  const uint32_t* order;
  Ids rows;
  Ids positions;
  const int32_t* slots;
  Ids new_rows;
  Ids new_positions;
  Ids new_slots;

  GB_HD void operator()(int64_t rank) const {
    const int64_t i = order[rank];
    new_rows.set(rank, rows[i]);
    new_positions.set(rank, positions.or_position(i));
    new_slots.set(rank, slots[i]);
  }
};

struct AddAgain {
  SlotMap map;

  GB_HD void operator()(int64_t slot) const {
    map.add(map.row_in[slot], static_cast<int32_t>(slot));
  }
};

struct AssignSlots {
  SlotMap map;
  const int32_t* slots;
  const int64_t* rows;

  GB_HD void operator()(int64_t i) const { map.add(rows[i], slots[i]); }
};

// Halves eight counts at a time.
struct Cool {
  uint64_t* words;
  int halvings;

  GB_HD void operator()(int64_t i) const {
    words[i] = (words[i] >> halvings) & (0x0101010101010101ULL * (0xff >> halvings));
  }
};

// A batch that has not been read yet may have bad ids, which its own read reports.
struct MarkComing {
  RowBytes coming;
  Ids ids;
  int64_t rows;
  uint8_t priority;

  GB_HD void operator()(int64_t i) const {
    if (in_range(ids[i], rows)) atomic_store(coming.of(ids[i]), priority);
  }
};

struct NoteFirsts {
  KeyTable firsts;
  Ids rows;

  GB_HD void operator()(int64_t i) const { firsts.keep_least(rows[i], static_cast<uint32_t>(i)); }
};

// The rows that a read missed compete for a window of slots, which starts at the hand.
struct Contest {
  SlotMap map;
  Heat heat;
  RowBytes coming;
  uint8_t preload;  // its tag, or 0 for a read
  int64_t hand;

  GB_HD int32_t slot(int64_t j) const {
    return static_cast<int32_t>(hand + j < map.capacity ? hand + j : hand + j - map.capacity);
  }
};

// Labels rise as priorities fall. A repeat, or a row that is cached by now, gets the last.
struct RankCandidates {
  Contest contest;
  KeyTable firsts;
  Ids rows;
  uint32_t* labels;

  GB_HD void operator()(int64_t i) const {
    const int64_t row = rows[i];
    const int32_t slot = contest.map.find(row);
    int priority = kEmpty;
    if (slot != kNoSlot) {
      if (contest.preload != 0) atomic_store(contest.heat.preloads + slot, contest.preload);
    } else if (firsts.find(row) == i) {
      priority = contest.preload != 0
                     ? kPreloading
                     : larger(contest.coming.get(row), 1 + contest.heat.of_others.get(row));
    }
    labels[i] = kPriorities - 1 - priority;
  }
};

struct RankSlots {
  Contest contest;
  uint32_t* labels;

  // A preloaded row stays until another is hotter by more than chance would explain: the bonus is
  // about three standard deviations of the difference between two counts.
  GB_HD int priority(int32_t slot) const {
    const int64_t row = contest.map.row_in[slot];
    const uint8_t preload = contest.heat.preloads[slot];
    if (row == kNoRow) return kEmpty;
    if (preload != 0 && preload == contest.preload) return kPreloading;
    const int heat = contest.heat.of_slots[slot];
    const int bonus = preload != 0 ? 12 + heat / 3 : 0;
    return larger(contest.coming.get(row), smaller<int>(1 + heat + bonus, kHottest));
  }

  GB_HD void operator()(int64_t j) const { labels[j] = priority(contest.slot(j)); }
};

// The k-th best candidate gets the k-th worst slot, which is emptied.
struct Evict {
  Contest contest;
  const uint32_t* candidates;
  const uint32_t* slots;
  Ids rows;
  Ids positions;
  Ids moved_rows;
  Ids moved_positions;
  Ids moved_slots;

  GB_HD void operator()(int64_t k) const {
    const int32_t slot = contest.slot(slots[k]);
    if (const int64_t old = contest.map.row_in[slot]; old != kNoRow) {
      const Heat& heat = contest.heat;
      atomic_store(heat.of_others.of(old),
                   larger<int>(heat.of_others.get(old), heat.of_slots[slot]));
      contest.map.row_in[slot] = kNoRow;
    }
    moved_rows.set(k, rows[candidates[k]]);
    moved_positions.set(k, positions.or_position(candidates[k]));
    moved_slots.set(k, slot);
  }
};

struct Publish {
  SlotMap map;
  Heat heat;
  uint8_t preload;
  Ids rows;
  Ids slots;

  GB_HD void operator()(int64_t k) const {
    const auto slot = static_cast<int32_t>(slots[k]);
    map.add(rows[k], slot);
    heat.of_slots[slot] = heat.of_others.get(rows[k]);
    heat.preloads[slot] = preload;
    atomic_store(heat.of_others.of(rows[k]), 0);
  }
};

}  // namespace gb::features::steps
