// Everything that decides a loader's batches, checked and copied.
#pragma once

#include <algorithm>
#include <vector>

#include "features/row_source.h"
#include "gbcore/loader.h"
#include "graph/negatives.h"
#include "graph/sample_job.h"

namespace gb::loader {

struct Feature {
  const features::RowSource* store;
  std::unique_ptr<features::RowSource> own_store;  // for a table
  bool per_edge;
  int owner;  // its type or relation
};

// The seeds of one type, or the pairs of one relation.
struct Group {
  int64_t first = 0;  // among the inputs of all groups
  int type = 0;       // of its seeds or sources
  std::vector<int64_t> seeds;
  std::vector<int64_t> times;  // empty without times

  int relation = 0;
  int reverse_relation = 0;
  std::vector<int64_t> pair_dst;
  graph::Candidates negative_src;
  graph::Candidates negative_dst;
};

struct Negatives {
  double per_pair = 0;
  bool keep_sources = false;
  bool reject_edges = true;
  bool reject_loops = false;
};

// The nodes of each type and hop, and the edges of each relation and hop.
struct Shapes {
  std::vector<int64_t> nodes;
  std::vector<int64_t> edges;
};

// It holds no struct of the C API, which would point into its caller's memory.
struct Recipe {
  Arena host_memory{GB_MEMORY_HOST};  // these two hold what `sampling` and `groups` point to
  Arena sampling_memory;
  graph::SampleJob sampling;  // without seeds or outputs
  bool induced = false;
  std::vector<Feature> features;
  bool pad = false;
  Shapes first_shapes;  // of padded batches; empty unless they were given

  std::vector<Group> groups;
  int64_t inputs = 0;
  int64_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;
  int rank = 0;
  int world_size = 1;

  bool of_pairs = false;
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

  // The bytes of a node's id in a batch.
  int node_width() const {
    const auto is_wide = [](const graph::Relation& each) { return each.graph.indices.wide(); };
    const auto is_large = [](const graph::NodeType& each) { return each.count > INT32_MAX; };
    const graph::Schema& schema = sampling.schema;
    return std::ranges::any_of(schema.relations, is_wide) ||
                   std::ranges::any_of(schema.types, is_large)
               ? 8
               : 4;
  }

  // The entries that Shapes has for each type, and for each relation.
  int node_segments() const { return sampling.num_hops + 1; }
  int edge_segments() const { return induced ? 1 : sampling.num_hops; }

  gb_memory batch_memory() const {
    if (device != GB_DEVICE_CPU) return GB_MEMORY_DEVICE;
    return pinned_for != GB_DEVICE_CPU ? GB_MEMORY_PINNED : GB_MEMORY_HOST;
  }

  int64_t seeds_per_rank() const {
    return drop_last ? inputs / world_size : ceil_div(inputs, world_size);
  }

  int64_t batches() const {
    const int64_t rest = seeds_per_rank() % batch_size;
    return seeds_per_rank() / batch_size + (rest > 0 && !drop_last ? 1 : 0);
  }

  // Ranks take turns along one order. It is computed, not stored, so any batch can come first.
  std::vector<int64_t> positions(int64_t epoch, int64_t number) const {
    const int64_t first = number * batch_size;
    const Random order = sampling.random.at(epoch).at(0);
    std::vector<int64_t> chosen(smaller(batch_size, seeds_per_rank() - first));
    for (int64_t i = 0; i < std::ssize(chosen); ++i) {
      const int64_t turn = ((first + i) * world_size + rank) % inputs;
      chosen[i] = shuffle ? order.permute(turn, inputs) : turn;
    }
    return chosen;
  }

  Random random(int64_t epoch, int64_t number) const {
    return sampling.random.at(epoch).at(1 + rank).at(number);
  }
};

}  // namespace gb::loader
