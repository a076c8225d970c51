#pragma once

#include "api/call.h"
#include "graph/csc.h"

// A graph keeps its arrays as they were given: where they are depends on the context that asks.
struct gb_graph {
  gb_graph_info info;
};

namespace gb::api {

enum class GraphParts { kSizes, kIndptr, kStructure, kWithEdgeIds };

graph::Csc bind_graph(const Call& call, const gb_graph* graph, GraphParts parts);

}  // namespace gb::api
