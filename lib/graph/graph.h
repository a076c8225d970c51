// The graph operations, on either back end. Those that return a size wait for their work, skip what
// does not fit their output, and leave it to the caller to report that. The others may only queue
// it.
#pragma once

#include "graph/csc.h"
#include "graph/negatives.h"
#include "graph/sample_job.h"
#include "graph/select_job.h"
#include "graph/time_order.h"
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

// `nodes` has an entry for each type. Only the edges and offsets of `out` are written.
ResultSize typed_subgraph(const Backend& backend, const Schema& schema, std::span<const Ids> nodes,
                          const SampleOutput& out, int64_t* edges_per_relation);

// Returns whether the columns are in order by time and id already.
bool time_edges(const Backend& backend, const TimeEdge& step);
void validate_times(const Backend& backend, const Csc& graph, const Ids& times);
// Needs a valid indptr.
void sort_by_time(const Backend& backend, const Csc& graph, const Ids& times, const TimeOrder& out);

// Both spans are by relation. The tables are taken from `memory`, which is the back end's kind, and
// the pairs go into that set of each relation.
void exclude(const Backend& backend, Arena& memory, const Schema& schema,
             std::span<const ExcludedEdges> edges, PairSet Exclusions::*set,
             std::span<Exclusions> excluded);

ResultSize sample(const Backend& backend, SampleJob job);
// Returns the number of nodes.
int64_t relabel(const Backend& backend, const Ids& seeds, const Ids& ids, const Ids& nodes,
                const Ids& local);
void draw_negatives(const Backend& backend, std::span<const DrawNegative> draws);

}  // namespace gb::graph
