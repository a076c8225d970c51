// The element-wise steps of a radius search, apart from those in a tree.
#pragma once

#include "knn/scan_job.h"

namespace gb::knn::steps {

// Per query: of its k nearest, those that it keeps. It counts them into `counts`, or with `kept`
// copies them there. It also says whether more than those k must be looked at.
struct KeepWithin {
  const Neighbour* best;
  int64_t k;
  Ids queries;
  double bound;
  int64_t most;
  bool skips_own;
  int64_t* counts;  // or offsets
  Neighbour* kept;
  int64_t* unfinished;  // by item: its count if so, and else -1

  GB_HD void operator()(int64_t i) const {
    const int64_t query = queries[i];
    int64_t count = 0;
    int64_t rank = 0;
    for (; rank < k && count < most && best[i * k + rank].key < bound; ++rank) {
      if (skips_own && best[i * k + rank].id == query) continue;
      if (kept != nullptr) kept[counts[query] + count] = best[i * k + rank];
      ++count;
    }
    if (kept == nullptr) counts[query] = count;
    unfinished[i] = rank == k && count < most ? count : -1;
  }
};

// Item i writes entry i of the result, and offset i.
struct WriteWithin {
  const Neighbour* kept;
  const int64_t* offsets;
  int64_t size;
  Ids indptr;
  Ids indices;
  Rows distances;

  GB_HD void operator()(int64_t i) const {
    if (i < indptr.count) indptr.set(i, offsets[i]);
    if (i >= size) return;
    indices.set(i, kept[i].id);
    if (distances.row_bytes == 8) *reinterpret_cast<double*>(distances.row(i)) = kept[i].key;
    if (distances.row_bytes == 4)
      *reinterpret_cast<float*>(distances.row(i)) = static_cast<float>(kept[i].key);
  }
};

}  // namespace gb::knn::steps
