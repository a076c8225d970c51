#pragma once

#include <span>

#include "graph/csc.h"

namespace gb::graph {

// One per-edge output of a select, and where its values come from.
struct EdgeColumn {
  enum Kind : int {
    kBytes,  // to[slot] = from[edge], any width
    kIds,    // the same between id widths; the edge's position if `from` has no width
    kLabels  // to[slot] = from[i] for the i-th requested list; i itself if `from` has no width
  };

  Kind kind;
  Rows from;
  Rows to;

  static EdgeColumn of_ids(const Ids& from, const Ids& to) {
    return {from.width == to.width ? kBytes : kIds, from.rows(), to.rows()};
  }

  GB_HD Ids from_ids() const { return {from.data, from.count, static_cast<int>(from.row_bytes)}; }
  GB_HD Ids to_ids() const { return {to.data, to.count, static_cast<int>(to.row_bytes)}; }
};

struct SelectJob {
  Csc graph;
  Ids nodes;      // if absent, nodes 0 to count - 1
  CscOutput out;  // its per-edge outputs are among `columns`; its indptr may be absent
  std::span<const EdgeColumn> columns;
  int max_pinned_threads = 0;
};

}  // namespace gb::graph
