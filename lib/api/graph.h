#pragma once

#include <vector>

#include "api/call.h"
#include "graph/schema.h"
#include "graph/walk.h"

// A graph keeps its arrays as they were given: where host arrays are depends on the context that
// asks. One without types has a single type and a single relation, and no names.
struct gb_graph {
  struct Type {
    int64_t count;
    gb_array times;
  };

  struct Relation {
    gb_graph_info info;
    int src_type = 0;
    int dst_type = 0;
    // If its arrays are all on this GPU, they are bound once, which spares each call the driver's
    // lookups.
    gb_device gpu = GB_DEVICE_CPU;
    gb::graph::Csc on_gpu;
    gb::Ids times_on_gpu;
  };

  gb_graph_info info;
  std::vector<Type> types;
  std::vector<Relation> relations;
  std::vector<int> visits;
  gb::graph::Names names;
  gb::graph::SortedColumns sorted_columns;
};

namespace gb::api {

enum class GraphParts { kSizes, kIndptr, kStructure, kWithEdgeIds };

// Refuses a typed graph.
graph::Csc bind_graph(const Call& call, const gb_graph* graph, GraphParts parts);
// Its tables are taken from `host_memory`.
graph::Schema bind_schema(const Call& call, const gb_graph* graph, Arena& host_memory);

inline const Argument& as_indptr(const Argument& array) {
  require(array.vector_of_ids().rows.count > 0, "indptr is empty, but needs at least its first 0");
  return array;
}

}  // namespace gb::api
