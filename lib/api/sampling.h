#pragma once

#include "api/graph.h"
#include "graph/sample_job.h"

namespace gb::api {

// Absent ones give rows of no bytes.
Rows bind_weights(const Call& call, const gb_array& given, const graph::Csc& graph);

// Checks the options, and binds all of a job but its seeds and outputs. The job keeps nothing of
// the caller's structs: its tables are taken from `host_memory`, but those of excluded edges from
// `memory`, which is the back end's kind.
graph::SampleJob bind_sampling(Call& call, const gb_graph* graph, const gb_sample_options& options,
                               Arena& host_memory, Arena& memory);

// Checks that these times, which may be absent, suit that many seeds of a type.
void check_seed_times(const graph::Schema& schema, int type, const gb_array& times, int64_t seeds);

// Element i of an array of groups of seeds, whose type is checked and marked in `seen`.
gb_typed_seeds read_typed_seeds(const graph::Schema& schema, const gb_typed_seeds* groups, int i,
                                std::span<bool> seen);

}  // namespace gb::api
