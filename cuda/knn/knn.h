// The CUDA back end of lib/knn, whose functions of the same names say what these do.
#pragma once

#include "knn/farthest_job.h"
#include "knn/label_runs.h"
#include "knn/scan_job.h"
#include "knn/tree_build.h"
#include "knn/tree_search.h"
#include "runtime/gpu.h"

namespace gb::cuda {

GB_CUDA_FUNCTION(bool can_use_tensor_cores(const knn::Vectors& data));
GB_CUDA_FUNCTION(void encode(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes,
                             const Ids& rows));
GB_CUDA_FUNCTION(void scan(Gpu& gpu, const knn::ScanJob& job));

// Labels what tensor cores can decide, waits, and returns the positions of the other queries.
GB_CUDA_FUNCTION(Ids label(Gpu& gpu, const knn::ScanJob& job, bool exact, uint32_t* labels));

constexpr int kLeafPoints = 32;  // at most: one for each lane
GB_CUDA_FUNCTION(void build_tree(Gpu& gpu, const knn::TreeBuild& job));
GB_CUDA_FUNCTION(void search_tree(Gpu& gpu, const knn::TreeSearch& job));
GB_CUDA_FUNCTION(void count_within(Gpu& gpu, const knn::TreeQueries& queries, double bound,
                                   int64_t most, int64_t* counts, const knn::KeptColumns& kept));
// Writes as many as fit into host memory, and returns how many there are.
GB_CUDA_FUNCTION(int64_t label_runs(Gpu& gpu, const Ids& labels, std::span<knn::LabelRun> runs));
GB_CUDA_FUNCTION(void pick_farthest(Gpu& gpu, const knn::FarthestJob& job));

}  // namespace gb::cuda
