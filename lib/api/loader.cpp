#include <cmath>

#include "api/features.h"
#include "api/graph.h"
#include "loader/pipeline.h"

using namespace gb;
using namespace gb::api;
using loader::Recipe;

struct gb_loader : loader::Pipeline {
  using Pipeline::Pipeline;
};

namespace {

constexpr int kMostPrefetch = 1024;

std::vector<int64_t> copy_ids(Call& call, const gb_array& given, const char* name,
                              int64_t nodes = INT64_MAX) {
  if (!present(given)) return {};
  auto ids = to_vector(as_ids(call.host_input(Argument(&given, name).vector_of_ids())));
  for (size_t i = 0; nodes != INT64_MAX && i < ids.size(); ++i) {
    if (in_range(ids[i], nodes)) continue;
    fail(GB_ERR_RANGE, name, "[", i, "] = ", ids[i], " is outside the graph, which has ", nodes,
         " nodes");
  }
  return ids;
}

loader::NodeWeights copy_weights(Call& call, const gb_array& given, const char* name,
                                 int64_t nodes) {
  if (!present(given)) return {};
  const Argument weights(&given, name);
  weights.with_rows_like(GB_FLOAT64, 1, "a vector of weights")
      .aligned()
      .with_rows(nodes, "one per node");
  const Rows rows = call.host_input(weights);
  loader::NodeWeights copy;
  double total = 0;
  for (int64_t i = 0; i < nodes; ++i) {
    const double weight = *reinterpret_cast<const double*>(rows.row(i));
    require(weight >= 0, name, "[", i, "] = ", weight, " is negative or not a number");
    copy.totals.push_back(total += weight);
  }
  require(std::isnormal(total), name, " sums to ", total, ", so nothing can be drawn");
  return copy;
}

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
  require(options.num_features >= 0, "num_features = ", options.num_features, " is negative");
  require(options.negatives >= 0 && options.negatives <= 1e6, "negatives = ", options.negatives,
          " is outside 0 to a million");
  require(in_range(options.exclude, GB_EXCLUDE_PAIRS_AND_REVERSE + 1),
          "exclude = ", options.exclude, " is not a gb_exclusion");
  check_choice(options.shuffle, "shuffle");
  check_choice(options.reject_edges, "reject_edges");
  require(
      present(options.pair_dst) || (options.negatives == 0 && options.exclude == GB_EXCLUDE_NONE),
      "negatives and excluding seed edges need seeds that are pairs");
  const bool weighs_src = present(options.negative_src_weights);
  const bool weighs_dst = present(options.negative_dst_weights);
  require(options.negatives > 0 || !(weighs_src || weighs_dst),
          "weights for negatives need negatives");
  require(!weighs_src || options.negatives_keep_sources == 0,
          "negatives that keep their sources take no weights for them");
  require(!weighs_dst || options.reject_edges == GB_NO,
          "weighted destinations cannot be drawn again: turn reject_edges off");
  return options;
}

void copy_sampling(Call& call, const gb_sample_options* given, Recipe& recipe) {
  gb_sample_options& sampling = recipe.sampling = read_struct(given, "sampling");
  sampling.struct_size = sizeof sampling;
  for (int h = 0; h < sampling.num_hops; ++h) {
    recipe.hops.push_back(read_element(sampling.hops, h, "hops"));
    recipe.hops.back().struct_size = sizeof(gb_hop_options);
  }
  recipe.exclude_edge_ids = copy_ids(call, sampling.exclude_edge_ids, "exclude_edge_ids");
  recipe.exclude_src = copy_ids(call, sampling.exclude_src, "exclude_src");
  recipe.exclude_dst = copy_ids(call, sampling.exclude_dst, "exclude_dst");
}

// Sampling no seeds checks the options now, and not on a thread later.
void try_sampling(gb_context* ctx, const gb_graph* graph, const gb_sample_options* given) {
  const gb_array none{nullptr, 0, 1, 0, GB_INT64};
  const gb_sample_input input{sizeof input, none};
  gb_sample_output out{sizeof out, none, {}, none};
  loader::check(gb_sample(ctx, graph, &input, given, &out));
}

loader::Feature describe_feature(const gb_feature& given, const gb_graph_info& graph, int index) {
  require(given.reserved == 0, "features[", index, "] has a nonzero reserved field");
  require((given.store != nullptr) != present(given.table), "features[", index,
          "] needs either a store or a table");
  loader::Feature feature{given, given.table.cols, given.table.dtype};
  int64_t rows = 0;
  if (given.store != nullptr) {
    const io::RowLayout& layout = given.store->layout();
    feature = {given, layout.cols, layout.dtype};
    rows = layout.rows();
  } else {
    rows = Argument(&given.table, "a feature table").rows.count;
  }
  // A graph's own edge ids may be any numbers, and are checked as they are read.
  const int64_t needed = given.per_edge == 0       ? graph.num_dst
                         : present(graph.edge_ids) ? 0
                                                   : graph.num_edges;
  require(rows >= needed, "features[", index, "] has ", rows, " rows, but the graph has ", needed,
          given.per_edge != 0 ? " edges" : " nodes");
  return feature;
}

void check_combination(const Recipe& recipe, const gb_graph_info& graph) {
  const gb_loader_options& options = recipe.options;
  require(graph.num_src == graph.num_dst, "a loader needs a square graph");
  const bool excludes = options.exclude != GB_EXCLUDE_NONE || !recipe.exclude_edge_ids.empty() ||
                        !recipe.exclude_dst.empty();
  require(options.induced == 0 || (recipe.sampling.layout == GB_LAYOUT_FRONTIER &&
                                   recipe.sampling.disjoint == 0 && !excludes),
          "an induced subgraph cannot be combined with blocks, disjoint or excluded edges");
  gb_device gpu = recipe.sampling_device;
  const auto same_gpu = [&](gb_device device) {
    require(gpu == GB_DEVICE_CPU || device == GB_DEVICE_CPU || device == gpu,
            "a loader uses one GPU, but is given both ", device_name(gpu), " and ",
            device_name(device));
    gpu = std::max(gpu, device);
  };
  same_gpu(options.device);
  for (const loader::Feature& feature : recipe.features) same_gpu(feature.source.table.device);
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
    try_sampling(ctx, graph, given.sampling);
    Call call(ctx);
    const gb_graph_info& about = graph->info;
    Recipe recipe{graph, about.indices.dtype, given};
    recipe.sampling_device = ctx->device();
    recipe.threads = given.threads != 0 ? given.threads : ctx->threads();
    recipe.scratch_limit = ctx->scratch().limit();
    require(present(deref(seeds, "seeds")), "seeds has no dtype");
    recipe.seeds = copy_ids(call, *seeds, "seeds", about.num_dst);
    recipe.pair_dst = copy_ids(call, given.pair_dst, "pair_dst", about.num_dst);
    recipe.of_pairs = present(given.pair_dst);
    require(!recipe.of_pairs || recipe.pair_dst.size() == recipe.seeds.size(), "pair_dst has ",
            recipe.pair_dst.size(), " entries, but seeds has ", recipe.seeds.size());
    recipe.negative_src =
        copy_weights(call, given.negative_src_weights, "negative_src_weights", about.num_dst);
    recipe.negative_dst =
        copy_weights(call, given.negative_dst_weights, "negative_dst_weights", about.num_dst);
    for (int i = 0; i < given.num_features; ++i) {
      recipe.features.push_back(
          describe_feature(read_element(given.features, i, "features"), about, i));
    }
    copy_sampling(call, given.sampling, recipe);
    check_combination(recipe, about);
    // The loader's own streams must find the borrowed arrays complete.
    if (call.on_gpu()) call.gpu().wait();
    made = new gb_loader(std::move(recipe));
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
  const std::shared_ptr<loader::BatchPool> pool = std::move(batch->pool);
  pool->give_back(std::unique_ptr<gb_batch>(batch), &stream);
}
