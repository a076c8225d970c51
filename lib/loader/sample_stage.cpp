#include "loader/sample_stage.h"

#include "graph/graph.h"
#include "graph/size_hints.h"
#include "runtime/fit_result.h"

namespace gb::loader {
namespace {

Ids host_ids(const std::vector<int64_t>& values) {
  return ids_of(const_cast<int64_t*>(values.data()), std::ssize(values));
}

}  // namespace

SampleStage::SampleStage(const Recipe& recipe, int threads, std::atomic<bool>& running)
    : recipe_(recipe),
      contexts_(recipe, threads, running),
      sampler_(contexts_.on(recipe.sampling_device)),
      destinations_(sampler_.memory(), recipe.sampling_device) {
  for (size_t kind = 0; kind < kFirstFeature; ++kind)
    arrays_.emplace_back(sampler_.memory(), recipe.sampling_device);
}

Ids SampleStage::vector_of(gb_batch& batch, Kind kind, int64_t count, int width) {
  const bool in_batch = recipe_.sampling_device == recipe_.device;
  return as_ids(in_batch ? batch.arrays[kind].rows(count, width)
                         : arrays_[kind].rows(count, width));
}

void SampleStage::allocate_edges(gb_batch& batch, int64_t edges) {
  out_.sources = vector_of(batch, kEdges, 2 * edges).slice(0, edges);
  out_.destinations = as_ids(destinations_.rows(edges, sizeof(int64_t)));
  out_.edge_ids = vector_of(batch, kEdgeIds, edges);
}

ResultSize SampleStage::sample(const Seeds& seeds, Random random, gb_batch& batch) {
  const Arena::Scope scope(sampler_.scratch());
  const auto placed = [&](const std::vector<int64_t>& ids) {
    return sampler_.local(host_ids(ids));
  };
  graph::SampleJob job = recipe_.sampling;
  job.seeds = placed(seeds.nodes);
  job.random = Random(random.bits());
  job.excluded.seed_pairs =
      graph::exclude_pairs(sampler_, sampler_.scratch(), job.graph, placed(seeds.exclude_src),
                           placed(seeds.exclude_dst));
  batch.nodes_per_hop.resize(job.hops.size() + 1);
  batch.edges_per_hop.resize(job.hops.size() + 1);
  const auto allocate = [&](const ResultSize& room) {
    out_.nodes = vector_of(batch, kNodes, room.nodes, job.graph.indices.width);
    if (job.keys.disjoint) out_.trees = vector_of(batch, kTrees, room.nodes);
    out_.indptr = vector_of(batch, kIndptr, room.offsets);
    allocate_edges(batch, room.edges);
  };
  return fit_result(sampler_, graph::sample_hint(job), allocate, [&](const ResultSize&) {
    job.out = out_;
    const graph::SampleCounts counts = graph::sample(sampler_, job);
    counts.write_per_hop(job.hops.size(), batch.nodes_per_hop.data(), batch.edges_per_hop.data());
    return job.size(counts);
  });
}

ResultSize SampleStage::induce(int64_t nodes, gb_batch& batch) {
  const graph::Csc& csc = recipe_.sampling.graph;
  out_.indptr = vector_of(batch, kIndptr, nodes + 1);
  const auto allocate = [&](const ResultSize& room) { allocate_edges(batch, room.edges); };
  const auto run = [&](const ResultSize& room) {
    const graph::CscOutput out{out_.indptr, out_.sources, out_.edge_ids, room.edges};
    return ResultSize{.edges = graph::subgraph(sampler_, csc, out_.nodes.slice(0, nodes), out)};
  };
  const int64_t edges = fit_result(sampler_, graph::subgraph_hint(csc, nodes), allocate, run).edges;
  graph::indptr_to_coo(sampler_, out_.indptr, {}, out_.destinations.slice(0, edges));
  return {nodes, edges, nodes + 1};
}

// What was sampled straight into the batch stays where it is.
void SampleStage::deliver(const Seeds& seeds, const ResultSize& size, gb_batch& batch) {
  const gb_device device = recipe_.device;
  const Backend copier = contexts_.on(std::max(recipe_.sampling_device, device));
  const auto vector = [&](Kind kind, const Ids& ids, int64_t count) -> gb_array {
    if (!ids.present()) return {};
    const Rows to = batch.arrays[kind].rows(count, ids.width);
    if (to.data != ids.data) copier.copy(ids.slice(0, count).rows(), to);
    return {to.data, count, 1, 0, ids.wide() ? GB_INT64 : GB_INT32, device};
  };
  const auto two_rows = [&](Kind kind, const Ids& first, const Ids& second, int64_t count) {
    const Rows to = batch.arrays[kind].rows(2 * count, sizeof(int64_t));
    if (to.data != first.data) copier.copy(first.slice(0, count).rows(), to.slice(0, count));
    copier.copy(second.slice(0, count).rows(), to.slice(count, count));
    return gb_array{to.data, 2, count, 0, GB_INT64, device};
  };
  gb_batch_info& info = batch.info;
  info.input_ids = vector(kInputIds, host_ids(seeds.positions), std::ssize(seeds.positions));
  info.nodes = vector(kNodes, out_.nodes, size.nodes);
  info.trees = vector(kTrees, out_.trees, size.nodes);
  info.edge_ids = vector(kEdgeIds, out_.edge_ids, size.edges);
  info.indptr = vector(kIndptr, out_.indptr, size.offsets);
  info.edges = two_rows(kEdges, out_.sources, out_.destinations, size.edges);
  if (recipe_.of_pairs) {
    const Ids ends = host_ids(seeds.pairs);
    const int64_t pairs = ends.count / 2;
    info.pairs = two_rows(kPairs, ends, ends.slice(pairs, pairs), pairs);
  }
  copier.wait();
}

void SampleStage::run(int64_t epoch, int64_t number, gb_batch& batch) {
  const Contexts::Scope scope(contexts_);
  const Seeds seeds = choose_seeds(sampler_, recipe_, epoch, number);
  ResultSize size = sample(seeds, recipe_.random(epoch, number).at(1), batch);
  if (recipe_.induced) size = induce(size.nodes, batch);
  batch.info = {.epoch = epoch,
                .number = number,
                .nodes_per_hop = batch.nodes_per_hop.data(),
                .edges_per_hop = recipe_.induced ? nullptr : batch.edges_per_hop.data(),
                .num_hops = static_cast<int32_t>(recipe_.sampling.hops.size())};
  deliver(seeds, size, batch);
}

}  // namespace gb::loader
