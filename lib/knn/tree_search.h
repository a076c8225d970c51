// Searching the trees of tree.h, as both back ends see it.
#pragma once

#include "knn/tree.h"

namespace gb::knn {

constexpr int kMostDepth = 32;

// About how many elements a query touches, for sharing out the work.
constexpr int64_t query_cost(int64_t dims, int64_t k) {
  return (dims <= 3 ? 1 : 8) * (512 + 8 * k);
}

template <int kDims>
struct TreeQuery {
  int64_t number;
  Cloud cloud;
  Point<kDims> point;
};

struct TreeQueries {
  Tree tree;
  Vectors vectors;
  QuerySegments segments;
  bool are_own = false;             // They are the tree's rows, and none finds itself.
  const uint32_t* order = nullptr;  // in which to take others; null for their own

  GB_HD int64_t count() const { return vectors.count(); }

  template <int kDims>
  GB_HD TreeQuery<kDims> at(int64_t i) const {
    if (are_own) return {tree.ids[i], tree.cloud_of_slot(i), tree.points<kDims>()[i]};
    const int64_t number = order != nullptr ? order[i] : i;
    return {number, tree.clouds[segments.of(number)], Point<kDims>::of(vectors, number)};
  }
};

// A graph with a column for each query. `distances` may be absent, and entries past the end of
// `indices` are left out.
struct Columns {
  const int64_t* offsets = nullptr;
  Ids indptr;
  Ids indices;
  Rows distances;

  GB_HD void end_column(int64_t query) const {
    if (query == 0) indptr.set(0, 0);
    indptr.set(query + 1, offsets[query + 1]);
  }

  GB_HD void set(int64_t at, const Neighbour& found) const {
    if (at >= indices.count) return;
    indices.set(at, found.id);
    if (distances.row_bytes == 8) *reinterpret_cast<double*>(distances.row(at)) = found.key;
    if (distances.row_bytes == 4)
      *reinterpret_cast<float*>(distances.row(at)) = static_cast<float>(found.key);
  }
};

// The short columns that a GPU has found while it counted them, which spares them a second search.
// The first `queries` each have `width` entries: their points' slots, or else kAbsent in the first.
struct KeptColumns {
  static constexpr int kMostWidth = 64;
  static constexpr int32_t kAbsent = -1;

  int32_t* slots = nullptr;
  int64_t queries = 0;
  int64_t width = 0;
};

// Finds the nearest points below a bound. With `best`, it merges k of them into each query's
// results, which are empty if `first_id` is 0. Otherwise it fills the columns, which have k entries
// on average.
struct TreeSearch {
  TreeQueries queries;
  double bound = kNoKey;
  int64_t k = 0;
  int64_t first_id = 0;
  Neighbour* best = nullptr;
  Columns columns;
  KeptColumns kept;

  GB_HD int64_t start(int64_t query) const {
    return best != nullptr ? query * k : columns.offsets[query];
  }
};

namespace steps {

// Labels a query with the leaf that it is near. Taken in that order, queries find their part of
// the tree in the cache.
template <int kDims>
struct FindLeaf {
  TreeQueries queries;
  uint32_t* leaves;

  GB_HD void operator()(int64_t query) const {
    const Cloud& cloud = queries.tree.clouds[queries.segments.of(query)];
    const auto boxes = queries.tree.boxes<kDims>(cloud);
    const auto point = Point<kDims>::of(queries.vectors, query);
    uint32_t node = 1;
    while (!cloud.is_leaf(node))
      node = 2 * node + (boxes[2 * node + 1].nearest(point) < boxes[2 * node].nearest(point));
    leaves[query] = static_cast<uint32_t>(cloud.first_node / 2 + node - (1U << cloud.depth));
  }
};

// Counts the points below the bound, up to `most`. A box that lies inside counts whole, so even a
// result that is far too large is counted quickly.
template <int kDims>
struct CountWithin {
  TreeQueries queries;
  double bound;
  int64_t most;
  int64_t* counts;

  GB_HD void operator()(int64_t i) const {
    const auto [query, cloud, point] = queries.at<kDims>(i);
    const auto boxes = queries.tree.boxes<kDims>(cloud);
    const auto points = queries.tree.points<kDims>();
    int64_t found = queries.are_own ? -1 : 0;  // Any ball that is not empty holds its centre.
    uint32_t stack[kMostDepth];
    stack[0] = 1;
    for (int size = point.matches() ? 1 : 0; size > 0 && found < most;) {
      const uint32_t node = stack[--size];
      const Box<kDims>& box = boxes[node];
      if (!(box.nearest(point) < bound)) continue;
      if (cloud.is_leaf(node)) {
        for (int64_t slot = cloud.begin(node), end = cloud.end(node); slot < end; ++slot)
          found += static_cast<int64_t>(distance(point, points[slot]) < bound);
      } else if (box.farthest(point) < bound) {
        found += box.count;
      } else {
        stack[size++] = 2 * node;
        stack[size++] = 2 * node + 1;
      }
    }
    counts[query] = smaller(larger<int64_t>(found, 0), most);
  }
};

}  // namespace steps
}  // namespace gb::knn
