#pragma once

#include <span>

#include "knn/farthest_job.h"
#include "runtime/backend.h"

namespace gb::knn {

// `data` is resident, `offsets` are its clouds', and each of those has an entry of `picks`.
void pick_farthest(const Backend& backend, const Vectors& data, std::span<const int64_t> offsets,
                   std::span<const Picks> picks, const Ids& out);

}  // namespace gb::knn
