// The arguments that searches and samples of points have in common.
#pragma once

#include <span>

#include "api/call.h"
#include "gbcore/features.h"
#include "graph/csc.h"
#include "knn/index.h"

namespace gb::api {

knn::Source bind_source(const Call& call, const Argument& array);
// From exactly one of those two.
knn::Source bind_source(const Call& call, const gb_array* data, const gb_store* store);

void require_like(const Argument& array, gb_dtype dtype, int64_t dims);

// A search's CSC has the ids of that many rows, and no edge ids.
inline void require_neighbour_ids(const graph::CscOutput& out, int64_t rows) {
  require(out.indices.present() && !out.edge_ids.present(),
          "a search needs out->indices, and has no out->edge_ids");
  require(out.indices.holds(rows - 1), "out->indices is int32, but there are ", rows, " rows");
}

// A copy in the host's scratch memory.
std::span<int64_t> read_integers(const Call& call, const gb_array& given, const char* name);

// Likewise. Absent ones make a single segment.
std::span<const int64_t> read_segments(const Call& call, const gb_array& given, const char* name,
                                       int64_t rows);

// The segments of the data, and those of the queries, which are as many.
struct PairedSegments {
  PairedSegments(const Call& call, const gb_array& of_data, int64_t rows,
                 const gb_array& of_queries, int64_t query_rows);

  std::span<const int64_t> data;
  std::span<const int64_t> queries;
};

}  // namespace gb::api
