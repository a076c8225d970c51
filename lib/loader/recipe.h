// Everything that decides a loader's batches, checked and copied.
#pragma once

#include <algorithm>
#include <vector>

#include "features/row_source.h"
#include "gbcore/loader.h"
#include "graph/sample_job.h"

namespace gb::loader {

struct Feature {
  const features::RowSource* store;
  std::unique_ptr<features::RowSource> own_store;  // for a table
  bool per_edge;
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

struct Negatives {
  double per_pair = 0;
  bool keep_sources = false;
  bool reject_edges = true;
  NodeWeights src_weights;
  NodeWeights dst_weights;
};

// It holds no struct of the C API, which would point into its caller's memory.
struct Recipe {
  Arena host_memory{GB_MEMORY_HOST};  // these two hold what `sampling` points to
  Arena sampling_memory;
  graph::SampleJob sampling;  // without seeds or outputs
  bool induced = false;
  std::vector<Feature> features;

  std::vector<int64_t> seeds;
  int64_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;
  int rank = 0;
  int world_size = 1;

  bool of_pairs = false;
  std::vector<int64_t> pair_dst;
  gb_exclusion exclude = GB_EXCLUDE_NONE;
  Negatives negatives;

  gb_device sampling_device = GB_DEVICE_CPU;
  gb_device device = GB_DEVICE_CPU;  // of the batches
  gb_device gpu = GB_DEVICE_CPU;     // the one that any part uses
  gb_device pinned_for = GB_DEVICE_CPU;
  bool any_stream = false;
  int prefetch = 1;
  int threads = 1;
  int64_t scratch_limit = 0;

  gb_memory batch_memory() const {
    if (device != GB_DEVICE_CPU) return GB_MEMORY_DEVICE;
    return pinned_for != GB_DEVICE_CPU ? GB_MEMORY_PINNED : GB_MEMORY_HOST;
  }

  int64_t seeds_per_rank() const {
    const int64_t all = std::ssize(seeds);
    return drop_last ? all / world_size : ceil_div(all, world_size);
  }

  int64_t batches() const {
    const int64_t rest = seeds_per_rank() % batch_size;
    return seeds_per_rank() / batch_size + (rest > 0 && !drop_last ? 1 : 0);
  }

  // Ranks take turns along one order. It is computed, not stored, so any batch can come first.
  std::vector<int64_t> positions(int64_t epoch, int64_t number) const {
    const int64_t first = number * batch_size;
    const int64_t all = std::ssize(seeds);
    const Random order = sampling.random.at(epoch).at(0);
    std::vector<int64_t> chosen(smaller(batch_size, seeds_per_rank() - first));
    for (int64_t i = 0; i < std::ssize(chosen); ++i) {
      const int64_t turn = ((first + i) * world_size + rank) % all;
      chosen[i] = shuffle ? order.permute(turn, all) : turn;
    }
    return chosen;
  }

  Random random(int64_t epoch, int64_t number) const {
    return sampling.random.at(epoch).at(1 + rank).at(number);
  }
};

}  // namespace gb::loader
