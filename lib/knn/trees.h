// Builds and searches the trees of tree.h, on either back end.
#pragma once

#include <span>

#include "knn/tree_search.h"
#include "runtime/backend.h"

namespace gb::knn {

// Whether a tree can stand in for a scan of these rows.
inline bool suits_tree(gb_metric metric, const Vectors& data) {
  return metric == GB_METRIC_L2 && data.dims <= kMostTreeDims && data.count() < INT32_MAX;
}

// Whether scratch memory can hold the trees of so many clouds, and their build.
inline bool has_room_for_tree(const Backend& backend, const Vectors& data, int64_t clouds = 1) {
  const int64_t point_bytes = data.dims <= 3 ? 96 : 160;
  return backend.scratch().room() >= (data.count() + 3 * clouds) * point_bytes + (1 << 20);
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
  Buffer* storage = nullptr;  // made to hold the tree, which otherwise is in scratch memory
};

// The clouds alone, with no order, points or boxes.
Tree lay_out_clouds(const Backend& backend, const TreeOptions& options);
Tree build_tree(const Backend& backend, const Vectors& data, const TreeOptions& options);

// Puts the queries in a good order, which is in scratch memory.
TreeQueries ordered_queries(const Backend& backend, const Tree& tree, const Vectors& queries,
                            const QuerySegments& segments);

// As Worker::scan, for the rows of the tree.
void search_tree(const Backend& backend, const Tree& tree, const ScanJob& job,
                 const QuerySegments& segments);

// Makes the offsets of columns that hold each query's points below `bound`, up to `most`. What it
// keeps of them is in scratch memory.
KeptColumns count_within(const Backend& backend, const TreeQueries& queries, double bound,
                         int64_t most, int64_t* offsets);
// Fills those columns, which have about `size` entries in all.
void find_within(const Backend& backend, const TreeQueries& queries, double bound, int64_t size,
                 const Columns& columns, const KeptColumns& kept = {});

}  // namespace gb::knn
