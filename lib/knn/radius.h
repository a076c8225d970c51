// Finds each query's rows within a radius, in two parts, so that the result is counted before any
// of it is allocated. What it holds between them is in scratch memory.
#pragma once

#include <optional>

#include "knn/flat.h"
#include "knn/trees.h"

namespace gb::knn {

struct RadiusJob {
  Vectors data;  // resident
  Vectors queries;
  std::span<const int64_t> offsets;  // of the segments of each
  std::span<const int64_t> query_offsets;
  double bound;    // on squared distances
  int64_t most;    // for each query
  bool skips_own;  // query i is then row i
};

class RadiusSearch {
 public:
  // GB_ERR_MEMORY if the result is too large for the back end.
  RadiusSearch(const Worker& worker, const RadiusJob& job);

  int64_t size() const { return size_; }
  // `distances` may be absent.
  void write(const Ids& indptr, const Ids& indices, const Rows& distances) const;

 private:
  void search_by_scans(const FlatIndex& index, const Columns& columns) const;
  void require_room(int64_t size, const char* how_many) const;

  const Worker& worker_;
  const RadiusJob& job_;
  QuerySegments segments_;
  int64_t* offsets_;
  int64_t size_ = 0;
  // With few dimensions a tree is searched, and with more an index.
  TreeQueries in_tree_;
  KeptColumns kept_;
  std::optional<FlatIndex> index_;
};

}  // namespace gb::knn
