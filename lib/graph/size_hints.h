// What is known of each graph operation's result before it runs.
#pragma once

#include "graph/sample_job.h"

namespace gb::graph {

SizeHint select_hint(const Csc& graph, int64_t nodes);
SizeHint subgraph_hint(const Csc& graph, int64_t nodes);
SizeHint typed_subgraph_hint(const Schema& schema, std::span<const Ids> nodes);
// `scratch` is on the host.
SizeHint sample_hint(const SampleJob& job, Arena& scratch);

}  // namespace gb::graph
