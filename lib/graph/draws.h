// Which edges a node gives. Everything here is integer or correctly rounded arithmetic, with each
// fused operation written out, so both back ends draw the same.
#pragma once

#include <bit>
#include <cmath>

#include "gbcore/sample.h"
#include "graph/csc.h"
#include "graph/key_table.h"

namespace gb::graph {

// Edges that count as absent. A pair's key is its destination's place * num_src + its source.
struct Exclusions {
  KeyTable edge_ids;
  KeyTable destinations;
  KeyTable pairs;

  GB_HD bool any() const { return edge_ids.present() || destinations.present(); }

  // These two come one after the other, for all i.
  template <class Faults>
  GB_HD void add_destination(const Csc& graph, const Ids& dst, int64_t i,
                             const Faults& faults) const {
    if (!in_range(dst[i], graph.num_dst)) {
      return faults.raise({FaultKind::kExcludedRange, i, dst[i], graph.num_dst});
    }
    atomic_min(&destinations.value(destinations.claim<true>(dst[i])), static_cast<uint32_t>(i));
  }

  template <class Faults>
  GB_HD void add_pair(const Csc& graph, const Ids& src, const Ids& dst, int64_t i,
                      const Faults& faults) const {
    if (!in_range(src[i], graph.num_src)) {
      return faults.raise({FaultKind::kExcludedRange, i, src[i], graph.num_src});
    }
    if (!in_range(dst[i], graph.num_dst)) return;
    pairs.value(pairs.claim<true>(destinations.find(dst[i]) * graph.num_src + src[i])) = 0;
  }

  // A graph's own edge ids may be any numbers.
  template <class Faults>
  GB_HD void add_edge_id(const Csc& graph, const Ids& ids, int64_t i, const Faults& faults) const {
    if (!in_range(ids[i], graph.edge_ids.present() ? INT64_MAX : graph.num_edges)) {
      return faults.raise({FaultKind::kExcludedEdgeRange, i, ids[i], graph.num_edges});
    }
    edge_ids.value(edge_ids.claim<true>(ids[i])) = 0;
  }
};

struct Hop {
  int64_t fanout;
  bool labor;
  bool replace;
  Rows weights;  // absent if its rows have no bytes
  Random random;

  GB_HD bool weighted() const { return weights.row_bytes != 0; }

  // The picks of a node with this many edges present.
  GB_HD int64_t count(int64_t present) const {
    if (fanout < 0 || present == 0) return present;
    return replace ? fanout : smaller(fanout, present);
  }
};

// -log(u) for a uniform u in (0, 1), to about 1e-12.
GB_HD double exponential(uint64_t bits) {
  const auto whole = std::bit_cast<int64_t>(static_cast<double>(bits >> 11 | 1));
  const int64_t exponent = (whole - 0x3fe6a09e667f3bcdLL) >> 52;  // leaves [sqrt(1/2), sqrt(2))
  const auto mantissa = std::bit_cast<double>(whole - (exponent << 52));
  const double ratio = (1 - mantissa) / (1 + mantissa);
  const double square = ratio * ratio;
  double series = 0;
  for (int odd = 15; odd > 0; odd -= 2) series = fma(series, square, 2.0 / odd);
  return fma(ratio, series, static_cast<double>(53 - exponent) * 0.6931471805599453);
}

// Equal keys go by position.
struct Keyed {
  uint64_t key;
  int64_t rank;

  GB_HD bool operator<(const Keyed& other) const {
    return key < other.key || (key == other.key && rank < other.rank);
  }
};

// One node's edges in one hop. A rank is a place in its list.
class Choice {
 public:
  static constexpr uint64_t kAbsent = ~uint64_t{0};
  // Up to here Floyd's algorithm is exact and quick. Beyond, its comparisons would be quadratic.
  static constexpr int kMostFloyd = 32;

  enum Way {
    kComputed,  // rank(j) gives each pick on its own
    kFloyd,     // pick j is floyd_draw(j), or floyd_spare(j) if an earlier pick has taken that
    kSmallest,  // the edges with the smallest keys, in stored order
    kByShares   // with replacement: target(j) falls among the running sums of share()
  };

  GB_HD Choice(const Csc& graph, const Hop& hop, const Exclusions& excluded, int64_t place,
               int64_t node, Span list)
      : graph_(graph),
        hop_(hop),
        excluded_(excluded),
        list_(list),
        random_(hop.labor ? hop.random : hop.random.at(place)),
        destination_(excluded.destinations.present() && list.size > 0
                         ? excluded.destinations.find(node)
                         : KeyTable::kUnset) {}

  GB_HD int64_t degree() const { return list_.size; }

  // Whether some edges may be absent, so that all must be looked at.
  GB_HD bool filtered() const {
    return hop_.weighted() || excluded_.edge_ids.present() || destination_ != KeyTable::kUnset;
  }

  GB_HD Way way() const {
    if (filtered()) return draws_again() ? kByShares : kSmallest;
    if (draws_again() || takes_all()) return kComputed;
    return hop_.labor ? kSmallest : hop_.fanout <= kMostFloyd ? kFloyd : kComputed;
  }

  GB_HD int64_t rank(int64_t j) const {
    if (draws_again()) return random_.at(j).below(degree());
    return takes_all() ? j : random_.permute(j, degree());
  }

  GB_HD int64_t floyd_spare(int64_t j) const { return degree() - hop_.fanout + j; }
  GB_HD int64_t floyd_draw(int64_t j) const { return random_.at(j).below(floyd_spare(j) + 1); }

  GB_HD int64_t source(int64_t rank) const { return graph_.indices[list_.start + rank]; }
  GB_HD uint64_t unweighted_key(uint64_t drawer) const { return random_.at(drawer).bits() >> 1; }

  // Zero for an absent edge.
  template <class Faults>
  GB_HD double weight(int64_t rank, const Faults& faults) const {
    const int64_t edge = list_.start + rank;
    if (is_excluded(edge)) return 0;
    if (!hop_.weighted()) return 1;
    const char* stored = hop_.weights.row(edge);
    const double value = hop_.weights.row_bytes == 4 ? *reinterpret_cast<const float*>(stored)
                                                     : *reinterpret_cast<const double*>(stored);
    if (value >= 0 && value < HUGE_VAL) return value;
    faults.raise({FaultKind::kBadWeight, edge, std::bit_cast<int64_t>(value), 0});
    return 0;
  }

  // Drawing edges one by one in proportion to weight is a race of exponentials.
  template <class Faults>
  GB_HD uint64_t key(int64_t rank, const Faults& faults) const {
    const double edge_weight = weight(rank, faults);
    if (edge_weight == 0) return kAbsent;
    const int64_t drawer = hop_.labor ? source(rank) : rank;
    if (!hop_.weighted()) return unweighted_key(drawer);
    const uint64_t bits = random_.at(drawer).bits();
    const double drawn =
        hop_.labor ? static_cast<double>(bits >> 11 | 1) * 0x1p-53 : exponential(bits);
    return std::bit_cast<uint64_t>(drawn / edge_weight);
  }

  // A weight in fixed point, so that sums do not depend on their order.
  template <class Faults>
  GB_HD int64_t share(int64_t rank, double largest, const Faults& faults) const {
    const double unit = 0x1p62 / static_cast<double>(degree());
    return static_cast<int64_t>(ceil(weight(rank, faults) / largest * unit));
  }

  GB_HD int64_t target(int64_t j, int64_t total) const { return random_.at(j).below(total); }

 private:
  GB_HD bool draws_again() const { return hop_.replace && hop_.fanout >= 0; }
  GB_HD bool takes_all() const { return hop_.fanout < 0 || degree() <= hop_.fanout; }

  GB_HD bool is_excluded(int64_t edge) const {
    if (destination_ != KeyTable::kUnset && in_range(graph_.indices[edge], graph_.num_src) &&
        excluded_.pairs.find(destination_ * graph_.num_src + graph_.indices[edge]) == 0) {
      return true;
    }
    if (!excluded_.edge_ids.present()) return false;
    const int64_t id = graph_.edge_ids.or_position(edge);
    return id >= 0 && excluded_.edge_ids.find(id) == 0;
  }

  const Csc& graph_;
  const Hop& hop_;
  const Exclusions& excluded_;
  Span list_;
  Random random_;
  uint32_t destination_;
};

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
