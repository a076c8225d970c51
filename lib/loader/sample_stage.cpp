#include "loader/sample_stage.h"

#include "graph/graph.h"
#include "graph/size_hints.h"
#include "runtime/fit_result.h"

namespace gb::loader {
namespace {

// Of `rows` rows of equal length.
std::vector<int64_t> row_sums(const std::vector<int64_t>& table, int rows) {
  std::vector<int64_t> sums(rows);
  for (size_t i = 0; i < table.size(); ++i) sums[i / (table.size() / rows)] += table[i];
  return sums;
}

}  // namespace

SampleStage::SampleStage(const Recipe& recipe, int threads, std::atomic<bool>& running)
    : recipe_(recipe),
      contexts_(recipe, threads, running),
      sampler_(contexts_.on(recipe.sampling_device)) {
  for (size_t kind = 0; kind < kFirstFeature; ++kind)
    arrays_.emplace_back(sampler_.memory(), recipe.sampling_device);
}

Ids SampleStage::vector_of(gb_batch& batch, Kind kind, int64_t count, int width) {
  const bool in_batch = recipe_.sampling_device == recipe_.device;
  return as_ids(in_batch ? batch.arrays[kind].rows(count, width)
                         : arrays_[kind].rows(count, width));
}

void SampleStage::allocate_edges(gb_batch& batch, int64_t edges) {
  out_.edges = vector_of(batch, kEdges, 2 * edges);
  out_.edge_ids = vector_of(batch, kEdgeIds, edges);
}

// The loader's own exclusions, and the batch's pairs beside them.
std::span<const graph::Exclusions> SampleStage::exclude(const std::vector<Pairs>& pairs) {
  const graph::SampleJob& job = recipe_.sampling;
  if (pairs.empty()) return job.excluded;
  std::vector<int64_t> ends;
  for (const Pairs& own : pairs) {
    for (const auto* side : {&own.src, &own.dst})
      ends.insert(ends.end(), side->begin(), side->end());
  }
  const Ids placed = sampler_.local(host_ids(ends));
  std::vector<graph::ExcludedEdges> edges;
  for (int64_t first = 0; const Pairs& own : pairs) {
    const int64_t count = std::ssize(own.src);
    edges.push_back({{}, placed.slice(first, count), placed.slice(first + count, count)});
    first += 2 * count;
  }
  const auto excluded = sampler_.context().scratch().make<graph::Exclusions>(job.num_relations());
  std::ranges::copy(job.excluded, excluded.begin());
  graph::exclude(sampler_, sampler_.scratch(), job.schema, edges, &graph::Exclusions::seed_pairs,
                 excluded);
  return excluded;
}

graph::SampleJob SampleStage::job_for(const BatchSeeds& seeds, Random random) {
  graph::SampleJob job = recipe_.sampling;
  const Ids nodes = sampler_.local(host_ids(seeds.nodes));
  const Ids times = job.schema.timed ? sampler_.local(host_ids(seeds.times)) : Ids{};
  const auto by_type = sampler_.context().scratch().make<graph::Seeds>(job.num_types());
  for (int t = 0; t < job.num_types(); ++t) {
    const auto [first, count] = seeds.of_type[t];
    by_type[t] = {nodes.slice(first, count), times.slice(first, count), first};
  }
  job.seeds = by_type;
  job.num_seeds = nodes.count;
  job.random = Random(random.bits());
  job.excluded = exclude(seeds.excluded);
  return job;
}

ResultSize SampleStage::sample(const BatchSeeds& seeds, Random random, gb_batch& batch) {
  const Arena::Scope scope(sampler_.scratch());
  graph::SampleJob job = job_for(seeds, random);
  batch.nodes_per_hop.resize(int64_t{job.num_types()} * (job.num_hops + 1));
  batch.edges_per_hop.reserve(1);  // so that it is not null without hops
  batch.edges_per_hop.resize(job.hops.size());
  job.per_hop = {batch.nodes_per_hop.data(), batch.edges_per_hop.data()};
  const auto allocate = [&](const ResultSize& room) {
    out_.nodes = vector_of(batch, kNodes, room.nodes, recipe_.node_width());
    if (job.disjoint) out_.trees = vector_of(batch, kTrees, room.nodes);
    out_.indptr = vector_of(batch, kIndptr, room.offsets);
    allocate_edges(batch, room.edges);
  };
  const SizeHint hint = graph::sample_hint(job, sampler_.context().scratch());
  const ResultSize size = fit_result(sampler_, hint, allocate, [&](const ResultSize&) {
    job.out = out_;
    return graph::sample(sampler_, job);
  });
  batch.first_node = starts_of(row_sums(batch.nodes_per_hop, job.num_types()));
  batch.edges_per_relation = row_sums(batch.edges_per_hop, job.num_relations());
  return size;
}

ResultSize SampleStage::induce(int64_t nodes, gb_batch& batch) {
  const graph::Csc& csc = recipe_.sampling.schema.relations[0].graph;
  out_.indptr = vector_of(batch, kIndptr, nodes + 1);
  const auto allocate = [&](const ResultSize& room) { allocate_edges(batch, room.edges); };
  const auto run = [&](const ResultSize& room) {
    const graph::CscOutput out{out_.indptr, out_.edges, out_.edge_ids, room.edges};
    return ResultSize{.edges = graph::subgraph(sampler_, csc, out_.nodes.slice(0, nodes), out)};
  };
  const int64_t edges = fit_result(sampler_, graph::subgraph_hint(csc, nodes), allocate, run).edges;
  graph::indptr_to_coo(sampler_, out_.indptr, {}, out_.edges.slice(edges, edges));
  batch.edges_per_relation = {edges};
  return {nodes, edges, nodes + 1};
}

ResultSize SampleStage::induce_typed(gb_batch& batch) {
  const graph::Schema& schema = recipe_.sampling.schema;
  const std::vector<int64_t>& first = batch.first_node;
  std::vector<Ids> nodes(schema.types.size());
  for (size_t t = 0; t < nodes.size(); ++t)
    nodes[t] = out_.nodes.slice(first[t], first[t + 1] - first[t]);
  int64_t offsets = 0;
  for (const graph::Relation& relation : schema.relations)
    offsets += nodes[relation.dst_type].count + 1;
  out_.indptr = vector_of(batch, kIndptr, offsets);
  const auto allocate = [&](const ResultSize& room) { allocate_edges(batch, room.edges); };
  const auto run = [&](const ResultSize&) {
    int64_t* counts = batch.edges_per_relation.data();
    return ResultSize{.edges = graph::typed_subgraph(sampler_, schema, nodes, out_, counts).edges};
  };
  const SizeHint hint = graph::typed_subgraph_hint(schema, nodes);
  return {first.back(), fit_result(sampler_, hint, allocate, run).edges, offsets};
}

// What was sampled straight into the batch stays where it is.
void SampleStage::deliver(const BatchSeeds& seeds, const ResultSize& size, gb_batch& batch) {
  const gb_device device = recipe_.device;
  const graph::Schema& schema = recipe_.sampling.schema;
  const Backend copier = contexts_.on(std::max(recipe_.sampling_device, device));
  const auto vector = [&](Kind kind, const Ids& ids, int64_t count) -> gb_array {
    if (!ids.present()) return {};
    const Rows to = batch.arrays[kind].rows(count, ids.width);
    if (to.data != ids.data) copier.copy(ids.slice(0, count).rows(), to);
    return {to.data, count, 1, 0, ids.wide() ? GB_INT64 : GB_INT32, device};
  };
  const auto ends = [&](Kind kind, const Ids& ids, int64_t count) {
    const gb_array flat = vector(kind, ids, count);
    return schema.typed() ? flat : gb_array{flat.data, 2, count / 2, 0, GB_INT64, device};
  };
  gb_batch_info& info = batch.info;
  info.input_ids = vector(kInputIds, host_ids(seeds.positions), std::ssize(seeds.positions));
  info.nodes = vector(kNodes, out_.nodes, size.nodes);
  info.trees = vector(kTrees, out_.trees, size.nodes);
  info.edge_ids = vector(kEdgeIds, out_.edge_ids, size.edges);
  info.indptr = vector(kIndptr, out_.indptr, size.offsets);
  info.edges = ends(kEdges, out_.edges, 2 * size.edges);
  if (schema.timed) info.times = vector(kTimes, host_ids(seeds.times), std::ssize(seeds.times));
  if (recipe_.of_pairs) info.pairs = ends(kPairs, host_ids(seeds.pairs), std::ssize(seeds.pairs));
  copier.wait();
}

void SampleStage::run(int64_t epoch, int64_t number, gb_batch& batch) {
  const Contexts::Scope scope(contexts_);
  const BatchSeeds seeds = choose_seeds(sampler_, recipe_, epoch, number);
  ResultSize size = sample(seeds, recipe_.random(epoch, number).at(1), batch);
  if (recipe_.induced)
    size = recipe_.sampling.schema.typed() ? induce_typed(batch) : induce(size.nodes, batch);
  batch.first_edge = starts_of(batch.edges_per_relation);
  batch.inputs_per_group = seeds.inputs_per_group;
  batch.pairs_per_group = seeds.pairs_per_group;
  batch.info = {.epoch = epoch,
                .number = number,
                .nodes_per_hop = batch.nodes_per_hop.data(),
                .edges_per_hop = recipe_.induced ? nullptr : batch.edges_per_hop.data(),
                .num_hops = recipe_.sampling.num_hops,
                .edges_per_relation = batch.edges_per_relation.data(),
                .inputs_per_group = batch.inputs_per_group.data(),
                .pairs_per_group = recipe_.of_pairs ? batch.pairs_per_group.data() : nullptr};
  deliver(seeds, size, batch);
}

}  // namespace gb::loader
