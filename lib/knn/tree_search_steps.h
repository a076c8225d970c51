// The element-wise steps that search the trees of tree.h, with a thread for each query.
#pragma once

#include "knn/best.h"
#include "knn/tree.h"

namespace gb::knn::steps {

constexpr int kMostDepth = 32;

struct TreeQueries {
  Tree tree;
  Vectors vectors;
  QuerySegments segments;
  const uint32_t* order = nullptr;  // in which to take them; null for their own

  GB_HD int64_t at(int64_t i) const { return order != nullptr ? order[i] : i; }
  GB_HD const Cloud& cloud(int64_t query) const { return tree.clouds[segments.of(query)]; }
};

// Labels a query with the leaf that it is near. Taken in that order, the queries of a warp go the
// same way through the tree, and those of a CPU find it in the cache.
template <int kDims>
struct FindLeaf {
  TreeQueries queries;
  uint32_t* leaves;

  GB_HD void operator()(int64_t query) const {
    const Cloud& cloud = queries.cloud(query);
    const Box<kDims>* boxes = queries.tree.boxes<kDims>(cloud);
    const auto point = Point<kDims>::of(queries.vectors, query);
    uint32_t node = 1;
    while (!cloud.is_leaf(node))
      node = 2 * node + (boxes[2 * node + 1].nearest(point) < boxes[2 * node].nearest(point));
    leaves[query] = static_cast<uint32_t>(cloud.first_node / 2 + node - (1U << cloud.depth));
  }
};

// Merges the nearest points into each query's results. It goes down to the nearer child first, and
// comes back to the other only if that could still hold a better one.
template <int kDims>
struct FindNearest {
  TreeQueries queries;
  int64_t first_id;
  double bound;
  bool skips_own;  // query i is then row i
  Neighbour* results;
  int64_t k;               // for each query, or else
  const int64_t* offsets;  // these say

  GB_HD void operator()(int64_t i) const {
    const int64_t query = queries.at(i);
    Neighbour* own = results + (offsets != nullptr ? offsets[query] : query * k);
    const int64_t count = offsets != nullptr ? offsets[query + 1] - offsets[query] : k;
#ifdef __CUDA_ARCH__
    // A warp's local arrays are interleaved, where its results are far apart.
    constexpr int kMostLocal = 33;
    Neighbour local[kMostLocal];
    Neighbour* held = count <= kMostLocal ? local : own;
    for (int j = 0; held != own && j < count; ++j) local[j] = own[j];
    search(query, held, count);
    for (int j = 0; held != own && j < count; ++j) own[j] = local[j];
#else
    search(query, own, count);
#endif
  }

 private:
  GB_HD void search(int64_t query, Neighbour* held, int64_t count) const {
    const auto point = Point<kDims>::of(queries.vectors, query);
    if (count == 0 || !point.matches()) return;
    const Tree& tree = queries.tree;
    const Cloud cloud = queries.cloud(query);
    const Box<kDims>* boxes = tree.boxes<kDims>(cloud);
    const Point<kDims>* points = tree.points<kDims>();
    const int64_t skipped = skips_own ? query : -1;
    Best best(held, count, bound);
    struct Pending {
      double bound;
      int32_t least_id;
      uint32_t node;
    } stack[kMostDepth];
    const auto pending = [&](uint32_t node) GB_INLINED {
      return Pending{boxes[node].nearest(point), boxes[node].least_id, node};
    };
    const auto best_case = [&](const Pending& each) GB_INLINED {
      return Neighbour{each.bound, first_id + each.least_id};
    };
    stack[0] = {0, 0, 1};
    for (int size = 1; size > 0;) {
      Pending next = stack[--size];
      while (!cloud.is_leaf(next.node) && best.wants(best_case(next))) {
        const Pending left = pending(2 * next.node);
        const Pending right = pending(2 * next.node + 1);
        const bool right_first = best_case(right) < best_case(left);
        stack[size++] = right_first ? left : right;
        next = right_first ? right : left;
      }
      if (!best.wants(best_case(next))) continue;
      for (int64_t slot = cloud.begin(next.node), end = cloud.end(next.node); slot < end; ++slot) {
        const Neighbour found{distance(point, points[slot]), first_id + tree.ids[slot]};
        if (best.wants(found) && found.id != skipped) best.offer(found);
      }
    }
    best.finish();
  }
};

// Counts the points below the bound, up to `most`. A box that lies inside counts whole, so even a
// result that is far too large is counted quickly.
template <int kDims>
struct CountWithin {
  TreeQueries queries;
  double bound;
  bool skips_own;
  int64_t most;
  int64_t* counts;

  GB_HD void operator()(int64_t i) const {
    const int64_t query = queries.at(i);
    const auto point = Point<kDims>::of(queries.vectors, query);
    const Cloud cloud = queries.cloud(query);
    const Box<kDims>* boxes = queries.tree.boxes<kDims>(cloud);
    const Point<kDims>* points = queries.tree.points<kDims>();
    int64_t found = skips_own ? -1 : 0;  // Any ball that is not empty holds its centre.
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

}  // namespace gb::knn::steps
