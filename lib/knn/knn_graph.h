#pragma once

#include "knn/worker.h"

namespace gb::knn {

// `segments` holds checked offsets, or nothing. Returns the number of edges; those that do not fit
// `indices` are left out.
int64_t build_knn_graph(const Worker& worker, const Vectors& data, gb_metric metric, int64_t k,
                        const std::vector<int64_t>& segments, const Ids& indptr,
                        const Ids& indices);

}  // namespace gb::knn
