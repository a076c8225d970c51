#pragma once

#include "api/call.h"
#include "graph/csc.h"

// A graph keeps its arrays as they were given: where host arrays are depends on the context that
// asks.
struct gb_graph {
  gb_graph_info info;
  // If they are all on this GPU, they are bound once, which spares each call the driver's lookups.
  gb_device gpu = GB_DEVICE_CPU;
  gb::graph::Csc on_gpu;
};

namespace gb::api {

enum class GraphParts { kSizes, kIndptr, kStructure, kWithEdgeIds };

graph::Csc bind_graph(const Call& call, const gb_graph* graph, GraphParts parts);

}  // namespace gb::api
