// Edges that count as absent, in hash tables that the back end can read.
#pragma once

#include "graph/schema.h"
#include "runtime/key_table.h"

namespace gb::graph {

// Edges by their ends. A destination is known by its first place in the list that was given.
struct PairSet {
  KeyTable destinations;
  KeyTable pairs;

  static GB_HD int64_t key(const Csc& graph, uint32_t destination, int64_t source) {
    return destination * graph.num_src + source;
  }

  GB_HD uint32_t find_destination(int64_t node) const {
    return destinations.present() ? destinations.find(node) : KeyTable::kUnset;
  }

  GB_HD bool contains(const Csc& graph, uint32_t destination, int64_t edge) const {
    return destination != KeyTable::kUnset && in_range(graph.indices[edge], graph.num_src) &&
           pairs.find(key(graph, destination, graph.indices[edge])) == 0;
  }
};

struct Exclusions {
  KeyTable edge_ids;
  PairSet pairs;
  PairSet seed_pairs;  // a batch's own, kept apart so that a loader builds the others only once

  // A node, as the two sets know it.
  struct Destination {
    uint32_t in_pairs = KeyTable::kUnset;
    uint32_t in_seed_pairs = KeyTable::kUnset;

    GB_HD bool any() const { return (in_pairs & in_seed_pairs) != KeyTable::kUnset; }
  };

  GB_HD bool any() const {
    return edge_ids.present() || pairs.pairs.present() || seed_pairs.pairs.present();
  }

  GB_HD Destination find_destination(int64_t node) const {
    return {pairs.find_destination(node), seed_pairs.find_destination(node)};
  }

  GB_HD bool contains(const Csc& graph, Destination destination, int64_t edge) const {
    if (pairs.contains(graph, destination.in_pairs, edge) ||
        seed_pairs.contains(graph, destination.in_seed_pairs, edge)) {
      return true;
    }
    if (!edge_ids.present()) return false;
    const int64_t id = graph.edge_ids.or_position(edge);
    return id >= 0 && edge_ids.find(id) == 0;
  }
};

// One relation's, as given.
struct ExcludedEdges {
  Ids ids;
  Ids src;
  Ids dst;
};

// The steps that fill the tables.

struct ExcludeEdgeId {
  KeyTable table;
  Csc graph;
  Blame blame;
  Ids ids;

  // A graph's own edge ids may be any numbers.
  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (!in_range(ids[i], graph.edge_ids.present() ? INT64_MAX : graph.num_edges)) {
      return blame(faults).raise({FaultKind::kExcludedEdgeRange, i, ids[i], graph.num_edges});
    }
    table.keep_least(ids[i], 0);
  }
};

struct ExcludeDestination {
  PairSet set;
  Csc graph;
  Blame blame;
  Ids dst;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (!in_range(dst[i], graph.num_dst)) {
      return blame(faults).raise({FaultKind::kExcludedRange, i, dst[i], graph.num_dst});
    }
    set.destinations.keep_least(dst[i], static_cast<uint32_t>(i));
  }
};

// After all destinations.
struct ExcludePair {
  PairSet set;
  Csc graph;
  Blame blame;
  Ids src;
  Ids dst;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (!in_range(src[i], graph.num_src)) {
      return blame(faults).raise({FaultKind::kExcludedRange, i, src[i], graph.num_src});
    }
    if (!in_range(dst[i], graph.num_dst)) return;
    set.pairs.keep_least(PairSet::key(graph, set.destinations.find(dst[i]), src[i]), 0);
  }
};

}  // namespace gb::graph
