// The CUDA back end of the graph operations: lib/graph/graph.h says what they do. They queue their
// work without waiting for it, and leave a number of edges in gpu.counts()[0].
#pragma once

#include "graph/csc.h"
#include "graph/sample_job.h"
#include "graph/select_job.h"
#include "runtime/gpu.h"

namespace gb::cuda {

GB_CUDA_FUNCTION(void validate(Gpu& gpu, const graph::Csc& graph));
GB_CUDA_FUNCTION(void in_degrees(Gpu& gpu, const graph::Csc& graph, const Ids& nodes,
                                 const Ids& out));
// An exact size is checked on the device, since its caller may not wait.
GB_CUDA_FUNCTION(void select(Gpu& gpu, const graph::SelectJob& job));
GB_CUDA_FUNCTION(void subgraph(Gpu& gpu, const graph::Csc& graph, const Ids& nodes,
                               const graph::CscOutput& out));
GB_CUDA_FUNCTION(void coo_to_csc(Gpu& gpu, const Ids& src, const Ids& dst, int64_t num_src,
                                 int64_t num_dst, const graph::CscOutput& out));

// Needs a seed, and leaves a graph::SampleCounts in gpu.counts().
GB_CUDA_FUNCTION(void sample(Gpu& gpu, const graph::SampleJob& job));
GB_CUDA_FUNCTION(void relabel(Gpu& gpu, const Ids& seeds, const Ids& ids, const Ids& nodes,
                              const Ids& local));
GB_CUDA_FUNCTION(void draw_negatives(Gpu& gpu, const graph::DrawNegative& draw));

}  // namespace gb::cuda
