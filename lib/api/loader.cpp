#include <algorithm>

#include "api/features.h"
#include "api/loader_inputs.h"
#include "api/sampling.h"
#include "loader/pipeline.h"

using namespace gb;
using namespace gb::api;
using loader::Recipe;

struct gb_loader : loader::Pipeline {
  using Pipeline::Pipeline;
};

struct gb_batch_part {
  loader::Lease lease;
};

namespace {

constexpr int kMostPrefetch = 1024;

gb_loader_options with_defaults(gb_loader_options options) {
  if (options.batch_size == 0) options.batch_size = 1024;
  if (options.world_size == 0) options.world_size = 1;
  if (options.prefetch == 0) options.prefetch = 2;
  require(options.batch_size > 0, "batch_size = ", options.batch_size, " is negative");
  require(options.world_size > 0 && in_range(options.rank, options.world_size),
          "rank = ", options.rank, " is outside a world_size of ", options.world_size);
  require(in_range(options.prefetch, kMostPrefetch + 1), "prefetch = ", options.prefetch,
          " is outside 1 to ", kMostPrefetch);
  require(options.device >= 0, "device = ", options.device, " is negative");
  require(options.pinned_for == GB_DEVICE_CPU ||
              (options.pinned_for > 0 && options.device == GB_DEVICE_CPU),
          "pinned_for must be a GPU, and needs batches on the CPU");
  require(options.num_features >= 0, "num_features = ", options.num_features, " is negative");
  require(options.negatives >= 0 && options.negatives <= 1e6, "negatives = ", options.negatives,
          " is outside 0 to a million");
  require(in_range(options.exclude, GB_EXCLUDE_PAIRS_AND_REVERSE + 1),
          "exclude = ", options.exclude, " is not a gb_exclusion");
  check_choice(options.shuffle, "shuffle");
  check_choice(options.reject_edges, "reject_edges");
  return options;
}

// A loader uses at most one GPU.
void use_device(Recipe& recipe, gb_device device) {
  if (device == GB_DEVICE_CPU || device == recipe.gpu) return;
  require(recipe.gpu == GB_DEVICE_CPU, "a loader uses one GPU, but is given both ",
          device_name(recipe.gpu), " and ", device_name(device));
  cuda::require_device(recipe.gpu = device);
}

void add_feature(Recipe& recipe, const gb_feature& given) {
  const size_t index = recipe.features.size();
  require(given.reserved == 0, "features[", index, "] has a nonzero reserved field");
  require((given.store != nullptr) != present(given.table), "features[", index,
          "] needs either a store or a table");
  const graph::Schema& schema = recipe.sampling.schema;
  const bool per_edge = given.per_edge != 0;
  loader::Feature feature{given.store, nullptr, per_edge, per_edge ? given.relation : given.type};
  require(
      in_range(feature.owner, per_edge ? std::ssize(schema.relations) : std::ssize(schema.types)) &&
          (per_edge ? given.type : given.relation) == 0,
      "features[", index, "] must name one of the graph's ", per_edge ? "relations" : "types",
      ", but has type = ", given.type, " and relation = ", given.relation);
  if (given.store == nullptr) {
    const Argument table(&given.table, "a feature table");
    use_device(recipe, table.device);
    const cuda::DeviceScope scope(table.device);
    feature.own_store = features::table_source({table.dtype, {table.rows.count}, table.cols},
                                               located(table, table.device), table.device);
    feature.store = feature.own_store.get();
  }
  use_device(recipe, feature.store->device());
  const int64_t rows = feature.store->layout().rows();
  // A graph's own edge ids may be any numbers, and are checked as they are read.
  const auto edges = [](const graph::Csc& csc) {
    return csc.edge_ids.present() ? 0 : csc.num_edges;
  };
  const int64_t needed =
      per_edge ? edges(schema.relations[feature.owner].graph) : schema.types[feature.owner].count;
  graph::naming(per_edge ? schema.names->relations : schema.names->types, feature.owner, [&] {
    require(rows >= needed, "features[", index, "] has ", rows, " rows, but the graph has ", needed,
            per_edge ? " edges" : " nodes");
  });
  recipe.features.push_back(std::move(feature));
}

void add_padding(Recipe& recipe, const gb_loader_options& options) {
  require(options.reserved == 0, "options has a nonzero reserved field");
  recipe.pad = options.pad != 0;
  if (options.padded_nodes_per_hop == nullptr && options.padded_edges_per_hop == nullptr) return;
  require(recipe.pad, "padded_nodes_per_hop and padded_edges_per_hop need pad");
  const auto copy = [](const int64_t* given, const char* name, int64_t count) {
    std::vector<int64_t> sizes(&deref(given, name), given + count);
    for (const int64_t size : sizes)
      require(in_range(size, INT32_MAX), name, " holds ", size, ", which is outside 0 to 2^31");
    return sizes;
  };
  const graph::SampleJob& job = recipe.sampling;
  recipe.first_shapes = {copy(options.padded_nodes_per_hop, "padded_nodes_per_hop",
                              int64_t{job.num_types()} * recipe.node_segments()),
                         copy(options.padded_edges_per_hop, "padded_edges_per_hop",
                              int64_t{job.num_relations()} * recipe.edge_segments())};
}

Recipe make_recipe(Call& call, const gb_graph* graph, const gb_array* seeds,
                   const gb_loader_options& options) {
  Context& ctx = call.context();
  Recipe recipe{.sampling_memory = Arena(call.memory(), ctx.device()),
                .induced = options.induced != 0,
                .batch_size = options.batch_size,
                .shuffle = options.shuffle != GB_NO,
                .drop_last = options.drop_last != 0,
                .rank = options.rank,
                .world_size = options.world_size,
                .exclude = options.exclude,
                .sampling_device = ctx.device(),
                .device = options.device,
                .gpu = ctx.device(),
                .pinned_for = options.pinned_for,
                .any_stream = options.any_stream != 0,
                .prefetch = options.prefetch,
                .threads = options.threads != 0 ? options.threads : ctx.threads(),
                .scratch_limit = ctx.scratch().limit()};
  const graph::SampleJob& job = recipe.sampling =
      bind_sampling(call, graph, read_struct(options.sampling, "sampling"), recipe.host_memory,
                    recipe.sampling_memory);
  // This reports bad exclusions, and the loader's own streams must find the borrowed arrays
  // complete.
  job.schema.naming_faults([&] { call.drain_stream(); });
  require(!job.schema.bipartite,
          "a loader needs a square graph of one set of nodes: give a bipartite one its two types");
  const bool excludes = recipe.exclude != GB_EXCLUDE_NONE || job.excludes();
  require(!recipe.induced || !(job.blocks || job.disjoint || excludes),
          "an induced subgraph cannot be combined with blocks, disjoint, times or excluded edges");
  add_padding(recipe, options);
  add_inputs(call, seeds, options, recipe);
  call.wait();
  use_device(recipe, options.device);
  use_device(recipe, options.pinned_for);
  for (int i = 0; i < options.num_features; ++i) {
    add_feature(recipe, read_element(options.features, i, "features"));
  }
  return recipe;
}

gb_loader& own(gb_loader* loader) {
  require(!deref(loader, "loader").inherited(), "the loader was made before a fork: make another");
  return *loader;
}

}  // namespace

gb_status gb_loader_create(gb_context* ctx, const gb_graph* graph, const gb_array* seeds,
                           const gb_loader_options* options, gb_loader** loader) {
  return guard([&] {
    gb_loader*& made = new_handle(loader, "loader");
    const gb_loader_options given = with_defaults(read_struct(options, "options"));
    Call call(ctx);
    call.forget_scratch();
    made = new gb_loader(make_recipe(call, graph, seeds, given));
  });
}

void gb_loader_free(gb_loader* loader) {
  if (loader != nullptr && !loader->inherited()) delete loader;
}

gb_status gb_loader_start(gb_loader* loader, int64_t epoch, int64_t first_batch) {
  return guard([&] { own(loader).start(epoch, first_batch); });
}

gb_status gb_loader_stop(gb_loader* loader) {
  return guard([&] { own(loader).stop(); });
}

gb_status gb_loader_next(gb_loader* loader, int64_t timeout_ms, gb_batch** batch) {
  return guard([&] {
    gb_batch*& lent = new_handle(batch, "batch");
    lent = own(loader).next(timeout_ms).release();
  });
}

gb_status gb_loader_get_stats(const gb_loader* loader, gb_loader_stats* stats) {
  return guard([&] { write_struct(stats, own(const_cast<gb_loader*>(loader)).stats(), "stats"); });
}

gb_status gb_batch_get_info(const gb_batch* batch, gb_batch_info* info) {
  return guard([&] { write_struct(info, deref(batch, "batch").info, "info"); });
}

void gb_batch_release(gb_batch* batch, void* stream) {
  if (batch == nullptr || batch->pool->inherited()) return;
  for (loader::Lease& array : batch->arrays) array.finish_on(stream);
  delete batch;
}

gb_status gb_batch_detach(gb_batch* batch, const gb_array* array, gb_batch_part** part) {
  return guard([&] {
    gb_batch_part*& made = new_handle(part, "part");
    const void* data = deref(array, "array").data;
    const auto found = std::ranges::find_if(
        deref(batch, "batch").arrays, [&](const loader::Lease& each) { return each.holds(data); });
    require(found != batch->arrays.end(), "array is not one that the batch still holds");
    made = new gb_batch_part{std::move(*found)};
  });
}

void gb_batch_part_release(gb_batch_part* part, void* stream) {
  if (part == nullptr || part->lease.inherited()) return;
  part->lease.finish_on(stream);
  delete part;
}
