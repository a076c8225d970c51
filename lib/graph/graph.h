// The graph operations, on either back end. Those that return a size wait for their work, skip what
// does not fit their output, and leave it to the caller to report that. The others may only queue
// it.
#pragma once

#include "graph/csc.h"
#include "graph/negatives.h"
#include "graph/sample_job.h"
#include "graph/select_job.h"
#include "runtime/backend.h"

namespace gb::graph {

// Checks indptr, and indices if the graph has them.
void validate(const Backend& backend, const Csc& graph);
void in_degrees(const Backend& backend, const Csc& graph, const Ids& nodes, const Ids& out);

// These two return the number of edges. A select with an exact size does not wait, and checks that
// size on the device.
int64_t select(const Backend& backend, const SelectJob& job);
int64_t subgraph(const Backend& backend, const Csc& graph, const Ids& nodes, const CscOutput& out);

void coo_to_csc(const Backend& backend, const Ids& src, const Ids& dst, int64_t num_src,
                int64_t num_dst, const CscOutput& out);
// Each edge's column, or that column's label if `labels` has any width.
void indptr_to_coo(const Backend& backend, const Ids& indptr, const Rows& labels, const Ids& out);

// The tables are taken from `memory`, which is the back end's kind.
KeyTable exclude_edge_ids(const Backend& backend, Arena& memory, const Csc& graph, const Ids& ids);
PairSet exclude_pairs(const Backend& backend, Arena& memory, const Csc& graph, const Ids& src,
                      const Ids& dst);

SampleCounts sample(const Backend& backend, const SampleJob& job);
// Returns the number of nodes.
int64_t relabel(const Backend& backend, const Ids& seeds, const Ids& ids, const Ids& nodes,
                const Ids& local);
void draw_negatives(const Backend& backend, const DrawNegative& draw);

}  // namespace gb::graph
