#pragma once

#include "runtime/gpu.h"

namespace gb::cuda {

// out[i] = table[ids[i]]
GB_CUDA_FUNCTION(void gather(Gpu& gpu, const Rows& table, const Ids& ids, const Rows& out));

// The same from a pinned table, with ids that are in range, leaving most of the GPU to other work.
GB_CUDA_FUNCTION(void gather_lean(Gpu& gpu, const Rows& table, const Ids& ids, const Rows& out));

// Copies row i of `pieces` to `out + offsets[i]`. Each offset is a multiple of `offset_step`.
GB_CUDA_FUNCTION(void scatter(Stream stream, const Rows& pieces, const int64_t* offsets,
                              int64_t offset_step, char* out));

}  // namespace gb::cuda
