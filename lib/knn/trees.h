// Builds and searches the trees of tree.h, on either back end.
#pragma once

#include <span>

#include "knn/tree_search_steps.h"
#include "runtime/backend.h"

namespace gb::knn {

// Whether a tree can stand in for a scan of these rows.
inline bool suits_tree(gb_metric metric, const Vectors& data) {
  return metric == GB_METRIC_L2 && data.dims <= kMostTreeDims && data.count() < INT32_MAX;
}

// The most scratch memory that building a tree takes, with the tree.
inline int64_t tree_scratch_bytes(const Vectors& data) {
  return data.count() * (data.dims <= 3 ? 96 : 160) + (1 << 20);
}

inline int64_t largest_cloud(std::span<const int64_t> offsets) {
  int64_t largest = 0;
  for (size_t c = 1; c < offsets.size(); ++c)
    largest = larger(largest, offsets[c] - offsets[c - 1]);
  return largest;
}

struct TreeOptions {
  std::span<const int64_t> offsets;  // of the clouds, from 0 to the number of rows
  Allow allow;                       // of the ids from `first_id`
  int64_t first_id = 0;
  int64_t leaf_points = 0;  // at most; 0: what suits a search
  int most_depth = steps::kMostDepth;
  Buffer* storage = nullptr;  // made to hold the tree, which otherwise is in scratch memory
};

// The clouds alone, with no order, points or boxes.
Tree lay_out_clouds(const Backend& backend, const TreeOptions& options);
Tree build_tree(const Backend& backend, const Vectors& data, const TreeOptions& options);

// Puts the queries in a good order, which is in scratch memory.
steps::TreeQueries ordered_queries(const Backend& backend, const Tree& tree, const Vectors& queries,
                                   const QuerySegments& segments);

// As Worker::scan, for the rows of the tree.
void search_tree(const Backend& backend, const Tree& tree, const ScanJob& job,
                 const QuerySegments& segments);

// About how many elements a query touches, for Backend::for_each.
constexpr int64_t kQueryCost = 512;

}  // namespace gb::knn
