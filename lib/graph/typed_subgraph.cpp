#include "graph/typed_subgraph.h"

#include <numeric>

#include "graph/graph.h"
#include "runtime/parts.h"

namespace gb::graph {
namespace {

constexpr int64_t kProbeCost = 16;

KeyTable number_nodes(const Backend& backend, const Schema& schema, std::span<const Ids> nodes) {
  int64_t total = 0;
  for (const Ids& ids : nodes) total += ids.count;
  require_sample_size(total);
  // Most lookups miss, and a miss is quick in a table that is mostly empty.
  const KeyTable places(backend.scratch(), smaller<int64_t>(2 * total, INT32_MAX), schema.width());
  backend.fill(places.storage(), 0xff, places.bytes());
  for (const bool checks : {false, true}) {
    const auto of_type = [&](int64_t t) -> StepPart<EnterNode> {
      return {nodes[t].count, {places, schema.types[t], nodes[t], checks}};
    };
    for_each_part<EnterNode>(backend, std::ssize(nodes), of_type, kProbeCost);
  }
  return places;
}

ResultSize induce(const Backend& backend, const Schema& schema, std::span<const Ids> nodes,
                  const SampleOutput& out, int64_t* edges_per_relation) {
  Arena& scratch = backend.scratch();
  const auto count = static_cast<int>(schema.relations.size());
  const auto relations = backend.context().scratch().make<InducedRelation>(count + 1);
  int64_t units = 0;
  for (const Relation& relation : schema.relations) {
    relations[relation.number] = {relation, nodes[relation.dst_type], units};
    relations[count].first_unit = units += nodes[relation.dst_type].count;
  }
  Induction state{number_nodes(backend, schema, nodes),
                  backend.within_reach(relations.data(), count + 1), count,
                  scratch.take<Span>(units), scratch.take<int64_t>(units + 1)};
  backend.for_each(units, OpenList{state}, kProbeCost);
  backend.exclusive_sum(state.first_chunk, units);
  const int64_t chunks = backend.download(state.first_chunk + units);
  state.kept = scratch.take<uint64_t>(chunks);
  state.first_edge = scratch.take<int64_t>(chunks + 1);
  backend.for_each(chunks, SiftChunk{state}, Induction::kChunk);
  backend.exclusive_sum(state.first_edge, chunks);
  backend.for_each(chunks, WriteChunk{state, out}, Induction::kChunk);
  auto* counts = scratch.take<int64_t>(count);
  backend.for_each(units + count, WriteOffset{state, out.indptr, counts}, kProbeCost);
  backend.copy(counts, edges_per_relation, count);
  backend.wait();
  return {.edges = std::reduce(edges_per_relation, edges_per_relation + count),
          .offsets = units + count};
}

}  // namespace

ResultSize typed_subgraph(const Backend& backend, const Schema& schema, std::span<const Ids> nodes,
                          const SampleOutput& out, int64_t* edges_per_relation) {
  return schema.naming_faults(
      [&] { return induce(backend, schema, nodes, out, edges_per_relation); });
}

}  // namespace gb::graph
