#pragma once

#include <algorithm>
#include <span>

#include "graph/choice.h"
#include "runtime/error.h"
#include "runtime/size_history.h"

namespace gb::graph {

constexpr int kMostHops = 60;

// A relation's share of the edges of a result.
struct EdgeRange {
  int64_t first;
  int64_t count;
};

// Writes past an array's end are dropped: the caller learns from the counts what it needs.
struct SampleOutput {
  Ids nodes;
  Ids trees;
  Ids sources;
  Ids destinations;
  Ids edges;  // in place of those two
  Ids edge_ids;
  Ids indptr;

  template <class Faults>
  static GB_HD void put(const Ids& array, int64_t i, int64_t value, const Faults& faults) {
    if (i < array.count) array.set_checked(i, value, faults);
  }

  // Where that relation's ends go.
  GB_HD Ids sources_of(EdgeRange range) const {
    return edges.present() ? from(edges, 2 * range.first) : from(sources, range.first);
  }
  GB_HD Ids destinations_of(EdgeRange range) const {
    return edges.present() ? from(edges, 2 * range.first + range.count)
                           : from(destinations, range.first);
  }

  static GB_HD Ids from(const Ids& array, int64_t first) {
    return first < array.count ? array.slice(first, array.count - first) : Ids{};
  }
};

// In host memory, laid out as in gb_sample_output.
struct PerHop {
  int64_t* nodes = nullptr;
  int64_t* edges = nullptr;
};

// A sampled node's key is tree * stride + number, where only a disjoint sample has trees but 0.
struct NodeKeys {
  int64_t stride;
  bool disjoint;

  GB_HD int64_t tree(int64_t key) const { return disjoint ? key / stride : 0; }
  GB_HD int64_t number(int64_t key) const { return disjoint ? key % stride : key; }
  GB_HD int64_t of(int64_t tree, int64_t number) const {
    return (disjoint ? tree * stride : 0) + number;
  }
};

// The seeds of one type.
struct Seeds {
  Ids nodes;
  Ids times;  // if absent, those of the nodes
  int64_t first_tree = 0;

  // Returns seed i's node, and notes the time of its tree unless `tree_times` is null.
  template <class Faults>
  GB_HD int64_t plant(const NodeType& type, int64_t i, int64_t* tree_times,
                      const Faults& faults) const {
    const bool valid = in_range(nodes[i], type.count);
    if (!valid) type.blame(faults).raise({FaultKind::kSeedRange, i, nodes[i], type.count});
    if (tree_times != nullptr) {
      tree_times[first_tree + i] = times.present() ? times[i] : valid ? type.times[nodes[i]] : 0;
    }
    return valid ? nodes[i] : 0;
  }
};

struct SampleJob {
  Schema schema;
  std::span<const Seeds> seeds;  // by type
  int64_t num_seeds = 0;
  int num_hops = 0;
  std::span<const Hop> hops;  // by relation, then hop
  bool blocks = false;
  bool disjoint = false;
  Horizon horizon;
  Random random{0};
  std::span<const Exclusions> excluded;  // by relation
  SampleOutput out;
  PerHop per_hop;

  int num_types() const { return static_cast<int>(schema.types.size()); }
  int num_relations() const { return static_cast<int>(schema.relations.size()); }

  Hop hop(int relation, int h) const {
    Hop drawn = hops[relation * num_hops + h];
    drawn.random = random.at(relation * kMostHops + h);
    return drawn;
  }

  bool excludes() const { return std::ranges::any_of(excluded, &Exclusions::any); }

  // Whether any pick of that hop takes a look at a whole list.
  bool reads_lists(int h) const {
    for (int r = 0; r < num_relations(); ++r) {
      const Hop& each = hops[r * num_hops + h];
      if (each.labor || each.weighted()) return true;
    }
    return excludes();
  }

  uint64_t key_limit(int64_t width) const { return width * (disjoint ? num_seeds : 1); }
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
