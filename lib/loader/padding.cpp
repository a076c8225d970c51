#include "loader/padding.h"

#include <cmath>

#include "runtime/dtype.h"

namespace gb::loader {
namespace {

// With a margin of five deviations, as estimated from 16 batches, about one count in 10,000
// outgrows its shape.
constexpr int kTrials = 16;
constexpr double kDeviations = 5;

// A count that has not varied yet still may, as one of rare events does.
int64_t with_margin(double mean, double deviation) {
  const double margin = kDeviations * std::max(deviation, std::sqrt(mean + 1) / 2);
  return round_up(static_cast<int64_t>(mean + margin) + 1, 8);
}

std::vector<int64_t> sizes_for(const std::vector<Shapes>& trials,
                               std::vector<int64_t> Shapes::*kind) {
  std::vector<int64_t> sizes((trials[0].*kind).size());
  for (size_t s = 0; s < sizes.size(); ++s) {
    double mean = 0;
    double variance = 0;
    for (const Shapes& trial : trials) mean += static_cast<double>((trial.*kind)[s]) / kTrials;
    for (const Shapes& trial : trials)
      variance += std::pow(static_cast<double>((trial.*kind)[s]) - mean, 2) / (kTrials - 1);
    sizes[s] = with_margin(mean, std::sqrt(variance));
  }
  return sizes;
}

// An induced subgraph's edges are not by hop.
Shapes shapes_of(const Recipe& recipe, const gb_batch& batch) {
  return {batch.nodes_per_hop, recipe.induced ? batch.edges_per_relation : batch.edges_per_hop};
}

std::vector<int64_t> every_nth(const std::vector<int64_t>& starts, int owners, int per_owner) {
  std::vector<int64_t> chosen(owners + 1);
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = starts[i * per_owner];
  return chosen;
}

// New memory for some of a batch's arrays, whose old memory is read until they are swapped.
class Replacements {
 public:
  Replacements(gb_batch& batch, gb_device device) : batch_(batch), device_(device) {}

  // Points the array's entry in `info` at the new memory.
  Ids take(Kind kind, gb_array& array, int64_t count, gb_dtype dtype) {
    const Rows rows = leases_.emplace_back(kind, Lease(batch_.pool, kind))
                          .second.rows(count, describe(dtype).size);
    array = {rows.data, count, 1, 0, dtype, device_};
    return as_ids(rows);
  }

  void swap_in() {
    for (auto& [kind, lease] : leases_) batch_.arrays[kind].swap(lease);
  }

 private:
  gb_batch& batch_;
  gb_device device_;
  std::vector<std::pair<Kind, Lease>> leases_;
};

Ids ids_in(const gb_array& array) {
  return {array.data, array.rows * array.cols, describe(array.dtype).size};
}

}  // namespace

Padding::Padding(const Recipe& recipe) : recipe_(recipe), shapes_(recipe.first_shapes) {
  const graph::SampleJob& job = recipe.sampling;
  for (const graph::Relation& relation : job.schema.relations) {
    const int src = relation.src_type * (job.num_hops + 1);
    const int dst = relation.dst_type * (job.num_hops + 1);
    if (recipe.induced) {
      ends_.push_back({src + job.num_hops, dst + job.num_hops, dst});
      continue;
    }
    for (int h = 0; h < job.num_hops; ++h)
      ends_.push_back({src + h + 1, dst + h, job.blocks ? dst : dst + h});
  }
}

void Padding::choose_shapes(
    const std::function<std::unique_ptr<gb_batch>(int64_t, int64_t)>& sample) {
  if (!shapes_.nodes.empty() || recipe_.batches() == 0) return;
  // From all over the epoch, since seeds that are not shuffled may be in an order of their own.
  const int64_t whole_batches = recipe_.seeds_per_rank() / recipe_.batch_size;
  std::vector<Shapes> trials(kTrials);
  for (int i = 0; i < kTrials; ++i) {
    trials[i] = shapes_of(recipe_, *sample(i, i * whole_batches / kTrials));
    check_interrupt();
  }
  shapes_ = {sizes_for(trials, &Shapes::nodes), sizes_for(trials, &Shapes::edges)};
}

// A type without nodes, or a relation without edges, has no id to pad with.
void Padding::grow_to_fit(const Shapes& real) {
  const auto fit = [](int64_t& size, int64_t needed, bool is_empty) {
    const auto mean = static_cast<double>(needed);
    if (size < needed) size = with_margin(mean, mean / 64);
    if (is_empty) size = 0;
  };
  const graph::Schema& schema = recipe_.sampling.schema;
  for (size_t s = 0; s < real.nodes.size(); ++s) {
    const graph::NodeType& type = schema.types[s / recipe_.node_segments()];
    fit(shapes_.nodes[s], real.nodes[s] + 1, type.count == 0);
  }
  for (size_t s = 0; s < real.edges.size(); ++s) {
    const graph::Csc& csc = schema.relations[s / recipe_.edge_segments()].graph;
    fit(shapes_.edges[s], real.edges[s], std::min({csc.num_edges, csc.num_src, csc.num_dst}) == 0);
  }
}

void Padding::pad(const Backend& backend, gb_batch& batch) {
  if (!batch.real.nodes.empty()) return;  // It is being fetched again.
  const graph::SampleJob& job = recipe_.sampling;
  Shapes real = shapes_of(recipe_, batch);
  grow_to_fit(real);

  // The steps' tables go to the device in one piece.
  const std::vector<int64_t> node_starts = starts_of(shapes_.nodes);
  const std::vector<int64_t> edge_starts = starts_of(shapes_.edges);
  std::vector<int64_t> offsets;
  for (const Ends& ends : ends_)
    offsets.push_back(node_starts[ends.dst + 1] - node_starts[ends.first_column] + 1);
  const std::vector<int64_t> offset_starts = starts_of(offsets);
  std::vector<int64_t> tables;
  for (const auto& table :
       {starts_of(real.nodes), node_starts, starts_of(real.edges), edge_starts, offset_starts})
    tables.insert(tables.end(), table.begin(), table.end());
  const int64_t* placed = backend.within_reach(tables.data(), std::ssize(tables));
  const auto next_table = [&](const std::vector<int64_t>& starts) {
    return std::exchange(placed, placed + starts.size());
  };
  const Segments nodes{next_table(node_starts), next_table(node_starts),
                       static_cast<int>(real.nodes.size()), recipe_.node_segments()};
  const Segments edges{next_table(edge_starts), next_table(edge_starts),
                       static_cast<int>(real.edges.size()), recipe_.edge_segments()};

  const gb_batch_info& old = batch.info;
  gb_batch_info info = old;
  Replacements fresh(batch, recipe_.device);
  const Settled settled(backend.context());
  const auto mask = [&](Kind kind, gb_array& array, int64_t count) {
    return static_cast<bool*>(fresh.take(kind, array, count, GB_BOOL).data);
  };
  const auto wide = [&](Kind kind, gb_array& array, int64_t count) {
    return static_cast<int64_t*>(fresh.take(kind, array, count, GB_INT64).data);
  };
  const int64_t num_nodes = node_starts.back();
  const int64_t num_edges = edge_starts.back();
  int64_t trees = 0;
  for (size_t s = 0; s < real.nodes.size(); s += nodes.per_owner) trees += real.nodes[s];
  backend.for_each(
      num_nodes, PadNode{nodes, ids_in(old.nodes), ids_in(old.trees), trees,
                         fresh.take(kNodes, info.nodes, num_nodes, old.nodes.dtype),
                         job.disjoint ? fresh.take(kTrees, info.trees, num_nodes, GB_INT64) : Ids{},
                         mask(kNodeMask, info.node_mask, num_nodes)});
  const PadEdge pad_edge{nodes,
                         edges,
                         backend.within_reach(ends_.data(), std::ssize(ends_)),
                         static_cast<const int64_t*>(old.edges.data),
                         ids_in(old.edge_ids),
                         wide(kEdges, info.edges, 2 * num_edges),
                         fresh.take(kEdgeIds, info.edge_ids, num_edges, GB_INT64),
                         mask(kEdgeMask, info.edge_mask, num_edges)};
  backend.for_each(num_edges, pad_edge, 4);
  backend.for_each(offset_starts.back(),
                   PadOffset{pad_edge, placed, wide(kIndptr, info.indptr, offset_starts.back())},
                   8);
  if (job.schema.timed) {  // The padding's tree has the first one's time.
    const auto* from = static_cast<const int64_t*>(old.times.data);
    int64_t* times = wide(kTimes, info.times, trees + 1);
    backend.copy(from, times, trees);
    backend.copy(from, times + trees, 1);
  }
  if (!job.schema.typed())
    info.edges = {info.edges.data, 2, num_edges, 0, GB_INT64, recipe_.device};
  std::vector<int64_t> first_node = every_nth(node_starts, job.num_types(), nodes.per_owner);
  std::vector<int64_t> first_edge = every_nth(edge_starts, job.num_relations(), edges.per_owner);
  backend.wait();

  // Nothing fails from here on. The counts are changed in place, where `info` points.
  fresh.swap_in();
  batch.info = info;
  std::ranges::copy(shapes_.nodes, batch.nodes_per_hop.begin());
  if (!recipe_.induced) std::ranges::copy(shapes_.edges, batch.edges_per_hop.begin());
  for (int r = 0; r < job.num_relations(); ++r)
    batch.edges_per_relation[r] = first_edge[r + 1] - first_edge[r];
  batch.first_node = std::move(first_node);
  batch.first_edge = std::move(first_edge);
  batch.real = std::move(real);
}

void zero_padding(const Backend& backend, const Recipe& recipe, const gb_batch& batch) {
  const Shapes padded = shapes_of(recipe, batch);
  for (size_t f = 0; f < recipe.features.size(); ++f) {
    const Feature& feature = recipe.features[f];
    const auto kind = feature.per_edge ? &Shapes::edges : &Shapes::nodes;
    const int segments = feature.per_edge ? recipe.edge_segments() : recipe.node_segments();
    const int64_t row_bytes = feature.store->layout().row_bytes();
    auto* rows = static_cast<char*>(batch.features[f].data);
    for (int s = feature.owner * segments; s < (feature.owner + 1) * segments; ++s) {
      const int64_t real_bytes = (batch.real.*kind)[s] * row_bytes;
      const int64_t all_bytes = (padded.*kind)[s] * row_bytes;
      backend.fill(rows + real_bytes, 0, all_bytes - real_bytes);
      rows += all_bytes;
    }
  }
}

}  // namespace gb::loader
