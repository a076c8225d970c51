// The CUDA back end of knn::Worker, whose methods of the same names say what these do.
#pragma once

#include "knn/farthest_job.h"
#include "knn/scan_job.h"
#include "runtime/gpu.h"

namespace gb::cuda {

GB_CUDA_FUNCTION(bool can_use_tensor_cores(const Gpu& gpu, const knn::Vectors& data));
GB_CUDA_FUNCTION(void encode(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes,
                             const Ids& rows));
GB_CUDA_FUNCTION(void scan(Gpu& gpu, const knn::ScanJob& job));

// Labels what tensor cores can decide, waits, and returns the positions of the other queries.
GB_CUDA_FUNCTION(Ids label(Gpu& gpu, const knn::ScanJob& job, bool exact, uint32_t* labels));

// A block has a thread for each leaf of a cloud's tree.
constexpr int kMostFarthestDepth = 10;
GB_CUDA_FUNCTION(void pick_farthest(Gpu& gpu, const knn::FarthestJob& job));

}  // namespace gb::cuda
