#include "loader/stages.h"

#include <algorithm>
#include <cmath>

namespace gb::loader {
namespace {

gb_array host_vector(const int64_t* values, int64_t count) {
  return {const_cast<int64_t*>(values), count, 1, 0, GB_INT64, GB_DEVICE_CPU};
}

gb_array host_vector(const std::vector<int64_t>& values) {
  return host_vector(values.data(), std::ssize(values));
}

gb_array first_rows(gb_array array, int64_t count) {
  array.rows = array.dtype == GB_DTYPE_NONE ? 0 : count;
  return array;
}

void append(std::vector<int64_t>& to, const int64_t* values, int64_t count) {
  to.insert(to.end(), values, values + count);
}

// With a margin, so that few later batches are sampled twice.
void raise_room(int64_t& room, int64_t needed) {
  if (needed > room) room = needed + needed / 8;
}

}  // namespace

Contexts::Contexts(const Recipe& recipe, std::atomic<bool>& running) {
  gb_context_options options{sizeof options, GB_DEVICE_CPU, recipe.threads, nullptr,
                             recipe.scratch_limit};
  const auto create = [&](Handle& handle) {
    gb_context* made = nullptr;
    check(gb_context_create(&options, &made));
    handle.reset(made);
    const gb_interrupt_check stopped = [](void* flag) -> int32_t {
      return *static_cast<std::atomic<bool>*>(flag) ? 0 : 1;
    };
    check(gb_context_set_interrupt(made, stopped, &running, 0));
  };
  create(cpu_);
  options.device = std::max(recipe.sampling_device, recipe.options.device);
  for (const Feature& feature : recipe.features) {
    options.device = std::max(options.device, feature.source.table.device);
  }
  if (options.device == GB_DEVICE_CPU) return;
  cuda::require_device(options.device);
  const cuda::DeviceScope scope(options.device);
  options.stream = stream_.emplace().get();
  create(gpu_);
}

void Contexts::copy(const gb_array& from, const gb_array& to) const {
  check(gb_copy(on(std::max(from.device, to.device)), &from, &to));
}

gb_array SampleStage::vector_of(Reusable& memory, int64_t count, gb_dtype dtype) const {
  return memory.on(recipe_.sampling_device, count, 1, dtype);
}

gb_array SampleStage::deliver(Reusable& memory, const gb_array& array) const {
  if (array.dtype == GB_DTYPE_NONE) return {};
  const gb_array copy = memory.on(recipe_.options.device, array.rows, array.cols, array.dtype);
  contexts_.copy(array, copy);
  return copy;
}

// `src` comes filled with the sources that may be kept.
void SampleStage::draw_negatives(Random random, int64_t* src, int64_t* dst, int64_t count) const {
  const auto draw = [&](const NodeWeights& weights, Random end, int64_t* nodes) {
    for (int64_t i = 0; i < count && weights.present(); ++i) nodes[i] = weights.draw(end.at(i));
  };
  draw(recipe_.negative_src, random.at(0), src);
  const bool has_sources =
      recipe_.options.negatives_keep_sources != 0 || recipe_.negative_src.present();
  const std::vector<int64_t> sources(src, src + count);
  const gb_negative_options options{sizeof options, random.bits(),
                                    has_sources ? host_vector(sources) : gb_array{},
                                    recipe_.options.reject_edges};
  const gb_array drawn_src = host_vector(src, count);
  const gb_array drawn_dst = host_vector(dst, count);
  check(gb_negative_sample(contexts_.on(recipe_.sampling_device), recipe_.graph, &options,
                           &drawn_src, &drawn_dst));
  draw(recipe_.negative_dst, random.at(1), dst);
}

void SampleStage::add_pairs(const std::vector<int64_t>& positions, Random random,
                            Seeds& seeds) const {
  const gb_loader_options& options = recipe_.options;
  const int64_t given = std::ssize(positions);
  const auto drawn =
      static_cast<int64_t>(std::ceil(options.negatives * static_cast<double>(given)));
  std::vector<int64_t> ends(2 * (given + drawn));
  int64_t* src = ends.data();
  int64_t* dst = src + given + drawn;
  for (int64_t i = 0; i < given + drawn; ++i) {
    src[i] = recipe_.seeds[positions[i % given]];
    dst[i] = recipe_.pair_dst[positions[i % given]];
  }
  draw_negatives(random, src + given, dst + given, drawn);
  for (int side = 0; side < options.exclude; ++side) {
    append(seeds.exclude_src, side == 0 ? src : dst, given);
    append(seeds.exclude_dst, side == 0 ? dst : src, given);
  }

  seeds.nodes = ends;
  if (recipe_.sampling.disjoint != 0) {
    const int64_t sources = options.negatives_keep_sources != 0 ? given : given + drawn;
    seeds.nodes.erase(seeds.nodes.begin() + sources, seeds.nodes.begin() + given + drawn);
    for (int64_t i = 0; i < given + drawn; ++i) {
      src[i] = i % sources;
      dst[i] = sources + i;
    }
  } else {
    std::ranges::sort(seeds.nodes);
    seeds.nodes.erase(std::unique(seeds.nodes.begin(), seeds.nodes.end()), seeds.nodes.end());
    for (int64_t& end : ends)
      end = std::ranges::lower_bound(seeds.nodes, end) - seeds.nodes.begin();
  }
  seeds.pairs = std::move(ends);
}

gb_sample_output SampleStage::sample(const Seeds& seeds, Random random, gb_batch& batch) {
  gb_sample_options options = recipe_.sampling;
  options.hops = recipe_.hops.data();
  options.seed = random.bits();
  options.exclude_edge_ids = host_vector(recipe_.exclude_edge_ids);
  options.exclude_src = host_vector(seeds.exclude_src);
  options.exclude_dst = host_vector(seeds.exclude_dst);
  const gb_sample_input input{sizeof input, host_vector(seeds.nodes)};
  batch.nodes_per_hop.resize(recipe_.hops.size() + 1);
  batch.edges_per_hop.resize(recipe_.hops.size() + 1);
  for (;;) {
    gb_sample_output out{sizeof out,
                         vector_of(nodes_, node_room_, recipe_.node_dtype),
                         options.disjoint != 0 ? vector_of(trees_, node_room_) : gb_array{},
                         vector_of(sources_, edge_room_),
                         vector_of(destinations_, edge_room_),
                         vector_of(edge_ids_, edge_room_),
                         vector_of(indptr_, offset_room_),
                         batch.nodes_per_hop.data(),
                         batch.edges_per_hop.data()};
    const gb_status status =
        gb_sample(contexts_.on(recipe_.sampling_device), recipe_.graph, &input, &options, &out);
    if (status != GB_ERR_CAPACITY) {
      check(status);
      return out;
    }
    raise_room(node_room_, out.num_nodes);
    raise_room(edge_room_, out.num_edges);
    raise_room(offset_room_, out.num_offsets);
  }
}

void SampleStage::induce(gb_sample_output& sampled) {
  gb_context* ctx = contexts_.on(recipe_.sampling_device);
  const gb_array nodes = first_rows(sampled.nodes, sampled.num_nodes);
  gb_csc_output out{sizeof out, vector_of(indptr_, nodes.rows + 1)};
  for (gb_status status = GB_ERR_CAPACITY; status == GB_ERR_CAPACITY;) {
    raise_room(edge_room_, out.num_edges);
    out.indices = sampled.sources = vector_of(sources_, edge_room_);
    out.edge_ids = sampled.edge_ids = vector_of(edge_ids_, edge_room_);
    status = gb_subgraph(ctx, recipe_.graph, &nodes, &out);
    if (status != GB_ERR_CAPACITY) check(status);
  }
  sampled.indptr = out.indptr;
  sampled.num_offsets = out.indptr.rows;
  sampled.num_edges = out.num_edges;
  sampled.destinations = vector_of(destinations_, out.num_edges);
  check(gb_indptr_to_coo(ctx, &out.indptr, nullptr, &sampled.destinations));
}

void SampleStage::run(int64_t epoch, int64_t number, gb_batch& batch) {
  const std::vector<int64_t> positions = recipe_.positions(epoch, number);
  const Random random = recipe_.random(epoch, number);
  Seeds seeds{{}, {}, recipe_.exclude_src, recipe_.exclude_dst};
  if (recipe_.of_pairs) {
    add_pairs(positions, random.at(0), seeds);
  } else {
    for (const int64_t position : positions) seeds.nodes.push_back(recipe_.seeds[position]);
  }
  gb_sample_output out = sample(seeds, random.at(1), batch);
  const bool induced = recipe_.options.induced != 0;
  if (induced) induce(out);

  gb_batch_info& info = batch.info = {0, epoch, number};
  info.input_ids = deliver(batch.input_ids, host_vector(positions));
  info.nodes = deliver(batch.nodes, first_rows(out.nodes, out.num_nodes));
  info.trees = deliver(batch.trees, first_rows(out.trees, out.num_nodes));
  info.edge_ids = deliver(batch.edge_ids, first_rows(out.edge_ids, out.num_edges));
  info.indptr = deliver(batch.indptr, first_rows(out.indptr, out.num_offsets));
  info.edges = batch.edges.on(recipe_.options.device, 2, out.num_edges, GB_INT64);
  gb_array row{info.edges.data, out.num_edges, 1, 0, GB_INT64, info.edges.device};
  contexts_.copy(first_rows(out.sources, out.num_edges), row);
  row.data = static_cast<int64_t*>(row.data) + out.num_edges;
  contexts_.copy(first_rows(out.destinations, out.num_edges), row);
  if (recipe_.of_pairs) {
    info.pairs =
        deliver(batch.pairs, {seeds.pairs.data(), 2, std::ssize(seeds.pairs) / 2, 0, GB_INT64});
  }
  info.num_hops = static_cast<int32_t>(recipe_.hops.size());
  info.nodes_per_hop = batch.nodes_per_hop.data();
  info.edges_per_hop = induced ? nullptr : batch.edges_per_hop.data();
}

void FetchStage::gather(const gb_array& table, gb_array ids, const gb_array& out) {
  gb_memory memory = GB_MEMORY_DEVICE;
  const gb_device device = std::max(table.device, out.device);
  if (device != table.device) check(gb_memory_kind(table.data, &memory));
  if (memory != GB_MEMORY_HOST) return check(gb_gather(contexts_.on(device), &table, &ids, &out));

  // A GPU cannot read a pageable table.
  const gb_array host_ids = host_ids_.on(GB_DEVICE_CPU, ids.rows, 1, ids.dtype);
  const gb_array rows =
      pinned_rows_.shaped(GB_MEMORY_PINNED, device, out.rows, out.cols, out.dtype);
  contexts_.copy(ids, host_ids);
  check(gb_gather(contexts_.on(GB_DEVICE_CPU), &table, &host_ids, &rows));
  contexts_.copy(rows, out);
}

void FetchStage::run(gb_batch& batch) {
  const gb_device device = recipe_.options.device;
  batch.feature_rows.resize(recipe_.features.size());
  batch.features.clear();
  for (const Feature& feature : recipe_.features) {
    const gb_array& ids = feature.source.per_edge != 0 ? batch.info.edge_ids : batch.info.nodes;
    const gb_array out =
        batch.feature_rows[batch.features.size()].on(device, ids.rows, feature.cols, feature.dtype);
    if (feature.source.store != nullptr) {
      check(gb_store_read(contexts_.on(device), feature.source.store, &ids, &out));
    } else {
      gather(feature.source.table, ids, out);
    }
    batch.features.push_back(out);
  }
  batch.info.features = batch.features.data();
  batch.info.num_features = static_cast<int32_t>(batch.features.size());
}

}  // namespace gb::loader
