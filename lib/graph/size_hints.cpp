// A first guess is kept small: one that falls short costs a second run once, but one made from the
// mean degree of a few hubs could ask for all of memory.
#include "graph/size_hints.h"

namespace gb::graph {
namespace {

constexpr int64_t kMostGuessedDegree = 64;
constexpr int64_t kMostGuessedSample = 1 << 21;

enum Operation { kSelect, kSubgraph, kSample };

Random kind_of(Operation operation, const Csc& graph) {
  return Random().at(operation).at(graph.num_dst).at(graph.num_edges);
}

Random kind_of(Operation operation, const Schema& schema) {
  Random kind = Random().at(operation).at(schema.width());
  for (const Relation& relation : schema.relations) kind = kind.at(relation.graph.num_edges);
  return kind;
}

int64_t guessed_degree(const Csc& graph) {
  return smaller(graph.num_edges / larger<int64_t>(graph.num_dst, 1) + 1, kMostGuessedDegree);
}

}  // namespace

SizeHint select_hint(const Csc& graph, int64_t nodes) {
  return {kind_of(kSelect, graph).bits(), nodes, {.edges = nodes * guessed_degree(graph)}};
}

SizeHint subgraph_hint(const Csc& graph, int64_t nodes) {
  return {kind_of(kSubgraph, graph).bits(),
          nodes,
          {.edges = nodes * guessed_degree(graph)},
          {.edges = graph.num_edges}};
}

SizeHint typed_subgraph_hint(const Schema& schema, std::span<const Ids> nodes) {
  SizeHint hint{kind_of(kSubgraph, schema).bits()};
  for (const Ids& ids : nodes) hint.items += ids.count;
  hint.first_guess.edges = hint.items;
  return hint;
}

SizeHint sample_hint(const SampleJob& job, Arena& scratch) {
  Random kind = kind_of(kSample, job.schema).at(job.blocks ? 1 : 0).at(job.disjoint ? 1 : 0);
  kind = kind.at(job.horizon.window);
  const Arena::Scope scope(scratch);
  const std::span<int64_t> frontier = scratch.make<int64_t>(job.num_types());
  const std::span<int64_t> found = scratch.make<int64_t>(job.num_types());
  for (int t = 0; t < job.num_types(); ++t) {
    frontier[t] = job.seeds[t].nodes.count;
    if (frontier[t] > 0) kind = kind.at(t);
  }
  ResultSize guess{.nodes = job.num_seeds};
  for (int h = 0; h < job.num_hops; ++h) {
    for (const Relation& relation : job.schema.relations) {
      const Hop& hop = job.hops[relation.number * job.num_hops + h];
      kind = kind.at(hop.fanout).at(hop.labor ? 1 : hop.replace ? 2 : 0).at(hop.weights.row_bytes);
      const int64_t picks =
          hop.fanout < 0 ? guessed_degree(relation.graph) : smaller(hop.fanout, kMostGuessedDegree);
      const int64_t nodes = frontier[relation.dst_type];
      const int64_t edges = smaller(nodes * picks, kMostGuessedSample - guess.edges);
      guess = {guess.nodes + edges, guess.edges + edges, guess.offsets + nodes + 1};
      found[relation.src_type] += edges;
    }
    for (int t = 0; t < job.num_types(); ++t) {
      frontier[t] = (job.blocks ? frontier[t] : 0) + std::exchange(found[t], 0);
    }
  }
  guess.offsets = smaller(guess.offsets, job.num_seeds + kMostGuessedSample);
  return {kind.bits(), job.num_seeds, guess};
}

}  // namespace gb::graph
