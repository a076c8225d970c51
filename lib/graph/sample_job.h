#pragma once

#include <span>

#include "graph/draws.h"
#include "runtime/error.h"

namespace gb::graph {

constexpr int kMostHops = 60;

// Running totals: entry 0 is after the seeds, and entry h + 1 after hop h.
struct SampleCounts {
  int64_t nodes[kMostHops + 1];
  int64_t edges[kMostHops + 1];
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

struct SampleJob {
  Csc graph;
  Ids seeds;
  std::span<const Hop> hops;
  bool blocks;
  NodeKeys keys;
  Ids exclude_edge_ids;
  Ids exclude_src;
  Ids exclude_dst;
  SampleOutput out;

  uint64_t key_limit() const { return keys.stride * (keys.disjoint ? seeds.count : 1); }
  // Seeds and sources are different kinds of node in a rectangular graph.
  bool seeds_are_sources() const { return graph.num_src == graph.num_dst; }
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

enum class ExcludedPart { kEdgeIds, kDestinations, kPairs };

template <ExcludedPart kPart>
struct AddExcluded {
  Exclusions excluded;
  Csc graph;
  Ids ids;  // or sources
  Ids dst;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (kPart == ExcludedPart::kEdgeIds) excluded.add_edge_id(graph, ids, i, faults);
    if (kPart == ExcludedPart::kDestinations) excluded.add_destination(graph, dst, i, faults);
    if (kPart == ExcludedPart::kPairs) excluded.add_pair(graph, ids, dst, i, faults);
  }
};

// `clear(table)` empties it, and `each(count, step)` runs step(i, faults) for each i.
template <class Clear, class Each>
Exclusions find_exclusions(Arena& scratch, const SampleJob& job, Clear clear, Each each) {
  Exclusions excluded;
  if (const int64_t count = job.exclude_edge_ids.count) {
    clear(excluded.edge_ids = KeyTable(scratch, 2 * count, UINT64_MAX));
    each(count, AddExcluded<ExcludedPart::kEdgeIds>{excluded, job.graph, job.exclude_edge_ids});
  }
  if (const int64_t count = job.exclude_dst.count) {
    clear(excluded.destinations = KeyTable(scratch, 2 * count, UINT64_MAX));
    clear(excluded.pairs = KeyTable(scratch, 2 * count, UINT64_MAX));
    each(count, AddExcluded<ExcludedPart::kDestinations>{excluded, job.graph, {}, job.exclude_dst});
    each(count,
         AddExcluded<ExcludedPart::kPairs>{excluded, job.graph, job.exclude_src, job.exclude_dst});
  }
  return excluded;
}

}  // namespace gb::graph
