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

SizeHint sample_hint(const SampleJob& job) {
  Random kind = kind_of(kSample, job.graph).at(job.blocks ? 1 : 0).at(job.keys.disjoint ? 1 : 0);
  ResultSize guess{.nodes = job.seeds.count};
  int64_t frontier = job.seeds.count;
  for (const Hop& hop : job.hops) {
    kind = kind.at(hop.fanout).at(hop.labor ? 1 : hop.replace ? 2 : 0).at(hop.weights.row_bytes);
    const int64_t picks =
        hop.fanout < 0 ? guessed_degree(job.graph) : smaller(hop.fanout, kMostGuessedDegree);
    const int64_t edges = smaller(frontier * picks, kMostGuessedSample - guess.edges);
    guess = {guess.nodes + edges, guess.edges + edges, guess.offsets + frontier + 1};
    frontier = job.blocks ? guess.nodes : edges;
  }
  return {kind.bits(), job.seeds.count, guess};
}

}  // namespace gb::graph
