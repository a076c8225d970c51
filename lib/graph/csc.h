// A CSC graph, and the checks that both back ends make before they trust a value in it.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "runtime/array.h"

namespace gb::graph {

struct Span {
  int64_t start = 0;
  int64_t size = 0;
};

struct Csc {
  Ids indptr;
  Ids indices;
  Ids edge_ids;
  int64_t num_src = 0;
  int64_t num_dst = 0;
  int64_t num_edges = 0;

  // Where faults do not throw, a bad node or column counts as an empty list.
  template <class Faults>
  GB_HD bool check_node(int64_t position, int64_t node, const Faults& faults) const {
    if (in_range(node, num_dst)) return true;
    faults.raise({FaultKind::kNodeRange, position, node, num_dst});
    return false;
  }

  template <class Faults>
  GB_HD Span checked_span(int64_t node, int64_t begin, int64_t end, const Faults& faults) const {
    if (!in_range(begin, num_edges + 1)) {
      faults.raise({FaultKind::kIndptrRange, node, begin, num_edges});
    } else if (!in_range(end, num_edges + 1)) {
      faults.raise({FaultKind::kIndptrRange, node + 1, end, num_edges});
    } else if (end < begin) {
      faults.raise({FaultKind::kIndptrFalls, node + 1, end, begin});
    } else {
      return {begin, end - begin};
    }
    return {};
  }

  // The edges into `node`, which is entry `position` of a request.
  template <class Faults>
  GB_HD Span column(int64_t position, int64_t node, const Faults& faults) const {
    if (!check_node(position, node, faults)) return {};
    return checked_span(node, indptr[node], indptr[node + 1], faults);
  }

  template <class Faults>
  GB_HD bool check_neighbour(int64_t edge, int64_t source, const Faults& faults) const {
    if (in_range(source, num_src)) return true;
    faults.raise({FaultKind::kNeighbourRange, edge, source, num_src});
    return false;
  }

  // Together, the entries 0 to num_dst check all of indptr.
  template <class Faults>
  GB_HD void check_indptr_entry(int64_t i, const Faults& faults) const {
    const int64_t offset = indptr[i];
    if (i == 0 && offset != 0) faults.raise({FaultKind::kIndptrStart, i, offset, 0});
    if (i > 0 && offset < indptr[i - 1]) {
      faults.raise({FaultKind::kIndptrFalls, i, offset, indptr[i - 1]});
    }
    if (i == num_dst && offset != num_edges) {
      faults.raise({FaultKind::kIndptrEnd, i, offset, num_edges});
    }
  }
};

// From a vector of float32 or float64. Where faults do not throw, a bad one counts as zero.
template <class Faults>
GB_HD double checked_weight(const Rows& weights, int64_t edge, const Faults& faults) {
  const char* stored = weights.row(edge);
  const double value = weights.row_bytes == 4 ? *reinterpret_cast<const float*>(stored)
                                              : *reinterpret_cast<const double*>(stored);
  if (value >= 0 && value < HUGE_VAL) return value;
  faults.raise({FaultKind::kBadWeight, edge, std::bit_cast<int64_t>(value), 0});
  return 0;
}

// Where a CSC result goes.
struct CscOutput {
  static constexpr int64_t kUnlimited = INT64_MAX;

  Ids indptr;
  Ids indices;
  Ids edge_ids;
  int64_t capacity = kUnlimited;  // of the smallest per-edge output
  bool exact = false;

  GB_HD bool wants_edges() const { return capacity != kUnlimited; }

  template <class Faults>
  GB_HD void check_size(int64_t edges, const Faults& faults) const {
    if (!indptr.holds(edges) && indptr.present()) {
      faults.raise({FaultKind::kOffsetOverflow, 0, edges, 0});
    } else if (edges > capacity) {
      faults.raise({FaultKind::kOutputTooSmall, 0, edges, capacity});
    } else if (exact && edges < capacity) {
      faults.raise({FaultKind::kOutputTooLarge, 0, edges, capacity});
    }
  }
};

}  // namespace gb::graph
