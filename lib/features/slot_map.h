// Which slot of a cache holds a row, in the memory of either back end.
#pragma once

#include "runtime/atomics.h"
#include "runtime/random.h"

namespace gb::features {

constexpr int32_t kNoSlot = -1;
constexpr int64_t kNoRow = -1;

// A table with an entry for each row if it can afford that, and otherwise for each hash of one.
struct RowTableSize {
  int64_t entries = 0;
  bool direct = false;

  static RowTableSize within(int64_t most, int64_t rows) {
    return {smaller(most, rows), rows <= most};
  }

  GB_HD int64_t entry(int64_t row) const { return direct ? row : Random(row).below(entries); }
};

// Open addressing. A bucket names a slot, which may hold another row by now: only `row_in` decides.
// So a row leaves without touching the buckets, which are rebuilt before they fill up.
struct SlotMap {
  int64_t* row_in = nullptr;  // per slot
  int64_t capacity = 0;
  int32_t* buckets = nullptr;
  RowTableSize size;

  GB_HD int32_t find(int64_t row) const {
    for (int64_t bucket = size.entry(row);; bucket = next(bucket)) {
      const int32_t slot = buckets[bucket];
      if (slot == kNoSlot || row_in[slot] == row) return slot;
      if (size.direct) return kNoSlot;
    }
  }

  // Other threads may add meanwhile, but not find.
  GB_HD void add(int64_t row, int32_t slot) const {
    atomic_store(row_in + slot, row);
    if (row == kNoRow) return;
    int64_t bucket = size.entry(row);
    if (size.direct) return atomic_store(buckets + bucket, slot);
    while (atomic_compare_exchange(buckets + bucket, kNoSlot, slot) != kNoSlot)
      bucket = next(bucket);
  }

 private:
  GB_HD int64_t next(int64_t bucket) const { return bucket + 1 == size.entries ? 0 : bucket + 1; }
};

}  // namespace gb::features
