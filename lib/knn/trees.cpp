#include "knn/trees.h"

#include <algorithm>

#include "cuda/knn/knn.h"
#include "knn/cpu_trees.h"
#include "runtime/vectorised.h"

namespace gb::knn {
namespace {

std::span<Cloud> clouds_of(const Backend& backend, const TreeOptions& options, Tree& tree) {
  const auto& offsets = options.offsets;
  const auto clouds = backend.context().scratch().make<Cloud>(std::ssize(offsets) - 1);
  const int64_t leaf_points = backend.on_gpu() ? cuda::kLeafPoints : kCpuLeafPoints;
  for (size_t c = 0; c < clouds.size(); ++c) {
    const int64_t size = offsets[c + 1] - offsets[c];
    const int depth = bits_for(ceil_div(size, leaf_points));
    clouds[c] = {offsets[c], size, tree.num_nodes, tree.num_parts, depth};
    tree.num_nodes += int64_t{2} << depth;
    tree.num_parts += int64_t{1} << clouds[c].levels_above_parts();
    tree.depth = std::max(tree.depth, depth);
  }
  tree.num_clouds = std::ssize(clouds);
  tree.num_points = offsets.back();
  return clouds;
}

}  // namespace

Tree lay_out_clouds(const Backend& backend, const TreeOptions& options) {
  Tree tree;
  const std::span<Cloud> clouds = clouds_of(backend, options, tree);
  tree.clouds = backend.within_reach(clouds.data(), tree.num_clouds);
  return tree;
}

Tree build_tree(const Backend& backend, const Vectors& data, const TreeOptions& options) {
  Tree tree;
  const std::span<Cloud> clouds = clouds_of(backend, options, tree);
  with_tree_dims(data.dims, [&]<int kDims>(std::integral_constant<int, kDims>) {
    const int64_t point_bytes = data.count() * sizeof(Point<kDims>);
    const int64_t box_bytes = tree.num_nodes * sizeof(Box<kDims>);
    const auto cloud_bytes = static_cast<int64_t>(clouds.size_bytes());
    const int64_t bytes = point_bytes + box_bytes + cloud_bytes + 4 * data.count();
    char* storage = options.storage != nullptr
                        ? (*options.storage = backend.allocate(1, bytes)).data()
                        : backend.scratch().take<char>(bytes);
    auto* placed = reinterpret_cast<Cloud*>(storage + point_bytes + box_bytes);
    backend.copy(clouds.data(), placed, tree.num_clouds);
    tree.clouds = placed;
    tree.point_words = reinterpret_cast<uint64_t*>(storage);
    tree.box_words = reinterpret_cast<uint64_t*>(storage + point_bytes);
    tree.ids = reinterpret_cast<int32_t*>(placed + tree.num_clouds);
  });
  const Arena::Scope scope(backend.scratch());
  backend.dispatch(cpu_build_tree, cuda::build_tree,
                   TreeBuild{tree, data, options.allow, options.first_id});
  return tree;
}

TreeQueries ordered_queries(const Backend& backend, const Tree& tree, const Vectors& queries,
                            const QuerySegments& segments) {
  TreeQueries ordered{tree, queries, segments};
  // A small tree stays in the cache, and few queries share little of a large one.
  const int64_t leaves = tree.num_nodes / 2;
  if (tree.depth < (backend.on_gpu() ? 12 : 6) || queries.count() < leaves / 4 ||
      queries.count() >= INT32_MAX) {
    return ordered;
  }
  auto* labels = backend.scratch().take<uint32_t>(queries.count());
  with_tree_dims(queries.dims, [&]<int kDims>(std::integral_constant<int, kDims>) {
    for_each_vectorised(backend, queries.count(), steps::FindLeaf<kDims>{ordered, labels}, 64);
  });
  ordered.order = backend.group(labels, queries.count(), leaves).order;
  return ordered;
}

void search_tree(const Backend& backend, const Tree& tree, const ScanJob& job,
                 const QuerySegments& segments) {
  const Arena::Scope scope(backend.scratch());
  backend.dispatch(cpu_search_tree, cuda::search_tree,
                   TreeSearch{ordered_queries(backend, tree, job.queries, segments), kNoKey, job.k,
                              job.first_id, job.best});
}

KeptColumns count_within(const Backend& backend, const TreeQueries& queries, double bound,
                         int64_t most, int64_t* offsets) {
  KeptColumns kept;
  // Without a bound the root decides, which takes a GPU no more than a thread.
  if (backend.on_gpu() && bound < kNoKey) {
    kept.width = std::min<int64_t>(most, KeptColumns::kMostWidth);
    kept.queries = backend.batch_size(queries.count(), 4 * kept.width, 1 << 30);
    kept.slots = backend.scratch().take<int32_t>(kept.queries * kept.width);
    cuda::count_within(backend.context().gpu(), queries, bound, most, offsets, kept);
  } else {
    with_tree_dims(queries.vectors.dims, [&]<int kDims>(std::integral_constant<int, kDims>) {
      const steps::CountWithin<kDims> step{queries, bound, most, offsets};
      for_each_vectorised(backend, queries.count(), step, query_cost(kDims, 0));
    });
  }
  backend.exclusive_sum(offsets, queries.count());
  return kept;
}

void find_within(const Backend& backend, const TreeQueries& queries, double bound, int64_t size,
                 const Columns& columns, const KeptColumns& kept) {
  if (queries.count() == 0) return backend.fill(columns.indptr.data, 0, columns.indptr.width);
  const Arena::Scope scope(backend.scratch());
  backend.dispatch(cpu_search_tree, cuda::search_tree,
                   TreeSearch{.queries = queries,
                              .bound = bound,
                              .k = size / queries.count(),
                              .columns = columns,
                              .kept = kept});
}

}  // namespace gb::knn
