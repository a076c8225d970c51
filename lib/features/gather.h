#pragma once

#include "runtime/backend.h"

namespace gb::features {

// out[i] = table[ids[i]]
void gather(const Backend& backend, const Rows& table, const Ids& ids, const Rows& out);

// Starts fetching the front of a row; the hardware follows the rest of a long one.
inline void prefetch_row(const char* row, int64_t bytes) {
  for (int64_t at = 0; at < smaller<int64_t>(bytes, 512); at += 64) __builtin_prefetch(row + at);
}

}  // namespace gb::features
