// The CUDA back end of knn::Worker, whose methods of the same names say what these do.
#pragma once

#include "knn/scan_job.h"
#include "runtime/gpu.h"

namespace gb::cuda {

// The entry of gpu.counts() to which scans add their queries that did without tensor cores.
constexpr int kPlainScanCount = 1;

// For the steps of knn/steps.h.
template <class Step>
GB_CUDA_FUNCTION(void apply(Gpu& gpu, int64_t count, const Step& step));

GB_CUDA_FUNCTION(void move_rows(Gpu& gpu, const Rows& from, const Ids& from_index, const Rows& to,
                                const Ids& to_index, int64_t count));
GB_CUDA_FUNCTION(void accumulate(Gpu& gpu, int64_t* sizes, int64_t count));
GB_CUDA_FUNCTION(knn::Grouping group(Gpu& gpu, uint32_t* labels, int64_t count, int64_t limit));

GB_CUDA_FUNCTION(bool can_use_tensor_cores(const Gpu& gpu, const knn::Vectors& data));
GB_CUDA_FUNCTION(void encode(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes,
                             const Ids& rows));
GB_CUDA_FUNCTION(void scan(Gpu& gpu, const knn::ScanJob& job));

// Labels what tensor cores can decide, waits, and returns the positions of the other queries.
GB_CUDA_FUNCTION(Ids label(Gpu& gpu, const knn::ScanJob& job, bool exact, uint32_t* labels));

}  // namespace gb::cuda
