// Rows that a read still lacks. Each layer of a store serves some, and passes on the rest.
#pragma once

#include "runtime/backend.h"

namespace gb::features {

struct Wanted {
  Ids rows;       // in range
  Ids positions;  // in the output; absent for 0, 1, 2, ...

  int64_t count() const { return rows.count; }
  Wanted on(const Backend& backend) const {
    return {backend.local(rows), backend.local(positions)};
  }
};

// A cache's hits, with their slots, and its misses.
struct Split {
  Wanted hits;
  Ids slots;
  Wanted misses;
};

// `slots` has an entry for each wanted row, negative for a miss. On a GPU the hits come roughly in
// the order of their slots and the misses in that of their rows, as reads over PCIe need.
Split split_by_slot(const Backend& backend, const Wanted& wanted, const int32_t* slots,
                    int64_t slot_limit, int64_t row_limit);

// to[to_index[i]] = from[from_index[i]], between any kinds of memory and with indexes in any. An
// absent index stands for i. Where a GPU can reach both sides, the work is only queued.
void transfer_rows(Context& ctx, const Rows& from, const Ids& from_index, const Rows& to,
                   const Ids& to_index, int64_t count);

}  // namespace gb::features
