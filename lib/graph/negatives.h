#pragma once

#include "graph/schema.h"
#include "runtime/random.h"

namespace gb::graph {

// The nodes that one end of a negative is drawn from. With times, they are listed by time, so that
// those that exist at any point come first.
struct Candidates {
  int64_t count = 0;
  const int64_t* nodes = nullptr;  // these two are null without times
  const int64_t* times = nullptr;
  const double* totals = nullptr;  // running sums of the weights, if there are any

  GB_HD int64_t existing(int64_t now) const {
    if (times == nullptr) return count;
    return partition_point(count, [&](int64_t i) { return times[i] <= now; });
  }

  GB_HD int64_t draw(Random random, int64_t among) const {
    int64_t place = random.below(among);
    if (totals != nullptr) {
      // In (0, 1], so that a node of weight zero is never the first to reach it.
      const double share = static_cast<double>((random.bits() >> 11) + 1) * 0x1p-53;
      const double target = share * totals[among - 1];
      place = partition_point(among - 1, [&](int64_t i) { return totals[i] < target; });
    }
    return nodes != nullptr ? nodes[place] : place;
  }
};

// Per pair. Rejecting an edge reads its destination's whole list, which need not be sorted.
struct DrawNegative {
  static constexpr int kMostDraws = 4096;

  Csc graph;
  Ids edge_times;
  Blame blame;
  Candidates sources;
  Candidates destinations;
  Random random{0};
  Ids given_sources;
  Ids times;  // optional, per pair
  bool reject_edges = false;
  bool reject_loops = false;
  Ids src;
  Ids dst;

  static DrawNegative of(const Relation& relation) {
    return {relation.graph,
            relation.times,
            relation.blame,
            {relation.graph.num_src},
            {relation.graph.num_dst}};
  }

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (given_sources.present() && !in_range(given_sources[i], graph.num_src)) {
      return blame(faults).raise({FaultKind::kSourceRange, i, given_sources[i], graph.num_src});
    }
    const int64_t now = times.present() ? times[i] : INT64_MAX;
    const int64_t num_sources = sources.existing(now);
    const int64_t num_destinations = destinations.existing(now);
    for (int draw = 0; draw < kMostDraws; ++draw) {
      const Random pair = random.at(i).at(draw);
      // A weighted source is drawn once, so that rejections do not change its odds.
      const Random of_source = sources.totals != nullptr ? random.at(i).at(0) : pair;
      const int64_t source =
          given_sources.present() ? given_sources[i] : sources.draw(of_source.at(0), num_sources);
      const int64_t destination = destinations.draw(pair.at(1), num_destinations);
      if (reject_loops && source == destination) continue;
      if (reject_edges && is_edge(source, destination, now, blame(faults))) continue;
      src.set_checked(i, source, faults);
      return dst.set_checked(i, destination, faults);
    }
    blame(faults).raise({FaultKind::kTooDense, i, kMostDraws, 0});
  }

  template <class Faults>
  GB_HD bool is_edge(int64_t source, int64_t destination, int64_t now, const Faults& faults) const {
    const Span list = Horizon().seen(edge_times, graph.column(0, destination, faults), now);
    bool found = false;
    for (int64_t e = 0; e < list.size; ++e) found |= graph.indices[list.start + e] == source;
    return found;
  }
};

}  // namespace gb::graph
