#pragma once

#include "runtime/backend.h"
#include "runtime/simd.h"

namespace gb {

// Backend::for_each, compiled for a CPU's vectors and its fused multiply-add. The step must write
// out each fma that it means, and add no other product, or the back ends would round differently.
template <class Step>
void for_each_vectorised(const Backend& backend, int64_t count, const Step& step, int64_t cost) {
  if (backend.on_gpu()) return backend.for_each(count, step);
  const int64_t grain = ceil_div(1 << 16, larger<int64_t>(cost, 1));
  parallel_for(backend.context().threads(), count, grain, [&](int64_t begin, int64_t end) {
    run_vectorised([=]() GB_INLINED {
      for (int64_t i = begin; i < end; ++i) run_item(step, i);
    });
  });
}

}  // namespace gb
