#pragma once

#include "api/graph.h"
#include "graph/sample_job.h"

namespace gb::api {

// Checks the options, and binds all of a job but its seeds and outputs. The job keeps nothing of
// the caller's structs: its hops are taken from `host_memory`, and its tables of excluded edges
// from `memory`, which is the back end's kind.
graph::SampleJob bind_sampling(Call& call, const gb_graph* graph, const gb_sample_options& options,
                               Arena& host_memory, Arena& memory);

}  // namespace gb::api
