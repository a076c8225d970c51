#pragma once

#include "api/call.h"
#include "graph/csc.h"

// A graph keeps its arrays as they were given: where they are depends on the context that asks.
struct gb_graph {
  gb_graph_info info;
};

namespace gb::api {

enum class GraphParts { kIndptr, kStructure, kWithEdgeIds };

graph::Csc bind_graph(const Call& call, const gb_graph* graph, GraphParts parts);

// A gb_csc_output, bound to a call.
class CscResult {
 public:
  CscResult(Call& call, gb_csc_output* out, int64_t columns);

  graph::CscOutput& buffers() { return buffers_; }
  Rows add_per_edge(const Argument& array);

  // Gives the caller the size, and fails if the result does not fit.
  void set_size(int64_t edges);

 private:
  Call& call_;
  gb_csc_output& out_;
  graph::CscOutput buffers_;
};

}  // namespace gb::api
