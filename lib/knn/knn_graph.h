#pragma once

#include "knn/index.h"

namespace gb::knn {

// Both take `segments`, offsets from 0 to the number of rows: a row's neighbours are in its
// segment.

// Only rows that match nothing, such as those with NaN, give fewer.
int64_t most_knn_edges(std::span<const int64_t> segments, int64_t k);

// Returns the number of edges; those that do not fit `indices` are left out.
int64_t build_knn_graph(const Worker& worker, const Source& source, gb_metric metric, int64_t k,
                        std::span<const int64_t> segments, const Ids& indptr, const Ids& indices);

}  // namespace gb::knn
