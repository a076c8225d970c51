// Everything that decides a loader's batches, checked and copied.
#pragma once

#include <algorithm>
#include <vector>

#include "gbcore/gbcore.h"
#include "runtime/random.h"

namespace gb::loader {

struct Feature {
  gb_feature source;
  int64_t cols;
  gb_dtype dtype;
};

struct NodeWeights {
  std::vector<double> totals;  // running; empty if there are no weights

  bool present() const { return !totals.empty(); }

  int64_t draw(Random random) const {
    // In (0, 1], so that a node of weight zero is never the first to reach it.
    const double share = static_cast<double>((random.bits() >> 11) + 1) * 0x1p-53;
    return std::ranges::lower_bound(totals, share * totals.back()) - totals.begin();
  }
};

struct Recipe {
  const gb_graph* graph = nullptr;
  gb_dtype node_dtype = GB_INT64;
  gb_loader_options options{};  // with its defaults filled in; its pointers and arrays are not used
  gb_sample_options sampling{};
  std::vector<gb_hop_options> hops;
  std::vector<Feature> features;
  std::vector<int64_t> seeds;
  std::vector<int64_t> pair_dst;
  bool of_pairs = false;
  NodeWeights negative_src;
  NodeWeights negative_dst;
  std::vector<int64_t> exclude_edge_ids;
  std::vector<int64_t> exclude_src;
  std::vector<int64_t> exclude_dst;
  gb_device sampling_device = GB_DEVICE_CPU;
  int threads = 1;
  int64_t scratch_limit = 0;

  int64_t seeds_per_rank() const {
    const int64_t all = std::ssize(seeds);
    return options.drop_last != 0 ? all / options.world_size : ceil_div(all, options.world_size);
  }

  int64_t batches() const {
    const int64_t rest = seeds_per_rank() % options.batch_size;
    return seeds_per_rank() / options.batch_size + (rest > 0 && options.drop_last == 0 ? 1 : 0);
  }

  // Ranks take turns along one order. It is computed, not stored, so any batch can come first.
  std::vector<int64_t> positions(int64_t epoch, int64_t number) const {
    const int64_t first = number * options.batch_size;
    const int64_t all = std::ssize(seeds);
    const Random order = Random(sampling.seed).at(epoch).at(0);
    std::vector<int64_t> chosen(smaller(options.batch_size, seeds_per_rank() - first));
    for (int64_t i = 0; i < std::ssize(chosen); ++i) {
      const int64_t turn = ((first + i) * options.world_size + options.rank) % all;
      chosen[i] = options.shuffle == GB_NO ? turn : order.permute(turn, all);
    }
    return chosen;
  }

  Random random(int64_t epoch, int64_t number) const {
    return Random(sampling.seed).at(epoch).at(1 + options.rank).at(number);
  }
};

}  // namespace gb::loader
