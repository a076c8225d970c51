#include "api/sampling.h"

#include "graph/graph.h"
#include "runtime/dtype.h"

namespace gb::api {
namespace {

// So that no sum of a hop's picks can overflow before it is refused.
constexpr int64_t kMostDrawsAgain = INT32_MAX;

graph::Hop bind_hop(const Call& call, const gb_hop_options& given, int64_t num_edges) {
  require(given.fanout >= -1, "fanout = ", given.fanout, " is below -1");
  require(given.replace == 0 || given.fanout <= kMostDrawsAgain, "fanout = ", given.fanout,
          " is more than 2^31 draws");
  require(in_range(given.method, GB_SAMPLE_LABOR + 1), "method = ", given.method,
          " is not a gb_sample_method");
  graph::Hop hop{given.fanout, given.method == GB_SAMPLE_LABOR, given.replace != 0};
  require(!hop.labor || !hop.replace, "LABOR does not sample with replacement");
  if (present(given.weights)) {
    const Argument weights(&given.weights, "weights");
    require((weights.dtype == GB_FLOAT32 || weights.dtype == GB_FLOAT64) && weights.cols == 1,
            "weights has rows of ", weights.cols, " ", describe(weights.dtype).name,
            ", but must be a vector of float32 or float64");
    hop.weights = call.resident(weights.aligned().with_rows(num_edges, "one per edge"));
  }
  return hop;
}

graph::Exclusions bind_exclusions(Call& call, const graph::Csc& csc,
                                  const gb_sample_options& options, Arena& memory) {
  const Ids ids = call.optional_ids(options.exclude_edge_ids, "exclude_edge_ids");
  const Ids src = call.optional_ids(options.exclude_src, "exclude_src");
  const Ids dst = call.optional_ids(options.exclude_dst, "exclude_dst");
  require(src.count == dst.count, "exclude_src has ", src.count, " entries, but exclude_dst has ",
          dst.count);
  return {graph::exclude_edge_ids(call, memory, csc, ids),
          graph::exclude_pairs(call, memory, csc, src, dst)};
}

}  // namespace

graph::SampleJob bind_sampling(Call& call, const gb_graph* graph, const gb_sample_options& options,
                               Arena& host_memory, Arena& memory) {
  require(options.reserved == 0, "options has a nonzero reserved field");
  require(in_range(options.num_hops, graph::kMostHops + 1), "there are ", options.num_hops,
          " hops, but a sample takes 0 to ", graph::kMostHops);
  require(in_range(options.layout, GB_LAYOUT_BLOCKS + 1), "layout = ", options.layout,
          " is not a gb_sample_layout");
  graph::SampleJob job{bind_graph(call, graph, GraphParts::kWithEdgeIds)};
  require(job.seeds_are_sources() || options.num_hops <= 1,
          "a rectangular graph takes one hop: its sources are not nodes to expand");
  job.blocks = options.layout == GB_LAYOUT_BLOCKS;
  job.keys = graph::NodeKeys::of(job.graph, options.disjoint != 0);
  auto* hops = host_memory.take<graph::Hop>(options.num_hops);
  for (int h = 0; h < options.num_hops; ++h) {
    hops[h] = bind_hop(call, read_element(options.hops, h, "hops"), job.graph.num_edges);
  }
  job.hops = {hops, static_cast<size_t>(options.num_hops)};
  job.random = Random(options.seed);
  job.excluded = bind_exclusions(call, job.graph, options, memory);
  return job;
}

}  // namespace gb::api
