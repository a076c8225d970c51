#pragma once

#include <numeric>
#include <span>

#include "graph/choice.h"
#include "runtime/error.h"
#include "runtime/size_history.h"

namespace gb::graph {

constexpr int kMostHops = 60;

// Running totals: entry 0 is after the seeds, and entry h + 1 after hop h.
struct SampleCounts {
  int64_t nodes[kMostHops + 1];
  int64_t edges[kMostHops + 1];

  // Each hop's own share. The seeds come first among the nodes.
  void write_per_hop(size_t hops, int64_t* nodes_per_hop, int64_t* edges_per_hop) const {
    if (nodes_per_hop != nullptr) std::adjacent_difference(nodes, nodes + hops + 1, nodes_per_hop);
    if (edges_per_hop != nullptr)
      std::adjacent_difference(edges + 1, edges + hops + 1, edges_per_hop);
  }
};

// Writes past an array's end are dropped: the caller learns from the counts what it needs.
struct SampleOutput {
  Ids nodes;
  Ids trees;
  Ids sources;
  Ids destinations;
  Ids edge_ids;
  Ids indptr;

  template <class Faults>
  static GB_HD void put(const Ids& array, int64_t i, int64_t value, const Faults& faults) {
    if (i < array.count) array.set_checked(i, value, faults);
  }
};

// A sampled node's key is tree * stride + id, where only a disjoint sample has trees but 0.
struct NodeKeys {
  int64_t stride;
  bool disjoint;

  static NodeKeys of(const Csc& graph, bool disjoint) {
    return {larger(larger(graph.num_src, graph.num_dst), int64_t{1}), disjoint};
  }

  GB_HD int64_t tree(int64_t key) const { return disjoint ? key / stride : 0; }
  GB_HD int64_t id(int64_t key) const { return disjoint ? key % stride : key; }

  template <class Faults>
  GB_HD int64_t of_seed(const Csc& graph, const Ids& seeds, int64_t i, const Faults& faults) const {
    const bool valid = in_range(seeds[i], graph.num_dst);
    if (!valid) faults.raise({FaultKind::kSeedRange, i, seeds[i], graph.num_dst});
    return (disjoint ? i * stride : 0) + (valid ? seeds[i] : 0);
  }

  GB_HD int64_t neighbour(int64_t key, int64_t source) const { return key - id(key) + source; }
};

// The nodes that a hop expands, and where its offsets go.
struct Frontier {
  int64_t begin;
  int64_t size;
  int64_t first_offset;

  static GB_HD Frontier of(const SampleCounts& counts, int hop, bool blocks) {
    Frontier frontier{0, -1, 0};
    for (int h = 0; h <= hop; ++h) {
      frontier.first_offset += frontier.size + 1;
      frontier.begin = blocks || h == 0 ? 0 : counts.nodes[h - 1];
      frontier.size = counts.nodes[h] - frontier.begin;
    }
    return frontier;
  }
};

struct SampleJob {
  Csc graph;
  Ids seeds;
  std::span<const Hop> hops;
  bool blocks;
  NodeKeys keys;
  Random random{0};
  Exclusions excluded;
  SampleOutput out;

  Hop hop(int h) const {
    Hop drawn = hops[h];
    drawn.random = random.at(h);
    return drawn;
  }

  uint64_t key_limit() const { return keys.stride * (keys.disjoint ? seeds.count : 1); }

  ResultSize size(const SampleCounts& counts) const {
    return {counts.nodes[hops.size()], counts.edges[hops.size()],
            Frontier::of(counts, static_cast<int>(hops.size()), blocks).first_offset};
  }

  // Seeds and sources are different kinds of node in a rectangular graph.
  bool seeds_are_sources() const { return graph.num_src == graph.num_dst; }
};

// Places are 31 bits wide.
inline void require_sample_size(int64_t items) {
  if (items >= INT32_MAX) {
    fail(GB_ERR_UNSUPPORTED, "the sample needs ", items, " nodes or edges at once, more than 2^31");
  }
}

template <class Faults>
GB_HD int64_t checked_label(FaultKind kind, const Ids& ids, int64_t i, const Faults& faults) {
  if (ids[i] >= 0) return ids[i];
  faults.raise({kind, i, ids[i], 0});
  return 0;
}

}  // namespace gb::graph
