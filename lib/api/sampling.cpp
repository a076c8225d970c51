#include "api/sampling.h"

#include "graph/graph.h"
#include "runtime/dtype.h"

namespace gb::api {
namespace {

// So that no sum of a hop's picks can overflow before it is refused.
constexpr int64_t kMostDrawsAgain = INT32_MAX;
constexpr const char* kNeedsTimes = " needs a graph with times: see with_time (timed.h in C)";

graph::Hop bind_hop(const Call& call, const gb_hop_options& given, const graph::Schema& schema,
                    const graph::Relation& relation) {
  require(given.fanout >= -1, "fanout = ", given.fanout, " is below -1");
  require(given.replace == 0 || given.fanout <= kMostDrawsAgain, "fanout = ", given.fanout,
          " is more than 2^31 draws");
  require(in_range(given.method, GB_SAMPLE_LAST + 1), "method = ", given.method,
          " is not a gb_sample_method");
  const bool last = given.method == GB_SAMPLE_LAST;
  graph::Hop hop{given.fanout, given.method == GB_SAMPLE_LABOR, given.replace != 0,
                 last && relation.times.present()};
  require(!hop.labor || !hop.replace, "LABOR does not sample with replacement");
  require(!last || schema.timed, "the method \"last\"", kNeedsTimes);
  require(!last || !hop.replace, "the method \"last\" does not sample with replacement");
  hop.weights = bind_weights(call, given.weights, relation.graph);
  return hop;
}

graph::ExcludedEdges bind_excluded(Call& call, const gb_relation_options& options) {
  const graph::ExcludedEdges edges{call.optional_ids(options.exclude_edge_ids, "exclude_edge_ids"),
                                   call.optional_ids(options.exclude_src, "exclude_src"),
                                   call.optional_ids(options.exclude_dst, "exclude_dst")};
  require(edges.src.count == edges.dst.count, "exclude_src has ", edges.src.count,
          " entries, but exclude_dst has ", edges.dst.count);
  return edges;
}

void check_common(const gb_sample_options& options, const graph::Schema& schema) {
  require(options.reserved == 0, "options has a nonzero reserved field");
  require(in_range(options.num_hops, graph::kMostHops + 1), "there are ", options.num_hops,
          " hops, but a sample takes 0 to ", graph::kMostHops);
  require(in_range(options.layout, GB_LAYOUT_BLOCKS + 1), "layout = ", options.layout,
          " is not a gb_sample_layout");
  require(!schema.bipartite || options.num_hops <= 1,
          "a bipartite or rectangular graph takes one hop: its sources are not nodes to expand");
  require(schema.timed || options.strict == 0, "strict", kNeedsTimes);
  require(schema.timed || options.use_window == 0, "window", kNeedsTimes);
  require(options.window >= 0, "window = ", options.window, " is negative");
  require(options.window == 0 || options.use_window != 0, "window is given, but use_window is 0");
  require(schema.typed() || options.relations == nullptr,
          "options has relations, but the graph is not typed");
  require(!schema.typed() || !(present(options.exclude_edge_ids) || present(options.exclude_src) ||
                               present(options.exclude_dst)),
          "a typed graph takes its exclusions in options->relations");
}

gb_relation_options options_of(const gb_sample_options& options, int relation) {
  if (options.relations != nullptr) return read_element(options.relations, relation, "relations");
  return {0, nullptr, options.exclude_edge_ids, options.exclude_src, options.exclude_dst};
}

}  // namespace

Rows bind_weights(const Call& call, const gb_array& given, const graph::Csc& graph) {
  if (!present(given)) return {};
  const Argument weights(&given, "weights");
  require((weights.dtype == GB_FLOAT32 || weights.dtype == GB_FLOAT64) && weights.cols == 1,
          "weights holds ", weights.cols, " ", describe(weights.dtype).name,
          " for each edge, but must be a vector of float32 or float64");
  return call.resident(weights.aligned().with_rows(graph.num_edges, "one per edge"));
}

graph::SampleJob bind_sampling(Call& call, const gb_graph* graph, const gb_sample_options& options,
                               Arena& host_memory, Arena& memory) {
  const graph::Schema schema = bind_schema(call, graph, host_memory);
  check_common(options, schema);
  const int64_t relations = std::ssize(schema.relations);
  const auto hops = host_memory.make<graph::Hop>(relations * options.num_hops);
  const auto excluded = host_memory.make<graph::Exclusions>(relations);
  const auto edges = call.context().scratch().make<graph::ExcludedEdges>(relations);
  for (const graph::Relation& relation : schema.relations) {
    graph::naming(schema.names->relations, relation.number, [&] {
      const gb_relation_options own = options_of(options, relation.number);
      for (int h = 0; h < options.num_hops; ++h) {
        const gb_hop_options hop =
            read_element(own.hops != nullptr ? own.hops : options.hops, h, "hops");
        require(!schema.typed() || own.hops != nullptr || !present(hop.weights),
                "a typed graph takes its weights in options->relations");
        hops[relation.number * options.num_hops + h] = bind_hop(call, hop, schema, relation);
      }
      edges[relation.number] = bind_excluded(call, own);
    });
  }
  schema.naming_faults(
      [&] { graph::exclude(call, memory, schema, edges, &graph::Exclusions::pairs, excluded); });
  return {.schema = schema,
          .num_hops = options.num_hops,
          .hops = hops,
          .blocks = options.layout == GB_LAYOUT_BLOCKS,
          .disjoint = options.disjoint != 0 || schema.timed,
          .horizon = {options.strict != 0, options.use_window != 0 ? options.window : -1},
          .random = Random(options.seed),
          .excluded = excluded};
}

void check_seed_times(const graph::Schema& schema, int type, const gb_array& times, int64_t seeds) {
  if (present(times)) {
    require(schema.timed, "the seeds' time", kNeedsTimes);
    Argument(&times, "the seeds' time").vector_of_ids().with_rows(seeds, "one per seed");
  } else {
    require(!schema.timed || seeds == 0 || schema.types[type].times.present(),
            "the graph is timed, but the seeds have no time, and neither have their nodes: pass "
            "one for each seed");
  }
}

gb_typed_seeds read_typed_seeds(const graph::Schema& schema, const gb_typed_seeds* groups, int i,
                                std::span<bool> seen) {
  const gb_typed_seeds group = read_element(groups, i, "typed_seeds");
  require(group.reserved == 0, "typed_seeds[", i, "] has a nonzero reserved field");
  require(in_range(group.type, std::ssize(schema.types)), "typed_seeds[", i,
          "].type = ", group.type, " is outside the ", schema.types.size(), " types");
  require(!std::exchange(seen[group.type], true), schema.names->types[group.type],
          " comes twice among the seeds");
  return group;
}

}  // namespace gb::api
