// The steps that give edges their times, and check that columns are in time order.
#pragma once

#include "graph/csc.h"
#include "runtime/atomics.h"
#include "runtime/search.h"

namespace gb::graph {

struct TimeOrder {
  Ids indices;
  Ids edge_ids;
  Ids times;

  template <class Faults>
  GB_HD void put(int64_t i, int64_t source, int64_t id, int64_t time, const Faults& faults) const {
    indices.set_checked(i, source, faults);
    edge_ids.set_checked(i, id, faults);
    times.set_checked(i, time, faults);
  }
};

GB_HD int64_t column_of(const Csc& graph, int64_t edge) {
  return partition_point(graph.num_dst - 1, [&](int64_t v) { return graph.indptr[v + 1] <= edge; });
}

// Per edge.
struct TimeEdge {
  Csc graph;
  Ids by_id;
  Ids by_source;
  Ids times;

  template <class Faults>
  GB_HD void operator()(int64_t edge, const Faults& faults) const {
    int64_t time = INT64_MIN;
    if (by_id.present()) {
      const int64_t id = graph.edge_ids.or_position(edge);
      if (!in_range(id, by_id.count))
        return faults.raise({FaultKind::kEdgeIdRange, edge, id, by_id.count});
      time = by_id[id];
    }
    if (by_source.present() && graph.check_neighbour(edge, graph.indices[edge], faults)) {
      time = larger(time, by_source[graph.indices[edge]]);
    }
    times.set_checked(edge, time, faults);
  }
};

// Per edge. With `disorder`, it also looks at the ids of equal times, and sets that flag where it
// would otherwise raise a fault.
struct CheckTimeOrder {
  Csc graph;
  Ids times;
  int32_t* disorder;

  template <class Faults>
  GB_HD void operator()(int64_t edge, const Faults& faults) const {
    if (edge == 0 || times[edge - 1] < times[edge]) return;
    if (times[edge - 1] == times[edge] &&
        (disorder == nullptr ||
         graph.edge_ids.or_position(edge - 1) <= graph.edge_ids.or_position(edge))) {
      return;
    }
    if (disorder != nullptr && atomic_load(disorder) != 0) return;
    if (graph.indptr[column_of(graph, edge)] == edge) return;
    if (disorder != nullptr) return atomic_store(disorder, 1);
    faults.raise({FaultKind::kTimeFalls, edge, times[edge], times[edge - 1]});
  }
};

}  // namespace gb::graph
