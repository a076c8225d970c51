// The CPU back end of the operations in graph.h.
#pragma once

#include "graph/csc.h"
#include "graph/sample_job.h"
#include "graph/segments.h"
#include "graph/select_job.h"
#include "graph/time_order.h"
#include "runtime/context.h"

namespace gb::graph::cpu {

void validate(Context& ctx, const Csc& graph);
void in_degrees(Context& ctx, const Csc& graph, const Ids& nodes, const Ids& out);

// Lays the requested columns end to end, in scratch memory.
Segments find_columns(Context& ctx, const Csc& graph, const Ids& nodes);

int64_t select(Context& ctx, const SelectJob& job);
int64_t subgraph(Context& ctx, const Csc& graph, const Ids& nodes, const CscOutput& out);
void coo_to_csc(Context& ctx, const Ids& src, const Ids& dst, int64_t num_src, int64_t num_dst,
                const CscOutput& out);
void sort_by_time(Context& ctx, const Csc& graph, const Ids& times, const TimeOrder& out);

ResultSize sample(Context& ctx, const SampleJob& job);
int64_t relabel(Context& ctx, const Ids& seeds, const Ids& ids, const Ids& nodes, const Ids& local);

}  // namespace gb::graph::cpu
