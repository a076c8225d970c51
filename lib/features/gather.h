#pragma once

#include "features/wanted.h"

namespace gb::features {

// out[i] = table[ids[i]]
void gather(const Backend& backend, const Rows& table, const Ids& ids, const Rows& out);

// The same for what a cache has left, between any kinds of memory.
void gather(Context& ctx, const Rows& table, const Wanted& wanted, const Rows& out);

}  // namespace gb::features
