// What is known of each graph operation's result before it runs.
#pragma once

#include "graph/sample_job.h"

namespace gb::graph {

SizeHint select_hint(const Csc& graph, int64_t nodes);
SizeHint subgraph_hint(const Csc& graph, int64_t nodes);
SizeHint sample_hint(const SampleJob& job);

}  // namespace gb::graph
