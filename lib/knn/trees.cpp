#include "knn/trees.h"

#include <algorithm>

#include "knn/tree_build_steps.h"
#include "runtime/vectorised.h"

namespace gb::knn {
namespace {

using steps::Split;

constexpr int64_t kLeafPoints = 24;
// A GPU thread goes through a cloud of this size in less time than the launches of a build take.
constexpr int64_t kWholeCloudPoints = 1024;

std::span<Cloud> clouds_of(const Backend& backend, const TreeOptions& options, Tree& tree) {
  const auto& offsets = options.offsets;
  const auto clouds = backend.context().scratch().make<Cloud>(std::ssize(offsets) - 1);
  const bool whole = backend.on_gpu() && largest_cloud(offsets) <= kWholeCloudPoints;
  const int64_t leaf = options.leaf_points != 0 ? options.leaf_points
                       : whole                  ? kWholeCloudPoints
                                                : kLeafPoints;
  for (size_t c = 0; c < clouds.size(); ++c) {
    const int64_t size = offsets[c + 1] - offsets[c];
    const int depth = std::min(bits_for(ceil_div(size, leaf)), options.most_depth);
    clouds[c] = {offsets[c], size, tree.num_nodes, depth};
    tree.num_nodes += int64_t{2} << depth;
    tree.depth = std::max(tree.depth, depth);
  }
  tree.num_clouds = std::ssize(clouds);
  return clouds;
}

// A CPU splits a node by selection. An entry is a key above a row, so equal points go by id.
class Selector {
 public:
  Selector(Context& ctx, const Vectors& data)
      : ctx_(ctx), data_(data), order_(ctx.scratch().take<uint64_t>(data.count())) {
    std::iota(order_, order_ + data.count(), 0);
  }

  // Large nodes go level by level, so that threads have enough of them. A small one is finished at
  // once, while its points are in the cache.
  const uint64_t* order(std::span<const Cloud> clouds) {
    const int64_t most = std::ssize(clouds) + 2 * (data_.count() / kSmall + 1);
    Task* tasks = ctx_.scratch().take<Task>(most);
    Task* next = ctx_.scratch().take<Task>(most);
    int64_t count = 0;
    for (const Cloud& cloud : clouds) {
      if (cloud.depth > 0) tasks[count++] = {&cloud, 1};
    }
    for (; count > 0; std::swap(tasks, next)) {
      parallel_tasks(ctx_.threads(), count, [&](int64_t i, int) { run(tasks[i]); });
      const int64_t done = std::exchange(count, 0);
      for (const Task& task : std::span(tasks, done)) {
        for (uint32_t side = 0; side < 2 && !task.is_small(); ++side) {
          if (!task.cloud->is_leaf(2 * task.node))
            next[count++] = {task.cloud, 2 * task.node + side};
        }
      }
    }
    return order_;
  }

 private:
  static constexpr int64_t kSmall = 8192;

  struct Task {
    const Cloud* cloud;
    uint32_t node;

    bool is_small() const { return cloud->end(node) - cloud->begin(node) <= kSmall; }
  };

  void run(const Task& task) const {
    const uint32_t last = task.is_small() ? UINT32_MAX : task.node;
    for (uint32_t first = task.node, count = 1; first <= last && !task.cloud->is_leaf(first);
         first *= 2, count *= 2) {
      for (uint32_t node = first; node < first + count; ++node) split(*task.cloud, node);
    }
  }

  void split(const Cloud& cloud, uint32_t node) const {
    const int64_t begin = cloud.begin(node);
    const int64_t end = cloud.end(node);
    const auto row_of = [&](int64_t slot) { return static_cast<uint32_t>(order_[slot]); };
    const Split by = Split::of(data_, begin, end, level_of(node), row_of);
    for (int64_t slot = begin; slot < end; ++slot)
      order_[slot] = uint64_t{by.key(data_, row_of(slot))} << 32 | row_of(slot);
    std::nth_element(order_ + begin, order_ + cloud.end(2 * node), order_ + end);
  }

  Context& ctx_;
  Vectors data_;
  uint64_t* order_;
};

// A GPU sorts all nodes of a level at once. A sorted node is split on more levels than one, so
// above the last few a round takes two. That halves the sorts, and makes only high boxes long.
const uint64_t* order_by_sorting(const Backend& backend, const Tree& tree, const Vectors& data) {
  constexpr int kSingleLevels = 4;
  const auto take_pairs = [&]() -> SortPairs {
    return {backend.scratch().take<uint64_t>(data.count()),
            backend.scratch().take<uint64_t>(data.count())};
  };
  const SortPairs pairs = take_pairs();
  const SortPairs spare = take_pairs();
  steps::Round round{tree, data, 0, nullptr, backend.scratch().take<Split>(tree.num_nodes)};
  while (round.level < tree.depth) {
    check_interrupt();
    backend.for_each(tree.num_nodes, steps::ChooseSplit{round}, 16);
    backend.for_each(data.count(), steps::KeyPoint{round, pairs}, 8);
    round.rows = backend.sort(pairs, spare, data.count(), 32 + bits_for(tree.num_nodes / 2)).values;
    round.level += tree.depth - round.level > kSingleLevels ? 2 : 1;
  }
  return round.rows;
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
    tree.point_data = storage;
    tree.box_data = storage + point_bytes;
    tree.ids = reinterpret_cast<int32_t*>(placed + tree.num_clouds);

    const Arena::Scope scope(backend.scratch());
    const uint64_t* order = nullptr;
    if (tree.depth > 0) {  // Without vectors a CPU sorts too, which tests a GPU's steps.
      order = backend.on_gpu() || !has_vectors() ? order_by_sorting(backend, tree, data)
                                                 : Selector(backend.context(), data).order(clouds);
    }
    backend.for_each(data.count(),
                     steps::PlacePoint<kDims>{tree, data, order, options.allow, options.first_id},
                     4);
    for (int height = 0; height <= tree.depth; ++height)
      backend.for_each(tree.num_nodes, steps::FitBox<kDims>{tree, height}, height == 0 ? 16 : 1);
  });
  return tree;
}

steps::TreeQueries ordered_queries(const Backend& backend, const Tree& tree, const Vectors& queries,
                                   const QuerySegments& segments) {
  steps::TreeQueries ordered{tree, queries, segments};
  // A small tree stays in the cache, and few queries share little of a large one.
  const int64_t leaves = tree.num_nodes / 2;
  if (tree.depth < 6 || queries.count() < leaves / 4 || queries.count() >= INT32_MAX)
    return ordered;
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
  const steps::TreeQueries queries = ordered_queries(backend, tree, job.queries, segments);
  with_tree_dims(job.queries.dims, [&]<int kDims>(std::integral_constant<int, kDims>) {
    const steps::FindNearest<kDims> step{queries, job.first_id, kNoKey, false, job.best, job.k};
    for_each_vectorised(backend, job.queries.count(), step, kQueryCost + 8 * job.k);
  });
}

}  // namespace gb::knn
