#pragma once

#include "graph/csc.h"
#include "runtime/random.h"

namespace gb::graph {

// Per pair. Rejecting an edge reads its destination's whole list, which need not be sorted.
struct DrawNegative {
  static constexpr int kMostDraws = 4096;

  Csc graph;
  Random random;
  Ids given_sources;
  bool reject_edges;
  Ids src;
  Ids dst;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (given_sources.present() && !in_range(given_sources[i], graph.num_src)) {
      return faults.raise({FaultKind::kSourceRange, i, given_sources[i], graph.num_src});
    }
    for (int draw = 0; draw < kMostDraws; ++draw) {
      const Random pair = random.at(i).at(draw);
      const int64_t source =
          given_sources.present() ? given_sources[i] : pair.at(0).below(graph.num_src);
      const int64_t destination = pair.at(1).below(graph.num_dst);
      const Span list = reject_edges ? graph.column(i, destination, faults) : Span{};
      bool is_edge = false;
      for (int64_t e = 0; e < list.size; ++e) is_edge |= graph.indices[list.start + e] == source;
      if (is_edge) continue;
      src.set_checked(i, source, faults);
      return dst.set_checked(i, destination, faults);
    }
    faults.raise({FaultKind::kTooDense, i, kMostDraws, 0});
  }
};

}  // namespace gb::graph
